//! Shapes and axes that several families draw from.

use crate::{Arg, Draw, args};

pub(super) type Shape = &'static [usize];

/// The first, middle and last axis, counted from either end, and an axis of size 1.
pub(super) const ALONG: &[(Shape, i64)] = &[
    (&[4], 0),
    (&[2, 3], -1),
    (&[3, 2], 0),
    (&[2, 3, 2], 1),
    (&[2, 1, 3], -2),
    (&[2, 2, 3], 2),
];

/// A 0-d tensor, and an empty one whose axis is not the empty one.
pub(super) const ALONG_DEGENERATE: &[(Shape, i64)] = &[(&[], 0), (&[0, 3], 1)];

/// Shapes that broadcast together: equal, on either side and on both, 0-d and empty.
pub(super) const BROADCASTS: &[(Shape, Shape)] = &[
    (&[], &[]),
    (&[4], &[4]),
    (&[2, 3], &[2, 3]),
    (&[2, 3], &[3]),
    (&[2, 1], &[1, 3]),
    (&[3], &[2, 1, 3]),
    (&[3, 2], &[]),
    (&[0, 3], &[1, 3]),
];

/// Shapes of which the first has to be broadcast.
pub(super) const LARGER_SECOND: &[(Shape, Shape)] =
    &[(&[1, 3], &[2, 3]), (&[3], &[2, 3]), (&[2, 1], &[1, 3])];

/// A shape and one of its axes, the degenerate ones included.
pub(super) fn along(draw: &mut Draw) -> (Shape, i64) {
    draw.pick(&[ALONG, ALONG_DEGENERATE].concat())
}

/// Calls of `name(input, dim)`.
pub(super) fn tensor_and_dim(draw: &mut Draw) -> Vec<Arg> {
    let (shape, dim) = along(draw);
    args![draw.tensor(shape), dim]
}

/// Calls of `name(input, dim)` whose `dim` is just out of range.
pub(super) fn dim_out_of_range(draw: &mut Draw) -> Vec<Arg> {
    args![draw.tensor(&[2, 3]), draw.pick(&[2, -3])]
}

/// `dim` counted from the start.
pub(super) fn axis(dim: i64, shape: &[usize]) -> usize {
    dim.rem_euclid(shape.len().max(1) as i64) as usize
}

/// The size of `shape` along `dim`; 1 if it is 0-d.
pub(super) fn size_along(shape: &[usize], dim: i64) -> usize {
    shape.get(axis(dim, shape)).copied().unwrap_or(1)
}

/// `shape` with another size along `dim`.
pub(super) fn resized(shape: &[usize], dim: i64, size: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    let at = axis(dim, &shape);
    if let Some(old) = shape.get_mut(at) {
        *old = size;
    }
    shape
}

/// The values of `array` along each line that is parallel to `dim`, in row-major order.
pub(super) fn lanes(array: &gradvet_check::Array, dim: Option<i64>) -> Vec<Vec<f64>> {
    let (values, shape) = (array.values(), array.shape());
    let Some(dim) = dim else {
        return vec![values.into_owned()];
    };
    let length = size_along(shape, dim);
    let inner: usize = shape.iter().skip(axis(dim, shape) + 1).product();
    let starts = (0..array.len()).filter(|at| (at / inner).is_multiple_of(length));
    let lane = |start: usize| {
        (0..length)
            .map(|step| values[start + step * inner])
            .collect()
    };
    starts.map(lane).collect()
}

/// Whether no value appears twice. NaNs are alike, and so are the two zeros.
pub(super) fn all_differ(values: &[f64]) -> bool {
    let mut values: Vec<_> = values
        .iter()
        .map(|&v| if v.is_nan() { f64::NAN } else { v + 0.0 })
        .collect();
    values.sort_by(f64::total_cmp);
    values
        .windows(2)
        .all(|pair| pair[0].total_cmp(&pair[1]).is_ne())
}
