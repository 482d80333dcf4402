//! Compares one mode's derivative with differences, and follows up what is suspect.

use super::draws::{Draws, Kind};
use super::fault::{failed, refuted};
use super::locate::Suspicion;
use crate::checks::judgement::Judgement;
use crate::model::{Array, Mode, Rng, element_count};
use crate::oracle::tolerance::COARSEST_RESOLUTION;
use crate::oracle::{
    Differences, Parts, Point, Projection, Refutation, Residual, Ruling, Scaling, Unresolved,
    Weighting, axis_direction, direction, dot, has_special_values, outlying_entry,
    refute_non_finite, refute_projection, support, test,
};

/// The calls that following up one suspicion may take.
const CONFIRMING_CALLS: u64 = 2_000;
/// After this many suspicions along one direction came to nothing, its bars are not to be trusted.
const MOST_CLEARED: usize = 2;

const NOT_FINITE: &str = "The derivative is not finite at a kink, a jump or a pole.";

/// Ends the judging of one mode at one point.
pub(super) type Stop<T = ()> = Result<T, Judgement>;

pub(super) struct Screen<'s, 'a> {
    pub draws: &'s Draws<'a>,
    pub point: &'s Point<'a>,
    pub mode: Mode,
    pub rng: Rng,
    pub notes: Vec<String>,
    /// How many suspicions came to nothing.
    cleared: usize,
}

/// A projection in which no fault was found.
pub(super) struct Tested {
    pub residual: Result<Residual, Unresolved>,
    /// The derivative for its seed.
    pub got: Vec<Array>,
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

    fn fault(
        &self,
        point: &Point<'_>,
        projection: Projection<'_>,
        refutation: &Refutation,
    ) -> Judgement {
        debug_assert_eq!(projection.mode, self.mode);
        Judgement::Fault(refuted(point, projection, refutation))
    }

    /// The library's derivative for `seed`. The first time that it is not finite, that is looked into.
    pub fn derivative(&mut self, seed: &Parts) -> Stop<Vec<Array>> {
        let (point, mode) = (self.point, self.mode);
        let got = point.derivative(mode, seed).map_err(|failure| {
            // An error reads best with the plainest seed that shows it.
            let ones: Parts = seed.iter().map(|part| vec![1.0; part.len()]).collect();
            match point.derivative(mode, &ones) {
                Err(failure) => failed(point, mode, &ones, failure),
                Ok(_) => failed(point, mode, seed, failure),
            }
        })?;
        if !got.iter().all(Array::is_finite) && !self.notes.iter().any(|it| it == NOT_FINITE) {
            if let Some((point, [direction, weights], refutation)) =
                refute_non_finite(point, mode, seed, &got, &mut self.rng)
            {
                return Err(self.fault(
                    &point,
                    Projection {
                        mode,
                        direction: &direction,
                        weights: &weights,
                    },
                    &refutation,
                ));
            }
            self.notes.push(NOT_FINITE.to_owned());
        }
        Ok(got)
    }

    /// Compares the weighted rows of `differences` with the derivative, but for its entries that
    /// are rightly not finite.
    pub fn compare(&mut self, differences: &Differences, row_weights: &[f64]) -> Stop<Tested> {
        let got = match self.mode {
            Mode::Reverse => self.derivative(&differences.weights(self.point, row_weights))?,
            Mode::Forward => self.derivative(&differences.direction)?,
        };
        let residual = if got.iter().all(Array::is_finite) {
            self.compare_finite(differences, row_weights, &got)?
        } else {
            let values: Vec<_> = got.iter().map(Array::values).collect();
            let (mut direction, mut row_weights) =
                (differences.direction.clone(), row_weights.to_vec());
            if self.mode == Mode::Reverse {
                let pairs = direction
                    .iter_mut()
                    .zip(&values)
                    .flat_map(|(part, got)| part.iter_mut().zip(got.iter()));
                pairs
                    .filter(|(_, got)| !got.is_finite())
                    .for_each(|(u, _)| *u = 0.0);
            } else {
                for (row, weight) in row_weights.iter_mut().enumerate() {
                    let (part, places) = differences.span(row);
                    *weight *= f64::from(values[part][places].iter().all(|it| it.is_finite()));
                }
            }
            self.compare_finite(
                &Differences::along(self.point, direction, self.draws.goal),
                &row_weights,
                &got,
            )?
        };
        Ok(Tested { residual, got })
    }

    fn compare_finite(
        &mut self,
        differences: &Differences,
        row_weights: &[f64],
        got: &[Array],
    ) -> Stop<Result<Residual, Unresolved>> {
        let (point, mode) = (self.point, self.mode);
        let weights = differences.weights(point, row_weights);
        let projection = Projection {
            mode,
            direction: &differences.direction,
            weights: &weights,
        };
        let (residual, excess) =
            differences.residual(point, projection, row_weights, dot(projection.other(), got));
        drop(weights);
        let worst = (mode == Mode::Forward)
            .then(|| differences.worst_row(point, got, row_weights))
            .flatten();
        if worst.is_none() && excess <= 1.0 {
            return Ok(Ok(residual));
        }
        let alone = worst.map(|worst| {
            (0..row_weights.len())
                .map(|row| f64::from(row == worst))
                .collect::<Vec<_>>()
        });
        let session = point.judged.view.session;
        let followed = session.within(
            CONFIRMING_CALLS,
            3 * element_count(&point.judged.inputs),
            || {
                let part = Suspicion::in_outputs(
                    point,
                    mode,
                    differences,
                    alone.as_deref().unwrap_or(row_weights),
                );
                let cleared = self.follow(&part)?;
                Ok(
                    match support(&part.weights).count()
                        == row_weights.iter().filter(|it| **it != 0.0).count()
                    {
                        true => cleared,
                        // Bars that were too narrow for one row say nothing of the others.
                        false if excess > 1.0 => self
                            .test_whole(differences, row_weights)?
                            .map(|(residual, _)| residual),
                        false => Ok(residual),
                    },
                )
            },
        );
        self.cleared += 1;
        followed.unwrap_or(Ok(Err(Unresolved::Noisy)))
    }

    /// Tests a suspect projection of few outputs. One element of it may show what all do not.
    fn follow(&mut self, suspicion: &Suspicion) -> Stop<Result<Residual, Unresolved>> {
        /// Along more elements than this, bisection costs less than a careful test.
        const MANY: usize = 10_000;
        let (projection, many) = (
            suspicion.projection(self.mode),
            support(&suspicion.direction).nth(MANY).is_some(),
        );
        if many {
            self.refute_entry(suspicion)?;
        }
        let (whole, cleared) = match test(self.point, projection, &mut self.rng) {
            Ruling::Agree(it, _)
                if it.tolerance() <= COARSEST_RESOLUTION * it.analytic.norm()
                    || it.analytic.largest == 0.0 =>
            {
                return Ok(Ok(it));
            }
            Ruling::Agree(residual, _) => (None, Ok(residual)),
            Ruling::Unresolved(reason) => (None, Err(reason)),
            Ruling::Disagree(refutation) => (Some(refutation), Err(Unresolved::Noisy)),
        };
        if !many && (whole.is_some() || support(&suspicion.direction).nth(1).is_some()) {
            self.refute_entry(suspicion)?;
        }
        whole.map_or(Ok(cleared), |it| {
            Err(self.fault(self.point, projection, &it))
        })
    }

    /// Narrows the inputs of a suspect projection, and stops at a fault if that leaves one.
    fn refute_entry(&mut self, suspicion: &Suspicion) -> Stop {
        let entry = suspicion.in_inputs(self.point, self.mode).plain();
        match test(self.point, entry.projection(self.mode), &mut self.rng) {
            Ruling::Disagree(it) => Err(self.fault(self.point, entry.projection(self.mode), &it)),
            _ => Ok(()),
        }
    }

    /// Tests a sum of many entries with all care, and says whether it has a kink. The sum can show
    /// a fault that is too faint in each. At a kink, too many subgradients are valid to search them.
    pub fn test_whole(
        &mut self,
        differences: &Differences,
        row_weights: &[f64],
    ) -> Stop<Result<(Residual, bool), Unresolved>> {
        let whole = Suspicion::new(self.point, differences, row_weights);
        match test(self.point, whole.projection(self.mode), &mut self.rng) {
            Ruling::Agree(residual, window) => Ok(Ok((
                residual,
                window.error < COARSEST_RESOLUTION * window.kink,
            ))),
            Ruling::Unresolved(reason) => Ok(Err(reason)),
            Ruling::Disagree(it) if it.at_kink => Ok(Err(Unresolved::Kink)),
            Ruling::Disagree(it) => {
                self.refute_entry(&Suspicion::in_outputs(
                    self.point,
                    self.mode,
                    differences,
                    row_weights,
                ))?;
                Err(self.fault(self.point, whole.projection(self.mode), &it))
            }
        }
    }

    /// Compares a few rows at a time. Bars are so wide in half precision that their sum hides a
    /// gross error in one row among a dozen. Forward mode compares every row anyway.
    pub fn compare_in_slices(&mut self, differences: &Differences) -> Stop {
        const SLICES: usize = 13;
        /// Beyond this many rows a slice is no help, as it hides as much.
        const MOST_ROWS: usize = 1_000;
        let count = differences.slopes.len();
        if self.mode == Mode::Forward
            || !self.point.format.is_half()
            || !self.is_first_order()
            || !(2..=MOST_ROWS).contains(&count)
        {
            return Ok(());
        }
        let before = self.cleared;
        for slice in 0..SLICES.min(count) {
            if self.cleared < before + MOST_CLEARED {
                let weights = differences.row_weights(
                    self.point,
                    Weighting::Damped,
                    |row| row % SLICES == slice,
                    &mut self.rng,
                );
                self.compare(differences, &weights)?;
            }
        }
        Ok(())
    }

    /// Looks for a wrong subgradient, at a point where a kink is likely.
    pub fn search_kinks(&mut self) -> Stop {
        let (point, mode) = (self.point, self.mode);
        if !self.is_first_order() || !has_special_values(point) {
            return Ok(());
        }
        let across = direction(
            point,
            Scaling::Relative,
            |_| true,
            |_, _, _| self.rng.signed(),
        );
        let tied = self.draws.get(&self.draws.inputs(), Kind::TieKeeping, 0);
        let row_weights = tied.row_weights(point, Weighting::Plain, |_| true, &mut self.rng);
        let weights = tied.weights(point, &row_weights);
        if let Some((part, at)) = outlying_entry(point, mode, &across, mode.pick(&weights, &across))
        {
            let along = Differences::along(
                point,
                mode.pick(axis_direction(point, part, at), across),
                self.draws.goal,
            );
            // The bars of a kink hide its gap, so the rows are those that the entry reaches.
            let reached = |row: usize| match mode {
                Mode::Reverse => along.slopes[row].moves,
                Mode::Forward => along.span(row).0 == part && along.span(row).1.contains(&at),
            };
            let kept = (0..row_weights.len()).map(|row| row_weights[row] * f64::from(reached(row)));
            let kept: Vec<f64> = Some(kept.collect())
                .filter(|it: &Vec<f64>| it.iter().any(|it| *it != 0.0))
                .unwrap_or(row_weights);
            let _ = self.follow(&Suspicion::in_outputs(point, mode, &along, &kept))?;
        }
        let row_weights = self.row_weights(&tied, Weighting::Damped, None);
        self.compare(&tied, &row_weights).map(drop)
    }

    /// A cotangent of zeros must give a gradient of zeros, wherever others give a finite one.
    pub fn zero_cotangent(&mut self) -> Stop {
        let (point, mode) = (self.point, self.mode);
        if mode != Mode::Reverse || !self.notes.is_empty() {
            return Ok(());
        }
        let zeros: Parts = vec![Vec::new(); point.judged.varying.len()];
        let got = point
            .derivative(mode, &zeros)
            .map_err(|it| failed(point, mode, &zeros, it))?;
        let nonzero = |(part, array): (usize, &Array)| {
            Some((part, array.values().iter().position(|it| *it != 0.0)?))
        };
        let Some((part, at)) = got.iter().enumerate().find_map(nonzero) else {
            return Ok(());
        };
        let direction = axis_direction(point, part, at);
        let projection = Projection {
            mode,
            direction: &direction,
            weights: &zeros,
        };
        let refutation = match test(point, projection, &mut self.rng) {
            Ruling::Disagree(refutation) => Some(refutation),
            _ => refute_projection(point, projection, &mut self.rng),
        };
        refutation.map_or(Ok(()), |it| Err(self.fault(point, projection, &it)))
    }
}
