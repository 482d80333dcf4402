//! Reading and writing at positions. Samples repeat a position wherever that is defined.

use super::sizes::{ALONG, LARGER_SECOND, Shape, all_differ, axis, lanes, resized, size_along};
use crate::{Arg, DTypes, Draw, Op, Sample, args};
use gradvet_check::{Array, Input};

const WHOLE: Arg = slice(None, None, 1);

pub(super) fn ops() -> Vec<Op> {
    vec![
        index(),
        gather(),
        scatter(),
        along_dim("scatter_add(input, dim, index, src)")
            .every_form()
            .calls(|d| scattering(d, &ALONG[..5], true))
            .refuses("an index out of range", scatter_out_of_range),
        scatter_reduce(),
        index_select(),
        index_add(),
        index_put(),
        masked_fill(),
    ]
}

const fn slice(start: Option<i64>, stop: Option<i64>, step: i64) -> Arg {
    Arg::Slice { start, stop, step }
}

fn index() -> Op {
    Op::new("index(input, indices)")
        .dtypes(DTypes::ALL)
        .calls(|d| {
            let basic = [
                args![1],
                args![-1, 2],
                args![slice(Some(1), None, 1), slice(None, Some(-1), 1)],
                args![WHOLE, slice(Some(1), Some(9), 2)],
                args![Arg::Ellipsis, 0],
                args![Arg::None, 0, Arg::None, slice(Some(-3), None, 1)],
                args![slice(Some(2), Some(1), 1)],
            ];
            args![d.tensor(&[3, 4, 2]), d.pick(&basic)]
        })
        .calls(|d| {
            let (rows, columns) = (d.indices(&[3], 3), d.indices(&[3], 4));
            let advanced = [
                args![rows.clone()],
                args![WHOLE, d.indices(&[2, 2], 4)],
                args![d.integers(&[3], &[-1, 0, 2])],
                args![rows.clone(), columns.clone()],
                args![d.indices(&[2, 1], 3), columns],
                args![rows, WHOLE, d.indices(&[3], 2)],
                args![d.mask(&[3])],
                args![WHOLE, d.mask(&[4, 2])],
            ];
            args![d.tensor(&[3, 4, 2]), d.pick(&advanced)]
        })
        .refuses("an index out of range", |d| {
            args![d.tensor(&[3]), [d.integers(&[2], &[0, 3])]]
        })
        .refuses("too many indices", |d| args![d.tensor(&[3]), [0, 0]])
}

/// One whose `index` holds positions along `dim` of `input`.
fn along_dim(signature: &str) -> Op {
    Op::new(signature)
        .dtypes(DTypes::ALL)
        .defined_if(is_in_range)
}

fn input_dim_index(sample: &Sample) -> Option<(&Array, i64, &Array)> {
    Some((
        sample.get("input").ok()?,
        sample.get("dim").ok()?,
        sample.get("index").ok()?,
    ))
}

fn is_in_range(sample: &Sample) -> bool {
    input_dim_index(sample).is_some_and(|(input, dim, index)| {
        let positions = 0..size_along(input.shape(), dim) as i64;
        index.integers().iter().all(|at| positions.contains(at))
    })
}

fn gather() -> Op {
    along_dim("gather(input, dim, index)")
        .method()
        .out()
        .calls(|d| {
            let (shape, dim) = d.pick(&ALONG[..4]);
            let taken = resized(shape, dim, d.pick(&[1, size_along(shape, dim), 5]));
            args![
                d.tensor(shape),
                dim,
                d.indices(&taken, size_along(shape, dim))
            ]
        })
        .calls(|d| {
            let (shape, taken) =
                d.pick::<(Shape, Shape)>(&[(&[3, 4], &[2, 3]), (&[], &[]), (&[2, 3], &[0, 3])]);
            args![d.tensor(shape), 0, d.indices(taken, size_along(shape, 0))]
        })
        .refuses("an index out of range", |d| {
            args![d.tensor(&[3]), 0, d.integers(&[2], &[0, 3])]
        })
        .refuses("an index of another rank", |d| {
            args![d.tensor(&[2, 3]), 0, d.indices(&[2], 2)]
        })
}

/// `input, dim, index, src`.
fn scattering(d: &mut Draw, cases: &[(Shape, i64)], repeats: bool) -> Vec<Arg> {
    let (shape, dim) = d.pick(cases);
    let bound = size_along(shape, dim);
    let other_length = if repeats { bound + 1 } else { bound.min(2) };
    let written = resized(shape, dim, d.pick(&[bound, other_length]));
    let index = match repeats {
        true => d.indices(&written, bound),
        false => d.distinct_indices(&written, axis(dim, shape), bound),
    };
    args![d.tensor(shape), dim, index, d.tensor(&written)]
}

fn scatter_out_of_range(d: &mut Draw) -> Vec<Arg> {
    args![d.tensor(&[3]), 0, d.integers(&[2], &[0, 3]), d.tensor(&[2])]
}

/// Which of two writes to one place wins is undefined.
fn scatter() -> Op {
    let writes_once = |sample: &Sample| {
        input_dim_index(sample).is_some_and(|(_, dim, index)| {
            lanes(index, Some(dim)).iter().all(|lane| all_differ(lane))
        })
    };
    along_dim("scatter(input, dim, index, src)")
        .every_form()
        .defined_if(move |sample| {
            is_in_range(sample) && (!sample.is_tensor("src") || writes_once(sample))
        })
        .calls(|d| scattering(d, &ALONG[..4], false))
        .calls(|d| {
            args![
                d.tensor(&[3, 4]),
                1,
                d.distinct_indices(&[2, 3], 1, 4),
                d.tensor(&[2, 3])
            ]
        })
        .calls(|d| {
            args![
                d.tensor(&[2, 3]),
                d.pick(&[0, -1]),
                d.indices(&[2, 2], 2),
                d.number(1.5)
            ]
        })
        .refuses("an index out of range", scatter_out_of_range)
}

fn scatter_reduce() -> Op {
    along_dim("scatter_reduce(input, dim, index, src, reduce, *, include_self)")
        .every_form()
        .dtypes(DTypes::REAL)
        .calls(|d| {
            let reduce = d.pick(&["sum", "prod", "mean", "amax", "amin"]);
            [scattering(d, &ALONG[..3], true), args![reduce, d.flag()]].concat()
        })
        .calls(|d| {
            let reduce = d.pick(&["prod", "amax"]);
            args![
                d.tied(&[3]),
                0,
                d.integers(&[6], &[0, 1]),
                d.tied(&[6]),
                reduce,
                d.flag()
            ]
        })
        .refuses("an unknown reduction", |d| {
            [scattering(d, &ALONG[..1], true), args!["median", true]].concat()
        })
}

fn index_select() -> Op {
    along_dim("index_select(input, dim, index)")
        .method()
        .out()
        .calls(|d| {
            let (shape, dim) = d.pick(&ALONG[..4]);
            let count = d.pick(&[1, 4]);
            args![
                d.tensor(shape),
                dim,
                d.indices(&[count], size_along(shape, dim))
            ]
        })
        .calls(|d| args![d.tensor(&[2, 3]), 1, d.indices(&[0], 3)])
        .refuses("an index out of range", |d| {
            args![d.tensor(&[3]), 0, d.integers(&[2], &[0, 3])]
        })
}

fn index_add() -> Op {
    along_dim("index_add(input, dim, index, source, *, alpha)")
        .every_form()
        .calls(|d| {
            let (shape, dim) = d.pick(&ALONG[..4]);
            let count = d.pick(&[1, 4]);
            let index = d.indices(&[count], size_along(shape, dim));
            let alpha = d.pick(&[Arg::Int(1), d.number(-1.5)]);
            args![
                d.tensor(shape),
                dim,
                index,
                d.tensor(&resized(shape, dim, count)),
                alpha
            ]
        })
        .refuses("an index out of range", |d| {
            [scatter_out_of_range(d), args![1]].concat()
        })
        .refuses("a source of another length", |d| {
            args![d.tensor(&[3]), 0, d.indices(&[2], 3), d.tensor(&[3]), 1]
        })
}

fn index_put() -> Op {
    let positions = |d: &mut Draw, count, bound, repeats| -> Input {
        if repeats {
            d.indices(&[count], bound)
        } else {
            d.distinct_indices(&[count], 0, bound)
        }
    };
    Op::new("index_put(input, indices, values, accumulate)")
        .method()
        .in_place()
        .dtypes(DTypes::ALL)
        .defined_if(|sample| sample.get("accumulate") == Ok(true) || puts_once(sample))
        .calls(move |d| {
            let accumulate = d.flag();
            let (rows, columns) = (
                positions(d, 2, 3, accumulate),
                positions(d, 2, 4, accumulate),
            );
            let cases: [(_, Shape); 5] = [
                (vec![rows.clone()], &[2, 4]),
                (vec![rows.clone()], &[4]),
                (vec![rows.clone(), columns.clone()], &[2]),
                (vec![rows, columns], &[]),
                (vec![d.mask(&[3])], &[2, 4]),
            ];
            let (indices, values) = d.pick(&cases);
            args![d.tensor(&[3, 4]), indices, d.tensor(values), accumulate]
        })
        .refuses("values that do not broadcast", |d| {
            args![d.tensor(&[3]), [d.indices(&[2], 3)], d.tensor(&[3]), true]
        })
}

/// Whether the first index is a mask or has no repeat, which is enough for no place to repeat.
fn puts_once(sample: &Sample) -> bool {
    let indices: Vec<&Array> = sample.get("indices").unwrap_or_default();
    indices.first().is_some_and(|first| {
        let is_mask = first.dtype() == gradvet_check::DType::Bool;
        let is_widest = indices.iter().all(|other| other.shape() == first.shape());
        is_widest && (is_mask || all_differ(&first.values()))
    })
}

fn masked_fill() -> Op {
    Op::new("masked_fill(input, mask, value)")
        .method()
        .in_place()
        .dtypes(DTypes::ALL)
        .calls(|d| {
            let mask = d.shape(&[&[2, 3], &[3], &[2, 1]]);
            let value = if d.flag() {
                d.tensor(&[]).into()
            } else {
                d.number(1.5)
            };
            args![d.tensor(&[2, 3]), d.mask(&mask), value]
        })
        .calls(|d| {
            let shape = d.shape(&[&[], &[0, 2]]);
            args![d.tensor(&shape), d.mask(&shape), d.number(1.5)]
        })
        .calls(|d| {
            let (input, mask) = d.pick(LARGER_SECOND);
            args![d.tensor(input), d.mask(mask), d.number(1.5)]
        })
        .refuses("a mask that does not broadcast", |d| {
            args![d.tensor(&[3]), d.mask(&[2]), d.number(1.0)]
        })
}
