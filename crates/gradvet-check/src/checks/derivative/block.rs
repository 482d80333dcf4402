//! Resolves one block of the Jacobian: some inputs, and one output or all.

use super::coverage::{Coverage, MOST_DRAWS, Method, TOLERANCES};
use super::draws::Kind;
use super::screen::{Screen, Stop};
use crate::checks::judgement::Resolution;
use crate::model::{Array, Mode};
use crate::numerics::{Sum, typical};
use crate::oracle::tolerance::{self, COARSEST_RESOLUTION};
use crate::oracle::{self, Differences, Scaling, Unresolved, Weighting};

/// An input of a smaller magnitude may be far below the scale on which the function changes.
const TINY: f64 = 1.0 / 16.0;
/// Up to this many outputs are also tested one by one.
pub(super) const FEW_OUTPUTS: usize = 8;

/// What is known of the derivative with respect to an input, or of an output.
#[derive(Clone, Copy)]
pub(super) enum Status {
    Resolved(Resolution),
    /// It is zero, and should be.
    Zero,
    Unresolved(Unresolved),
}

impl Status {
    pub fn resolution(self) -> Option<Resolution> {
        let Self::Resolved(it) = self else {
            return None;
        };
        Some(it)
    }

    /// It, where an error of this relative size could not be ruled out.
    pub fn beside(self, error: f64) -> Self {
        let (shared, any) = (TOLERANCES * error, None);
        match self {
            Self::Resolved(it) if shared > it.shared => {
                Self::of(Resolution { shared, any }, Unresolved::Noisy)
            }
            Self::Unresolved(Unresolved::Kink) if shared > COARSEST_RESOLUTION => {
                Self::Unresolved(Unresolved::Noisy)
            }
            other => other,
        }
    }

    /// `resolution`, unless the `obstacle` has left it too coarse.
    pub fn of(resolution: Resolution, obstacle: Unresolved) -> Self {
        match resolution.shared <= COARSEST_RESOLUTION {
            true => Self::Resolved(resolution),
            false => Self::Unresolved(obstacle),
        }
    }
}

pub(super) struct Block<'b, 's, 'a> {
    screen: &'b mut Screen<'s, 'a>,
    inputs: &'b [usize],
    output: Option<usize>,
}

impl<'b, 's, 'a> Block<'b, 's, 'a> {
    pub fn new(screen: &'b mut Screen<'s, 'a>, inputs: &'b [usize], output: Option<usize>) -> Self {
        Self {
            screen,
            inputs,
            output,
        }
    }

    /// The bound at which no more directions are drawn, one that is fine enough to need no other
    /// method, and the most directions.
    fn aims(&self) -> (f64, f64, usize) {
        let format = self.screen.point.demanded;
        let fine = tolerance::repeatable_noise(format).min(Resolution::USEFUL);
        let meant = tolerance::meant_resolution(self.screen.point.judged.view.session.rtol);
        match self.screen.is_first_order() {
            true => (
                format.epsilon().sqrt().max(meant),
                fine.max(meant),
                MOST_DRAWS,
            ),
            false => (Resolution::USEFUL, COARSEST_RESOLUTION, 2),
        }
    }

    /// Tests the first directions, with one coverage for the block or one for each input.
    fn start(&mut self, count: usize) -> Stop<Vec<Coverage>> {
        let mut coverages: Vec<_> = (0..count).map(|_| Coverage::default()).collect();
        let judged = &self.screen.point.judged;
        let size = |&part: &usize| typical(&judged.inputs[judged.wrt[part]].array.values());
        let tiny = self.inputs.iter().map(size).any(|it| 0.0 < it && it < TINY);
        self.draw(Method::Tableau(Scaling::Typical), 0, &mut coverages)?;
        if tiny && self.screen.is_first_order() {
            self.draw(Method::Tableau(Scaling::Unit), 0, &mut coverages)?;
        }
        Ok(coverages)
    }

    /// Each input's status, if it is resolved well enough when they all move at once.
    pub fn together(&mut self) -> Stop<Vec<Option<Status>>> {
        let ((goal, fine, most), count) = (self.aims(), self.inputs.len());
        let mut coverages = self.start(count)?;
        if self.is_zero()? {
            return Ok(vec![Some(Status::Zero); count]);
        }
        for number in 1..most {
            let gains = |it: &&Coverage| it.attainable() <= Resolution::USEFUL && it.gains(goal);
            if let Some(coverage) = coverages.iter().find(gains) {
                self.draw(coverage.best_method(), number, &mut coverages)?;
            }
        }
        let first_order = self.screen.is_first_order();
        let is_fine =
            |it: &Coverage| it.any() <= fine || (!first_order && it.shared() <= fine / 2.0);
        let none_is = !coverages.iter().any(is_fine);
        let is_enough = |it: &Coverage| is_fine(it) || (none_is && it.any() <= Resolution::USEFUL);
        let status = |it: &Coverage| is_enough(it).then(|| Status::Resolved(it.resolution()));
        Ok(coverages.iter().map(status).collect())
    }

    /// The status of the block as a whole, resolved as well as can be done.
    pub fn alone(&mut self) -> Stop<Status> {
        let (goal, fine, most) = self.aims();
        let whole = &mut self.start(1)?;
        if whole[0].shared() > COARSEST_RESOLUTION && self.is_zero()? {
            return Ok(Status::Zero);
        }
        if whole[0].attainable() > fine {
            self.draw(Method::Tableau(Scaling::Relative), 0, whole)?;
        }
        let scaling = whole[0].best_method().scaling();
        if whole[0].attainable() > fine {
            self.draw(Method::Careful(scaling), 0, whole)?;
        }
        // Care costs ten times the calls, and is worth them only for a bound that will be stated.
        let method = match whole[0].attainable() <= Resolution::USEFUL {
            true => whole[0].best_method(),
            false => Method::Tableau(scaling),
        };
        for number in 1..most {
            if whole[0].gains(goal) {
                self.draw(method, number, whole)?;
            }
        }
        let is_special = oracle::has_special_values(self.screen.point);
        let is_open = |it: &Coverage| it.any() > Resolution::USEFUL && it.shared() > fine;
        for (number, scaling) in [scaling, Scaling::Relative].into_iter().enumerate() {
            if is_open(&whole[0]) && is_special {
                let along = self.screen.draws.get(self.inputs, Kind::TieKeeping, number);
                self.compare(&along, Weighting::Aligned, whole)?;
                let weights = self.row_weights(&along, Weighting::Aligned);
                if whole[0].shared() > COARSEST_RESOLUTION && weights.iter().any(|it| *it != 0.0) {
                    whole[0].add_whole(self.screen.test_whole(&along, &weights)?);
                }
            }
            if is_open(&whole[0]) {
                self.align(scaling, number, &mut whole[0])?;
            }
        }
        let obstacle = whole[0].obstacle(oracle::suggests_kink(self.screen.point));
        Ok(Status::of(whole[0].resolution(), obstacle))
    }

    fn row_weights(&mut self, differences: &Differences, weighting: Weighting) -> Vec<f64> {
        self.screen.row_weights(differences, weighting, self.output)
    }

    fn rows<'d>(&self, differences: &'d Differences) -> impl Iterator<Item = usize> + use<'d> {
        let (output, rows) = (self.output, 0..differences.slopes.len());
        rows.filter(move |&row| output.is_none_or(|it| differences.span(row).0 == it))
    }

    /// The gradient for these weights. In forward mode it only tells what each input contributes.
    fn gradient(&self, differences: &Differences, row_weights: &[f64]) -> Vec<Array> {
        let weights = differences.weights(self.screen.point, row_weights);
        let gradient = self.screen.point.derivative(Mode::Reverse, &weights);
        gradient.unwrap_or_default()
    }

    /// Compares along `differences`, for what that says about a shared error.
    fn compare(&mut self, along: &Differences, how: Weighting, each: &mut [Coverage]) -> Stop {
        let weights = self.row_weights(along, how);
        match (self.screen.compare(along, &weights)?, each) {
            (Err(_), _) => {}
            (Ok(residual), [whole]) => whole.add_shared(&residual, residual.expected),
            (Ok(residual), each) => {
                let gradient = self.gradient(along, &weights);
                for (&at, coverage) in self.inputs.iter().zip(each) {
                    let part = gradient.get(at..=at).unwrap_or_default();
                    let share = oracle::dot(&along.direction[at..=at], part);
                    coverage.add_shared(&residual, share.total);
                }
            }
        }
        Ok(())
    }

    /// Tests one more random direction.
    fn draw(&mut self, method: Method, number: usize, each: &mut [Coverage]) -> Stop {
        let kind = Kind::Random(method.scaling());
        let along = self.screen.draws.get(self.inputs, kind, number);
        let weights = self.row_weights(&along, Weighting::Plain);
        let tested = match method {
            Method::Tableau(_) => self.screen.compare(&along, &weights)?,
            Method::Careful(_) => self.screen.test_whole(&along, &weights)?,
        };
        if let [whole] = each {
            whole.add_whole(tested);
        }
        // A row that could not be sampled has no weight, and any error could lie in it.
        let covering = tested
            .ok()
            .filter(|it| !it.is_partial && self.rows(&along).all(|it| weights[it] != 0.0));
        let norms = self.norms(&along, &weights, each.len());
        for (coverage, (norm, shortest)) in each.iter_mut().zip(norms) {
            coverage.add_random(method, covering, norm, shortest);
        }
        let is_half = self.screen.point.format.is_half();
        if matches!(method, Method::Tableau(_)) && (number == 0 || is_half) {
            if weights.len() > 1 || each.len() > 1 {
                self.compare(&along, Weighting::Damped, each)?;
                self.compare(&along, Weighting::Aligned, each)?;
            }
            if number < MOST_DRAWS / 2 && self.output.is_none() {
                self.screen.compare_in_slices(&along)?;
            }
        }
        Ok(())
    }

    /// For each of `count` equal shares of the inputs, an estimate of its Jacobian's norm, and the
    /// shortest element of the direction.
    fn norms(&self, along: &Differences, weights: &[f64], count: usize) -> Vec<(f64, f64)> {
        let lengths = |parts: &'_ [usize]| -> (Sum, f64, f64) {
            let elements = || parts.iter().flat_map(|&it| &along.direction[it]);
            let all = || elements().filter(|u| **u != 0.0);
            let shortest = all().fold(f64::INFINITY, |least, u| u.abs().min(least));
            (all().copied().collect(), all().count() as f64, shortest)
        };
        if (self.screen.mode, count) == (Mode::Forward, 1) {
            let (all, count, shortest) = lengths(self.inputs);
            let norm = along.terms(weights).norm() * count.sqrt() / all.norm();
            return vec![(norm, shortest)];
        }
        let gradient = self.gradient(along, weights);
        let gradient: Vec<_> = gradient.iter().map(Array::values).collect();
        let entries = |&it: &usize| gradient[it].iter().zip(&along.direction[it]);
        let norm = |parts: &[usize]| {
            let entries = parts.iter().flat_map(entries);
            let moving = entries.filter(|(it, u)| it.is_finite() && **u != 0.0);
            let sum: Sum = moving.map(|it| *it.0).collect();
            (sum.norm(), lengths(parts).2)
        };
        let shares = self.inputs.chunks(self.inputs.len() / count);
        shares.filter(|_| !gradient.is_empty()).map(norm).collect()
    }

    /// Tests with all care along a direction that has the signs of the gradient, so that the terms
    /// add up and their noise averages away.
    fn align(&mut self, scaling: Scaling, number: usize, whole: &mut Coverage) -> Stop {
        let (point, draws) = (self.screen.point, self.screen.draws);
        let random = draws.get(self.inputs, Kind::Random(scaling), number);
        // Damping would favour the rows of a staircase that did not move.
        let weights = self.row_weights(&random, Weighting::Plain);
        let mut direction = random.direction.clone();
        let parts = direction.iter_mut().zip(self.gradient(&random, &weights));
        for ((part, slopes), input) in parts.zip(point.judged.moving()) {
            for (u, &slope) in part.iter_mut().zip(slopes.values().iter()) {
                // Entries that are wrongly zero add up too, if they should have one sign.
                let is_signed = slope != 0.0 || number == 0;
                let signed = u.copysign(if is_signed { slope + 0.0 } else { *u });
                *u = f64::from(slope.is_finite()) * signed;
            }
            input.structure.project(&input.array, part);
        }
        if oracle::support(&direction).next().is_some() {
            let along = Differences::along(point, direction, draws.goal);
            whole.add_whole(self.screen.test_whole(&along, &weights)?);
        }
        Ok(())
    }

    /// Whether the block's derivative is zero, and its differences are too.
    fn is_zero(&mut self) -> Stop<bool> {
        const DIRECTIONS: usize = 4;
        let (draws, inputs, kind) = (
            self.screen.draws,
            self.inputs,
            Kind::Random(Scaling::Typical),
        );
        let along = draws.get(inputs, kind, 0);
        if !self.is_zero_in_each_output(&along)? {
            return Ok(false);
        }
        // The few bits of one direction may cancel exactly. In half precision that may leave
        // rounding, and the bars of another direction are too wide to show its slope.
        let is_half = self.screen.point.format.is_half();
        let may_cancel = self.screen.is_first_order() && (is_half || !self.moves(&along));
        for number in (1..DIRECTIONS).filter(|_| may_cancel) {
            let other = draws.get(inputs, kind, number);
            let needs_care = is_half && self.moves(&other);
            if self.slopes(&other) || (needs_care && !self.is_zero_in_each_output(&other)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_zero_in_each_output(&mut self, along: &Differences) -> Stop<bool> {
        let count = self.screen.point.judged.varying.len();
        // The rounding of a large output would hide the slope of a small one.
        let apart = self.output.is_none() && self.screen.is_first_order() && count <= FEW_OUTPUTS;
        for part in 0..if apart { count } else { 1 } {
            let output = apart.then_some(part).or(self.output);
            if !Block::new(self.screen, self.inputs, output).is_zero_along(along)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn moves(&self, along: &Differences) -> bool {
        self.rows(along).any(|row| along.slopes[row].moves)
    }

    /// Whether the rows have slopes. Some of many are outside their bars by chance.
    fn slopes(&self, along: &Differences) -> bool {
        let rows = || self.rows(along).map(|row| along.slopes[row]);
        let bars: Vec<f64> = rows().filter(|it| it.moves).map(|it| it.error).collect();
        let least = 6.0 * typical(&bars);
        let sloping = rows().filter(|it| it.slope.abs() > least.max(6.0 * it.error));
        8 * sloping.count() > bars.len()
    }

    fn is_zero_along(&mut self, along: &Differences) -> Stop<bool> {
        let point = self.screen.point;
        let slopes: Vec<_> = self.rows(along).map(|row| along.slopes[row]).collect();
        if self.slopes(along) || slopes.iter().all(|it| it.error.is_infinite()) {
            return Ok(slopes.is_empty());
        }
        let row_weights = self.row_weights(along, Weighting::Plain);
        let weights = along.weights(point, &row_weights);
        let of = along.projection(self.screen.mode, &weights);
        if !oracle::is_rounding_noise(point, of, &mut self.screen.rng) {
            return Ok(false);
        } else if !self.moves(along)
            && (!self.screen.is_first_order() || oracle::is_flat(point, of))
        {
            return Ok(true);
        }
        let tested = self.screen.test_whole(along, &row_weights)?;
        Ok(oracle::is_level(point, of, tested.ok()))
    }
}
