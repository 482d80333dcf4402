//! Sizes around the blocks that kernels use: one axis at a time grows, and the others stay tiny.

use super::discrete::{Condition, Role, role};
use super::explorer::{Explored, Explorer};
use super::sizes::{self, Axis, resized};
use super::values;
use crate::eval::Call;
use crate::model::{DType, Input, Rng, element_count};
use std::time::{Duration, Instant};

/// The largest block that is assumed, unless the given size is larger.
const LARGEST_BLOCK: usize = 4096;
/// The most elements that a point is grown to, unless the given one has more.
const MOST_ELEMENTS: usize = 1 << 16;
/// So many axes get every size, and as many again get a few.
const MOST_AXES: usize = 3;
/// What is tried where each size is costly. A fault in a last, partial block shows past any block.
const FEW_SIZES: [usize; 4] = [129, 256, 1025, LARGEST_BLOCK + 1];
/// The size that is crossed with extreme values.
const RAGGED: usize = 33;
/// The work of a function may grow with any power of a size, and only the clock shows it. An axis
/// gets fewer sizes once a call takes the first of these, and no more after the second.
const SLOW: [Duration; 2] = [Duration::from_millis(4), Duration::from_millis(25)];

/// One short of, at and one past each power of two, some halves, and past the `given` size.
fn ladder(given: usize) -> Vec<usize> {
    let blocks = (3..=LARGEST_BLOCK.ilog2()).map(|power| 1 << power);
    let around = blocks.flat_map(|block| [block - 1, block, block + 1]);
    let mut sizes: Vec<usize> = around.chain([96, 384, 1536]).chain(past(given)).collect();
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

fn past(given: usize) -> impl Iterator<Item = usize> {
    let sizes = [given + 1, given + given / 2];
    sizes.into_iter().filter(move |_| given > RAGGED)
}

/// [`resized`], but indices and masks may grow too, by repeating themselves.
pub(crate) fn stretched(
    point: &[Input],
    axes: &[Axis],
    size: usize,
    rng: &mut Rng,
) -> Option<Vec<Input>> {
    let repeats = |axis: &Axis| {
        let is_free = matches!(role(point, axis.input), Some(Role::Indices | Role::Mask(_)));
        is_free && (1..size).contains(&axis.size(point))
    };
    let (repeated, others): (Vec<Axis>, Vec<Axis>) = axes.iter().copied().partition(repeats);
    let mut result = match others.is_empty() {
        true => point.to_vec(),
        false => resized(point, &others, size, 0, false, rng)?,
    };
    for axis in repeated {
        let indices: Vec<usize> = (0..size).map(|at| at % axis.size(point)).collect();
        let array = &mut result[axis.input].array;
        *array = array.take(axis.axis, &indices);
    }
    Some(result)
}

/// A call at another size.
pub(crate) struct Resized<'a> {
    pub call: Call<'a>,
    /// Whether it is among the few that are tried even where each is costly.
    pub is_essential: bool,
}

/// Explores the sizes around one small call.
pub(crate) struct Blocks<'b, 'a> {
    pub explorer: &'b Explorer<'a>,
    pub given: &'b Call<'a>,
    pub small: &'b Call<'a>,
    /// The format whose range the values must keep to.
    pub format: DType,
    /// Whether the library compiles the function anew for each shape.
    pub compiles: bool,
}

impl<'a> Blocks<'_, 'a> {
    /// The points of each axis that can grow, the innermost axis first and the smallest size first.
    pub fn points(&self, rng: &mut Rng) -> Vec<Vec<Resized<'a>>> {
        let point = &self.small.inputs;
        let mut axes = sizes::axes(point);
        // A size of 1 in a later input is there to be broadcast.
        axes.retain(|axis| axis.input == 0 || axis.size(point) > 1);
        axes.sort_by_key(|axis| (axis.input, axis.places_after(point)));
        let (mut seen, mut ladders) = (Vec::new(), Vec::new());
        let usual = 2 * self.given.duration(Duration::ZERO);
        for axis in axes.into_iter().take(8 * MOST_AXES) {
            if seen.contains(&axis) || ladders.len() == 2 * MOST_AXES {
                continue;
            }
            let Some((set, narrow)) = self.narrow(axis, rng) else {
                continue;
            };
            let is_sparse = self.compiles || ladders.len() >= MOST_AXES;
            let limits = SLOW.map(|it| it.max(usual));
            let mut points = self.climb(&narrow, &set, is_sparse, limits, rng);
            if ladders.is_empty() && !self.compiles {
                points.splice(0..0, self.extremes(&narrow, &set, rng));
            }
            ladders.push(points);
            seen.extend(set);
        }
        ladders
    }

    fn most_elements(&self) -> usize {
        MOST_ELEMENTS.max(2 * element_count(&self.given.inputs))
    }

    fn has_small_outputs(&self, call: &Call<'_>) -> bool {
        let outputs = |call: &Call<'_>| call.outputs.iter().map(|it| it.len()).sum::<usize>();
        outputs(call) <= self.most_elements().max(2 * outputs(self.given))
    }

    /// The call with `size` slices along `axes`, if the function is meant for that.
    fn at_size(
        &self,
        from: &Call<'a>,
        axes: &[Axis],
        size: usize,
        rng: &mut Rng,
    ) -> Option<Call<'a>> {
        let elements = |(at, input): (usize, &Input)| {
            let own = axes.iter().filter(|axis| axis.input == at);
            let growth = own.map(|axis| size as f64 / axis.size(&from.inputs).max(1) as f64);
            input.array.len() as f64 * growth.product::<f64>()
        };
        let count: f64 = from.inputs.iter().enumerate().map(elements).sum();
        if axes.iter().all(|it| it.size(&from.inputs) == size) {
            return Some(from.clone());
        }
        let fits = count <= self.most_elements() as f64;
        let point = fits.then(|| stretched(&from.inputs, axes, size, rng))??;
        self.explorer.visit(point)
    }

    /// The axes that must grow with `axis`, and a point at which all others are tiny.
    fn narrow(&self, axis: Axis, rng: &mut Rng) -> Option<(Vec<Axis>, Call<'a>)> {
        let small = self.small;
        // Twice the size stays a multiple of whatever the function needs.
        let size = 2 * axis.size(&small.inputs).max(4);
        let grows = |set: Vec<Axis>| {
            let grown = self.at_size(small, &set, size, rng);
            let grown = grown.filter(|it| self.has_small_outputs(it))?;
            let mut indices = set.iter().map(|it| it.input);
            let is_lost = |at: usize| {
                role(&small.inputs, at) == Some(Role::Indices)
                    && !Condition::NothingLost.holds(small, &grown, at)
            };
            (!indices.any(is_lost)).then_some((set, grown))
        };
        let (set, mut narrow) = sizes::growing(&small.inputs, axis)
            .into_iter()
            .find_map(grows)?;
        for other in sizes::axes(&narrow.inputs).into_iter().take(8 * MOST_AXES) {
            let point = &narrow.inputs;
            let cut = |mut axes: Vec<Axis>| {
                axes.retain(|it| !set.contains(it));
                // A norm of two numbers is a constant, so the innermost axis keeps more.
                let is_innermost = axes.iter().any(|it| it.places_after(point) == 0);
                let tiny = if is_innermost { 4 } else { 2 };
                (axes.first()?.size(point) > tiny)
                    .then(|| self.at_size(&narrow, &axes, tiny, rng))?
            };
            let choices = (!set.contains(&other)).then(|| sizes::growing(point, other));
            narrow = choices
                .into_iter()
                .flatten()
                .find_map(cut)
                .unwrap_or(narrow);
        }
        Some((set, narrow))
    }

    fn climb(
        &self,
        narrow: &Call<'a>,
        axes: &[Axis],
        mut is_sparse: bool,
        [slow, too_slow]: [Duration; 2],
        rng: &mut Rng,
    ) -> Vec<Resized<'a>> {
        let (given, mut points) = (axes[0].size(&self.given.inputs), Vec::new());
        for size in ladder(given) {
            let is_essential = FEW_SIZES.contains(&size) || past(given).any(|it| it == size);
            let start = Instant::now();
            let call = (is_essential || !is_sparse).then(|| self.at_size(narrow, axes, size, rng));
            let Some(call) = call.flatten() else {
                continue;
            };
            let duration = match start.elapsed() {
                quick if quick <= slow => quick,
                _ => call.duration(slow),
            };
            if duration > too_slow || !self.has_small_outputs(&call) {
                break;
            }
            is_sparse |= duration > slow;
            points.push(Resized { call, is_essential });
        }
        points
    }

    /// What lies in the unused part of a block shows only beside very large or very low values.
    fn extremes(&self, narrow: &Call<'a>, axes: &[Axis], rng: &mut Rng) -> Vec<Resized<'a>> {
        let ragged = self.at_size(narrow, axes, RAGGED, rng);
        let ragged = ragged.filter(|it| self.has_small_outputs(it));
        let moves = ragged.map(|it| values::extremes(&it.inputs, self.format));
        let made = moves.iter().flatten().map(|it| self.explorer.make(it, rng));
        let resized = |it: Explored<'a>| Resized {
            call: it.call,
            is_essential: false,
        };
        made.flatten().map(resized).collect()
    }
}
