//! Sorting. Equal elements always keep their order.

use gradvet_kernels::parallel;

use super::{keys, require_order};
use crate::kernel;
use crate::ops::prelude::*;

/// The positions of the first `count` elements in each sorted row.
#[derive(Debug)]
struct Order {
    descending: bool,
    count: Dim,
}

impl Primitive for Order {
    fn name(&self) -> &str {
        "argsort"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let fill = |out: &mut [i64]| {
            let (keys, width, count) = (
                keys(inputs[0])?,
                inputs[0].size(-1)?.concrete()?,
                self.count.concrete()?,
            );
            let cost = width / count * (width.ilog2() as usize + 1);
            parallel::fill(out, count, cost, &|start, part| {
                let mut pairs = Vec::new();
                for (out, row) in part
                    .chunks_exact_mut(count)
                    .zip(keys.chunks_exact(width).skip(start / count))
                {
                    pairs.clear();
                    pairs.extend(
                        row.iter()
                            .map(|&key| if self.descending { !key } else { key })
                            .zip(0i64..),
                    );
                    if count < width {
                        pairs.select_nth_unstable(count);
                    }
                    pairs[..count].sort_unstable();
                    out.iter_mut()
                        .zip(&pairs)
                        .for_each(|(out, &(_, position))| *out = position);
                }
            });
            Ok(())
        };
        Ok(kernel::build(self.infer(inputs)?[0].shape.clone(), DType::I64, fill)?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(
            inputs[0].to_shape().with(inputs[0].rank() - 1, self.count),
            DType::I64,
        )
        .into())
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.leading()
    }

    fn map_sizes(&self, replace: &dyn Fn(Dim) -> Dim) -> Option<Op> {
        Some(Op::new(Self {
            count: replace(self.count),
            ..*self
        }))
    }
}

/// The positions along `dim` of the first `count` elements in order, or of all.
fn positions(input: &Tensor, dim: i64, descending: bool, count: Option<Dim>) -> Result<Tensor> {
    require_order(input)?;
    let rows = input.at_least_1d()?.movedim(dim, -1)?;
    let width = rows.size(-1)?;
    let count = count.unwrap_or(width);
    ensure!(
        Dim::ZERO.guard_le(count) && count.guard_le(width),
        Argument,
        "k must be from 0 to {width}, the size of dim {dim}, got {count}"
    );
    let positions = bind(Order { descending, count }, &[&rows])?.movedim(-1, dim)?;
    if input.rank() == 0 && count.guard_eq(1) {
        positions.reshaped(&[])
    } else {
        Ok(positions)
    }
}

operators! {
    /// The positions along `dim` that sort `input`. The sort is stable whatever `stable` says.
    fn argsort(input: &Tensor, dim: i64 = -1, descending: bool = false, stable: bool = false) -> Tensor [method] {
        let _ = stable;
        positions(input, dim, descending, None)
    }

    /// The elements in order along `dim`, and their [`argsort`].
    fn sort(input: &Tensor, dim: i64 = -1, descending: bool = false, stable: bool = false) -> (Tensor, Tensor) [method, out_pair] {
        let positions = argsort(input, dim, descending, stable)?;
        Ok((input.gather(dim, &positions)?, positions))
    }

    /// The `k` largest or smallest elements along `dim`, and their positions. They are in order
    /// whatever `sorted` says.
    fn topk(input: &Tensor, k as Dim, dim: i64 = -1, largest: bool = true, sorted: bool = true) -> (Tensor, Tensor) [method, out_pair] {
        let _ = sorted;
        let positions = positions(input, dim, largest, Some(k))?;
        Ok((input.gather(dim, &positions)?, positions))
    }
}
