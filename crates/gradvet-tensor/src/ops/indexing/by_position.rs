//! Gathering and scattering along one dimension. These indices may not be negative.

use std::cmp::Ordering::{Greater, Less};

use super::lookup::{Combine, Gather, Predecessor};
use crate::ops::elementwise::binary::scaled;
use crate::ops::prelude::*;
use crate::types::shape;

choices! {
    /// How [`scatter_reduce`] combines the elements that reach one place.
    pub enum ScatterReduction {
        /// Their sum.
        Sum = "sum",
        /// Their product.
        Prod = "prod",
        /// Their mean, rounded down for integers.
        Mean = "mean",
        /// The largest.
        Amax = "amax",
        /// The smallest.
        Amin = "amin",
    }
}

pub(super) fn as_index(index: &Tensor) -> Result<Tensor> {
    let dtype = index.dtype();
    ensure!(
        matches!(dtype, DType::I32 | DType::I64),
        DType,
        "an index must have dtype i64 or i32, got {dtype}"
    );
    index.cast(DType::I64)
}

pub(super) fn check_source(input: &Tensor, source: &Tensor) -> Result<()> {
    let (own, other) = (input.dtype(), source.dtype());
    ensure!(
        own == other,
        DType,
        "the input has dtype {own}, but the values to write have dtype {other}"
    );
    Ok(())
}

/// A tensor and an index into it along an axis, checked and with at least one dimension.
struct Lookup {
    input: Tensor,
    axis: usize,
    index: Tensor,
}

impl Lookup {
    fn new(input: &Tensor, dim: i64, index: &Tensor) -> Result<Self> {
        let lookup = Self {
            axis: input.axis(dim)?,
            input: input.at_least_1d()?,
            index: as_index(index)?.at_least_1d()?,
        };
        let (own, given) = (lookup.input.shape(), lookup.index.shape());
        let fits = own.len() == given.len()
            && (0..own.len()).all(|axis| axis == lookup.axis || given[axis].guard_le(own[axis]));
        ensure!(
            fits,
            Shape,
            "an index of shape {given:?} does not fit an input of shape {own:?} outside dim {dim}"
        );
        Ok(lookup)
    }

    /// The lookup of whole slices that a vector of indices stands for.
    fn of_slices(input: &Tensor, dim: i64, index: &Tensor) -> Result<Self> {
        ensure!(
            index.rank() <= 1,
            Shape,
            "the index must be a vector, got shape {:?}",
            index.shape()
        );
        let (axis, input, count) = (input.axis(dim)?, input.at_least_1d()?, index.numel());
        let column: Shape = (axis..input.rank())
            .map(|own| if own == axis { count } else { Dim::ONE })
            .collect();
        let index = as_index(index)?
            .moved_like(&input)?
            .reshaped(&column)?
            .expanded(&input.to_shape().with(axis, count))?;
        Ok(Self { input, axis, index })
    }

    fn gather(&self, from: &Tensor) -> Result<Tensor> {
        bind(Gather(self.axis), &[from, &self.index])
    }

    fn scatter(&self, combine: Combine, into: &Tensor, source: &Tensor) -> Result<Tensor> {
        combine.scatter(into, self.axis, &self.index, source)
    }

    /// The part of `source` that the index covers.
    fn covered(&self, source: &Tensor) -> Result<Tensor> {
        check_source(&self.input, source)?;
        let source = source.at_least_1d()?;
        let (own, given) = (source.shape(), self.index.shape());
        let fits = own.len() == given.len()
            && given
                .iter()
                .zip(own)
                .all(|(given, &own)| given.guard_le(own));
        ensure!(
            fits,
            Shape,
            "an index of shape {given:?} does not fit a source of shape {own:?}"
        );
        given
            .iter()
            .enumerate()
            .try_fold(source.clone(), |part, (axis, &size)| {
                part.narrowed(axis, 0, size)
            })
    }

    /// `into`, with `value` at every place that the index names.
    fn cleared(&self, into: &Tensor, value: impl Into<Scalar>) -> Result<Tensor> {
        self.scatter(
            Combine::Replace,
            into,
            &into.new_full(self.index.shape(), value)?,
        )
    }

    /// The product of what reaches each place. Elements with one target form a linked list, whose
    /// products are doubled in length each round; being only products, they are right at zeros.
    fn products(&self, source: &Tensor) -> Result<Tensor> {
        let (axis, length) = (self.axis, self.index.shape()[self.axis]);
        let end = self.index.to_shape().with(axis, 1);
        let links = bind(
            Predecessor(axis),
            &[&self.index.new_zeros(self.input.shape())?, &self.index],
        )?;
        let mut links = crate::cat(&[links, self.index.new_full(&end, length)?], axis as i64)?;
        let mut products = crate::cat(&[source.clone(), source.new_full(&end, 1)?], axis as i64)?;
        let mut reach = 1usize;
        while Dim::from(reach).guard_lt(length) {
            products = products.mul(bind(Gather(axis), &[&products, &links])?)?;
            links = bind(Gather(axis), &[&links, &links])?;
            reach *= 2;
        }
        self.scatter(
            Combine::Replace,
            &source.new_full(self.input.shape(), 1)?,
            &products.narrowed(axis, 0, length)?,
        )
    }

    fn reduce(
        &self,
        input: &Tensor,
        source: &Tensor,
        reduce: ScatterReduction,
        include_self: bool,
    ) -> Result<Tensor> {
        let start = |neutral: f64| {
            if include_self {
                Ok(input.clone())
            } else {
                self.cleared(input, neutral)
            }
        };
        match reduce {
            ScatterReduction::Sum => self.scatter(Combine::Add, &start(0.0)?, source),
            ScatterReduction::Prod => start(1.0)?.mul(self.products(source)?),
            ScatterReduction::Mean => {
                let own = self
                    .index
                    .new_full(input.shape(), i64::from(include_self))?;
                let counts = self
                    .scatter(
                        Combine::Add,
                        &own,
                        &self.index.new_full(self.index.shape(), 1)?,
                    )?
                    .maximum(1)?;
                let total = self.scatter(Combine::Add, &start(0.0)?, source)?;
                if input.dtype().is_differentiable() {
                    total.div(counts)
                } else {
                    total.floor_divide(counts)
                }?
                .cast(input.dtype())
            }
            ScatterReduction::Amax | ScatterReduction::Amin => {
                ensure!(
                    !input.dtype().is_complex(),
                    DType,
                    "numbers of dtype {} have no order",
                    input.dtype()
                );
                let (order, neutral) = if reduce == ScatterReduction::Amax {
                    (Greater, f64::NEG_INFINITY)
                } else {
                    (Less, f64::INFINITY)
                };
                // An integer has no infinity, but any element that reaches the place will do.
                let start = match include_self || input.dtype().is_float() {
                    true => start(neutral)?,
                    false => self.scatter(Combine::Replace, input, source)?,
                };
                self.scatter(Combine::Extreme(order), &start, source)
            }
        }
    }
}

impl Tensor {
    /// This tensor, or if it is 0-d, a copy on the device of `other`.
    fn moved_like(&self, other: &Self) -> Result<Self> {
        if self.rank() == 0 {
            self.moved(other.device())
        } else {
            Ok(self.clone())
        }
    }
}

operators! {
    /// For `dim` 0, `out[i, j] = input[index[i, j], j]`; and likewise for the others.
    fn gather(input: &Tensor, dim: i64, index: &Tensor) -> Tensor [method, out] {
        let lookup = Lookup::new(input, dim, index)?;
        lookup.gather(&lookup.input)?.reshaped(index.shape())
    }

    /// For `dim` 0, `input` with `out[index[i, j], j] = src[i, j]`. Of several elements that reach
    /// one place, the last stays, and only it gets a gradient.
    fn scatter(input: &Tensor, dim: i64, index: &Tensor, src as Operand) -> Tensor [method, in_place, out] {
        let lookup = Lookup::new(input, dim, index)?;
        let result = match src {
            Operand::Tensor(source) => lookup.scatter(Combine::Replace, &lookup.input, &lookup.covered(&source)?),
            Operand::Scalar(value) => lookup.cleared(&lookup.input, value),
        };
        result?.reshaped(input.shape())
    }

    /// [`scatter`], adding to what is there.
    fn scatter_add(input: &Tensor, dim: i64, index: &Tensor, src: &Tensor) -> Tensor [method, in_place, out] {
        let lookup = Lookup::new(input, dim, index)?;
        lookup.scatter(Combine::Add, &lookup.input, &lookup.covered(src)?)?.reshaped(input.shape())
    }

    /// [`scatter`], combining what reaches each place, and with `include_self` what was there.
    fn scatter_reduce(
        input: &Tensor, dim: i64, index: &Tensor, src: &Tensor, reduce: ScatterReduction, include_self: bool = true
    ) -> Tensor [method, in_place, out] {
        let lookup = Lookup::new(input, dim, index)?;
        let source = lookup.covered(src)?.cast(input.dtype().widened())?;
        lookup.input.widened(|x| lookup.reduce(x, &source, reduce, include_self))?.reshaped(input.shape())
    }

    /// The slices along `dim` at the positions in the vector `index`.
    fn index_select(input: &Tensor, dim: i64, index: &Tensor) -> Tensor [method, out] {
        let lookup = Lookup::of_slices(input, dim, index)?;
        let slices = lookup.gather(&lookup.input)?;
        if input.rank() == 0 { slices.reshape(()) } else { Ok(slices) }
    }

    /// Adds `alpha` times each slice of `source` along `dim` to the slice of `input` that `index` gives.
    fn index_add(input: &Tensor, dim: i64, index: &Tensor, source: &Tensor, alpha as Scalar = 1)
        -> Tensor [method, in_place, out]
    {
        check_source(input, source)?;
        let (lookup, source) = (Lookup::of_slices(input, dim, index)?, source.at_least_1d()?);
        let (expected, given) = (lookup.index.shape(), source.shape());
        ensure!(shape::same(expected, given), Shape, "expected a source of shape {expected:?}, got {given:?}");
        let add = |x: &Tensor| lookup.scatter(Combine::Add, x, &scaled("alpha", alpha, &source.cast(x.dtype())?)?);
        lookup.input.widened(add)?.reshaped(input.shape())
    }

    /// `input` with `value`, a number or a 0-d tensor, where `mask` holds.
    fn masked_fill(input: &Tensor, mask: &Tensor, value as Operand) -> Tensor [method, in_place] {
        ensure!(mask.dtype() == DType::Bool, DType, "the mask must have dtype bool, got {}", mask.dtype());
        if let Operand::Tensor(value) = &value {
            ensure!(value.rank() == 0, Shape, "the value must be 0-d, got shape {:?}", value.shape());
        }
        crate::r#where(mask, value.into_tensor(input.dtype())?, input)
    }
}
