//! Compares one mode's derivative with differences, and follows up what is suspect.

use super::draws::{Draws, Kind};
use super::fault::{failed, refuted};
use super::locate::{Suspicion, heavy_and_light, levelled};
use crate::checks::judgement::Judgement;
use crate::model::{Array, Mode, Rng, binade, element_count};
use crate::numerics::Sum;
use crate::oracle::tolerance::COARSEST_RESOLUTION;
use crate::oracle::{self, Differences, Parts, Point, Projection, Residual, Ruling, Scaling};
use crate::oracle::{Unresolved, Weighting, support};

/// The calls that following up one suspicion may take.
const CONFIRMING_CALLS: u64 = 2_000;
/// After this many suspicions along one direction came to nothing, its bars are not to be trusted.
const MOST_CLEARED: usize = 3;

const NOT_FINITE: &str = "The derivative is not finite at a kink, a jump or a pole.";

/// Ends the judging of one mode at one point.
pub(super) type Stop<T = ()> = Result<T, Judgement>;

/// A projection in which no fault was found.
type Tested = Stop<Result<Residual, Unresolved>>;

pub(super) struct Screen<'s, 'a> {
    pub draws: &'s Draws<'a>,
    pub point: &'s Point<'a>,
    pub mode: Mode,
    pub rng: Rng,
    pub notes: Vec<String>,
    /// How many suspicions came to nothing.
    cleared: usize,
}

impl<'s, 'a> Screen<'s, 'a> {
    pub fn new(draws: &'s Draws<'a>, mode: Mode, rng: Rng) -> Self {
        Self {
            draws,
            point: &draws.point,
            mode,
            rng,
            notes: Vec::new(),
            cleared: 0,
        }
    }

    pub fn is_first_order(&self) -> bool {
        self.point.judged.view.order() == 0
    }

    pub fn row_weights(
        &mut self,
        differences: &Differences,
        weighting: Weighting,
        output: Option<usize>,
    ) -> Vec<f64> {
        let chosen = |row| output.is_none_or(|only| differences.span(row).0 == only);
        differences.row_weights(self.point, weighting, chosen, &mut self.rng)
    }

    /// The library's derivative for `seed`. The first time that it is not finite, that is looked into.
    pub fn derivative(&mut self, seed: &Parts) -> Stop<Vec<Array>> {
        let (point, mode) = (self.point, self.mode);
        let call = |seed: &Parts| {
            point
                .derivative(mode, seed)
                .map_err(|it| failed(point, mode, seed, it))
        };
        // An error reads best with the plainest seed that shows it.
        let ones = || seed.iter().map(|part| vec![1.0; part.len()]).collect();
        let got = call(seed).map_err(|stop| call(&ones()).err().unwrap_or(stop))?;
        if self.notes.is_empty() && !got.iter().all(Array::is_finite) {
            let found = oracle::refute_non_finite(point, mode, seed, &got, &mut self.rng);
            if let Some((point, [direction, weights], it)) = found {
                let projection = Projection::new(mode, &direction, &weights);
                return Err(match it {
                    Ok(it) => Judgement::Fault(refuted(&point, projection, &it)),
                    Err(why) => Judgement::unresolved(why),
                });
            }
            self.notes.push(NOT_FINITE.to_owned());
        }
        Ok(got)
    }

    fn derivative_along(&mut self, along: &Differences, row_weights: &[f64]) -> Stop<Vec<Array>> {
        match self.mode {
            Mode::Reverse => self.derivative(&along.weights(self.point, row_weights)),
            Mode::Forward => self.derivative(&along.direction),
        }
    }

    /// The weighted rows beside the derivative, with no gap followed up.
    pub fn residual(&mut self, along: &Differences, row_weights: &[f64]) -> Stop<Residual> {
        let got = self.derivative_along(along, row_weights)?;
        Ok(along.residual(self.point, self.mode, row_weights, &got).0)
    }

    /// The weights and the residual, if the derivative is above suspicion at a tableau's `first` step.
    pub fn confirm(&self, first: &Differences) -> Option<(Vec<f64>, Residual)> {
        let (point, mode, rng) = (self.point, self.mode, &mut self.rng.clone());
        let rows = first.row_weights(point, Weighting::Damped, |_| true, rng);
        let weights = first.weights(point, mode.pick(&rows, &[]));
        let got = point.derivative(mode, first.projection(mode, &weights).seed());
        let got = got.ok().filter(|it| it.iter().all(Array::is_finite))?;
        let (residual, suspect) = first.screen(point, mode, &rows, &got);
        suspect.is_none().then_some((rows, residual))
    }

    /// Compares the weighted rows with the derivative, but for entries that are rightly not finite.
    pub fn compare(&mut self, along: &Differences, row_weights: &[f64]) -> Tested {
        let got = self.derivative_along(along, row_weights)?;
        if got.iter().all(Array::is_finite) {
            return self.compare_finite(along, row_weights, got);
        }
        let values: Vec<_> = got.iter().map(Array::values).collect();
        let (mut direction, mut row_weights) = (along.direction.clone(), row_weights.to_vec());
        for (part, at) in support(&along.direction).filter(|_| self.mode == Mode::Reverse) {
            direction[part][at] *= f64::from(values[part][at].is_finite());
        }
        for row in self.mode.pick(0..0, 0..row_weights.len()) {
            let (part, places) = along.span(row);
            row_weights[row] *= f64::from(values[part][places].iter().all(|it| it.is_finite()));
        }
        let along = Differences::along(self.point, direction, self.draws.goal);
        let tested = self.compare_finite(&along, &row_weights, got.clone())?;
        Ok(tested.map(|it| Residual {
            is_partial: true,
            ..it
        }))
    }

    fn compare_finite(&mut self, along: &Differences, weights: &[f64], got: Vec<Array>) -> Tested {
        let (residual, suspect) = along.screen(self.point, self.mode, weights, &got);
        drop(got);
        let Some(suspect) = suspect else {
            return Ok(Ok(residual));
        };
        match self.follow_rows(along, weights.to_vec(), suspect, residual)? {
            Err(Unresolved::Noisy) => Ok(Ok(residual.leaving(f64::INFINITY))),
            tested => Ok(tested),
        }
    }

    /// Follows the `suspect` rows. Bars that were too narrow for one row say nothing of the others.
    fn follow_rows(
        &mut self,
        along: &Differences,
        mut rest: Vec<f64>,
        mut suspect: Vec<f64>,
        mut whole: Residual,
    ) -> Tested {
        let (point, mode, mut unexplained) = (self.point, self.mode, 0f64);
        let session = point.judged.view.session;
        for round in 0..MOST_CLEARED {
            self.cleared += 1;
            let part = Suspicion::in_outputs(point, mode, along, &suspect);
            let size = 3 * element_count(&point.judged.inputs);
            let tested = session.within(CONFIRMING_CALLS, size, || self.follow(&part));
            let Some(tested) = tested.transpose()? else {
                return Ok(Err(Unresolved::Noisy));
            };
            part.rows.iter().for_each(|&row| rest[row] = 0.0);
            if round == 0 && rest.iter().all(|it| *it == 0.0) {
                return Ok(tested);
            }
            whole.confirmed += tested.map_or(0.0, |it| it.confirmed);
            unexplained += match tested {
                Ok(it) => it.unexplained(),
                Err(reason) => f64::from(reason == Unresolved::Noisy) * f64::MAX,
            };
            let got = self.derivative_along(along, &rest)?;
            match along.screen(point, mode, &rest, &got).1 {
                Some(next) => suspect = next,
                None => break,
            }
        }
        Ok(Ok(whole.leaving(unexplained)))
    }

    /// The careful test of a projection, which stops at a fault.
    fn test(&mut self, projection: Projection<'_>) -> Tested {
        match oracle::test(self.point, projection, &mut self.rng) {
            Ruling::Agree(residual) => Ok(Ok(residual)),
            Ruling::Unresolved(reason) => Ok(Err(reason)),
            Ruling::Disagree(it) => {
                let Some(halves) = heavy_and_light(self.point, projection) else {
                    return Err(Judgement::Fault(refuted(self.point, projection, &it)));
                };
                for weights in &halves {
                    let _ = self.test(Projection::new(self.mode, projection.direction, weights))?;
                }
                Ok(Err(Unresolved::Noisy))
            }
        }
    }

    /// Tests the fewest input elements that keep the gap of a suspect projection.
    fn test_entry(&mut self, suspicion: &Suspicion) -> Tested {
        let direction = levelled(suspicion.in_inputs(self.point, self.mode), binade);
        let weights = levelled(suspicion.weights.clone(), f64::signum);
        self.test(Projection::new(self.mode, &direction, &weights))
    }

    /// Tests a suspect projection of few outputs. Only its narrowest part can show a fault.
    fn follow(&mut self, suspicion: &Suspicion) -> Tested {
        /// Along more elements than this, bisection costs less than a careful test.
        const MANY: usize = 10_000;
        let count = support(&suspicion.direction).count();
        let whole = (count <= MANY).then(|| self.test(suspicion.projection(self.mode)));
        let is_clear = |it: &Residual| {
            it.tolerance() <= COARSEST_RESOLUTION * it.analytic.norm() || it.size() <= it.error
        };
        match whole {
            Some(Ok(tested)) if count == 1 || tested.as_ref().is_ok_and(is_clear) => Ok(tested),
            Some(Ok(tested)) => self.test_entry(suspicion).and(Ok(tested)),
            _ => Ok(self.test_entry(suspicion)?.and(Err(Unresolved::Noisy))),
        }
    }

    /// Tests a sum of many entries with all care. It can show a fault that is too faint in each.
    /// At a kink, too many subgradients are valid to search them.
    pub fn test_whole(&mut self, along: &Differences, row_weights: &[f64]) -> Tested {
        let weights = along.weights(self.point, row_weights);
        match self.test(along.projection(self.mode, &weights)) {
            Err(Judgement::Fault(it)) if it.finding.cause.is_some() => Ok(Err(Unresolved::Kink)),
            Err(fault) => {
                let part = Suspicion::in_outputs(self.point, self.mode, along, row_weights);
                if let Err(reason) = self.test_entry(&part)? {
                    return Ok(Err(reason));
                }
                // Rows that rounding keeps flat add up to a gap too, and outputs may differ in precision.
                for rows in along.moving_rows(row_weights) {
                    let weights = along.weights(self.point, &rows);
                    if self.test(along.projection(self.mode, &weights)).is_err() {
                        return Err(fault);
                    }
                }
                Ok(Err(Unresolved::Noisy))
            }
            tested => tested,
        }
    }

    /// Compares a few rows at a time. Bars are so wide in half precision that their sum hides a
    /// gross error in one row among a dozen. Forward mode compares every row anyway.
    pub fn compare_in_slices(&mut self, along: &Differences) -> Stop {
        const SLICES: usize = 13;
        /// Beyond this many rows a slice is no help, as it hides as much.
        const MOST_ROWS: usize = 1_000;
        let (count, most) = (along.slopes.len(), self.cleared + MOST_CLEARED);
        let is_coarse = self.mode == Mode::Reverse && self.point.format.is_half();
        let helps = is_coarse && self.is_first_order() && (2..=MOST_ROWS).contains(&count);
        for slice in (0..SLICES.min(count)).filter(|_| helps) {
            let chosen = |row| row % SLICES == slice;
            let weights = along.row_weights(self.point, Weighting::Damped, chosen, &mut self.rng);
            if self.cleared < most {
                let _ = self.compare(along, &weights)?;
            }
        }
        Ok(())
    }

    /// For each of the inputs `parts`, how far two runs of its first derivative lie apart, relative to
    /// its size. It cannot be known more finely than that.
    pub fn scatters(&self, parts: &[usize]) -> Vec<f64> {
        if !self.is_first_order() {
            return vec![0.0; parts.len()];
        }
        let (point, mode) = (self.point, self.mode);
        let of_group = |group: &[usize]| {
            let chosen = |it| group.contains(&it);
            let seed = oracle::random_seed(point, mode, chosen, &mut self.rng.clone());
            let run = || {
                let got = point.derivative(mode, &seed).ok()?;
                let own = |&part: &usize| got[mode.pick(part..part + 1, 0..got.len())].to_vec();
                Some(Vec::from_iter(group.iter().map(own)))
            };
            let Some((first, second)) = run().zip(run()) else {
                return vec![0.0; group.len()];
            };
            let pairs = first.iter().zip(&second);
            pairs.map(|(a, b)| relative_distance(a, b)).collect()
        };
        // One backward pass serves every input, whereas a tangent is in one.
        let groups = parts.chunks(mode.pick(parts.len().max(1), 1));
        groups.flat_map(of_group).collect()
    }

    /// Looks for a wrong subgradient, at a point where a kink is likely.
    pub fn search_kinks(&mut self) -> Stop {
        let (point, mode) = (self.point, self.mode);
        if !self.is_first_order() || !oracle::has_special_values(point) {
            return Ok(());
        }
        let across = oracle::random_direction(point, Scaling::Relative, |_| true, &mut self.rng);
        let tied = self.draws.get(&self.draws.inputs(), Kind::TieKeeping, 0);
        let mut rows = self.row_weights(&tied, Weighting::Plain, None);
        let seed = mode.pick(tied.weights(point, &rows), across.clone());
        if let Some((part, at)) = oracle::outlying_entry(point, mode, &across, &seed) {
            let axis = (mode == Mode::Reverse).then(|| oracle::axis_direction(point, part, at));
            let direction = axis.unwrap_or(across);
            let along = Differences::along(point, direction, self.draws.goal);
            // The bars of a kink hide its gap, so the rows are those that the entry reaches.
            let holds =
                |row| matches!(along.span(row), (it, places) if it == part && places.contains(&at));
            let reached = |row: usize| mode.pick(along.slopes[row].moves, holds(row));
            if (0..rows.len()).any(reached) {
                (0..rows.len()).for_each(|row| rows[row] *= f64::from(reached(row)));
            }
            let _ = self.follow(&Suspicion::in_outputs(point, mode, &along, &rows))?;
        }
        let rows = self.row_weights(&tied, Weighting::Damped, None);
        self.compare(&tied, &rows).map(drop)
    }

    /// A cotangent of zeros must give a gradient of zeros, wherever others give a finite one.
    pub fn zero_cotangent(&mut self) -> Stop {
        let (point, mode, zeros) = (self.point, self.mode, self.point.zeros(self.mode));
        if mode == Mode::Forward || !self.is_first_order() || !self.notes.is_empty() {
            return Ok(());
        }
        let got = self.derivative(&zeros)?;
        let nonzero =
            |part: usize| Some((part, got[part].values().iter().position(|it| *it != 0.0)?));
        if let Some((part, at)) = (0..got.len()).find_map(nonzero) {
            let direction = oracle::axis_direction(point, part, at);
            let _ = self.test(Projection::new(mode, &direction, &zeros))?;
        }
        Ok(())
    }
}

/// The norm of the difference of two lists of arrays, as a share of the first one's.
fn relative_distance(first: &[Array], second: &[Array]) -> f64 {
    let (mut gaps, mut sizes) = (Sum::default(), Sum::default());
    for (first, second) in first.iter().zip(second) {
        for (a, b) in first.values().iter().zip(&*second.values()) {
            gaps.add(a - b);
            sizes.add(*a);
        }
    }
    // The maximum turns a NaN into no gap.
    (gaps.norm() / sizes.norm()).max(0.0)
}
