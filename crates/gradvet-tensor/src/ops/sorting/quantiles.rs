//! Medians and quantiles. A NaN among the elements makes the result NaN.

use crate::ops::prelude::*;
use crate::ops::reduce::folds::reduced_shape;
use crate::primitive::pointwise::Pointwise;

choices! {
    /// What [`quantile`] gives between two elements.
    pub enum QuantileInterpolation {
        /// The point on the line between them.
        Linear = "linear",
        /// The lower.
        Lower = "lower",
        /// The higher.
        Higher = "higher",
        /// Their mean.
        Midpoint = "midpoint",
        /// The nearer, or at a tie the one whose rank is even.
        Nearest = "nearest",
    }
}

/// The identity on `f64` numbers from 0 to 1, which refuses all others.
#[derive(Debug)]
struct Fractions;

impl Pointwise for Fractions {
    fn name(&self) -> &str {
        "check_fractions"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        for q in inputs[0].dense()?.values::<f64>()?.iter() {
            ensure!(
                (0.0..=1.0).contains(q),
                Argument,
                "q must be between 0 and 1, got {q}"
            );
        }
        Ok(inputs[0].clone())
    }

    fn partial(&self, _: usize, t: &Tensor, _: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        Ok(t.clone())
    }
}

/// The elements along `dim`, or all of them, as rows; and the shape of one result for each row.
fn rows(input: &Tensor, dim: Option<i64>, keepdim: bool) -> Result<(Tensor, Shape)> {
    let axes = dim
        .into_iter()
        .collect::<Axes>()
        .resolve_reduced(input.rank())?;
    let rows = match dim {
        Some(dim) => input.at_least_1d()?.movedim(dim, -1)?,
        None => input.flatten(0, -1)?,
    };
    ensure!(
        !rows.size(-1)?.guard_eq(0),
        Shape,
        "there are no elements to choose from in shape {:?}",
        input.shape()
    );
    Ok((rows, reduced_shape(input.shape(), &axes, keepdim)))
}

fn median_with_position(
    input: &Tensor,
    dim: Option<i64>,
    keepdim: bool,
) -> Result<(Tensor, Tensor)> {
    ensure!(
        input.dtype() != DType::Bool,
        DType,
        "not defined for dtype bool"
    );
    let (rows, shape) = rows(input, dim, keepdim)?;
    let middle = rows
        .argsort(-1, false, true)?
        .narrow(-1, (rows.size(-1)? - 1) / 2, 1)?;
    let (has_nan, first_nan) = rows.isnan()?.max_dim(-1, true)?;
    let position = crate::r#where(&has_nan, first_nan, middle)?;
    Ok((
        rows.gather(-1, &position)?.reshaped(&shape)?,
        position.reshaped(&shape)?,
    ))
}

/// The values at the fractional `ranks` of sorted rows.
fn at_ranks(
    sorted: &Tensor,
    ranks: &Tensor,
    interpolation: QuantileInterpolation,
) -> Result<Tensor> {
    let at = |ranks: Tensor| sorted.index_select(-1, &ranks.cast(DType::I64)?);
    match interpolation {
        QuantileInterpolation::Lower => at(ranks.floor()?),
        QuantileInterpolation::Higher => at(ranks.ceil()?),
        QuantileInterpolation::Nearest => at(ranks.round()?),
        QuantileInterpolation::Midpoint => at(ranks.floor()?)?
            .mul(0.5)?
            .add(at(ranks.ceil()?)?.mul(0.5)?),
        QuantileInterpolation::Linear => {
            // Even a whole rank lies on a segment, so that the slope in `q` is a one-sided one.
            let last = sorted.size(-1)? - 1;
            let start = ranks.detach()?.floor()?.minimum((last - 1).max(0))?;
            let weight = ranks.sub(&start)?.cast(sorted.dtype())?;
            let (low, high) = (at(start.clone())?, at(start.add(1)?.minimum(last)?)?);
            // An infinite neighbour with no weight must not spoil the result.
            let unless_idle = |own: &Tensor, other: &Tensor, idle: i32| {
                crate::r#where(&own.isinf()?.logical_and(weight.eq(idle)?)?, other, own)
            };
            unless_idle(&low, &high, 1)?.lerp(&unless_idle(&high, &low, 0)?, &weight)
        }
    }
}

operators! {
    /// The median of all elements: of two in the middle, the lower. One element gets the gradient.
    fn median(input: &Tensor) -> Tensor [method] {
        if input.dtype().is_float() && input.numel().guard_eq(0) {
            return input.mean_all();
        }
        Ok(median_with_position(input, None, false)?.0)
    }

    /// The [`median`] along `dim`, and its position.
    fn median_dim(input: &Tensor, dim: i64, keepdim: bool = false) -> (Tensor, Tensor) [method] overloads median {
        median_with_position(input, Some(dim), keepdim)
    }

    /// The quantiles `q` along `dim`, or of all elements. A vector `q` adds a first dimension.
    fn quantile(
        input: &Tensor, q as Operand, dim as Option<i64> = None, keepdim: bool = false,
        interpolation: QuantileInterpolation = "linear"
    ) -> Tensor [method, out] {
        let q = q.into_tensor(DType::F64)?;
        ensure!(q.rank() <= 1, Shape, "q must be a number or a vector, got shape {:?}", q.shape());
        input.float_widened(|x| {
            let (rows, shape) = rows(x, dim, keepdim)?;
            let (sorted, last) = (rows.sort(-1, false, true)?.0, rows.size(-1)? - 1);
            let ranks = Op::of_static(&Fractions).bind(&[&q])?.moved(x.device())?.at_least_1d()?.mul(last)?;
            let largest = sorted.narrow(-1, last, 1)?;
            let values = crate::r#where(&largest.isnan()?, &largest, at_ranks(&sorted, &ranks, interpolation)?)?;
            values.movedim(-1, 0)?.reshaped(&Shape::join(&[q.shape(), &shape]))
        })
    }
}
