//! Checks the training step of a whole `Module`.

use crate::adapter::{from_burn, to_burn};
use burn::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::{DType, Device, Gradients, Tensor, TensorData};
use gradvet_check::training::{Evaluation, Matrices, Parameter, check_matrices, folded};
use gradvet_check::{CallError, Error, Options, Report};
use std::collections::HashMap;

/// Checks the gradient of `loss` in every parameter of `module` that requires one.
///
/// `loss` runs the module that it is given on one batch. If it casts its inputs to the dtype that
/// it is given, it is also run in f64, and judged far more finely. The module is left as it is, but
/// its device is seeded for each pass. Of the `options`, the seed, the budget, `wrt`,
/// `rtol` and `require` apply.
pub fn check_model<M: Module>(
    module: &M,
    loss: impl Fn(&M, DType) -> Tensor<1>,
    options: &Options,
) -> Result<Report, Error> {
    // A clone shares its running statistics with the original, and a copy for validation does not.
    let (module, mut found) = (module.valid().train(), Found::default());
    module.visit(&mut found);
    let Some((_, _, first)) = found.parameters.first() else {
        return Err(Error::NothingToDifferentiate(
            "no parameter requires a gradient".to_owned(),
        ));
    };
    let (dtype, device) = (first.dtype(), first.device());
    let model = Model {
        module,
        loss,
        parameters: found.parameters,
        dtype,
        device,
    };
    check_matrices(&model, options)
}

/// [`check_model`] for a `#[test]`: panics with the report or the error unless all is well.
#[track_caller]
pub fn assert_model<M: Module>(module: &M, loss: impl Fn(&M, DType) -> Tensor<1>) {
    match check_model(module, loss, &Options::new()) {
        Ok(report) => report.assert_ok(),
        Err(error) => panic!("{error}"),
    }
}

fn as_matrix<const D: usize>(tensor: Tensor<D>) -> Tensor<2> {
    let shape = folded(tensor.shape().num_elements());
    tensor.reshape(shape)
}

/// The trainable parameters by path. One that is tied counts once.
#[derive(Default)]
struct Found {
    path: Vec<String>,
    parameters: Vec<(String, ParamId, Tensor<2>)>,
}

impl ModuleVisitor for Found {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if param.val().is_require_grad() && self.parameters.iter().all(|it| it.1 != param.id) {
            let values = as_matrix(param.val().without_autodiff());
            self.parameters
                .push((self.path.join("."), param.id, values));
        }
    }
}

/// Puts views of `leaves` in place of the parameters, and widens the rest if asked.
struct Replacing<'l> {
    leaves: &'l HashMap<ParamId, Tensor<2>>,
    wide: bool,
}

impl ModuleMapper for Replacing<'_> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let (id, old, mapper) = param.consume();
        let new = match self.leaves.get(&id) {
            Some(leaf) => leaf.clone().reshape(old.shape()),
            None if self.wide => old.cast(DType::F64),
            None => old,
        };
        Param::from_mapped_value(id, new, mapper)
    }
}

struct Model<M, F> {
    module: M,
    loss: F,
    parameters: Vec<(String, ParamId, Tensor<2>)>,
    dtype: DType,
    device: Device,
}

impl<M, F> Model<M, F> {
    fn widest(&self) -> DType {
        if self.device.supports_dtype(DType::F64) {
            DType::F64
        } else {
            DType::F32
        }
    }
}

impl<M: Module, F: Fn(&M, DType) -> Tensor<1>> Matrices for Model<M, F> {
    type Matrix = Tensor<2>;

    fn parameters(&self) -> Result<Vec<Parameter<Tensor<2>>>, CallError> {
        let parameter = |(name, _, values): &(String, ParamId, Tensor<2>)| {
            let unknown =
                || CallError::Unsupported(format!("`{name}` has dtype {:?}", values.dtype()));
            Ok(Parameter {
                name: name.clone(),
                dtype: from_burn(values.dtype()).ok_or_else(unknown)?,
                count: values.shape().num_elements(),
                values: values.clone().cast(self.widest()),
            })
        };
        self.parameters.iter().map(parameter).collect()
    }

    fn evaluate(
        &self,
        values: &[Tensor<2>],
        wide: bool,
        backward: Option<f64>,
    ) -> Result<Evaluation<Tensor<2>>, CallError> {
        let leaf = |((_, id, like), values): (&(String, ParamId, Tensor<2>), &Tensor<2>)| {
            let values = values
                .clone()
                .cast(if wide { DType::F64 } else { like.dtype() });
            (*id, Tensor::from_inner(values).require_grad())
        };
        let leaves = &self.parameters.iter().zip(values).map(leaf).collect();
        let module = self
            .module
            .valid()
            .train()
            .map(&mut Replacing { leaves, wide });
        self.device.seed(0);
        let loss = (self.loss)(&module, if wide { DType::F64 } else { self.dtype });
        let [value] = loss.to_data().iter::<f64>().collect::<Vec<_>>()[..] else {
            let shape = loss.dims();
            return Err(CallError::Raised(format!(
                "the loss has shape {shape:?}, but must be one number"
            )));
        };
        let scale = backward.filter(|_| loss.is_tracked());
        let store: Option<Gradients> = scale.map(|scale| (loss * scale).backward());
        let gradient = |it: &(String, ParamId, Tensor<2>)| {
            Some(leaves[&it.1].grad(store.as_ref()?)?.cast(self.widest()))
        };
        Ok((value, self.parameters.iter().map(gradient).collect()))
    }

    fn matrix(&self, values: Vec<f64>, shape: [usize; 2]) -> Result<Tensor<2>, CallError> {
        Ok(Tensor::from_data(
            TensorData::new(values, shape),
            (&self.device, self.widest()),
        ))
    }

    fn values(&self, matrix: &Tensor<2>) -> Result<Vec<f64>, CallError> {
        Ok(matrix.to_data().iter().collect())
    }

    fn product(&self, a: &Tensor<2>, b: &Tensor<2>) -> Result<Tensor<2>, CallError> {
        Ok(a.clone().matmul(b.clone()))
    }

    fn sum(&self, a: &Tensor<2>, factor: f64, b: &Tensor<2>) -> Result<Tensor<2>, CallError> {
        Ok(a.clone() + b.clone() * factor)
    }

    fn dot(&self, a: &Tensor<2>, b: &Tensor<2>) -> Result<f64, CallError> {
        Ok((a.clone() * b.clone()).sum().to_data().iter::<f64>().sum())
    }

    fn rounded(
        &self,
        matrix: &Tensor<2>,
        dtype: gradvet_check::DType,
    ) -> Result<Tensor<2>, CallError> {
        Ok(matrix.clone().cast(to_burn(dtype)?).cast(self.widest()))
    }
}
