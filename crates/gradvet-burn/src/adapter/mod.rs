//! burn's tensors and its backward pass, for the checker.

mod value;

pub(crate) use value::{Value, from_burn, ranked, to_burn, unsupported};

use burn::tensor::kind::Basic;
use burn::tensor::{Device, Float, Gradients, Tensor};
use gradvet_check::adapter::{Adapter, Body, Tensors, next_tensor};
use gradvet_check::{Array, Backward, CallError, Outputs, ViewSteps, catch_panic};

/// How burn words a panic over a missing operation or dtype.
const REFUSALS: [&str; 5] = [
    "not supported",
    "unsupported",
    "not implemented",
    "not yet implemented",
    "does not support",
];

/// burn on one device: the adapter behind [`check`](crate::check), and the suite's library.
#[derive(Clone, Debug)]
pub struct Burn {
    pub(crate) device: Device,
}

impl Burn {
    /// burn on `device`. Its default dtypes and its checkpointing strategy are kept.
    pub fn new(device: Device) -> Self {
        Self {
            device: device.autodiff(),
        }
    }
}

impl Default for Burn {
    /// burn on the flex backend.
    fn default() -> Self {
        Self::new(Device::flex())
    }
}

impl Adapter for Burn {
    type Tensor = Value;
    type Returned<T> = T;

    fn returned<T>(returned: T) -> Result<T, CallError> {
        Ok(returned)
    }

    fn tensor(&self, array: &Array) -> Result<Value, CallError> {
        Value::new(array, &self.device)
    }

    fn array(&self, value: &Value) -> Result<Array, CallError> {
        value.download()
    }

    fn square(&self, value: &Value) -> Result<Value, CallError> {
        let square = ranked!(value.rank(), D => {
            let x = value.typed::<D, Float>()?;
            Ok(Value::from(x.clone() * x))
        });
        Ok(square?.shaped(value.shape()))
    }

    fn tracked(
        &self,
        f: &Body<Value>,
        inputs: &[Value],
        wrt: &[usize],
    ) -> Result<Vec<Value>, CallError> {
        f(&track(inputs, wrt)?)
    }

    fn reverse(
        &self,
        f: &Body<Value>,
        inputs: &[Value],
        wrt: &[usize],
        cotangents: &[Value],
        backward: Backward,
        nested: bool,
    ) -> Result<Vec<Value>, CallError> {
        if nested {
            return Err(unsupported("second derivatives"));
        }
        match backward {
            Backward::Once => {}
            Backward::Twice => return Err(unsupported("second backward pass through a graph")),
            _ => return Err(unsupported("batched backward pass")),
        }
        let inputs = track(inputs, wrt)?;
        let outputs = f(&inputs)?;
        let mut loss: Option<Tensor<1>> = None;
        for (output, cotangent) in outputs.iter().zip(cotangents) {
            if is_tracked(output) && !output.shape().contains(&0) {
                let term = ranked!(output.rank(), D => weighted::<D>(output, cotangent))?;
                loss = Some(match loss {
                    Some(loss) => term.cast(loss.dtype()) + loss,
                    None => term,
                });
            }
        }
        let gradients = loss.map(|loss| loss.backward());
        let gradient = |&index: &usize| gradient(&inputs[index], gradients.as_ref());
        wrt.iter().map(gradient).collect()
    }

    /// burn reports everything by a panic, so only its words tell a refusal from a fault.
    fn around(
        &self,
        inputs: &[Array],
        call: &dyn Fn() -> Result<Outputs, CallError>,
    ) -> Result<Outputs, CallError> {
        let message = match catch_panic(call) {
            Err(CallError::Raised(message)) => message,
            other => return other,
        };
        let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
        let words = message.to_lowercase();
        let default = self.device.settings().float_dtype.into();
        let other_dtype = inputs
            .iter()
            .map(Array::dtype)
            .find(|&dtype| dtype.is_float() && to_burn(dtype).is_ok_and(|dtype| dtype != default));
        Err(match other_dtype {
            Some(dtype) if words.contains("dtype") => CallError::Unsupported(format!(
                "this runs in {dtype} only where that is the device's default dtype: {message}"
            )),
            _ if REFUSALS.iter().any(|refusal| words.contains(refusal)) => {
                CallError::Unsupported(message)
            }
            _ => CallError::Raised(message),
        })
    }
}

pub(crate) fn is_tracked(value: &Value) -> bool {
    let tracked = ranked!(value.rank(), D => value.typed::<D, Float>().map(|x| x.is_tracked()));
    tracked == Ok(true)
}

fn track(inputs: &[Value], wrt: &[usize]) -> Result<Vec<Value>, CallError> {
    let mut inputs = inputs.to_vec();
    for &index in wrt {
        let input = &inputs[index];
        // `detach` makes a node of its own, also for a view and for a tensor that is passed twice.
        let leaf = ranked!(input.rank(), D => {
            Ok(Value::from(input.typed::<D, Float>()?.detach().require_grad()))
        });
        inputs[index] = leaf?.shaped(input.shape());
    }
    Ok(inputs)
}

/// `Σ output · cotangent`, since `backward` takes no cotangent.
///
/// A product's gradient is dense whatever its factors' strides. But the gradient of a permutation
/// is a permuted view, and that of a concatenation is a slice. So both factors are first arranged
/// as the cotangent's buffer is, and the output's backward rule then meets a strided gradient.
fn weighted<const D: usize>(output: &Value, cotangent: &Value) -> Result<Tensor<1>, CallError> {
    let arranged = |value: &Value| {
        let tensor = value.typed::<D, Float>()?;
        Ok::<_, CallError>(match &cotangent.steps {
            Some(steps) => arrange(tensor, steps),
            None => tensor,
        })
    };
    Ok((arranged(output)? * arranged(cotangent)?).sum())
}

fn arrange<const D: usize>(tensor: Tensor<D>, steps: &ViewSteps) -> Tensor<D> {
    let mut inverse = [0; D];
    for (axis, &place) in steps.order.iter().enumerate() {
        inverse[place] = axis;
    }
    let zeros_before = |tensor: Tensor<D>, axis: usize| {
        let mut shape = tensor.dims();
        shape[axis] = 1;
        let zeros = Tensor::zeros(shape, (&tensor.device(), tensor.dtype()));
        Tensor::cat(vec![zeros, tensor], axis)
    };
    let mut tensor = tensor.permute(inverse);
    if steps.base[D] > 1 {
        tensor = zeros_before(tensor, D - 1);
    }
    if steps.offset > 0 {
        tensor = zeros_before(tensor, 0);
    }
    tensor
}

fn gradient(leaf: &Value, gradients: Option<&Gradients>) -> Result<Value, CallError> {
    let gradient = ranked!(leaf.rank(), D => {
        let leaf = leaf.typed::<D, Float>()?;
        let given = gradients.and_then(|gradients| leaf.grad(gradients));
        Ok(Value::from(given.unwrap_or_else(|| leaf.zeros_like())))
    });
    Ok(gradient?.shaped(leaf.shape()))
}

impl<const D: usize, K: Basic> Tensors<Burn> for Tensor<D, K> {
    type Owned = Self;

    fn flatten(&self, list: &mut Vec<Value>) {
        list.push(self.clone().into());
    }

    fn refill(&self, list: &mut dyn Iterator<Item = Value>) -> Result<Self, CallError> {
        next_tensor(list)?.typed()
    }
}
