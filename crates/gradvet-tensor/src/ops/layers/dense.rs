//! Dense layers and look-ups.

use super::beside;
use crate::ops::prelude::*;

/// One more than the largest class.
fn count_classes(classes: &Tensor) -> Result<Dim> {
    match classes.max()?.item::<i64>() {
        Err(error) if *error.kind() == crate::ErrorKind::BatchedData => {
            bail!(
                Unsupported,
                "vmap needs num_classes: without it, the shape of the result depends on the data"
            )
        }
        largest => Ok(Dim::from(largest?) + 1),
    }
}

operators! {
    /// `input · weightᵀ + bias`.
    fn linear(input: &Tensor, weight: &Tensor, bias: Option<&Tensor> = None) -> Tensor [method] {
        let (shape, given) = (input.shape(), weight.shape());
        let fits = [1, 2].contains(&given.len()) && shape.last().is_some_and(|width| width.guard_eq(given[given.len() - 1]));
        ensure!(fits, Shape, "a weight of shape {given:?} does not suit an input of shape {shape:?}");
        input.widened(|x| {
            let product = x.matmul(&beside(x, "weight", weight)?.transpose(0, -1)?)?;
            match bias {
                Some(bias) => product.add(beside(x, "bias", bias)?.expand(product.shape())?),
                None => Ok(product),
            }
        })
    }

    /// The rows of `weight` at the indices in `input`. The row `padding_idx` gets no gradient.
    fn embedding(input: &Tensor, weight: &Tensor, padding_idx as Option<i64> = None) -> Tensor [method] {
        let &[height, width] = weight.shape() else {
            bail!(Shape, "the weight must be a matrix, got shape {:?}", weight.shape());
        };
        let indices = input.flatten(0, -1)?;
        let mut rows = weight.index_select(0, &indices)?;
        if let Some(index) = padding_idx {
            let row = if index < 0 { height + index } else { index.into() };
            ensure!(Dim::ZERO.guard_le(row) && row.guard_lt(height), Argument, "padding_idx {index} is outside the {height} rows");
            rows = crate::r#where(&indices.eq(row)?.unsqueeze(1)?, rows.detach()?, &rows)?;
        }
        rows.reshaped(&input.to_shape().inserted(input.rank(), width))
    }

    /// A new last dimension of `i64` zeros, with a 1 at each class in `input`. A `num_classes` of
    /// −1 is one more than the largest class, which makes the shape depend on the data.
    fn one_hot(input: &Tensor, num_classes as Dim = -1) -> Tensor [method] {
        ensure!(input.dtype().is_integer(), DType, "expected integer classes, got {}", input.dtype());
        let classes = input.cast(DType::I64)?.unsqueeze(-1)?;
        let count = match num_classes.known_eq(-1) {
            true => count_classes(&classes)?,
            false => num_classes,
        };
        ensure!(Dim::ZERO.guard_lt(count), Argument, "the number of classes must be positive, got {count}");
        classes.new_zeros(&classes.to_shape().with(input.rank(), count))?.scatter(-1, &classes, 1)
    }
}
