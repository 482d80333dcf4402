//! Resolves the derivative at the given input: for each input, how large an error would have shown.
//!
//! Inputs are tested together. Those that this resolves too coarsely, because they contribute
//! little or nothing, are tested again without the others, and in the end alone.

use super::coverage::{Coverage, MOST_DRAWS, Method};
use super::draws::Kind;
use super::screen::{Screen, Stop};
use crate::checks::judgement::Resolution;
use crate::model::{Array, Mode};
use crate::numerics::{Sum, typical};
use crate::oracle::tolerance::{self, COARSEST_RESOLUTION};
use crate::oracle::{
    Differences, Projection, Residual, Scaling, Unresolved, Weighting, dot, has_special_values,
    is_rounding_noise,
};

/// Up to this many inputs are tested alone from the start, and this many outputs.
const FEW_INPUTS: usize = 2;
const FEW_OUTPUTS: usize = 8;
/// An input of a smaller magnitude may be far below the scale on which the function changes.
const TINY: f64 = 1.0 / 16.0;

/// What is known of the derivative with respect to an input, or of an output.
#[derive(Clone, Copy)]
pub(super) enum Status {
    Resolved(Resolution),
    /// It is zero, and should be.
    Zero,
    /// There is only a kink to see, and it is a valid subgradient.
    Subgradient,
    Unresolved(Unresolved),
}

/// Some inputs and one output or all.
#[derive(Clone, Copy)]
struct Block<'b> {
    inputs: &'b [usize],
    output: Option<usize>,
}

pub(super) struct Resolved {
    /// Each input by its part.
    pub inputs: Vec<(usize, Status)>,
    /// The outputs that the inputs' bounds do not cover.
    pub outputs: Vec<(usize, Status)>,
}

pub(super) fn resolve(screen: &mut Screen<'_, '_>) -> Stop<Resolved> {
    let all = screen.draws.inputs();
    let mut groups: Vec<Vec<usize>> = match all.len() <= FEW_INPUTS {
        true => all.iter().rev().map(|&part| vec![part]).collect(),
        false => vec![all.clone()],
    };
    let mut inputs = Vec::new();
    while let Some(group) = groups.pop() {
        let block = Block {
            inputs: &group,
            output: None,
        };
        if let [part] = group[..] {
            inputs.push((part, alone(screen, block)?));
            continue;
        }
        let resolved = together(screen, block)?;
        let rest: Vec<usize> = group
            .iter()
            .copied()
            .filter(|part| !resolved.iter().any(|(it, _)| it == part))
            .collect();
        match resolved.is_empty() {
            true => groups.extend(rest.iter().rev().map(|&part| vec![part])),
            false => groups.extend(Some(rest).filter(|it| !it.is_empty())),
        }
        inputs.extend(resolved);
    }
    inputs.sort_by_key(|(part, _)| *part);

    let count = screen.point.judged.varying.len();
    let apart = (0..count)
        .filter(|_| screen.is_first_order() && (2..=FEW_OUTPUTS).contains(&count))
        .collect::<Vec<_>>();
    // A rule can be right for each tangent alone, and wrong when it has to add them.
    if screen.is_first_order() || (screen.mode == Mode::Forward && all.len() == FEW_INPUTS) {
        let differences = screen.draws.get(&all, Kind::Random(Scaling::Typical), 0);
        for output in apart.iter().copied().map(Some).chain([None]) {
            let mut weights = screen.row_weights(&differences, Weighting::Damped, output);
            if output.is_none() && screen.mode == Mode::Reverse && weights.len() > 1 {
                // A cotangent with zeros in it.
                weights
                    .iter_mut()
                    .skip(screen.rng.below(2))
                    .step_by(2)
                    .for_each(|it| *it = 0.0);
            }
            screen.compare(&differences, &weights)?;
        }
    }
    if screen.is_first_order() {
        screen.zero_cotangent()?;
        screen.search_kinks()?;
    }
    let is_general = |(_, status): &(usize, Status)| !matches!(status, Status::Resolved(it) if it.general().is_none());
    let mut outputs = Vec::new();
    for output in apart.into_iter().filter(|_| !inputs.iter().all(is_general)) {
        outputs.push((
            output,
            alone(
                screen,
                Block {
                    inputs: &all,
                    output: Some(output),
                },
            )?,
        ));
    }
    Ok(Resolved { inputs, outputs })
}

/// The bound at which no more directions are drawn, and how many may be.
fn aim(screen: &Screen<'_, '_>) -> (f64, usize) {
    match screen.is_first_order() {
        true => (screen.point.demanded.epsilon().sqrt(), MOST_DRAWS),
        false => (Resolution::USEFUL, 2),
    }
}

fn scalings(screen: &Screen<'_, '_>, block: Block<'_>) -> Vec<Scaling> {
    let judged = &screen.point.judged;
    let is_tiny = |&part: &usize| {
        (f64::MIN_POSITIVE..TINY)
            .contains(&typical(&judged.inputs[judged.wrt[part]].array.values()))
    };
    let tiny = screen.is_first_order() && block.inputs.iter().any(is_tiny);
    [Scaling::Typical]
        .into_iter()
        .chain(tiny.then_some(Scaling::Unit))
        .collect()
}

/// The inputs of `block` that are resolved well enough when they all move at once.
fn together(screen: &mut Screen<'_, '_>, block: Block<'_>) -> Stop<Vec<(usize, Status)>> {
    let mut coverages: Vec<Coverage> = block.inputs.iter().map(|_| Coverage::default()).collect();
    for scaling in scalings(screen, block) {
        let _ = draw(
            screen,
            block,
            Method {
                scaling,
                careful: false,
            },
            0,
            &mut coverages,
        )?;
    }
    if is_zero(screen, block)? {
        return Ok(block
            .inputs
            .iter()
            .map(|&part| (part, Status::Zero))
            .collect());
    }
    let (goal, most) = aim(screen);
    for number in 1..most {
        let wanting =
            |it: &&Coverage| it.attainable() <= Resolution::USEFUL && it.gains_by_draws(goal);
        let Some(method) = coverages
            .iter()
            .find(wanting)
            .and_then(Coverage::best_method)
        else {
            break;
        };
        let _ = draw(screen, block, method, number, &mut coverages)?;
    }
    let resolved = |is_enough: &dyn Fn(&Coverage) -> bool| -> Vec<_> {
        let enough = block
            .inputs
            .iter()
            .zip(&coverages)
            .filter(|(_, it)| is_enough(it));
        enough
            .filter_map(|(&part, it)| Some((part, Status::Resolved(it.resolution()?))))
            .collect()
    };
    let fine = match screen.is_first_order() {
        true => resolved(&|it| {
            it.bounds(tolerance::repeatable_noise(screen.point.demanded).min(Resolution::USEFUL))
        }),
        false => resolved(&|it| it.bounds_shared(Resolution::USEFUL)),
    };
    Ok(if fine.is_empty() {
        resolved(&|it| it.bounds(Resolution::USEFUL))
    } else {
        fine
    })
}

/// Resolves one block as well as can be done.
fn alone(screen: &mut Screen<'_, '_>, block: Block<'_>) -> Stop<Status> {
    let coverage = &mut [Coverage::default()];
    let quick = |scaling| Method {
        scaling,
        careful: false,
    };
    for scaling in scalings(screen, block) {
        let _ = draw(screen, block, quick(scaling), 0, coverage)?;
    }
    if !coverage[0].bounds_shared(COARSEST_RESOLUTION) && is_zero(screen, block)? {
        return Ok(Status::Zero);
    }
    let ((goal, most), first_order) = (aim(screen), screen.is_first_order());
    let fine = tolerance::repeatable_noise(screen.point.demanded).min(Resolution::USEFUL);
    let is_coarse = |it: &Coverage| {
        if first_order {
            it.attainable() > fine
        } else {
            !it.bounds_shared(COARSEST_RESOLUTION)
        }
    };
    let mut seen = Ok(false);
    if is_coarse(&coverage[0]) {
        let _ = draw(screen, block, quick(Scaling::Relative), 0, coverage)?;
    }
    let scaling = coverage[0]
        .best_method()
        .map_or(Scaling::Typical, |it| it.scaling);
    if is_coarse(&coverage[0]) {
        seen = draw(
            screen,
            block,
            Method {
                scaling,
                careful: true,
            },
            0,
            coverage,
        )?;
    }
    let mut method = coverage[0].best_method().unwrap_or(quick(scaling));
    // Care costs ten times the calls, and is worth them only for a bound that will be stated.
    method.careful &= coverage[0].attainable() <= Resolution::USEFUL;
    for number in 1..most {
        if coverage[0].gains_by_draws(goal) {
            let _ = draw(screen, block, method, number, coverage)?;
        }
    }
    let is_enough = |it: &Coverage| {
        it.bounds(Resolution::USEFUL)
            || it.bounds_shared(if first_order {
                fine
            } else {
                COARSEST_RESOLUTION
            })
    };
    if !is_enough(&coverage[0]) && has_special_values(screen.point) {
        for number in 0..2 {
            let differences = screen.draws.get(block.inputs, Kind::TieKeeping, number);
            compare_shared(screen, block, &differences, Weighting::Aligned, coverage)?;
        }
    }
    for (number, scaling) in [scaling, Scaling::Relative].into_iter().enumerate() {
        if !is_enough(&coverage[0]) {
            aligned(screen, block, scaling, number, &mut coverage[0])?;
        }
    }
    Ok(match (coverage[0].resolution(), seen) {
        (Some(it), _) if it.shared <= COARSEST_RESOLUTION => Status::Resolved(it),
        (_, Ok(true) | Err(Unresolved::Kink)) if first_order => Status::Subgradient,
        (_, seen) => Status::Unresolved(seen.err().unwrap_or(Unresolved::Noisy)),
    })
}

/// The gradient for these weights. In forward mode it only tells how much each input contributes.
fn gradient(
    screen: &Screen<'_, '_>,
    differences: &Differences,
    row_weights: &[f64],
    got: Option<Vec<Array>>,
) -> Option<Vec<Array>> {
    let own = got.filter(|_| screen.mode == Mode::Reverse);
    own.or_else(|| {
        screen
            .point
            .derivative(
                Mode::Reverse,
                &differences.weights(screen.point, row_weights),
            )
            .ok()
    })
}

/// Compares along `differences`, for what that says about a shared error. `coverages` has one for
/// the block, or one for each of its inputs.
fn compare_shared(
    screen: &mut Screen<'_, '_>,
    block: Block<'_>,
    differences: &Differences,
    weighting: Weighting,
    coverages: &mut [Coverage],
) -> Stop {
    let weights = screen.row_weights(differences, weighting, block.output);
    let tested = screen.compare(differences, &weights)?;
    match (tested.residual, coverages) {
        (Err(_), _) => {}
        (Ok(residual), [whole]) => whole.add_shared(&residual, residual.expected),
        (Ok(residual), each) => {
            let gradient =
                gradient(screen, differences, &weights, Some(tested.got)).unwrap_or_default();
            for (&part, coverage) in block
                .inputs
                .iter()
                .zip(each)
                .filter(|_| !gradient.is_empty())
            {
                coverage.add_shared(
                    &residual,
                    dot(&differences.direction[part..=part], &gradient[part..=part]).total,
                );
            }
        }
    }
    Ok(())
}

/// Tests one more random direction. If it is tested with care, says whether it has a kink.
fn draw(
    screen: &mut Screen<'_, '_>,
    block: Block<'_>,
    method: Method,
    number: usize,
    coverages: &mut [Coverage],
) -> Stop<Result<bool, Unresolved>> {
    let differences = screen
        .draws
        .get(block.inputs, Kind::Random(method.scaling), number);
    let weights = screen.row_weights(&differences, Weighting::Plain, block.output);
    let (tested, got) = match method.careful {
        true => (screen.test_whole(&differences, &weights)?, None),
        false => {
            let tested = screen.compare(&differences, &weights)?;
            (tested.residual.map(|it| (it, false)), Some(tested.got))
        }
    };
    // A row that could not be sampled has no weight, and any error could lie in it.
    let in_block = |row: usize| block.output.is_none_or(|it| differences.span(row).0 == it);
    let complete = (0..weights.len()).all(|row| weights[row] != 0.0 || !in_block(row));
    if let (Ok((residual, _)), true) = (&tested, complete) {
        count_random(
            screen,
            block,
            method,
            (&differences, &weights),
            residual,
            got,
            coverages,
        );
    }
    if let (Ok((residual, _)), [whole]) = (&tested, &mut *coverages) {
        whole.add_shared(residual, residual.expected);
    }
    if !method.careful && (number == 0 || screen.point.format.is_half()) {
        if differences.slopes.len() > 1 || coverages.len() > 1 {
            compare_shared(screen, block, &differences, Weighting::Damped, coverages)?;
        }
        if differences.slopes.len() > 1 {
            compare_shared(screen, block, &differences, Weighting::Aligned, coverages)?;
        }
        if number < MOST_DRAWS / 2 && block.output.is_none() {
            screen.compare_in_slices(&differences)?;
        }
    }
    Ok(tested.map(|(_, kinked)| kinked))
}

fn count_random(
    screen: &Screen<'_, '_>,
    block: Block<'_>,
    method: Method,
    (differences, weights): (&Differences, &[f64]),
    residual: &Residual,
    got: Option<Vec<Array>>,
    coverages: &mut [Coverage],
) {
    let lengths = |part: usize| {
        differences.direction[part]
            .iter()
            .map(|u| u.abs())
            .filter(|&u| u != 0.0)
    };
    let shortest = |parts: &[usize]| {
        parts
            .iter()
            .flat_map(|&part| lengths(part))
            .fold(f64::INFINITY, f64::min)
    };
    if let (Mode::Forward, [whole]) = (screen.mode, &mut *coverages) {
        let all = || block.inputs.iter().flat_map(|&part| lengths(part));
        let usual = all().collect::<Sum>().norm() / (all().count() as f64).sqrt();
        return whole.add_random(
            method,
            residual,
            differences.terms(weights).norm() / usual,
            shortest(block.inputs),
        );
    }
    let Some(gradient) = gradient(screen, differences, weights, got) else {
        return;
    };
    for (parts, coverage) in block
        .inputs
        .chunks(block.inputs.len() / coverages.len())
        .zip(coverages)
    {
        let mut norm = Sum::default();
        for &part in parts {
            let values = gradient[part].values();
            values
                .iter()
                .zip(&differences.direction[part])
                .filter(|(it, u)| it.is_finite() && **u != 0.0)
                .for_each(|(&it, _)| norm.add(it));
        }
        coverage.add_random(method, residual, norm.norm(), shortest(parts));
    }
}

/// Tests with all care along a direction that has the signs of the gradient, so that the terms
/// add up and their noise averages away.
fn aligned(
    screen: &mut Screen<'_, '_>,
    block: Block<'_>,
    scaling: Scaling,
    number: usize,
    coverage: &mut Coverage,
) -> Stop {
    let (point, random) = (
        screen.point,
        screen
            .draws
            .get(block.inputs, Kind::Random(scaling), number),
    );
    let weights = screen.row_weights(&random, Weighting::Damped, block.output);
    let mut direction = random.direction.clone();
    let gradient = gradient(screen, &random, &weights, None).unwrap_or_default();
    for ((part, gradient), input) in direction
        .iter_mut()
        .zip(&gradient)
        .zip(point.judged.moving())
    {
        for (u, &slope) in part.iter_mut().zip(gradient.values().iter()) {
            *u = if slope.is_finite() && slope != 0.0 {
                u.copysign(slope)
            } else {
                0.0
            };
        }
        input.structure.project(&input.array, part);
    }
    if direction.iter().flatten().any(|&u| u != 0.0)
        && let Ok((residual, _)) = screen.test_whole(
            &Differences::along(point, direction, screen.draws.goal),
            &weights,
        )?
    {
        coverage.add_shared(&residual, residual.expected);
    }
    Ok(())
}

/// Whether the block's derivative is zero, and its differences are too.
fn is_zero(screen: &mut Screen<'_, '_>, block: Block<'_>) -> Stop<bool> {
    let (point, mode) = (screen.point, screen.mode);
    let differences = screen
        .draws
        .get(block.inputs, Kind::Random(Scaling::Typical), 0);
    let in_block = |row: &usize| block.output.is_none_or(|it| differences.span(*row).0 == it);
    let slopes = || {
        (0..differences.slopes.len())
            .filter(in_block)
            .map(|row| differences.slopes[row])
    };
    // Some of many rows are outside their bars by chance.
    if 8 * slopes()
        .filter(|it| it.slope.abs() > 2.0 * it.error)
        .count()
        > slopes().filter(|it| it.moves).count()
    {
        return Ok(false);
    }
    let row_weights = screen.row_weights(&differences, Weighting::Plain, block.output);
    let weights = differences.weights(point, &row_weights);
    let projection = Projection {
        mode,
        direction: &differences.direction,
        weights: &weights,
    };
    if row_weights.iter().all(|it| *it == 0.0)
        || !is_rounding_noise(point, projection, &mut screen.rng)
    {
        return Ok(false);
    }
    let flat = slopes().all(|it| !it.moves && it.error.is_finite());
    if flat && (!screen.is_first_order() || point.is_flat_far_out(projection)) {
        return Ok(true);
    }
    let is_level = |(it, _): (Residual, bool)| {
        it.expected.abs() <= it.error && point.is_negligible(projection, it.error)
    };
    Ok(screen
        .test_whole(&differences, &row_weights)?
        .is_ok_and(is_level))
}
