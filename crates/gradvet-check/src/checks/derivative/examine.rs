//! Chooses the precision in which a derivative is judged, and puts the result into words.

use super::draws::{Draws, Kind};
use super::fault::{failed, refuted};
use super::given::{Resolved, Status, resolve};
use super::screen::{Screen, Stop};
use crate::checks::agreement;
use crate::checks::judgement::{Bound, Evidence, Fault, Judgement, Resolution};
use crate::eval::{Call, Request};
use crate::model::{Array, Claim, Mode, Probe, Rng, Verdict, element_count};
use crate::numerics::Sum;
use crate::oracle::tolerance::{self, COARSEST_RESOLUTION};
use crate::oracle::{
    Pair, Parts, Point, Profile, Projection, Ruling, Scaling, Unresolved, Weighting, direction,
    refute_projection, test,
};
use std::cell::LazyCell;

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

/// Judges the derivative of `call` in each of `modes`.
///
/// If the function runs in a wider dtype, its formula is judged there, and the derivative in the
/// given dtype is held to that one.
pub(crate) fn examine<'a>(
    profile: &Profile<'_>,
    call: &Call<'a>,
    modes: &[Mode],
    effort: Effort,
    rng: &mut Rng,
) -> Vec<Judgement> {
    if call.wrt.is_empty() || call.varying.is_empty() {
        return modes.iter().map(|_| Judgement::Outside).collect();
    }
    let salt = rng.bits();
    let draws = |point: Point<'a>| {
        // Where no resolution is stated, finer bars than this only cost calls.
        let goal = if effort == Effort::Given {
            point.relative_tolerance()
        } else {
            8.0 * point.relative_tolerance().max(1e-8)
        };
        Draws::new(point, goal, salt)
    };
    let wide = Point::wide(profile, call, rng).map(|(point, value_gap)| (draws(point), value_gap));
    let own = LazyCell::new(|| draws(Point::own(profile, call, &mut Rng::new(salt, "own"))));
    let judge = |&mode: &Mode| {
        let rng = || Rng::new(salt, mode.pick("reverse", "forward"));
        let through_wide = wide.as_ref().and_then(|(draws, value_gap)| {
            match survey(&mut Screen::new(draws, mode, rng()), effort) {
                Ok(survey) => {
                    hold_to_wide(profile, call, mode, survey, *value_gap, effort, &mut rng())
                }
                Err(Judgement::Fault(fault)) if fault.finding.entry.is_some() => {
                    Some(Err(in_dtypes_of(call, mode, fault)))
                }
                // The derivative does not work in the wider dtype, which its user did not ask for.
                Err(_) => None,
            }
        });
        let surveyed =
            through_wide.unwrap_or_else(|| survey(&mut Screen::new(&own, mode, rng()), effort));
        match surveyed.map_or_else(|stop| stop, |it| it.into_judgement(call)) {
            Judgement::Fault(fault) if is_singular_refusal(profile, call, &fault, &mut rng()) => {
                Judgement::Outside
            }
            _ if call.view.session.is_spent() => Judgement::Outside,
            judgement => judgement,
        }
    };
    modes.iter().map(judge).collect()
}

/// A point at which no fault was found.
struct Survey {
    resolved: Resolved,
    notes: Vec<String>,
}

fn survey(screen: &mut Screen<'_, '_>, effort: Effort) -> Stop<Survey> {
    let (judged, mut inputs) = (&screen.point.judged, screen.draws.inputs());
    let is_finite = |y: &Array| y.values().iter().any(|it| it.is_finite());
    if inputs.is_empty() || !judged.results().any(is_finite) {
        // The derivative must still run, and have the right shape.
        screen.derivative(
            &judged
                .seed_templates(screen.mode)
                .iter()
                .map(|_| Vec::new())
                .collect(),
        )?;
        let why =
            "There is nothing to judge: the inputs are empty, or no output has a finite element.";
        return Err(Judgement::Unresolved(why.to_owned()));
    }
    let resolved = match effort {
        Effort::Given => resolve(screen)?,
        Effort::Explored(scaling, only) => {
            inputs.retain(|&part| only.is_none_or(|only| judged.wrt[part] == only));
            let differences = screen.draws.get(&inputs, Kind::Random(scaling), 0);
            let weights = screen.row_weights(&differences, Weighting::Damped, None);
            let residual = screen.compare(&differences, &weights)?.residual;
            screen.compare_in_slices(&differences)?;
            screen.search_kinks()?;
            let size = differences.terms(&weights).norm();
            let status = match residual {
                Ok(it)
                    if it.analytic.largest == 0.0
                        && differences.slopes.iter().all(|it| !it.moves) =>
                {
                    Status::Zero
                }
                Ok(it) if it.tolerance() <= COARSEST_RESOLUTION * size => {
                    Status::Resolved(Resolution {
                        shared: it.tolerance() / size,
                        any: None,
                    })
                }
                other => Status::Unresolved(other.err().unwrap_or(Unresolved::Noisy)),
            };
            Resolved {
                inputs: inputs.into_iter().map(|part| (part, status)).collect(),
                outputs: Vec::new(),
            }
        }
    };
    Ok(Survey {
        resolved,
        notes: std::mem::take(&mut screen.notes),
    })
}

impl Survey {
    fn into_judgement(mut self, call: &Call<'_>) -> Judgement {
        let Resolved { inputs, outputs } = self.resolved;
        let input = |&(part, status): &(usize, Status)| {
            (
                format!("with respect to {}", call.inputs[call.wrt[part]].name),
                status,
            )
        };
        let output = |&(part, status): &(usize, Status)| {
            (
                format!("of {}", call.output_name(call.varying[part])),
                status,
            )
        };
        let mut resolution: Option<Resolution> = None;
        for (what, status) in inputs.iter().map(input).chain(outputs.iter().map(output)) {
            match status {
                Status::Resolved(it) => resolution = Some(resolution.map_or(it, |old| old.and(it))),
                Status::Zero => {}
                Status::Subgradient => self.notes.push(format!("The input is at a kink, so the derivative {what} is only known to be a valid subgradient.")),
                Status::Unresolved(reason) => return Judgement::Unresolved(format!("The derivative {what} could not be judged: {}", explain(reason))),
            }
        }
        if call.view.order() == 0
            && inputs
                .iter()
                .all(|(_, status)| matches!(status, Status::Zero))
        {
            self.notes.push(
                "The derivative is zero here, and the values do not change either.".to_owned(),
            );
        }
        Judgement::Agreed(Evidence {
            resolution,
            notes: self.notes,
        })
    }
}

fn explain(reason: Unresolved) -> &'static str {
    match reason {
        Unresolved::Singular => {
            "the function jumps, has a pole or ends at this input. Give another one."
        }
        Unresolved::Kink => "the function has a kink at this input. Give another one.",
        Unresolved::Aliased => {
            "the numbers of its dtype lie too far apart here. Give a smaller input."
        }
        Unresolved::Noisy => {
            "rounding hides it at this input. Another input, or a reference in a wider dtype, may help."
        }
    }
}

/// Holds the derivative of `call` to the one in a wider dtype, which `survey` found right. There is
/// no answer if they differ by little more than the values do: some functions differ between
/// dtypes on purpose, by an epsilon that follows the dtype for instance.
fn hold_to_wide(
    profile: &Profile<'_>,
    call: &Call<'_>,
    mode: Mode,
    mut survey: Survey,
    value_gap: f64,
    effort: Effort,
    rng: &mut Rng,
) -> Option<Stop<Survey>> {
    /// A derivative differs by up to this many times as much as the values.
    const AMPLIFICATION: f64 = 4.0;
    /// An error of this many tolerances, or this many times the rounding that was seen, is caught.
    const TOLERANCES: f64 = 4.0;
    const ROUNDINGS: f64 = 5.0;
    /// In forward mode, up to this many inputs each get a tangent alone.
    const MOST_ALONE: usize = 8;
    const LARGE: usize = 100_000;
    let (point, inputs) = (Point::as_given(profile, call), &mut survey.resolved.inputs);
    let rounds =
        if effort == Effort::Given && call.view.order() == 0 && element_count(&call.inputs) < LARGE
        {
            3
        } else {
            1
        };
    let alone = mode == Mode::Forward && rounds > 1 && inputs.len() <= MOST_ALONE;
    let (size, mut other_choices) = (if alone { 1 } else { inputs.len().max(1) }, false);
    for group in inputs.chunks_mut(size) {
        let mut norms = vec![(Sum::default(), Sum::default()); group.len()];
        for _ in 0..rounds {
            let cotangent = |y: &Array| {
                y.values()
                    .iter()
                    .map(|y| f64::from(y.is_finite()) * rng.signed())
                    .collect()
            };
            let seed: Parts = match mode {
                Mode::Reverse => call.results().map(cotangent).collect(),
                Mode::Forward => direction(
                    &point,
                    Scaling::Typical,
                    |part| !alone || part == group[0].0,
                    |_, _, _| rng.signed(),
                ),
            };
            let held = point
                .derivative(mode, &seed)
                .map_err(|it| failed(&point, mode, &seed, it));
            let agreement = match held.and_then(|got| {
                agreement::with_wider(profile, &point.request(mode, &seed), &got, rng)
            }) {
                Ok(agreement) => agreement,
                Err(Judgement::Outside) => return None,
                Err(Judgement::Fault(fault))
                    if fault
                        .relative_error()
                        .is_some_and(|it| it <= AMPLIFICATION * value_gap) =>
                {
                    return None;
                }
                Err(stop) => return Some(Err(stop)),
            };
            other_choices |= agreement.other_choices;
            for ((part, _), (gaps, sizes)) in group.iter().zip(&mut norms) {
                for &(gap, size) in
                    &agreement.norms[mode.pick(*part..part + 1, 0..agreement.norms.len())]
                {
                    gaps.add(gap);
                    sizes.add(size);
                }
            }
        }
        for ((_, status), (gaps, sizes)) in group.iter_mut().zip(norms) {
            if let Status::Resolved(wide) = *status {
                let seen = if gaps.norm() == 0.0 {
                    0.0
                } else {
                    gaps.norm() / sizes.norm()
                };
                let relative = (TOLERANCES
                    * tolerance::relative(profile.working().coarser(call.format())))
                .max(ROUNDINGS * seen);
                let held = Resolution {
                    shared: relative,
                    any: Some(Bound {
                        relative,
                        absolute: ROUNDINGS * gaps.norm(),
                    }),
                };
                *status = if relative <= COARSEST_RESOLUTION {
                    Status::Resolved(wide.and(held))
                } else {
                    Status::Unresolved(Unresolved::Noisy)
                };
            }
        }
    }
    let note = "At ties and kinks, the derivative makes other valid choices than in a wider dtype.";
    survey.notes.extend(other_choices.then(|| note.to_owned()));
    Some(Ok(survey))
}

/// Puts a fault that was found in a wider dtype back in the dtypes of `call`.
fn in_dtypes_of(call: &Call<'_>, mode: Mode, mut fault: Box<Fault>) -> Judgement {
    let own = call
        .inputs
        .iter()
        .map(|input| &input.array)
        .chain(call.seed_templates(mode));
    for (input, own) in fault.finding.inputs.iter_mut().zip(own) {
        input.array = input.array.cast(own.dtype());
    }
    Judgement::Fault(fault)
}

fn is_singular_refusal(
    profile: &Profile<'_>,
    call: &Call<'_>,
    fault: &Fault,
    rng: &mut Rng,
) -> bool {
    let finding = &fault.finding;
    let Some(transform) = finding
        .transforms
        .last()
        .filter(|_| finding.verdict == Verdict::Error)
    else {
        return false;
    };
    let request = Request {
        view: call.view.then(transform.clone()),
        inputs: finding.inputs.clone(),
    };
    let values = |point: &[Array]| call.view.eval(&point[..call.inputs.len()]);
    Pair::new(profile, &request, &values).is_singular(&call.outputs, rng)
}

/// The most precise point at which the derivative of `call` can be judged.
pub(crate) fn precise_point<'a>(
    profile: &Profile<'_>,
    call: &Call<'a>,
    mode: Mode,
    rng: &mut Rng,
) -> Point<'a> {
    let zeros = vec![Vec::new(); call.seed_templates(mode).len()];
    let wide = Point::wide(profile, call, rng).map(|(point, _)| point);
    wide.filter(|it| it.derivative(mode, &zeros).is_ok())
        .unwrap_or_else(|| Point::own(profile, call, rng))
}

/// Judges the one projection that a finding stored.
pub(crate) fn replay(
    profile: &Profile<'_>,
    call: &Call<'_>,
    mode: Mode,
    probe: &Probe,
    rng: &mut Rng,
) -> Judgement {
    /// Where a fault can only just be seen, as at a tie in half precision, it may need more looks.
    const LOOKS: usize = 4;
    let parts =
        |arrays: &[Array]| -> Parts { arrays.iter().map(|it| it.values().into_owned()).collect() };
    let (direction, weights) = (parts(&probe.direction), parts(&probe.weights));
    let (point, projection) = (
        precise_point(profile, call, mode, rng),
        Projection {
            mode,
            direction: &direction,
            weights: &weights,
        },
    );
    if let Err(failure) = point.derivative(mode, projection.seed()) {
        return failed(&point, mode, projection.seed(), failure);
    }
    let mut ruling = refute_projection(&point, projection, rng)
        .map_or(Ruling::Unresolved(Unresolved::Noisy), Ruling::Disagree);
    for _ in 0..LOOKS {
        ruling = match ruling {
            Ruling::Disagree(_) => break,
            Ruling::Agree(it, _) if it.gap() <= it.tolerance() / 4.0 => break,
            _ => test(&point, projection, rng),
        };
    }
    match ruling {
        Ruling::Disagree(it) => in_dtypes_of(call, mode, refuted(&point, projection, &it)),
        Ruling::Agree(..) | Ruling::Unresolved(Unresolved::Kink) => Judgement::agreed(),
        Ruling::Unresolved(reason) => Judgement::Unresolved(format!(
            "The derivative could not be judged: {}",
            explain(reason)
        )),
    }
}

/// Makes the call of a finding that was about an error, a shape or a dtype, and not about a number.
pub(crate) fn replay_call(call: &Call<'_>, mode: Mode, request: &Request<'_>) -> Judgement {
    match request
        .eval()
        .map(|got| call.signature_mismatch(mode, &got))
    {
        Ok(None) => Judgement::agreed(),
        Ok(Some(what)) => {
            Judgement::Fault(Fault::new(request, Claim::Differences, Verdict::Fail, what))
        }
        Err(error) => Judgement::of_error(request, Claim::Differences, error),
    }
}
