//! Indexing, gathering and scattering.

use super::call::{long, prelude::*, unsigned};
use crate::adapter::is_tracked;
use burn::tensor::{IndexingUpdateOp as Update, Slice};
use gradvet_catalog::Arg;
use std::collections::HashSet;

pub(super) fn entries() -> Vec<Entry> {
    vec![
        entry!("index", "Tensor::slice", FLOATS, own, |c, x| {
            let (slices, kept) = slices(c, D)?;
            let sliced = Value::from(x.slice(&slices));
            let size = |axis: Option<usize>| axis.map_or(1, |axis| sliced.shape()[axis]);
            sliced.reshaped(&kept.into_iter().map(size).collect::<Vec<_>>())?
        }),
        entry!("index", "Tensor::take", FLOATS, own[1, 2, 3], |c, x| {
            let (axis, index) = only_index(c)?;
            ranked!(index.rank(), N in [1 2] => {
                Ok(Value::from(x.take::<N, { D + N - 1 }>(axis, index.typed()?)))
            })?
        }),
        entry!("gather", "Tensor::gather", NUMBERS, own, |c, x| {
            whole(c, None)?;
            x.gather(c.dim()?, c.indices("index")?)
        }),
        entry!("scatter", "Tensor::scatter", NUMBERS, own, |c, x| scatter(
            c,
            x,
            Update::Assign
        )?),
        entry!("scatter_add", "Tensor::scatter", NUMBERS, own, |c, x| {
            scatter(c, x, Update::Add)?
        }),
        entry!("scatter_reduce", "Tensor::scatter", FLOATS, own, |c, x| {
            scatter(c, x, reduction(c)?)?
        }),
        entry!("index_select", "Tensor::select", NUMBERS, own, |c, x| x
            .select(c.dim()?, c.indices("index")?)),
        entry!(
            "index_add",
            "Tensor::select_assign",
            NUMBERS,
            own,
            |c, x| {
                c.only("alpha", 1)?;
                let source = c.beside(&x, "source")?;
                x.select_assign(c.dim()?, c.indices("index")?, source, Update::Add)
            }
        ),
        entry!("index_put", "Tensor::select_assign", FLOATS, own, |c, x| {
            let (axis, index) = only_index(c)?;
            let (index, values) = (index.typed::<1, Int>()?, c.beside::<D, D, K>(&x, "values")?);
            let mut shape = x.dims();
            shape[axis] = index.dims()[0];
            require(values.dims() == shape, "broadcasting of assigned values")?;
            let update = if c.get("accumulate")? {
                Update::Add
            } else {
                Update::Assign
            };
            x.select_assign(axis, index, values, update)
        }),
        Entry::new("embedding", "module::embedding", FLOATS, |c| {
            let indices = unsigned(c.args.input()?)?;
            let weight = c.args.tensor("weight")?.typed::<2, Float>()?;
            let shape = [indices.shape(), &weight.dims()[1..]].concat();
            let rows = super::call::raised(indices, 2)?.typed()?;
            Ok(vec![
                Value::from(burn::tensor::module::embedding(weight, rows)).reshaped(&shape)?,
            ])
        }),
        entry!("one_hot", "Tensor::one_hot", INTEGERS, own[1, 2, 3], |c, x| {
            require(c.get::<usize>("num_classes")? > 1, "one-hot code of one class")?;
            long(x.one_hot::<{ D + 1 }>(c.get("num_classes")?))
        }),
    ]
}

/// The call's one tensor of indices and its axis, if nothing but whole axes stands before it.
fn only_index<'a>(c: &Call<'a>) -> Result<(usize, &'a Value)> {
    let whole = Arg::Slice {
        start: None,
        stop: None,
        step: 1,
    };
    let parts = c.get::<Vec<&Arg>>("indices")?;
    let axis = parts.iter().take_while(|&&part| *part == whole).count();
    match c.args.tensors("indices")? {
        [index] if parts.len() == axis + 1 && !index.shape().is_empty() => {
            Ok((axis, unsigned(index)?))
        }
        _ => Err(unsupported("such list of indices")),
    }
}

/// A slice for each axis, and for each axis of PyTorch's result, the axis that it comes from.
fn slices(c: &Call, rank: usize) -> Result<(Vec<Slice>, Vec<Option<usize>>)> {
    let parts = c.get::<Vec<&Arg>>("indices")?;
    let consumed = parts
        .iter()
        .filter(|part| !matches!(part, Arg::None | Arg::Ellipsis))
        .count();
    let implied = (!parts.contains(&&Arg::Ellipsis)).then_some(&Arg::Ellipsis);
    let (mut slices, mut kept) = (Vec::new(), Vec::new());
    for part in parts.into_iter().chain(implied) {
        match *part {
            Arg::None => kept.push(None),
            Arg::Int(at) => {
                let size = c.shape()?.get(slices.len()).map_or(0, |&size| size as i64);
                require(
                    (-size..size).contains(&at),
                    "check of a slice's bounds: it clamps them",
                )?;
                slices.push(Slice::from(at as isize));
            }
            Arg::Slice { start, stop, step } if step > 0 => {
                kept.push(Some(slices.len()));
                let (start, stop) = (start.unwrap_or(0) as isize, stop.map(|at| at as isize));
                slices.push(Slice::new(start, stop, step as isize));
            }
            Arg::Ellipsis => {
                for _ in consumed..rank {
                    kept.push(Some(slices.len()));
                    slices.push(Slice::full());
                }
            }
            _ => return Err(unsupported("slicing by this")),
        }
    }
    Ok((slices, kept))
}

/// PyTorch lets the index be smaller than the input and the `source`; burn does not.
fn whole(c: &Call, source: Option<&[usize]>) -> Result<()> {
    let (shape, index) = (c.shape()?, c.args.tensor("index")?.shape());
    let along = c.axis("dim", shape.len())?;
    let part_of_input = (0..)
        .zip(index.iter().zip(shape))
        .any(|(axis, (a, b))| axis != along && a < b);
    let part_of_source = index
        .iter()
        .zip(source.unwrap_or_default())
        .any(|(a, b)| a < b);
    require(
        !part_of_input && !part_of_source,
        "index that covers a part only",
    )
}

fn scatter<const D: usize, K: burn::tensor::kind::Numeric>(
    c: &Call,
    x: Tensor<D, K>,
    update: Update,
) -> Result<Tensor<D, K>> {
    let source = c.beside::<D, D, K>(&x, "src")?;
    whole(c, Some(&source.dims()))?;
    Ok(x.scatter(c.dim()?, c.indices("index")?, source, update))
}

/// Whether the index names some element of the input twice.
fn has_duplicates(c: &Call) -> Result<bool> {
    let index = c.args.tensor("index")?.download()?;
    let (shape, targets) = (index.shape(), index.integers());
    let axis = c.axis("dim", shape.len())?;
    let inner: usize = shape.iter().skip(axis + 1).product();
    let block = inner * shape.get(axis).unwrap_or(&1);
    let mut seen = HashSet::new();
    let mut places = targets.iter().enumerate();
    Ok(!places.all(|(at, target)| seen.insert((at / block, target, at % inner))))
}

fn reduction(c: &Call) -> Result<Update> {
    c.only("include_self", true)?;
    let tracked = [c.args.input()?, c.args.tensor("src")?]
        .into_iter()
        .any(is_tracked);
    Ok(match c.get("reduce")? {
        "sum" => Update::Add,
        // burn documents this gradient as undefined.
        _ if tracked && has_duplicates(c)? => {
            return Err(unsupported("gradient of such a scatter with duplicates"));
        }
        "prod" => Update::Mul,
        "amax" => Update::Max,
        "amin" => Update::Min,
        _ => return Err(c.unsupported("reduce")),
    })
}
