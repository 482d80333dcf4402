//! A view at a point: the request for a call, and the call once it is made.

use super::view::View;
use crate::model::{
    Array, Backward, CallError, DType, Input, Mode, Structure, Transform, arrays, coarsest,
    differentiable, same_shapes,
};
use std::collections::HashSet;
use std::time::{Duration, Instant};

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

impl<'a> Request<'a> {
    pub fn eval(&self) -> Result<Vec<Array>, CallError> {
        self.view.eval(&arrays(&self.inputs))
    }

    pub fn call(self) -> Result<Call<'a>, CallError> {
        let outputs = self.eval()?;
        let Self { view, inputs } = self;
        let session = view.session;
        if view.transforms.is_empty() && session.output_count.get() == 0 {
            session.output_count.set(outputs.len());
        }
        let count = session.output_count.get();
        let is_again = |it: &Transform| matches!(it, Transform::Again { .. });
        let calls = 1 + usize::from(view.transforms.iter().any(is_again));
        let declared_constant = |at| {
            view.order() == 0
                && at < calls * count
                && session.function.is_constant_output(at % count)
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

    /// The coarsest format among the inputs.
    pub fn input_format(&self) -> DType {
        coarsest(self.inputs.iter().map(|input| &input.array))
    }

    /// The same request with every floating input at least as wide as `format`.
    pub fn widened(&self, format: DType) -> Self {
        let widen = |input: &Input| input.holding(input.array.widened(format));
        Self {
            view: self.view.clone(),
            inputs: self.inputs.iter().map(widen).collect(),
        }
    }

    /// Makes the call in the widest format that works, of those wider than its own.
    pub fn call_wider(&self) -> Option<Call<'a>> {
        let own = self.input_format();
        [DType::F64, DType::F32]
            .into_iter()
            .filter(|format| format.epsilon() < own.epsilon())
            .find_map(|format| self.widened(format).call().ok())
    }

    /// Makes the same call of the reference, in the widest format that it takes.
    pub fn call_reference(&self) -> Result<Call<'a>, CallError> {
        let lacking = || CallError::Unsupported("there is no reference".to_owned());
        let request = Self {
            view: self.view.of_reference().ok_or_else(lacking)?,
            inputs: self.inputs.clone(),
        };
        request.call_wider().map_or_else(|| request.call(), Ok)
    }

    /// The call whose derivative this request takes, and the mode.
    pub fn differentiated(&self) -> Option<(Call<'a>, Mode)> {
        let last = self.view.transforms.last()?;
        let (mode, wrt, outputs) = match last {
            Transform::Reverse { wrt, outputs, .. } => (Mode::Reverse, wrt, outputs),
            Transform::Forward { wrt, outputs } => (Mode::Forward, wrt, outputs),
            _ => return None,
        };
        let inner = Self {
            view: self.view.inner(),
            inputs: self.inputs[..self.inputs.len() - last.added_inputs()].to_vec(),
        };
        let mut call = inner.call().ok()?;
        (call.wrt, call.varying) = (wrt.clone(), outputs.clone());
        let floating = |&at: &usize| {
            call.outputs
                .get(at)
                .is_some_and(|y| y.dtype().is_differentiable())
        };
        outputs.iter().all(floating).then_some((call, mode))
    }
}

impl<'a> Call<'a> {
    pub fn request(&self) -> Request<'a> {
        Request {
            view: self.view.clone(),
            inputs: self.inputs.clone(),
        }
    }

    /// How long the call takes. One that takes longer than `quick` is timed again, since the machine
    /// may have been busy.
    pub fn duration(&self, quick: Duration) -> Duration {
        const TIMINGS: usize = 3;
        let mut least = Duration::MAX;
        for _ in 0..TIMINGS {
            let start = Instant::now();
            let _ = self.request().eval();
            least = least.min(start.elapsed());
            if least <= quick {
                break;
            }
        }
        least
    }

    /// `point`, in the dtypes that this call's inputs have.
    pub fn in_own_dtypes(&self, point: &[Array]) -> Vec<Array> {
        let convert = |(array, input): (&Array, &Input)| match input.array.dtype() {
            dtype if dtype.epsilon() < array.dtype().epsilon() => array.widened(dtype.real()),
            dtype => array.cast(dtype),
        };
        point.iter().zip(&self.inputs).map(convert).collect()
    }

    /// The same call at another point, if its outputs have the same shapes there.
    pub fn at(&self, point: &[Array]) -> Option<Self> {
        let point = self.in_own_dtypes(point);
        let outputs = self.view.eval(&point).ok()?;
        let inputs = self.inputs.iter().zip(point);
        same_shapes(&outputs, &self.outputs).then(|| Self {
            inputs: inputs.map(|(input, array)| input.holding(array)).collect(),
            outputs,
            ..self.clone()
        })
    }

    /// The inputs, with `f(place, x)` for each differentiated number `x`. Places run on across inputs.
    pub fn mapped(&self, f: impl Fn(usize, f64) -> f64) -> Vec<Array> {
        let (mut point, mut first) = (arrays(&self.inputs), 0);
        for &at in &self.wrt {
            point[at] = self.inputs[at].mapped(|place, x| f(first + place, x)).array;
            first += point[at].reals();
        }
        point
    }

    /// The differentiated inputs, in the order of [`Call::wrt`].
    pub fn moving(&self) -> impl Iterator<Item = &Input> {
        self.wrt.iter().map(|&at| &self.inputs[at])
    }

    /// The differentiated outputs, in the order of [`Call::varying`].
    pub fn results(&self) -> impl Iterator<Item = &Array> {
        self.varying.iter().map(|&at| &self.outputs[at])
    }

    /// The coarsest dtype that a derivative of this call passes through.
    pub fn format(&self) -> DType {
        coarsest(
            self.moving()
                .map(|input| &input.array)
                .chain(self.results()),
        )
    }

    /// The share of the floating outputs' elements that are not finite.
    pub fn non_finite_share(&self) -> f64 {
        let floating = || {
            self.outputs
                .iter()
                .filter(|y| y.dtype().is_differentiable())
        };
        let count = |y: &Array| y.values().iter().filter(|y| !y.is_finite()).count();
        let all: usize = floating().map(Array::reals).sum();
        floating().map(count).sum::<usize>() as f64 / all.max(1) as f64
    }

    pub fn output_name(&self, index: usize) -> String {
        self.view.output_name(&self.inputs, index)
    }

    /// The transform that differentiates this call.
    pub fn transform(&self, mode: Mode, backward: Backward) -> Transform {
        let (wrt, outputs) = (self.wrt.clone(), self.varying.clone());
        match mode {
            Mode::Reverse => Transform::Reverse {
                wrt,
                outputs,
                backward,
            },
            Mode::Forward => Transform::Forward { wrt, outputs },
        }
    }

    /// The arrays whose dtypes and shapes the cotangents or tangents have. The derivative's results
    /// are like the seeds of the other mode.
    pub fn seed_templates(&self, mode: Mode) -> Vec<&Array> {
        match mode {
            Mode::Reverse => self.results().collect(),
            Mode::Forward => self.moving().map(|input| &input.array).collect(),
        }
    }

    /// Cotangents or tangents as inputs, with names that no other input has.
    pub fn seeds(&self, mode: Mode, seeds: Vec<Array>) -> Vec<Input> {
        let taken: HashSet<&str> = self.inputs.iter().map(|input| &*input.name).collect();
        let (kind, alone) = (mode.pick("cotangent", "tangent"), seeds.len() == 1);
        let input = |(part, array): (usize, Array)| {
            let (of, structure) = match mode {
                Mode::Reverse => (self.output_name(self.varying[part]), Structure::Free),
                Mode::Forward => {
                    let input = &self.inputs[self.wrt[part]];
                    (input.name.clone(), input.structure.of_directions())
                }
            };
            let mut name = match alone && !taken.contains(kind) {
                true => kind.to_owned(),
                false => format!("{kind}({of})"),
            };
            while taken.contains(&*name) {
                name.push('\'');
            }
            Input::new(name, array).structured(structure)
        };
        seeds.into_iter().enumerate().map(input).collect()
    }

    /// What is wrong, unless `got` has the count, shapes and dtypes that a derivative must have.
    pub fn signature_mismatch(&self, mode: Mode, got: &[Array]) -> Option<String> {
        let owners = self.seed_templates(mode.pick(Mode::Forward, Mode::Reverse));
        let kind = mode.pick("gradient", "tangent");
        if got.len() != owners.len() {
            let (came, asked) = (got.len(), owners.len());
            return Some(format!(
                "{came} {kind}s came back, and {asked} were asked for."
            ));
        }
        got.iter()
            .zip(owners)
            .enumerate()
            .find_map(|(part, (got, owner))| {
                let [has, should] = if got.shape() != owner.shape() {
                    [got, owner].map(|it| format!("shape {:?}", it.shape()))
                } else if got.dtype() != owner.dtype() {
                    [got, owner].map(|it| format!("dtype {}", it.dtype()))
                } else {
                    return None;
                };
                let name = match mode {
                    Mode::Reverse => self.inputs[self.wrt[part]].name.clone(),
                    Mode::Forward => self.output_name(self.varying[part]),
                };
                Some(format!(
                    "The {kind} of {name} has {has}, but {name} has {should}."
                ))
            })
    }
}
