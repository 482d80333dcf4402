//! Checks the training step of a whole model, whose parameters are in a `VarMap`.

use crate::adapter::{call_error, from_candle, to_candle};
use candle_core::{DType, Device, Result, Shape, Tensor, Var};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder, VarMap};
use gradvet_check::training::{Evaluation, Matrices, Parameter, check_matrices, folded};
use gradvet_check::{CallError, Error, Options, Report};
use std::collections::BTreeMap;
use std::sync::Mutex;

/// Checks the gradient of `loss` in every variable of `variables`, which are left as they are.
///
/// `loss` builds the model from the builder that it is given, and runs it on one batch. If it casts
/// its inputs to the builder's `dtype()`, it is also run in f64, and judged far more finely. Of the
/// `options`, the seed, the budget, `wrt`, `rtol` and `require` apply.
pub fn check_model(
    variables: &VarMap,
    loss: impl Fn(VarBuilder) -> Result<Tensor>,
    options: &Options,
) -> std::result::Result<Report, Error> {
    let held = variables.data().lock().unwrap_or_else(|it| it.into_inner());
    let held = held
        .iter()
        .filter(|it| it.1.dtype().is_float() && it.1.elem_count() > 0);
    let tensors: BTreeMap<_, _> = held
        .map(|(name, it)| (name.clone(), it.as_detached_tensor()))
        .collect();
    let Some(first) = tensors.values().next() else {
        let why = "the VarMap is empty: build the model from it once before the check";
        return Err(Error::NothingToDifferentiate(why.to_owned()));
    };
    let (dtype, device) = (first.dtype(), first.device().clone());
    let mut model = Model {
        tensors: Vec::new(),
        loss,
        dtype,
        device,
    };
    // The order in which a model asks for its parameters is, as a rule, that of its layers.
    let source = Source::new(tensors.clone());
    let _ = gradvet_check::catch_panic(|| model.run(&source, dtype).map_err(call_error));
    let asked = source.asked.into_inner().unwrap_or_default();
    model.tensors = tensors.into_iter().collect();
    model.tensors.sort_by_key(|it| {
        asked
            .iter()
            .position(|name| *name == it.0)
            .unwrap_or(usize::MAX)
    });
    check_matrices(&model, options)
}

/// [`check_model`] for a `#[test]`: panics with the report or the error unless all is well.
#[track_caller]
pub fn assert_model(variables: &VarMap, loss: impl Fn(VarBuilder) -> Result<Tensor>) {
    match check_model(variables, loss, &Options::new()) {
        Ok(report) => report.assert_ok(),
        Err(error) => panic!("{error}"),
    }
}

/// Gives a model its parameters, and notes which it asks for.
struct Source {
    tensors: BTreeMap<String, Tensor>,
    asked: Mutex<Vec<String>>,
}

impl Source {
    fn new(tensors: BTreeMap<String, Tensor>) -> Self {
        let asked = Mutex::default();
        Self { tensors, asked }
    }
}

impl SimpleBackend for &Source {
    fn get(&self, shape: Shape, name: &str, _: Init, dtype: DType, on: &Device) -> Result<Tensor> {
        let tensor = self.get_unchecked(name, dtype, on)?;
        if *tensor.shape() != shape {
            candle_core::bail!(
                "`{name}` has shape {:?}, but {shape:?} was asked for",
                tensor.shape()
            );
        }
        Ok(tensor)
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> Result<Tensor> {
        if let Ok(mut asked) = self.asked.lock() {
            asked.push(name.to_owned());
        }
        let missing = || candle_core::Error::Msg(format!("the VarMap has no floating `{name}`"));
        self.tensors.get(name).cloned().ok_or_else(missing)
    }

    fn contains_tensor(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }
}

struct Model<F> {
    tensors: Vec<(String, Tensor)>,
    loss: F,
    dtype: DType,
    device: Device,
}

impl<F: Fn(VarBuilder) -> Result<Tensor>> Model<F> {
    fn widest(&self) -> DType {
        if self.device.is_metal() {
            DType::F32
        } else {
            DType::F64
        }
    }

    fn as_matrix(&self, tensor: &Tensor) -> Result<Tensor> {
        tensor
            .detach()
            .to_dtype(self.widest())?
            .reshape(&folded(tensor.elem_count()))
    }

    fn run(&self, source: &Source, dtype: DType) -> Result<Tensor> {
        // The CPU's generator takes no seed.
        if !self.device.is_cpu() {
            self.device.set_seed(0)?;
        }
        let builder = VarBuilder::from_backend(Box::new(source), dtype, self.device.clone());
        let loss = (self.loss)(builder)?;
        if loss.elem_count() != 1 {
            candle_core::bail!(
                "the loss has shape {:?}, but must be one number",
                loss.shape()
            );
        }
        loss.reshape(())
    }

    fn step(
        &self,
        values: &[Tensor],
        wide: bool,
        backward: Option<f64>,
    ) -> Result<Evaluation<Tensor>> {
        let variable = |((name, like), values): (&(String, Tensor), &Tensor)| {
            let values = values.to_dtype(if wide { DType::F64 } else { like.dtype() })?;
            Ok((
                name.clone(),
                Var::from_tensor(&values.reshape(like.shape())?.copy()?)?.into_inner(),
            ))
        };
        let source = Source::new(
            self.tensors
                .iter()
                .zip(values)
                .map(variable)
                .collect::<Result<_>>()?,
        );
        let loss = self.run(&source, if wide { DType::F64 } else { self.dtype })?;
        let value = loss
            .to_device(&Device::Cpu)?
            .to_dtype(DType::F64)?
            .to_scalar()?;
        let Some(scale) = backward else {
            return Ok((value, Vec::new()));
        };
        let store = (loss * scale)?.backward()?;
        let gradients = self
            .tensors
            .iter()
            .map(|it| store.get(&source.tensors[&it.0]));
        let gradients = gradients.map(|it| it.map(|it| self.as_matrix(it)).transpose());
        Ok((value, gradients.collect::<Result<_>>()?))
    }
}

type Called<T> = std::result::Result<T, CallError>;

impl<F: Fn(VarBuilder) -> Result<Tensor>> Matrices for Model<F> {
    type Matrix = Tensor;

    fn parameters(&self) -> Called<Vec<Parameter<Tensor>>> {
        let parameter = |(name, tensor): &(String, Tensor)| {
            let unknown =
                || CallError::Unsupported(format!("`{name}` has dtype {:?}", tensor.dtype()));
            Ok(Parameter {
                name: name.clone(),
                dtype: from_candle(tensor.dtype()).ok_or_else(unknown)?,
                count: tensor.elem_count(),
                values: self.as_matrix(tensor).map_err(call_error)?,
            })
        };
        self.tensors.iter().map(parameter).collect()
    }

    fn evaluate(
        &self,
        values: &[Tensor],
        wide: bool,
        backward: Option<f64>,
    ) -> Called<Evaluation<Tensor>> {
        self.step(values, wide, backward).map_err(call_error)
    }

    fn matrix(&self, values: Vec<f64>, shape: [usize; 2]) -> Called<Tensor> {
        let on_host = Tensor::from_vec(values, &shape, &Device::Cpu);
        on_host
            .and_then(|it| it.to_dtype(self.widest())?.to_device(&self.device))
            .map_err(call_error)
    }

    fn values(&self, matrix: &Tensor) -> Called<Vec<f64>> {
        let on_host = matrix.to_device(&Device::Cpu);
        on_host
            .and_then(|it| it.to_dtype(DType::F64)?.flatten_all()?.to_vec1())
            .map_err(call_error)
    }

    fn product(&self, a: &Tensor, b: &Tensor) -> Called<Tensor> {
        a.matmul(b).map_err(call_error)
    }

    fn sum(&self, a: &Tensor, factor: f64, b: &Tensor) -> Called<Tensor> {
        (a + b * factor).map_err(call_error)
    }

    fn dot(&self, a: &Tensor, b: &Tensor) -> Called<f64> {
        Ok(self.values(&(a * b).and_then(|it| it.sum_all()).map_err(call_error)?)?[0])
    }

    fn rounded(&self, matrix: &Tensor, dtype: gradvet_check::DType) -> Called<Tensor> {
        let narrow = to_candle(dtype).and_then(|it| matrix.to_dtype(it));
        narrow
            .and_then(|it| it.to_dtype(self.widest()))
            .map_err(call_error)
    }
}
