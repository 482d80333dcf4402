//! Judges the derivatives of one site: which directions and weights are tried, and in what order.

mod kinks;
mod refine;

use super::confirm;
use super::locate::{self, Pursuit};
use super::screen::{self, Reading};
use super::site::{Extent, Mode, Parts, Projection, Site, dot, restricted, support};
use super::step_ladder::{self, Slopes};
use super::{Depth, cancellation, fault, non_finite};
use crate::outcome::{Block, COARSEST_RESOLUTION, Evidence, Outcome};
use crate::precision::{is_half, typical};
use crate::{Array, Rng};

/// Beyond this many blocks, outputs and then inputs are judged together.
const MOST_BLOCKS: usize = 64;

/// Ends the survey of one mode early.
type Stop<T = ()> = Result<T, Outcome>;

/// A direction with its slopes, which both modes share.
struct Sounding {
    /// The one input that moves, if it is only one.
    input: Option<usize>,
    direction: Parts,
    slopes: Vec<Slopes>,
}

/// The survey of one mode.
struct Survey<'s, 'a> {
    site: &'s Site<'a>,
    mode: Mode,
    depth: Depth,
    evidence: Evidence,
    /// Whether entries that are not finite have been looked into.
    saw_non_finite: bool,
}

/// Judges each of `modes` at `site`.
pub(super) fn survey(site: &Site<'_>, modes: &[Mode], depth: Depth, rng: &mut Rng) -> Vec<Outcome> {
    let start = |&mode| Survey {
        site,
        mode,
        depth,
        evidence: Evidence::default(),
        saw_non_finite: false,
    };
    let mut surveys: Vec<Stop<Survey<'_, '_>>> = modes.iter().map(start).map(Ok).collect();
    let mut each = |rng: &mut Rng, task: &dyn Fn(&mut Survey<'_, '_>, &mut Rng) -> Stop| {
        for slot in &mut surveys {
            if let Some(stop) = slot
                .as_mut()
                .ok()
                .and_then(|survey| task(survey, rng).err())
            {
                *slot = Err(stop);
            }
        }
        surveys.iter().any(Result::is_ok)
    };
    let goal = if depth.resolve {
        site.slack()
    } else {
        site.slack().max(1e-8) * 8.0
    };
    let sound = |input, direction: Parts| Sounding {
        input,
        slopes: step_ladder::climb(site, &direction, goal),
        direction,
    };
    let count = site.judged.wrt.len();
    let apart = depth.apart && (2..=MOST_BLOCKS * 4).contains(&count);
    let inputs: Vec<Option<usize>> = if apart {
        (0..count).map(Some).collect()
    } else {
        vec![None]
    };
    for input in inputs {
        let sounding = sound(input, site.random_direction(input, depth.scaling, rng));
        if !each(rng, &|survey, rng| survey.blocks(&sounding, rng)) {
            break;
        }
    }
    if apart && modes.contains(&Mode::Forward) && each(rng, &|_, _| Ok(())) {
        // A rule can be right for each tangent alone, and wrong when it has to add them.
        let sounding = sound(None, site.random_direction(None, depth.scaling, rng));
        each(rng, &|survey, rng| {
            survey.compare(&sounding, None, rng).map(drop)
        });
    }
    if depth.kinks
        && kinks::has_special_values(site)
        && each(rng, &|survey, rng| survey.discontinuity(rng))
    {
        let sounding = sound(None, site.tie_keeping_direction(rng));
        each(rng, &|survey, rng| {
            survey.compare(&sounding, None, rng).map(drop)
        });
    }
    let finish = |slot: Stop<Survey<'_, '_>>| {
        slot.map_or_else(|stop| stop, |survey| Outcome::Judged(survey.evidence))
    };
    surveys.into_iter().map(finish).collect()
}

impl Survey<'_, '_> {
    /// Judges each block of the Jacobian that `sounding` reaches, and records its resolution.
    fn blocks(&mut self, sounding: &Sounding, rng: &mut Rng) -> Stop {
        let Site { judged, .. } = self.site;
        let count = judged.varying.len();
        let apart =
            self.depth.outputs_apart && count > 1 && count * judged.wrt.len() <= MOST_BLOCKS;
        let outputs: Vec<Option<usize>> = if apart {
            (0..count).map(Some).collect()
        } else {
            vec![None]
        };
        for output in outputs {
            let mut resolution = self.compare(sounding, output, rng)?;
            if self.depth.resolve && self.wants_more(resolution, sounding, output, rng) {
                resolution = resolution.min(self.refine(sounding, output, rng)?);
            }
            if resolution > 0.0 {
                resolution = resolution.max(self.least_resolution(sounding, output, rng));
            }
            let block: Block = (
                sounding.input.map(|at| judged.wrt[at]),
                output.map(|at| judged.varying[at]),
            );
            self.evidence.resolutions.push((block, resolution));
            let unresolved = self.depth.resolve && resolution > COARSEST_RESOLUTION;
            if unresolved && self.depth.kinks && self.is_at_kink(sounding, output, rng) {
                self.evidence.kinked.push(block);
            }
        }
        if self.mode == Mode::Reverse
            && judged.view.order() == 0
            && is_half(self.site.claim_format())
        {
            self.compare_in_slices(sounding, rng)?;
        }
        if apart && self.mode == Mode::Reverse {
            self.compare(sounding, None, rng)?;
        }
        if self.depth.zero_seeds && self.mode == Mode::Reverse {
            let mut weights = screen::weights(self.site, &sounding.slopes, None, rng);
            let phase = rng.below(2);
            weights
                .iter_mut()
                .flatten()
                .skip(phase)
                .step_by(2)
                .for_each(|weight| *weight = 0.0);
            self.test(sounding, weights, rng)?;
            self.zero_cotangent(rng)?;
        }
        Ok(())
    }

    /// Compares a few output elements at a time. Bars are so wide in half precision that their sum
    /// hides a gross error in one element among a dozen.
    fn compare_in_slices(&mut self, sounding: &Sounding, rng: &mut Rng) -> Stop {
        const SLICES: usize = 13;
        /// Beyond this many elements a slice is no help, as it hides as much.
        const MOST_ELEMENTS: usize = 1_000;
        let elements: usize = self.site.center().map(Array::reals).sum();
        if !(2..=MOST_ELEMENTS).contains(&elements) {
            return Ok(());
        }
        let all = screen::weights(self.site, &sounding.slopes, None, rng);
        let places = support(&all);
        for first in 0..SLICES.min(places.len()) {
            let slice: Vec<_> = places[first..].iter().copied().step_by(SLICES).collect();
            self.test(sounding, restricted(&all, &slice), rng)?;
        }
        Ok(())
    }

    /// The smallest error that the careful judge would not put down to rounding or cancellation.
    fn least_resolution(&self, sounding: &Sounding, output: Option<usize>, rng: &mut Rng) -> f64 {
        let site = self.site;
        // Near magnitude 1 the floor is about the slack, and need not be measured. The noise of the
        // claim adds to it, most of all in half precision.
        let usual = 6.0 * site.slack();
        let ordinary = |input: &crate::Input| (0.1..10.0).contains(&typical(&input.array.values()));
        if !self.depth.outputs_apart || site.inputs().all(ordinary) {
            return usual;
        }
        let weights = screen::weights(site, &sounding.slopes, output, rng);
        let projection = Projection {
            direction: sounding.direction.clone(),
            weights,
        };
        let floor = cancellation::floor(site, self.mode, &projection, Extent::OneTerm, rng);
        let size = site
            .claim(self.mode, &site.point(), &projection)
            .map_or(0.0, |claim| claim.largest);
        if size > 0.0 {
            usual.max(confirm::resolution(floor, size))
        } else {
            usual
        }
    }

    /// A cotangent of zeros must give a gradient of zeros, wherever other cotangents give a finite one.
    fn zero_cotangent(&mut self, rng: &mut Rng) -> Stop {
        if !self.saw_non_finite {
            let zeros: Parts = vec![Vec::new(); self.site.judged.varying.len()];
            let got = self
                .site
                .derivative(self.mode, &self.site.point(), &zeros)?;
            let nonzero = |(part, array): (usize, &Array)| {
                Some((part, array.values().iter().position(|value| *value != 0.0)?))
            };
            if let Some((part, at)) = got.iter().enumerate().find_map(nonzero) {
                let projection = Projection {
                    direction: self.site.axis_direction(part, at),
                    weights: zeros,
                };
                if let Some(refutation) = non_finite::refute(self.site, self.mode, &projection, rng)
                {
                    return self
                        .conclude(Pursuit::Confirmed(projection, refutation))
                        .map(drop);
                }
                self.conclude(locate::settle(self.site, self.mode, &projection, rng))?;
            }
        }
        Ok(())
    }

    /// The library's derivative for `seed`, with any entry that is not finite looked into.
    fn derivative(&mut self, seed: &Parts, rng: &mut Rng) -> Stop<Option<Vec<Array>>> {
        let call = |seed: &Parts| self.site.derivative(self.mode, &self.site.point(), seed);
        // An error reads best with the plainest seed that shows it.
        let ones = || seed.iter().map(|part| vec![1.0; part.len()]).collect();
        let got = call(seed).map_err(|stop| call(&ones()).err().unwrap_or(stop))?;
        if got
            .iter()
            .all(|array| array.values().iter().all(|value| value.is_finite()))
        {
            return Ok(Some(got));
        }
        if !std::mem::replace(&mut self.saw_non_finite, true) {
            if let Some((site, projection, refutation)) =
                non_finite::pursue(self.site, self.mode, seed, &got, rng)
            {
                return Err(Outcome::Fault(fault::of(
                    &site,
                    self.mode,
                    &projection,
                    &refutation,
                )));
            }
            self.evidence.notes.push(non_finite::NOTE.to_owned());
        }
        Ok(None)
    }

    /// Compares one output, or all, along the sounding. Gives the resolution.
    fn compare(&mut self, sounding: &Sounding, output: Option<usize>, rng: &mut Rng) -> Stop<f64> {
        self.test(
            sounding,
            screen::weights(self.site, &sounding.slopes, output, rng),
            rng,
        )
    }

    fn test(&mut self, sounding: &Sounding, weights: Parts, rng: &mut Rng) -> Stop<f64> {
        let (site, slopes) = (self.site, &sounding.slopes);
        let projection = Projection {
            direction: sounding.direction.clone(),
            weights,
        };
        let (seed, other) = projection.seed_and_other(self.mode);
        let Some(got) = self.derivative(seed, rng)? else {
            return self.test_finite_part(sounding, &projection, rng);
        };
        let claim = dot(other, &got);
        let reading = Reading::new(site, &claim, &projection.weights, slopes);
        let tangent = (self.mode == Mode::Forward)
            .then(|| screen::worst_tangent(site, &projection.direction, &got, slopes))
            .flatten();
        if let Some((suspect, gap)) = tangent {
            let resolution = self.pursue(&suspect, gap, slopes, rng)?;
            // Clearing the worst element does not clear the others.
            let gross = reading.excess() > 1.0 && locate::is_gross(reading.gap, reading.expected);
            if resolution.is_finite() && gross {
                self.pursue(&projection, reading.gap, slopes, &mut rng.clone())?;
            }
            return Ok(resolution.max(reading.resolution()));
        }
        if reading.excess() > 1.0 {
            return Ok(self
                .pursue(&projection, reading.gap, slopes, rng)?
                .max(reading.resolution()));
        }
        let weighted = || {
            projection
                .weights
                .iter()
                .zip(slopes)
                .filter(|(weights, _)| !weights.is_empty())
        };
        let flat = weighted()
            .all(|(_, slopes)| !slopes.moves && slopes.error.iter().all(|error| error.is_finite()));
        Ok(if flat && claim.largest == 0.0 {
            0.0
        } else {
            reading.resolution()
        })
    }

    /// Judges the entries that are finite, where others rightly are not.
    fn test_finite_part(
        &mut self,
        sounding: &Sounding,
        projection: &Projection,
        rng: &mut Rng,
    ) -> Stop<f64> {
        let site = self.site;
        let got = site.derivative(
            self.mode,
            &site.point(),
            projection.seed_and_other(self.mode).0,
        )?;
        let mut finite = projection.clone();
        let other = if self.mode == Mode::Reverse {
            &mut finite.direction
        } else {
            &mut finite.weights
        };
        for (part, at) in non_finite::places(&got) {
            other[part]
                .get_mut(at)
                .into_iter()
                .for_each(|factor| *factor = 0.0);
        }
        let anew = (self.mode == Mode::Reverse)
            .then(|| step_ladder::climb(site, &finite.direction, site.slack()));
        let slopes = anew.as_ref().unwrap_or(&sounding.slopes);
        let claim = dot(finite.seed_and_other(self.mode).1, &got);
        let reading = Reading::new(site, &claim, &finite.weights, slopes);
        if reading.excess() > 1.0 {
            return self.pursue(&finite, reading.gap, slopes, rng);
        }
        Ok(reading.resolution())
    }

    /// Follows up a suspect projection. If it is cleared, gives the resolution that is left.
    fn pursue(
        &self,
        suspect: &Projection,
        gap: f64,
        slopes: &[Slopes],
        rng: &mut Rng,
    ) -> Stop<f64> {
        if gap <= cancellation::floor(self.site, self.mode, suspect, Extent::OneTerm, rng) {
            return Ok(f64::INFINITY);
        }
        self.conclude(locate::pursue(self.site, self.mode, suspect, slopes, rng))
    }

    fn conclude(&self, pursuit: Pursuit) -> Stop<f64> {
        match pursuit {
            Pursuit::Cleared(resolution) => Ok(resolution),
            Pursuit::Confirmed(projection, refutation) => Err(Outcome::Fault(fault::of(
                self.site,
                self.mode,
                &projection,
                &refutation,
            ))),
        }
    }
}
