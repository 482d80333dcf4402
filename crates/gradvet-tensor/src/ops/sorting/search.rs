//! Searching: for places in a sorted sequence, for elements that are not zero, and for distinct ones.

use super::{NAN_KEY, keys, require_order};
use crate::kernel;
use crate::ops::prelude::*;
use crate::tensor::storage::try_vec;
use crate::types::shape::same;

/// The place of each value of a row in the matching sorted row, or in the only one.
#[derive(Debug)]
struct Search {
    right: bool,
}

impl Primitive for Search {
    fn name(&self) -> &str {
        "searchsorted"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let fill = |out: &mut [i64]| {
            let (sorted, values) = (keys(inputs[0])?, keys(inputs[1])?);
            let (width, count) = (
                inputs[0].size(-1)?.concrete()?,
                inputs[1].size(-1)?.concrete()?,
            );
            for (at, (out, value)) in out.iter_mut().zip(values).enumerate() {
                let row = &sorted[at / count * width % sorted.len().max(1)..][..width];
                *out =
                    row.partition_point(|&key| key < value || (self.right && key == value)) as i64;
            }
            Ok(())
        };
        Ok(kernel::build(inputs[1].to_shape(), DType::I64, fill)?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(inputs[1].shape(), DType::I64).into())
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        let values = context.stacked(1)?;
        let rows = if context.example_shape(0).len() == 1 {
            values.flatten(1, -1)?
        } else {
            values.clone()
        };
        // Unbatched sorted rows repeat for each example.
        Ok(bind(Self { ..*self }, &[context.inputs()[0], &rows])?
            .reshaped(values.shape())?
            .into())
    }
}

/// The primitives whose results have a shape that depends on the data.
#[derive(Debug)]
enum Select {
    /// The coordinates of each true element.
    Nonzero,
    /// For the distinct rows of a matrix in order: where each first stands, which one each row is,
    /// and how often each occurs.
    Distinct,
}

fn nonzero_coordinates(mask: &Tensor) -> Result<Tensor> {
    let (dense, rank) = (mask.dense()?, mask.rank());
    let flags = dense.values::<u8>()?;
    let found = || flags.iter().enumerate().filter(|(_, flag)| **flag != 0);
    kernel::build(
        [found().count(), rank].into(),
        DType::I64,
        |out: &mut [i64]| {
            for (out, (mut position, _)) in out.chunks_exact_mut(rank).zip(found()) {
                for (out, size) in out.iter_mut().zip(dense.sizes).rev() {
                    (*out, position) = ((position % size) as i64, position / size);
                }
            }
            Ok(())
        },
    )
}

fn distinct_rows(matrix: &Tensor) -> Result<Outputs> {
    let (keys, sizes) = (keys(matrix)?, matrix.dense()?.sizes);
    let row = |number: i64| &keys[number as usize * sizes[1]..][..sizes[1]];
    let (mut order, mut inverse) = (try_vec(sizes[0])?, try_vec(sizes[0])?);
    order.extend(0..sizes[0] as i64);
    order.sort_unstable_by_key(|&number| (row(number), number));
    inverse.resize(sizes[0], 0);
    let has_nan = |number| matrix.dtype().is_float() && row(number).contains(&NAN_KEY);
    let (mut firsts, mut counts) = (Vec::new(), Vec::new());
    for equals in order.chunk_by(|&a, &b| row(a) == row(b) && !has_nan(a)) {
        equals
            .iter()
            .for_each(|&number| inverse[number as usize] = firsts.len() as i64);
        firsts.push(equals[0]);
        counts.push(equals.len() as i64);
    }
    [firsts, inverse, counts]
        .iter()
        .map(|list| Tensor::from_slice(list, list.len()))
        .collect()
}

impl Primitive for Select {
    fn name(&self) -> &str {
        match self {
            Self::Nonzero => "nonzero",
            Self::Distinct => "unique",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        match self {
            Self::Nonzero => Ok(nonzero_coordinates(inputs[0])?.into()),
            Self::Distinct => distinct_rows(inputs[0]),
        }
    }

    fn infer(&self, _: &[&Tensor]) -> Result<List<Spec>> {
        Err(crate::ErrorKind::NoData.into())
    }

    fn batch(&self, _: &Batch<'_>) -> Result<Outputs> {
        bail!(
            Unsupported,
            "vmap cannot map it: the shape of the result depends on the data, so it may differ among the examples"
        )
    }
}

operators! {
    /// Where each element of `input` would go in `sorted_sequence`: before its equals, or after
    /// them if `right`. A batch of sequences needs a matching batch of rows in `input`.
    fn searchsorted(sorted_sequence: &Tensor, input: &Tensor, right: bool = false) -> Tensor [out] {
        let (own, given) = (sorted_sequence.shape(), input.shape());
        let fits = own.len() == 1 || (own.len() > 1 && own.len() == given.len() && same(&own[..own.len() - 1], &given[..own.len() - 1]));
        ensure!(fits, Shape, "sequences of shape {own:?} do not suit an input of shape {given:?}");
        let dtype = sorted_sequence.dtype().promote(input.dtype());
        ensure!(dtype.is_float() || dtype.is_integer(), DType, "expected real numbers, got {dtype}");
        bind(Search { right }, &[&sorted_sequence.cast(dtype)?, &input.cast(dtype)?.at_least_1d()?])?.reshaped(given)
    }

    /// The coordinates of the elements that are not zero, one in each row. `vmap` refuses it.
    fn nonzero(input: &Tensor) -> Tensor [method] {
        Op::of_static(&Select::Nonzero).bind(&[&input.cast(DType::Bool)?])
    }

    /// The distinct elements, or slices along `dim`, in order whatever `sorted` says. Then, if asked
    /// for: which of them each one of `input` is, and how often each occurs. `vmap` refuses it.
    fn unique(
        input: &Tensor, sorted: bool = true, return_inverse: bool = false, return_counts: bool = false,
        dim as Option<i64> = None
    ) -> Vec<Tensor> [method] {
        let _ = sorted;
        require_order(input)?;
        let (source, axis) = match dim {
            Some(dim) => (input.clone(), input.size(dim).map(|_| dim)?),
            None => (input.flatten(0, -1)?, 0),
        };
        let found = Op::of_static(&Select::Distinct).bind_multi(&[&source.movedim(axis, 0)?.unsqueeze(-1)?.flatten(1, -1)?])?;
        let inverse = if dim.is_some() { found[1].clone() } else { found[1].reshaped(input.shape())? };
        let results = [Some(source.index_select(axis, &found[0])?), return_inverse.then_some(inverse), return_counts.then(|| found[2].clone())];
        Ok(results.into_iter().flatten().collect())
    }
}
