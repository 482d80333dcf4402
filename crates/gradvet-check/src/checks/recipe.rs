//! A recipe for one call and the claim that it must keep, which fits any point.

use super::derivative::{Effort, Examination};
use super::judgement::Judgement;
use super::{accumulation, agreement, intended, members, purity};
use crate::eval::{Call, Request};
use crate::model::{
    Array, Backward, Buffer, CallError, Claim, Input, Layout, Mode, Rng, Transform, differentiable,
};
use crate::oracle::Profile;

pub(super) const REVERSE: Step = Step::Derive(Mode::Reverse);
pub(super) const FORWARD: Step = Step::Derive(Mode::Forward);

/// One step from the function towards the call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Derive(Mode),
    /// Reverse mode, twice through one graph.
    Twice,
    /// Reverse mode on a stack of this many cotangents.
    Stacked(usize),
    /// `vmap` over the cotangents or tangents of the step before, with this batch size.
    MapSeeds(usize),
    /// `vmap` over the inputs that have an axis here, which is at most their rank.
    Map {
        axes: Vec<Option<usize>>,
        size: usize,
    },
    Track,
    Echo,
    /// The library's compiler, up to this stage.
    Compile(String),
    Share {
        from: usize,
        to: usize,
    },
    Reuse(usize),
    /// A second call, with another value of this input.
    Again(usize),
    /// These inputs need no derivative.
    Hold(Vec<usize>),
    /// Only this output gets a cotangent.
    OnlyOutput(usize),
    /// These inputs get another layout.
    Arrange(Vec<usize>, Layout),
    /// The cotangents or tangents of the step before get another layout; `None` is one number
    /// broadcast to all, which is what a sum passes back.
    ArrangeSeeds(Option<Layout>),
}

/// The values of cotangents and tangents.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fill {
    Random,
    Zeros,
    Ones,
    Counting,
    /// These for the innermost derivative, and random ones above it.
    Given(Vec<Array>),
}

#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    pub claim: Claim,
    /// For [`Claim::Differences`], the last one is the [`Step::Derive`] that is judged.
    pub steps: Vec<Step>,
    pub fill: Fill,
    /// The [circumstance](crate::explore::Explored) of the point at which it first showed a fault.
    pub circumstance: Option<(String, String)>,
}

/// A call in the making. It is made only when a step needs its outputs.
struct Draft<'a> {
    request: Request<'a>,
    made: Option<Call<'a>>,
    only_output: Option<usize>,
}

impl Fill {
    fn array(&self, like: &Array, rng: &mut Rng) -> Array {
        let values = like.values();
        let value = |(at, like): (usize, &f64)| match self {
            _ if !like.is_finite() => 0.0,
            Self::Random | Self::Given(_) => rng.signed(),
            Self::Zeros => 0.0,
            Self::Ones => 1.0,
            Self::Counting => (at + 1) as f64,
        };
        Array::dense(
            like.dtype(),
            like.shape(),
            values.iter().enumerate().map(value).collect(),
        )
    }

    fn seeds(&self, call: &Call<'_>, mode: Mode, rng: &mut Rng) -> Vec<Input> {
        let mut given = match self {
            Self::Given(arrays) if call.view.order() == 0 => arrays.iter(),
            _ => [].iter(),
        };
        let make = |like: &Array| {
            given
                .next()
                .map_or_else(|| self.array(like, rng), |array| array.cast(like.dtype()))
        };
        let arrays = call.seed_templates(mode).into_iter().map(make).collect();
        call.seeds(mode, arrays)
            .into_iter()
            .map(within_structure)
            .collect()
    }
}

fn within_structure(seed: Input) -> Input {
    let mut values = seed.array.values().into_owned();
    seed.structure.project(&seed.array, &mut values);
    seed.holding(seed.array.with_values(values))
}

fn expanded(array: &Array) -> Option<Array> {
    let strides = vec![0; array.shape().len()];
    let first = (array.len() > 1).then(|| array.values()[..array.dtype().parts()].to_vec())?;
    Array::strided(
        array.dtype(),
        array.shape(),
        &strides,
        0,
        Buffer::Floats(first.into()),
    )
    .ok()
}

/// Gives `inputs` the layouts that `arrange` has for them. Fails if it has none.
fn rearrange<'x>(
    inputs: impl Iterator<Item = &'x mut Input>,
    arrange: impl Fn(&Input) -> Option<Array>,
) -> Result<(), CallError> {
    let changed = inputs
        .filter_map(|input| arrange(input).map(|array| input.array = array))
        .count();
    if changed > 0 {
        Ok(())
    } else {
        Err(inapplicable())
    }
}

fn inapplicable() -> CallError {
    CallError::Raised("the recipe does not apply to this point".to_owned())
}

impl<'a> Draft<'a> {
    fn call(&mut self) -> Result<Call<'a>, CallError> {
        let mut call = self
            .made
            .take()
            .map_or_else(|| self.request.clone().call(), Ok)?;
        call.wrt = differentiable(&self.request.inputs);
        call.inputs.clone_from(&self.request.inputs);
        if let Some(only) = self.only_output.take() {
            call.varying.retain(|&at| at == only);
        }
        Ok(call)
    }

    fn push(&mut self, transform: Transform) {
        self.made = None;
        self.request.view.transforms.push(transform);
    }

    /// The cotangents or tangents that the last transform added.
    fn last_seeds(&mut self) -> &mut [Input] {
        let added = self
            .request
            .view
            .transforms
            .last()
            .map_or(0, Transform::added_inputs);
        let inputs = &mut self.request.inputs;
        let start = inputs.len() - added;
        &mut inputs[start..]
    }

    fn derive(
        &mut self,
        mode: Mode,
        backward: Backward,
        fill: &Fill,
        rng: &mut Rng,
    ) -> Result<(), CallError> {
        let call = self.call()?;
        if call.wrt.is_empty() || call.varying.is_empty() {
            return Err(inapplicable());
        }
        self.request.inputs.extend(fill.seeds(&call, mode, rng));
        self.push(call.transform(mode, backward));
        Ok(())
    }

    fn stack_seeds(&mut self, size: usize, rng: &mut Rng) -> usize {
        let seeds = self.last_seeds();
        for seed in seeds.iter_mut() {
            let other =
                |_| within_structure(seed.holding(Fill::Random.array(&seed.array, rng))).array;
            let members: Vec<Array> = std::iter::once(seed.array.clone())
                .chain((1..size).map(other))
                .collect();
            seed.array = Array::stack(&members, 0);
        }
        seeds.len()
    }

    fn take(&mut self, step: &Step, fill: &Fill, rng: &mut Rng) -> Result<(), CallError> {
        let inputs = &mut self.request.inputs;
        match step {
            &Step::Derive(mode) => self.derive(mode, Backward::Once, fill, rng)?,
            Step::Twice => self.derive(Mode::Reverse, Backward::Twice, fill, rng)?,
            &Step::Stacked(size) => {
                self.derive(Mode::Reverse, Backward::Stacked, fill, rng)?;
                self.stack_seeds(size, rng);
            }
            &Step::MapSeeds(size) => {
                let (mapped, count) = (self.stack_seeds(size, rng), self.request.inputs.len());
                self.push(Transform::Vmap {
                    axes: (0..count)
                        .map(|at| (at + mapped >= count).then_some(0))
                        .collect(),
                });
            }
            Step::Map { axes, size } => {
                // Cotangents and tangents are mapped along with the inputs.
                let axis_of = |(at, input): (usize, &Input)| {
                    Some(
                        axes.get(at)
                            .copied()
                            .unwrap_or(Some(0))?
                            .min(input.array.shape().len()),
                    )
                };
                let axes: Vec<Option<usize>> = inputs.iter().enumerate().map(axis_of).collect();
                members::stack(self.request.view.session, inputs, &axes, *size, rng);
                self.push(Transform::Vmap { axes });
            }
            Step::Track => {
                let wrt = Some(differentiable(inputs))
                    .filter(|wrt| !wrt.is_empty())
                    .ok_or_else(inapplicable)?;
                self.push(Transform::Tracked { wrt });
            }
            Step::Echo => self.push(Transform::Echoed),
            Step::Compile(stage) => self.push(Transform::Compiled {
                stage: stage.clone(),
            }),
            &Step::Share { from, to } => {
                let alike = |input: &Input| {
                    (
                        input.array.dtype(),
                        input.array.shape().to_vec(),
                        input.structure,
                    )
                };
                if alike(&inputs[from]) != alike(&inputs[to]) {
                    return Err(inapplicable());
                }
                inputs[to] = inputs[to].holding(inputs[from].array.clone()).constant();
                self.push(Transform::Shared { from, to });
            }
            &Step::Reuse(input) => self.push(Transform::Reused { input }),
            &Step::Again(input) => self.push(Transform::Again { input }),
            Step::Hold(held) => held
                .iter()
                .for_each(|&at| inputs[at].differentiable = false),
            &Step::OnlyOutput(output) => self.only_output = Some(output),
            Step::Arrange(chosen, layout) => {
                // Broadcasting changes values, which only an input that is free elementwise allows.
                let allowed = |input: &Input| {
                    input.is_elementwise() || !matches!(layout, Layout::Broadcast(_))
                };
                let chosen = inputs
                    .iter_mut()
                    .enumerate()
                    .filter(|(at, _)| chosen.contains(at))
                    .map(|(_, input)| input);
                rearrange(chosen, |input| {
                    input.array.arranged(*layout).filter(|_| allowed(input))
                })?;
                self.made = None;
            }
            &Step::ArrangeSeeds(layout) => {
                rearrange(self.last_seeds().iter_mut(), |seed| match layout {
                    Some(Layout::Broadcast(_)) | None if !seed.is_elementwise() => None,
                    Some(layout) => seed.array.arranged(layout),
                    None => expanded(&seed.array),
                })?
            }
        }
        Ok(())
    }
}

/// Takes `steps` from the call at a point.
fn draft<'a>(
    base: &Call<'a>,
    steps: &[Step],
    fill: &Fill,
    rng: &mut Rng,
) -> Result<Draft<'a>, CallError> {
    let mut draft = Draft {
        request: base.request(),
        made: Some(base.clone()),
        only_output: None,
    };
    steps
        .iter()
        .try_for_each(|step| draft.take(step, fill, rng))?;
    Ok(draft)
}

/// Judges each of `modes` on the function that `steps` make. The modes share their differences.
pub(super) fn differentiate(
    profile: &Profile<'_>,
    base: &Call<'_>,
    steps: &[Step],
    fill: &Fill,
    modes: &[Mode],
    effort: Effort,
    rng: &mut Rng,
) -> Vec<Judgement> {
    // Where a derivative is not finite there is nothing to differentiate; its own check judges it.
    let applies = |it: &Call<'_>| {
        !it.wrt.is_empty()
            && !it.varying.is_empty()
            && it.non_finite_share() <= base.non_finite_share()
    };
    let call = draft(base, steps, fill, rng).and_then(|mut draft| draft.call());
    match call.and_then(|it| Some(it).filter(applies).ok_or_else(inapplicable)) {
        Ok(ref call) if call.view.session.follows_reference => {
            let judge = |&mode: &Mode| intended::judge(profile, call, mode, effort, rng);
            modes.iter().map(judge).collect()
        }
        Ok(ref call) => Examination {
            profile,
            call,
            effort,
        }
        .judge(modes, rng),
        Err(error) => modes
            .iter()
            .map(|_| Judgement::of_refusal(error.clone()))
            .collect(),
    }
}

/// Judges whether the call of `request` keeps a `claim` that needs no differences.
pub(super) fn keeps(
    profile: &Profile<'_>,
    request: &Request<'_>,
    claim: Claim,
    rng: &mut Rng,
) -> Judgement {
    match claim {
        Claim::Unchanged => purity::unchanged(request),
        Claim::Additive => accumulation::additive(request),
        Claim::Repeatable => purity::repeatable(profile, request, rng),
        _ => agreement::compare(profile, request, claim, rng)
            .err()
            .unwrap_or_else(Judgement::agreed),
    }
}

impl Recipe {
    pub fn new(claim: Claim, steps: impl Into<Vec<Step>>) -> Self {
        Self {
            claim,
            steps: steps.into(),
            fill: Fill::Random,
            circumstance: None,
        }
    }

    pub(super) fn request<'a>(
        &self,
        base: &Call<'a>,
        rng: &mut Rng,
    ) -> Result<Request<'a>, CallError> {
        Ok(draft(base, &self.steps, &self.fill, rng)?.request)
    }

    pub(super) fn call<'a>(&self, base: &Call<'a>, rng: &mut Rng) -> Result<Call<'a>, CallError> {
        draft(base, &self.steps, &self.fill, rng)?.call()
    }

    /// Makes the recipe's call at the point of `base`, and judges it.
    pub fn judge(
        &self,
        profile: &Profile<'_>,
        base: &Call<'_>,
        effort: Effort,
        rng: &mut Rng,
    ) -> Judgement {
        if let (Claim::Differences, [steps @ .., Step::Derive(mode)]) =
            (self.claim, &self.steps[..])
        {
            return differentiate(profile, base, steps, &self.fill, &[*mode], effort, rng)
                .remove(0);
        }
        let judgement = match self.request(base, rng) {
            Ok(request) => keeps(profile, &request, self.claim, rng),
            Err(error) => Judgement::of_refusal(error),
        };
        if base.view.session.is_spent() {
            Judgement::Outside
        } else {
            judgement
        }
    }
}
