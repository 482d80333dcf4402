//! candle's tensors and its backward pass, for the checker.

mod convert;
mod keep_graph;

pub(crate) use convert::{Value, call_error, from_candle, to_candle};

use candle_core::{Device, Tensor, Var, backprop::GradStore};
use gradvet_check::adapter::{Adapter, Body, Tensors};
use gradvet_check::{Array, Backward, CallError, DType};
use std::rc::Rc;

/// candle on one device: the adapter behind [`check`](crate::check), and the suite's library.
#[derive(Clone, Debug)]
pub struct Candle {
    pub(crate) device: Device,
}

impl Candle {
    /// candle on `device`.
    pub fn new(device: Device) -> Self {
        Self { device }
    }
}

impl Default for Candle {
    /// candle on the CPU.
    fn default() -> Self {
        Self::new(Device::Cpu)
    }
}

impl Adapter for Candle {
    type Tensor = Value;
    type Returned<T> = candle_core::Result<T>;

    fn returned<T>(returned: candle_core::Result<T>) -> Result<T, CallError> {
        returned.map_err(call_error)
    }

    fn tensor(&self, array: &Array) -> Result<Value, CallError> {
        Value::new(array, &self.device).map_err(call_error)
    }

    fn array(&self, value: &Value) -> Result<Array, CallError> {
        let array = convert::download(&value.tensor)?;
        Ok(if value.mask {
            array.cast(DType::Bool)
        } else {
            array
        })
    }

    fn square(&self, Value { tensor, .. }: &Value) -> Result<Value, CallError> {
        tensor.mul(tensor).map(Value::from).map_err(call_error)
    }

    fn tracked(
        &self,
        f: &Body<Value>,
        inputs: &[Value],
        wrt: &[usize],
    ) -> Result<Vec<Value>, CallError> {
        Ok(record(f, inputs, wrt)?.1)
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
        let lacks = |what| Err(CallError::Unsupported(format!("candle has no {what}")));
        match backward {
            Backward::Once => {}
            Backward::Twice if !nested => {}
            Backward::Twice => return lacks("derivative of accumulated gradients"),
            _ => return lacks("batched backward pass"),
        }
        let (leaves, outputs) = record(f, inputs, wrt)?;
        let loss = self.loss(&outputs, cotangents, &leaves);
        let loss = loss.map_err(call_error)?;
        let pass = || match nested {
            true => keep_graph::backward(&loss),
            false => loss.backward().map_err(call_error),
        };
        let mut store = pass()?;
        if backward == Backward::Twice {
            store.extend(pass()?).map_err(call_error)?;
        }
        let gradients = leaves.iter().map(|leaf| leaf.gradient(&store));
        gradients.collect::<Result<_, _>>().map_err(call_error)
    }
}

impl Candle {
    /// `Σ output · cotangent`, since `backward` takes no cotangent. candle adds each gradient to
    /// fresh zeros before a rule sees it, so no rule ever meets a strided cotangent.
    fn loss(
        &self,
        outputs: &[Value],
        cotangents: &[Value],
        leaves: &[Leaf],
    ) -> candle_core::Result<Tensor> {
        let mut loss = Tensor::new(0f32, &self.device)?;
        let mut add = |value: &Tensor, weight: &Tensor| {
            if value.elem_count() > 0 {
                loss = loss.add(&value.mul(weight)?.sum_all()?.to_dtype(loss.dtype())?)?;
            }
            candle_core::Result::Ok(())
        };
        for (output, cotangent) in outputs.iter().zip(cotangents) {
            add(&output.tensor, &cotangent.tensor)?;
        }
        // candle panics at an inner node that got no gradient. An input is an inner node only
        // because it was built as one here, so it is given zeros.
        for Leaf { input, .. } in leaves {
            if !input.tensor.is_variable() {
                add(&input.tensor, &input.tensor.zeros_like()?)?;
            }
        }
        Ok(loss)
    }
}

/// Runs `f` with the inputs at `wrt` tracked.
fn record(
    f: &Body<Value>,
    inputs: &[Value],
    wrt: &[usize],
) -> Result<(Vec<Leaf>, Vec<Value>), CallError> {
    let mut inputs = inputs.to_vec();
    let mut leaves = Vec::new();
    for &index in wrt {
        let leaf = Leaf::new(&inputs[index]).map_err(call_error)?;
        inputs[index] = leaf.input.clone();
        leaves.push(leaf);
    }
    Ok((leaves, f(&inputs)?))
}

/// A tracked input, and the variable at which its gradient arrives.
///
/// A variable is always contiguous, so a strided input is a view of a variable that holds its
/// whole buffer. A broadcast view would have its gradients summed, so it is copied instead.
struct Leaf {
    variable: Var,
    input: Value,
}

impl Leaf {
    fn new(Value { tensor, view, .. }: &Value) -> candle_core::Result<Self> {
        let mut axes = tensor.dims().iter().zip(tensor.stride());
        let broadcast = axes.any(|(&size, &stride)| size > 1 && stride == 0);
        match view {
            Some((buffer, steps)) if !broadcast => {
                let (variable, buffer) = Self::track(buffer)?;
                let input = Value::view(buffer, Rc::clone(steps), tensor.dims())?;
                Ok(Self { variable, input })
            }
            _ => {
                let (variable, tensor) = Self::track(tensor)?;
                let input = tensor.into();
                Ok(Self { variable, input })
            }
        }
    }

    /// A tensor that an outer derivative tracks must stay in that graph: a variable of zeros is
    /// added to it, and has the same gradient.
    fn track(tensor: &Tensor) -> candle_core::Result<(Var, Tensor)> {
        if !tensor.track_op() {
            let variable = Var::from_tensor(tensor)?;
            return Ok((variable.clone(), variable.into_inner()));
        }
        let zeros = Var::zeros(tensor.shape(), tensor.dtype(), tensor.device())?;
        let sum = tensor.add(&zeros)?;
        Ok((zeros, sum))
    }

    fn gradient(&self, store: &GradStore) -> candle_core::Result<Value> {
        let Value { tensor, view, .. } = &self.input;
        match (store.get(&self.variable), view) {
            (None, _) => Ok(tensor.zeros_like()?.into()),
            (Some(gradient), None) => Ok(gradient.clone().into()),
            (Some(buffer), Some((_, steps))) => {
                Value::view(buffer.clone(), Rc::clone(steps), tensor.dims())
            }
        }
    }
}

/// Lets a closure take and return `$type`, which derefs to a tensor.
macro_rules! tensors {
    ($($type:ty),*) => {$(
        impl Tensors<Candle> for $type {
            type Owned = Tensor;

            fn flatten(&self, list: &mut Vec<Value>) {
                list.push(Tensor::clone(self).into());
            }

            fn refill(&self, list: &mut dyn Iterator<Item = Value>) -> Result<Tensor, CallError> {
                gradvet_check::adapter::next_tensor(list).map(|value| value.tensor)
            }
        }
    )*};
}

tensors!(Tensor, Var);
