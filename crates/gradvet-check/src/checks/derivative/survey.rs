//! What is tested at one point, in one mode and one precision.

use super::block::{Block, FEW_OUTPUTS, Status};
use super::draws::Kind;
use super::entries;
use super::screen::{Screen, Stop};
use crate::checks::judgement::{Evidence, Judgement, Resolution};
use crate::eval::Call;
use crate::model::{Mode, element_count};
use crate::oracle::{Differences, Residual, Scaling, Unresolved, Weighting};

/// Up to this many inputs are tested alone from the start.
const FEW_INPUTS: usize = 2;
/// Up to this many may also be tested element by element.
const MOST_BY_ELEMENT: usize = 4;
/// Above first order, the inputs that are tested alone share this many calls. A derivative has many
/// inputs, and each block of it that is zero takes careful tests.
const HIGHER_ORDER_CALLS: u64 = 4_000;

/// How much is done at one point. The rules are the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effort {
    /// Every input is resolved as finely as can be.
    Given,
    /// One direction is tested: in all inputs, or in this one.
    Explored(Scaling, Option<usize>),
}

impl Effort {
    pub const QUICK: Self = Self::Explored(Scaling::Typical, None);
}

/// A point at which no fault was found.
#[derive(Default)]
pub(super) struct Survey {
    /// Each input, by its part.
    pub inputs: Vec<(usize, Status)>,
    /// The outputs that the inputs' bounds do not cover.
    outputs: Vec<(usize, Status)>,
    pub notes: Vec<String>,
}

impl Survey {
    pub fn of(mut screen: Screen<'_, '_>, effort: Effort) -> Stop<Self> {
        let (judged, mut all) = (&screen.point.judged, screen.draws.inputs());
        let mut outputs = judged.results().map(|y| y.values());
        if all.is_empty() || !outputs.any(|y| y.iter().any(|it| it.is_finite())) {
            // The derivative must still run, and have the right shape.
            screen.derivative(&screen.point.zeros(screen.mode))?;
            let why = "There is nothing to judge: no input has elements, or no output finite ones.";
            return Err(Judgement::Unresolved(why.to_owned()));
        }
        let mut survey = Self::default();
        if let Effort::Explored(scaling, only) = effort {
            all.retain(|&part| only.is_none_or(|only| judged.wrt[part] == only));
            let status = one_direction(&mut screen, &all, scaling)?;
            survey.inputs = all.into_iter().map(|part| (part, status)).collect();
        } else {
            survey.resolve_inputs(&mut screen, &all)?;
            survey.resolve_outputs(&mut screen, &all)?;
            let first = survey.inputs.iter_mut().take(MOST_BY_ELEMENT);
            let (parts, statuses): (Vec<usize>, Vec<&mut Status>) = first
                .filter(|(_, status)| !matches!(status, Status::Zero))
                .map(|(part, status)| (*part, status))
                .unzip();
            let scatters = screen.scatters(&parts);
            for ((part, status), scatter) in parts.into_iter().zip(statuses).zip(scatters) {
                let unexplained = entries::unexplained(&mut screen, part)?;
                *status = status.beside(unexplained.max(scatter));
            }
        }
        screen.search_kinks()?;
        entries::search(&mut screen)?;
        survey.notes = screen.notes;
        Ok(survey)
    }

    /// Inputs are tested together. Those that this resolves too coarsely, because they contribute
    /// little or nothing, are tested again without the others, and in the end alone.
    fn resolve_inputs(&mut self, screen: &mut Screen<'_, '_>, all: &[usize]) -> Stop {
        let mut rest = all.to_vec();
        while rest.len() > FEW_INPUTS {
            let inputs = &rest.clone();
            let statuses = Block::new(screen, inputs, None).together()?;
            let pairs = || inputs.iter().copied().zip(&statuses);
            self.inputs
                .extend(pairs().filter_map(|(part, it)| Some((part, (*it)?))));
            rest = pairs().filter(|it| it.1.is_none()).map(|it| it.0).collect();
            if rest.len() == inputs.len() {
                break;
            }
        }
        let judged = &screen.point.judged;
        let (session, size) = (judged.view.session, 3 * element_count(&judged.inputs));
        let end = session.calls() + HIGHER_ORDER_CALLS;
        for inputs in rest.chunks(1) {
            let is_bounded = !screen.is_first_order();
            let mut alone = || Block::new(screen, inputs, None).alone();
            let status = match is_bounded {
                true => session.within(end.saturating_sub(session.calls()), size, alone),
                false => Some(alone()),
            };
            let status = status.unwrap_or(Ok(Status::Unresolved(Unresolved::Noisy)))?;
            self.inputs.push((inputs[0], status));
        }
        self.inputs.sort_by_key(|(part, _)| *part);
        Ok(())
    }

    /// Each output is compared alone, and all together. A rule can be right for each tangent alone
    /// and wrong when it has to add them, or be wrong for a cotangent with zeros in it.
    fn resolve_outputs(&mut self, screen: &mut Screen<'_, '_>, inputs: &[usize]) -> Stop {
        let count = screen.point.judged.varying.len();
        let is_few = screen.is_first_order() && (2..=FEW_OUTPUTS).contains(&count);
        let apart = 0..if is_few { count } else { 0 };
        let along = screen.draws.get(inputs, Kind::Random(Scaling::Typical), 0);
        for output in apart.clone().map(Some).chain([None]) {
            let mut weights = screen.row_weights(&along, Weighting::Damped, output);
            if output.is_none() && screen.mode == Mode::Reverse && weights.len() > 1 {
                let phase = screen.rng.below(2);
                let every_other = weights[phase..].iter_mut().step_by(2);
                every_other.for_each(|it| *it = 0.0);
            }
            // A rule that is not linear, as one that clips, may be right for one sign.
            for sign in [1.0, -1.0] {
                let weights: Vec<f64> = weights.iter().map(|it| sign * it).collect();
                let _ = screen.compare(&along, &weights)?;
            }
        }
        drop(along);
        screen.zero_cotangent()?;
        let is_partial =
            |it: &(_, _)| matches!(it.1, Status::Resolved(it) if it.general().is_none());
        let judged = &screen.point.judged;
        let has_elements = |&part: &usize| !judged.outputs[judged.varying[part]].is_empty();
        for part in apart.filter(|it| has_elements(it) && self.inputs.iter().any(is_partial)) {
            let status = Block::new(screen, inputs, Some(part)).alone()?;
            self.outputs.push((part, status));
        }
        Ok(())
    }

    pub fn into_judgement(self, call: &Call<'_>) -> Judgement {
        let input = |at: usize| format!("with respect to {}", call.inputs[call.wrt[at]].name);
        let output = |at: usize| format!("of {}", call.output_name(call.varying[at]));
        let inputs = self.inputs.iter().map(|it| (input(it.0), it.1));
        let (mut resolution, mut notes) = (None, self.notes);
        for (what, status) in inputs.chain(self.outputs.iter().map(|it| (output(it.0), it.1))) {
            match status {
                Status::Zero => {}
                Status::Resolved(it) => resolution = Some(it.and(resolution.unwrap_or(it))),
                Status::Unresolved(Unresolved::Kink) if call.view.order() == 0 => notes.push(format!(
                    "At this kink, the derivative {what} is only known to be a valid subgradient."
                )),
                Status::Unresolved(reason) => {
                    let why = format!("The derivative {what} could not be judged: {reason}");
                    return Judgement::Unresolved(why);
                }
            }
        }
        if call.view.order() == 0 && self.inputs.iter().all(|it| matches!(it.1, Status::Zero)) {
            notes.push("The derivative is zero here, and the values do not change.".to_owned());
        }
        let name = |at: usize| call.inputs[call.wrt[at]].name.clone();
        let inputs = self.inputs.iter().map(|it| (name(it.0), it.1.resolution()));
        Judgement::Agreed(Evidence {
            resolution,
            notes,
            inputs: inputs.collect(),
        })
    }
}

fn one_direction(screen: &mut Screen<'_, '_>, inputs: &[usize], scaling: Scaling) -> Stop<Status> {
    let kind = Kind::Random(scaling);
    if let Some(first) = screen.draws.first_step(inputs, kind)
        && let Some((weights, residual)) = screen.confirm(first)
    {
        return Ok(status(first, &weights, residual));
    }
    let along = screen.draws.get(inputs, kind, 0);
    let weights = screen.row_weights(&along, Weighting::Damped, None);
    let tested = screen.compare(&along, &weights)?;
    screen.compare_in_slices(&along)?;
    Ok(tested.map_or_else(Status::Unresolved, |it| status(&along, &weights, it)))
}

fn status(along: &Differences, weights: &[f64], residual: Residual) -> Status {
    if residual.analytic.largest == 0.0 && along.slopes.iter().all(|it| !it.moves) {
        return Status::Zero;
    }
    let shared = residual.tolerance() / along.terms(weights).norm();
    Status::of(Resolution { shared, any: None }, Unresolved::Noisy)
}
