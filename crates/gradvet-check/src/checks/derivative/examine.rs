//! Chooses the precision in which a derivative is judged. If the function runs in a wider dtype,
//! its formula is judged there, and the derivative in the given dtype is held to that one.

use super::block::Status;
use super::draws::Draws;
use super::fault::{failed, in_dtypes_of};
use super::screen::{Screen, Stop};
use super::survey::{Effort, Survey};
use crate::checks::agreement;
use crate::checks::judgement::{Bound, Fault, Judgement, Resolution};
use crate::eval::{Call, Request};
use crate::model::{Array, Mode, Rng, Verdict, element_count};
use crate::numerics::Sum;
use crate::oracle::tolerance::relative;
use crate::oracle::{self, Pair, Point, Profile, Unresolved, random_seed};
use std::cell::LazyCell;

/// An error of this many tolerances, or this many times the rounding that was seen, is caught.
const TOLERANCES: f64 = 4.0;
const ROUNDINGS: f64 = 5.0;

const OTHER_CHOICES: &str =
    "At ties and kinks, it makes other valid choices than in a wider dtype.";

/// The judging of one call's derivatives.
pub(crate) struct Examination<'e, 'a> {
    pub profile: &'e Profile<'e>,
    pub call: &'e Call<'a>,
    pub effort: Effort,
}

impl<'a> Examination<'_, 'a> {
    /// Judges the derivative in each of `modes`. They share their differences.
    pub fn judge(&self, modes: &[Mode], rng: &mut Rng) -> Vec<Judgement> {
        let (profile, call, salt) = (self.profile, self.call, rng.bits());
        let draws = |point: Point<'a>| Draws::new(point, self.effort == Effort::Given, salt);
        let wide = Point::wide(profile, call, rng).map(|(point, gap)| (draws(point), gap));
        let own = LazyCell::new(|| draws(Point::own(profile, call, &mut Rng::new(salt, "own"))));
        let judge = |&mode: &Mode| {
            if call.view.session.is_spent() {
                return Judgement::Outside;
            }
            let rng = &mut Rng::new(salt, mode.pick("reverse", "forward"));
            let survey =
                |draws, rng: &Rng| Survey::of(Screen::new(draws, mode, rng.clone()), self.effort);
            let is_wrong = |it: &Stop<_>| matches!(it, Err(Judgement::Fault(it)) if it.finding.entry.is_some());
            let surveyed = match wide.as_ref().map(|(draws, gap)| (survey(draws, rng), *gap)) {
                Some((Ok(wide), gap)) => {
                    self.hold_to_wide(mode, wide, gap, rng).unwrap_or_else(|| {
                        // Its formula is right, and it is as close to the wide one as its values are.
                        let own = Some(survey(&own, rng)).filter(|it| !is_wrong(it));
                        own.unwrap_or_else(|| Err(Judgement::unresolved(Unresolved::Noisy)))
                    })
                }
                Some((Err(Judgement::Fault(it)), _)) if it.finding.entry.is_some() => {
                    Err(in_dtypes_of(call, mode, it))
                }
                // The derivative may not work in the wider dtype, which its user did not ask for.
                _ => survey(&own, rng),
            };
            match surveyed {
                Err(Judgement::Fault(it)) if self.is_singular_refusal(&it, rng) => {
                    Judgement::Outside
                }
                _ if call.view.session.is_spent() => Judgement::Outside,
                surveyed => surveyed.map_or_else(|stop| stop, |it| it.into_judgement(call)),
            }
        };
        modes.iter().map(judge).collect()
    }

    /// Holds the derivative to the one in a wider dtype, which `survey` found right. There is no
    /// answer if they differ by little more than the values do, which is `gap`: some functions
    /// differ between dtypes on purpose, by an epsilon that follows the dtype for instance.
    fn hold_to_wide(
        &self,
        mode: Mode,
        mut survey: Survey,
        gap: f64,
        rng: &mut Rng,
    ) -> Option<Stop<Survey>> {
        /// A small given input gets this many seeds, and each of this many inputs a tangent alone.
        const SEEDS: usize = 6;
        const MOST_ALONE: usize = 8;
        const SMALL: usize = 100_000;
        let (call, count) = (self.call, survey.inputs.len().max(1));
        let is_cheap = call.view.order() == 0 && element_count(&call.inputs) < SMALL;
        let thorough = self.effort == Effort::Given && is_cheap;
        let alone = thorough && mode == Mode::Forward && count <= MOST_ALONE;
        let format = self.profile.working().coarser(call.format());
        for group in survey.inputs.chunks_mut(if alone { 1 } else { count }) {
            let mut norms = vec![[Sum::default(); 2]; group.len()];
            for _ in 0..if thorough { SEEDS } else { 1 } {
                let only = alone.then(|| group[0].0);
                let agreement = match self.compare_with_wide(mode, only, gap, rng) {
                    Ok(agreement) => agreement,
                    Err(Judgement::Outside) => return None,
                    Err(stop) => return Some(Err(stop)),
                };
                survey
                    .notes
                    .extend(agreement.other_choices.then(|| OTHER_CHOICES.to_owned()));
                for (&(part, _), sums) in group.iter().zip(&mut norms) {
                    let parts = mode.pick(part..part + 1, 0..agreement.norms.len());
                    for it in &agreement.norms[parts] {
                        (0..2).for_each(|at| sums[at].add(it[at].norm()));
                    }
                }
            }
            for ((_, status), [gaps, sizes]) in group.iter_mut().zip(norms) {
                let (absolute, least) = (ROUNDINGS * gaps.norm(), TOLERANCES * relative(format));
                let relative = (absolute / sizes.norm()).max(least);
                let (shared, any) = (relative, Some(Bound { relative, absolute }));
                if let Status::Resolved(wide) = *status {
                    *status = Status::of(wide.and(Resolution { shared, any }), Unresolved::Noisy);
                }
            }
        }
        Some(Ok(survey))
    }

    /// Compares for one random seed. A tangent is in all inputs, or `only` in one. A difference that
    /// the `gap` of the values explains is neither agreement nor fault, but outside this test.
    fn compare_with_wide(
        &self,
        mode: Mode,
        only: Option<usize>,
        gap: f64,
        rng: &mut Rng,
    ) -> Stop<oracle::Agreement> {
        let point = &Point::as_given(self.profile, self.call);
        let chosen = |part| only.is_none_or(|only| only == part);
        let seed = random_seed(point, mode, chosen, rng);
        let got = point.derivative(mode, &seed);
        let got = got.map_err(|it| failed(point, mode, &seed, it))?;
        let request = point.request(mode, &seed);
        drop(seed);
        let compare =
            |error, rng: &mut Rng| agreement::with_wider(self.profile, &request, &got, error, rng);
        let compared = compare(0.0, rng);
        if matches!(compared, Err(Judgement::Fault(_))) {
            // The values may be close at this one point by luck.
            let format = point.format.coarser(self.profile.working());
            let error = gap.max(oracle::lost_digits(self.call, format, rng));
            if compare(error, rng).is_ok() {
                return Err(Judgement::Outside);
            }
        }
        compared
    }

    fn is_singular_refusal(&self, fault: &Fault, rng: &mut Rng) -> bool {
        let (call, finding) = (self.call, &fault.finding);
        let (mut view, inputs) = (call.view.clone(), finding.inputs.clone());
        view.transforms.clone_from(&finding.transforms);
        let values = |point: &[Array]| call.view.eval(&point[..call.inputs.len()]);
        let request = Request { view, inputs };
        let pair = Pair::new(self.profile, &request, &values);
        finding.verdict == Verdict::Error && pair.is_singular(&call.outputs, rng)
    }
}
