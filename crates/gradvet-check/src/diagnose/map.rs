//! Maps the blocks of an input in which the gradient is wrong.

use super::causes::CALLS;
use crate::checks::{Found, Plan, Step};
use crate::model::{Claim, ErrorMap, Mode, Rng, element_count};
use crate::oracle::{Differences, Point, Scaling, Weighting, random_direction, restricted};

/// Each cell takes its own differences.
const MOST_CELLS: usize = 64;
/// The printed input shows fewer elements well enough.
const FEWEST_ELEMENTS: usize = 16;

/// The rows and columns of a cell. They are powers of two, so that cells end where blocks do.
fn cell_size(size: [usize; 2]) -> [usize; 2] {
    let mut cell = [1, 1];
    loop {
        let [down, across] = [0, 1].map(|axis| size[axis].div_ceil(cell[axis]));
        if down * across <= MOST_CELLS {
            return cell;
        }
        cell[usize::from(across > down)] *= 2;
    }
}

/// The map at the point where a wrong gradient was `found`, before it is shrunk.
pub(crate) fn error_map<'a>(plan: &Plan<'a>, found: &Found<'a>, rng: &mut Rng) -> Option<ErrorMap> {
    let (base, at) = (&found.base, found.fault.input?.0);
    let input = base.inputs.get(at)?;
    let is_gradient = found.recipe.claim == Claim::Differences
        && found.recipe.steps == [Step::Derive(Mode::Reverse)];
    let is_plain = input.is_elementwise() && input.array.dtype().is_float();
    if !is_gradient || !is_plain || input.array.len() < FEWEST_ELEMENTS {
        return None;
    }
    let (part, width) = (
        base.wrt.binary_search(&at).ok()?,
        *input.array.shape().last()?,
    );
    let size = [input.array.len() / width, width];
    let cell = cell_size(size);
    let draw = || {
        let point = Point::precise(&plan.profile, base, Mode::Reverse, rng);
        let whole = random_direction(&point, Scaling::Typical, |_| true, rng);
        let mut mark = |first: [usize; 2]| {
            let [rows, columns] = [0, 1].map(|it| first[it]..size[it].min(first[it] + cell[it]));
            let places = rows.flat_map(|row| columns.clone().map(move |it| row * width + it));
            let direction = restricted(&whole, places.map(|it| (part, it)));
            let along = Differences::along(&point, direction, point.relative_tolerance());
            let moves = |row: usize| along.slopes[row].moves;
            let weights = along.row_weights(&point, Weighting::Damped, moves, rng);
            let got = point.derivative(Mode::Reverse, &along.weights(&point, &weights));
            let (_, excess) = along.residual(&point, Mode::Reverse, &weights, &got.ok()?);
            Some(if excess <= 1.0 { '.' } else { 'x' })
        };
        let starts = |axis: usize| (0..size[axis]).step_by(cell[axis]);
        let line = |row| starts(1).map(|column| mark([row, column])).collect();
        starts(0).map(line).collect::<Option<Vec<String>>>()
    };
    let elements = element_count(&base.inputs);
    let marks = base.view.session.within(CALLS, elements, draw)??;
    // A fault that is everywhere has no map.
    let has = |mark| marks.iter().any(|line| line.contains(mark));
    (has('x') && has('.')).then(|| ErrorMap {
        input: input.name.clone(),
        shape: input.array.shape().to_vec(),
        cell,
        marks,
    })
}
