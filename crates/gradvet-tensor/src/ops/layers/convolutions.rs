//! Convolutions. An input is `[batch, channels, sizes…]`, with or without the batch. Each option is
//! one number, or one for each spatial dimension.

use gradvet_kernels::convolution::Role;

use super::affine;
use super::correlate::Correlate;
use super::spatial::{first_spatial, per_axis, span, steps};
use crate::dispatch::{Arg, Param};
use crate::ops::prelude::*;

/// The zeros around a convolution's input. It converts from a size or a list of sizes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ConvPadding {
    /// This many on both sides of each spatial dimension.
    Sizes(Shape),
    /// As many as keep the input's size. An odd one goes at the end. The stride must be 1.
    Same,
    /// None.
    Valid,
}

impl<T: Into<Shape>> From<T> for ConvPadding {
    fn from(sizes: T) -> Self {
        Self::Sizes(sizes.into())
    }
}

impl Param for ConvPadding {
    type Read<'a> = Self;

    fn to_arg(&self) -> Arg {
        match self {
            Self::Sizes(sizes) => sizes.to_arg(),
            Self::Same => "same".into(),
            Self::Valid => "valid".into(),
        }
    }

    fn read(arg: &Arg) -> Option<Self> {
        match <&str>::read(arg) {
            Some("same") => Some(Self::Same),
            Some("valid") => Some(Self::Valid),
            _ => Shape::read(arg).map(Self::Sizes),
        }
    }
}

/// The tensors of a convolution, checked against each other.
struct Layer<'a> {
    input: &'a Tensor,
    weight: &'a Tensor,
    groups: i64,
    /// The input's dimension of channels.
    channel_axis: usize,
}

impl<'a> Layer<'a> {
    fn new(rank: usize, input: &'a Tensor, weight: &'a Tensor, groups: i64) -> Result<Self> {
        let (dtype, kernel) = (input.dtype(), weight.shape());
        ensure!(
            dtype.is_differentiable(),
            DType,
            "expected a floating-point or complex input, got {dtype}"
        );
        ensure!(
            dtype == weight.dtype(),
            DType,
            "the input has dtype {dtype}, but the weight has dtype {}",
            weight.dtype()
        );
        let channel_axis = first_spatial(input, rank)? - 1;
        ensure!(
            kernel.len() == rank + 2,
            Shape,
            "expected a weight of rank {}, got shape {kernel:?}",
            rank + 2
        );
        ensure!(
            kernel[2..].iter().all(|&size| Dim::ZERO.guard_lt(size)),
            Shape,
            "a weight of shape {kernel:?} has an empty kernel"
        );
        ensure!(
            groups > 0,
            Argument,
            "groups must be positive, got {groups}"
        );
        ensure!(
            (kernel[0] % groups).guard_eq(0),
            Shape,
            "{groups} groups do not divide dim 0 of a weight of shape {kernel:?}"
        );
        Ok(Self {
            input,
            weight,
            groups,
            channel_axis,
        })
    }

    fn input_sizes(&self) -> &[Dim] {
        &self.input.shape()[self.channel_axis + 1..]
    }

    fn kernel_sizes(&self) -> &[Dim] {
        &self.weight.shape()[2..]
    }

    fn apply(&self, primitive: Correlate, bias: Option<&Tensor>) -> Result<Tensor> {
        let (shape, kernel, groups) = (
            self.input.shape(),
            self.weight.shape(),
            Dim::from(self.groups),
        );
        let (batch, channels) = (&shape[..self.channel_axis], shape[self.channel_axis]);
        let is_transposed = primitive.role == Role::Input;
        let counts = [kernel[0], kernel[1] * groups];
        let (expected, produced) = (
            counts[usize::from(!is_transposed)],
            counts[usize::from(is_transposed)],
        );
        ensure!(
            channels.guard_eq(expected),
            Shape,
            "a weight of shape {kernel:?} in {groups} groups takes {expected} channels, but the input has shape {shape:?}"
        );
        let result_shape = Shape::join(&[batch, &[produced], &primitive.sizes]);
        self.input.widened(|x| {
            let leading = [batch.iter().copied().product(), groups, channels / groups];
            let x = x.reshaped(&Shape::join(&[&leading, self.input_sizes()]))?;
            let w = self
                .weight
                .cast(x.dtype())?
                .reshaped(&Shape::join(&[&[groups, kernel[0] / groups], &kernel[1..]]))?;
            let result = bind(primitive, &if is_transposed { [&w, &x] } else { [&x, &w] })?;
            affine(
                &result.reshaped(&result_shape)?,
                self.channel_axis,
                None,
                bias,
            )
        })
    }

    fn convolve(
        &self,
        bias: Option<&Tensor>,
        stride: &[Dim],
        padding: ConvPadding,
        dilation: &[Dim],
    ) -> Result<Tensor> {
        let (input, rank) = (self.input_sizes(), self.kernel_sizes().len());
        let (stride, dilation) = (
            steps("stride", stride, rank)?,
            steps("dilation", dilation, rank)?,
        );
        let spans: Shape = self
            .kernel_sizes()
            .iter()
            .zip(&dilation)
            .map(|(&size, &step)| span(size, step))
            .collect();
        let total = match padding {
            ConvPadding::Sizes(sizes) => {
                per_axis("padding", &sizes, rank, 0)?.map(&|size| size * 2)
            }
            ConvPadding::Valid => vec![0; rank].into(),
            ConvPadding::Same => {
                ensure!(
                    stride.iter().all(|&step| step == 1),
                    Argument,
                    "padding \"same\" needs a stride of 1, got {stride:?}"
                );
                spans.map(&|span| span - 1)
            }
        };
        let padded: Shape = (0..rank).map(|at| input[at] + total[at]).collect();
        let fits = (0..rank).all(|at| spans[at].guard_le(padded[at]));
        ensure!(
            fits,
            Shape,
            "a kernel that spans {spans} is larger than the padded input, {padded}"
        );
        let sizes = (0..rank)
            .map(|at| (padded[at] - spans[at]) / stride[at] + 1)
            .collect();
        self.apply(
            Correlate {
                role: Role::Output,
                sizes,
                padding: total.map(&|size| size / 2),
                stride,
                dilation,
            },
            bias,
        )
    }

    fn transposed(
        &self,
        bias: Option<&Tensor>,
        [stride, padding, extra, dilation]: [Shape; 4],
    ) -> Result<Tensor> {
        let (input, kernel, rank) = (
            self.input_sizes(),
            self.kernel_sizes(),
            self.kernel_sizes().len(),
        );
        let (stride, dilation) = (
            steps("stride", &stride, rank)?,
            steps("dilation", &dilation, rank)?,
        );
        let (padding, extra) = (
            per_axis("padding", &padding, rank, 0)?,
            per_axis("output_padding", &extra, rank, 0)?,
        );
        ensure!(
            (0..rank).all(|at| extra[at].guard_lt(stride[at].max(dilation[at]))),
            Argument,
            "output_padding {extra} must be below either the stride {stride:?} or the dilation {dilation:?}"
        );
        let size = |at: usize| {
            (input[at] - 1) * stride[at] + span(kernel[at], dilation[at]) + extra[at]
                - padding[at] * 2
        };
        let sizes: Shape = (0..rank).map(size).collect();
        ensure!(
            sizes.iter().all(|&size| Dim::ZERO.guard_lt(size)),
            Shape,
            "padding {padding} leaves an output of sizes {sizes}"
        );
        self.apply(
            Correlate {
                role: Role::Input,
                sizes,
                padding,
                stride,
                dilation,
            },
            bias,
        )
    }
}

operators! {
    /// Cross-correlation along one dimension with a `weight` of shape `[filters, channels / groups, width]`.
    fn conv1d(
        input: &Tensor, weight: &Tensor, bias: Option<&Tensor> = None,
        stride as Shape = 1, padding as ConvPadding = 0, dilation as Shape = 1, groups: i64 = 1
    ) -> Tensor [method] {
        Layer::new(1, input, weight, groups)?.convolve(bias, &stride, padding, &dilation)
    }

    /// [`conv1d`] along two dimensions.
    fn conv2d(
        input: &Tensor, weight: &Tensor, bias: Option<&Tensor> = None,
        stride as Shape = 1, padding as ConvPadding = 0, dilation as Shape = 1, groups: i64 = 1
    ) -> Tensor [method] {
        Layer::new(2, input, weight, groups)?.convolve(bias, &stride, padding, &dilation)
    }

    /// [`conv1d`] along three dimensions.
    fn conv3d(
        input: &Tensor, weight: &Tensor, bias: Option<&Tensor> = None,
        stride as Shape = 1, padding as ConvPadding = 0, dilation as Shape = 1, groups: i64 = 1
    ) -> Tensor [method] {
        Layer::new(3, input, weight, groups)?.convolve(bias, &stride, padding, &dilation)
    }

    /// The transpose of [`conv1d`], with a `weight` of shape `[channels, filters / groups, width]`.
    /// `output_padding` lengthens the result.
    fn conv_transpose1d(
        input: &Tensor, weight: &Tensor, bias: Option<&Tensor> = None,
        stride as Shape = 1, padding as Shape = 0, output_padding as Shape = 0, groups: i64 = 1, dilation as Shape = 1
    ) -> Tensor [method] {
        Layer::new(1, input, weight, groups)?.transposed(bias, [stride, padding, output_padding, dilation])
    }

    /// [`conv_transpose1d`] along two dimensions.
    fn conv_transpose2d(
        input: &Tensor, weight: &Tensor, bias: Option<&Tensor> = None,
        stride as Shape = 1, padding as Shape = 0, output_padding as Shape = 0, groups: i64 = 1, dilation as Shape = 1
    ) -> Tensor [method] {
        Layer::new(2, input, weight, groups)?.transposed(bias, [stride, padding, output_padding, dilation])
    }
}
