//! Elementwise drivers. They feed any layout to a kernel on slices, so that each kernel is one
//! plain loop, compiled once.

use bytemuck::Pod;
use gradvet_kernels::parallel;

use super::{build, with_bits};
use crate::types::shape::broadcast;
use crate::{DType, Dim, Result, Shape, Tensor};

/// Elements copied at a time from a strided operand: few enough to stay in the first-level cache.
const BLOCK: usize = 1024;
/// Up to this many elements, setting up a strided walk would cost more than the kernel.
const SMALL: usize = 16;

/// A kernel that fills its last slice from the first.
pub(crate) type Kernel<'a, T, U> = &'a (dyn Fn(&[T], &mut [U]) + Sync);
/// A kernel that fills its last slice from the first two.
pub(crate) type Kernel2<'a, T, U> = &'a (dyn Fn(&[T], &[T], &mut [U]) + Sync);

/// The blocks of a part of the output, each with the number of its first element.
fn blocks<U>(start: usize, part: &mut [U]) -> impl Iterator<Item = (usize, &mut [U])> {
    (start..).step_by(BLOCK).zip(part.chunks_mut(BLOCK))
}

/// Applies `kernel` to the elements of `input`, giving a tensor of `dtype`.
pub(crate) fn map<T: Pod + Sync, U: Pod + Send>(
    input: &Tensor,
    dtype: DType,
    kernel: Kernel<'_, T, U>,
) -> Result<Tensor> {
    let dense = input.dense()?;
    build(input.to_shape(), dtype, |out| {
        if let Some(values) = dense.as_slice() {
            parallel::fill(out, BLOCK, 1, &|start, part| {
                kernel(&values[start..][..part.len()], part)
            });
            return Ok(());
        }
        let source = dense.strided(dense.sizes);
        parallel::fill(out, BLOCK, 1, &|start, part| {
            let mut source = source.blocks();
            for (start, block) in blocks(start, part) {
                kernel(source.get(start, block.len()), block);
            }
        });
        Ok(())
    })
}

/// Applies `kernel` to the broadcast elements of `a` and `b`, giving a tensor of `dtype`.
pub(crate) fn map2<T: Pod + Sync, U: Pod + Send>(
    a: &Tensor,
    b: &Tensor,
    dtype: DType,
    kernel: Kernel2<'_, T, U>,
) -> Result<Tensor> {
    let (left, right) = (a.dense()?, b.dense()?);
    if let (Some(left), Some(right)) = (left.as_slice::<T>(), right.as_slice::<T>()) {
        let repeated: [T; SMALL];
        let direct = match (a.shape(), b.shape()) {
            (first, second) if first == second && left.len() < parallel::MIN_ELEMENTS => {
                Some((a, left, right))
            }
            (_, []) if left.len() <= SMALL => {
                repeated = [right[0]; SMALL];
                Some((a, left, &repeated[..left.len()]))
            }
            ([], _) if right.len() <= SMALL => {
                repeated = [left[0]; SMALL];
                Some((b, &repeated[..right.len()], right))
            }
            _ => None,
        };
        if let Some((like, left, right)) = direct {
            return build(like.to_shape(), dtype, |out| {
                kernel(left, right, out);
                Ok(())
            });
        }
    }
    let shape = broadcast(a.shape(), b.shape())?;
    build(shape.clone(), dtype, |out| {
        let sizes = Dim::as_sizes(&shape);
        let (left, right) = (left.strided(sizes), right.strided(sizes));
        parallel::fill(out, BLOCK, 1, &|start, part| {
            let (mut left, mut right) = (left.blocks(), right.blocks());
            for (start, block) in blocks(start, part) {
                kernel(
                    left.get(start, block.len()),
                    right.get(start, block.len()),
                    block,
                );
            }
        });
        Ok(())
    })
}

/// Elements of `a` where `condition` holds, and of `b` elsewhere, broadcast to `shape`.
pub(crate) fn select(shape: &Shape, condition: &Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    fn choose<T: Pod + Send + Sync>(shape: &Shape, inputs: [&Tensor; 3]) -> Result<Tensor> {
        let [condition, a, b] = inputs;
        build(shape.clone(), a.dtype(), |out: &mut [T]| {
            let sizes = Dim::as_sizes(shape);
            let condition = condition.dense()?.strided::<u8>(sizes);
            let (a, b) = (
                a.dense()?.strided::<T>(sizes),
                b.dense()?.strided::<T>(sizes),
            );
            parallel::fill(out, BLOCK, 1, &|start, part| {
                let (mut condition, mut a, mut b) = (condition.blocks(), a.blocks(), b.blocks());
                for (start, block) in blocks(start, part) {
                    let length = block.len();
                    let choices = a.get(start, length).iter().zip(b.get(start, length));
                    for ((out, &holds), (&a, &b)) in block
                        .iter_mut()
                        .zip(condition.get(start, length))
                        .zip(choices)
                    {
                        *out = if holds != 0 { a } else { b };
                    }
                }
            });
            Ok(())
        })
    }
    with_bits!(a.dtype(), choose(shape, [condition, a, b]))
}
