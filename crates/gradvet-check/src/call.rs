//! A view at a point: the request for a call, and the call once it is made.

use crate::precision::{coarsest, widened};
use crate::session::View;
use crate::{Array, CallError, DType, Input};

/// A call that has not been made.
#[derive(Clone)]
pub(crate) struct Request<'a> {
    pub view: View<'a>,
    pub inputs: Vec<Input>,
}

/// A call with its outputs.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub view: View<'a>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Array>,
    /// The inputs that a derivative of this call is taken with respect to.
    pub wrt: Vec<usize>,
    /// The outputs that a derivative of this call covers.
    pub varying: Vec<usize>,
}

pub(crate) fn arrays(inputs: &[Input]) -> Vec<Array> {
    inputs.iter().map(|input| input.array.clone()).collect()
}

/// The places of the inputs that are differentiated.
pub(crate) fn differentiable(inputs: &[Input]) -> Vec<usize> {
    (0..inputs.len())
        .filter(|&at| inputs[at].differentiable)
        .collect()
}

impl<'a> Request<'a> {
    pub fn call(self) -> Result<Call<'a>, CallError> {
        let Self { view, inputs } = self;
        let outputs = view.eval(&arrays(&inputs))?;
        if view.transforms.is_empty() && view.session.output_count.get() == 0 {
            view.session.output_count.set(outputs.len());
        }
        let declared_constant = |at| {
            view.order() == 0
                && at < view.session.output_count.get()
                && view.session.function.is_constant_output(at)
        };
        let varying = (0..outputs.len())
            .filter(|&at| outputs[at].dtype().is_differentiable() && !declared_constant(at))
            .collect();
        Ok(Call {
            wrt: differentiable(&inputs),
            view,
            inputs,
            outputs,
            varying,
        })
    }

    /// The same request with every floating input at least as wide as `format`.
    pub fn widened(&self, format: DType) -> Self {
        let widen = |input: &Input| input.holding(widened(&input.array, format));
        Self {
            view: self.view.clone(),
            inputs: self.inputs.iter().map(widen).collect(),
        }
    }

    /// Makes the call in the widest format that works, of those wider than its own.
    pub fn call_wider(&self) -> Option<Call<'a>> {
        let own = coarsest(self.inputs.iter().map(|input| &input.array));
        [DType::F64, DType::F32]
            .into_iter()
            .filter(|format| format.epsilon() < own.epsilon())
            .find_map(|format| self.widened(format).call().ok())
    }

    /// Makes the call in the widest format that works, its own included.
    pub fn call_widest(&self) -> Result<Call<'a>, CallError> {
        self.call_wider().map_or_else(|| self.clone().call(), Ok)
    }
}

impl<'a> Call<'a> {
    pub fn request(&self) -> Request<'a> {
        Request {
            view: self.view.clone(),
            inputs: self.inputs.clone(),
        }
    }

    /// The coarsest format that a derivative of this call passes through.
    pub fn format(&self) -> DType {
        let inputs = self.wrt.iter().map(|&at| &self.inputs[at].array);
        coarsest(inputs.chain(self.varying.iter().map(|&at| &self.outputs[at])))
    }

    /// The share of the floating outputs' elements that are not finite.
    pub fn non_finite_share(&self) -> f64 {
        let (mut bad, mut all) = (0, 0);
        for output in self
            .outputs
            .iter()
            .filter(|output| output.dtype().is_differentiable())
        {
            bad += output
                .values()
                .iter()
                .filter(|value| !value.is_finite())
                .count();
            all += output.reals();
        }
        bad as f64 / all.max(1) as f64
    }

    pub fn output_name(&self, index: usize) -> String {
        self.view.output_name(&self.inputs, index)
    }
}

/// `name[i,j]` for the real number at `flat` in `array`.
pub(crate) fn entry_name(name: &str, array: &Array, flat: usize) -> String {
    let parts = array.dtype().parts();
    let index = crate::array::unravel(flat / parts, array.shape());
    let index: Vec<String> = index.iter().map(usize::to_string).collect();
    let index = if index.is_empty() {
        String::new()
    } else {
        format!("[{}]", index.join(","))
    };
    let part = if parts == 1 {
        ""
    } else {
        [".re", ".im"][flat % 2]
    };
    format!("{name}{index}{part}")
}
