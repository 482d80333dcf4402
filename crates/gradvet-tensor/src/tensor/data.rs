//! Moving data into and out of tensors.

use super::Repr;
use super::layout::Layout;
use super::storage::{Storage, try_vec};
use crate::error::ensure;
use crate::kernel::{self, Dense};
use crate::types::shape;
use crate::{Device, Dim, Element, ErrorKind, Result, Shape, Tensor};

/// A number, or arrays of numbers nested to any depth, or a vector or slice of those.
pub trait Nested {
    /// The type of the numbers.
    type Element: Element;

    /// Appends the numbers to `values`, and the sizes of the dimensions to `shape`.
    #[doc(hidden)]
    fn collect(&self, shape: &mut Vec<usize>, values: &mut Vec<Self::Element>);
}

/// A [`Nested`] whose shape is part of its type, so that it cannot be ragged.
pub trait Regular: Nested {
    fn shape(shape: &mut Vec<usize>);
    fn values(&self, values: &mut Vec<Self::Element>);
}

impl<T: Element> Nested for T {
    type Element = T;

    fn collect(&self, _: &mut Vec<usize>, values: &mut Vec<T>) {
        values.push(*self);
    }
}

impl<T: Element> Regular for T {
    fn shape(_: &mut Vec<usize>) {}

    fn values(&self, values: &mut Vec<T>) {
        values.push(*self);
    }
}

impl<T: Regular, const N: usize> Regular for [T; N] {
    fn shape(shape: &mut Vec<usize>) {
        shape.push(N);
        T::shape(shape);
    }

    fn values(&self, values: &mut Vec<T::Element>) {
        self.iter().for_each(|item| item.values(values));
    }
}

macro_rules! nested_sequences {
    ($([$($generics:tt)*] $sequence:ty),*) => {$(
        impl<T: Regular, $($generics)*> Nested for $sequence {
            type Element = T::Element;

            fn collect(&self, shape: &mut Vec<usize>, values: &mut Vec<T::Element>) {
                shape.push(self.len());
                T::shape(shape);
                self.iter().for_each(|item| item.values(values));
            }
        }
    )*};
}
nested_sequences!([const N: usize] [T; N], [] Vec<T>, [] &[T]);

impl Tensor {
    /// A tensor from a number or nested arrays: `Tensor::new([[1.0, 2.0], [3.0, 4.0]])`.
    pub fn new(data: impl Nested) -> Result<Self> {
        let (mut shape, mut values) = (Vec::new(), Vec::new());
        data.collect(&mut shape, &mut values);
        Self::from_slice(&values, shape)
    }

    /// A tensor with these elements in row-major order.
    pub fn from_slice<T: Element>(values: &[T], shape: impl Into<Shape>) -> Result<Self> {
        let shape = shape.into().specialised()?;
        let build = || {
            shape::validate(&shape)?;
            let (needed, given) = (shape.numel().concrete()?, values.len());
            ensure!(
                needed == given,
                Shape,
                "shape {shape} holds {needed} elements, but {given} were given"
            );
            let layout = Layout::contiguous(Dim::as_sizes(&shape));
            Self::from_buffer(values, shape.clone(), layout)
        };
        build().map_err(|error| error.within("from_slice"))
    }

    /// A strided view of a copy of `buffer`: element `index` is
    /// `buffer[offset + Σ index[i] · strides[i]]`. Strides may be zero or negative.
    pub fn from_strided<T: Element>(
        buffer: &[T],
        shape: impl Into<Shape>,
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let shape = shape.into().specialised()?;
        let layout = Layout {
            strides: strides.into(),
            offset,
        };
        check_layout(&shape, &layout, buffer.len())
            .and_then(|()| Self::from_buffer(buffer, shape, layout))
            .map_err(|error| error.within("from_strided"))
    }

    fn from_buffer<T: Element>(buffer: &[T], shape: Shape, layout: Layout) -> Result<Self> {
        let storage = Storage::build(buffer.len(), |raw: &mut [T::Raw]| {
            raw.iter_mut()
                .zip(buffer)
                .for_each(|(raw, value)| *raw = value.to_raw());
            Ok(())
        })?;
        Ok(Self::from_parts(
            shape,
            T::DTYPE,
            Device::CPU,
            Repr::Dense(storage, layout),
        ))
    }

    /// The elements in row-major order, as `T`. It may differ from the dtype wherever
    /// [`DType::can_cast`](crate::DType::can_cast) allows.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.read().map_err(|error| error.within("to_vec"))
    }

    /// The only element, as `T`.
    pub fn item<T: Element>(&self) -> Result<T> {
        let read = || {
            ensure!(
                self.numel().guard_eq(1),
                Shape,
                "expected one element, got shape {:?}",
                self.shape()
            );
            Ok(self.read()?[0])
        };
        read().map_err(|error: crate::Error| error.within("item"))
    }

    fn read<T: Element>(&self) -> Result<Vec<T>> {
        let (from, to) = (self.dtype(), T::DTYPE);
        ensure!(
            from.can_cast(to),
            DType,
            "cannot read {from} elements as {to}; convert with `to` first"
        );
        let converted = kernel::cast(self.primal()?, to)?;
        let raw = converted.dense()?.values::<T::Raw>()?;
        let mut values = try_vec(raw.len())?;
        values.extend(raw.iter().map(|&raw| T::from_raw(raw)));
        Ok(values)
    }

    /// The steps in storage between neighbours along each dimension, in elements.
    pub fn strides(&self) -> Result<&[isize]> {
        Ok(&self.primal()?.dense()?.layout.strides)
    }

    /// Whether the tensor has data that lies in row-major order with no gaps.
    pub fn is_contiguous(&self) -> bool {
        let dense = self.primal().and_then(Self::dense);
        dense.is_ok_and(|dense| dense.layout.contiguous_length(dense.sizes).is_some())
    }

    /// The value under the wrappers of differentiation.
    pub(crate) fn primal(&self) -> Result<&Self> {
        let mut tensor = self;
        loop {
            tensor.check_live()?;
            tensor = match tensor.repr() {
                Repr::Reverse(_, tracked) => &tracked.primal,
                Repr::Forward(_, primal, _) => primal,
                Repr::Batched(..) => return Err(ErrorKind::BatchedData.into()),
                Repr::Traced(..) => return Err(ErrorKind::TracedData.into()),
                Repr::Dense(..) | Repr::Abstract => return Ok(tensor),
            };
        }
    }

    /// The data of a tensor that no transform wraps, as a kernel gets it.
    #[inline]
    pub(crate) fn dense(&self) -> Result<Dense<'_>> {
        match self.repr() {
            Repr::Dense(storage, layout) => Ok(Dense {
                storage,
                layout,
                sizes: Dim::as_sizes(self.shape()),
            }),
            _ => Err(ErrorKind::NoData.into()),
        }
    }

    /// The same data on another device that holds data.
    pub(crate) fn relocated(&self, device: Device) -> Result<Self> {
        let dense = self.dense()?;
        let repr = Repr::Dense(dense.storage.clone(), dense.layout.clone());
        Ok(Self::from_parts(
            self.to_shape(),
            self.dtype(),
            device,
            repr,
        ))
    }

    /// Another view of this tensor's storage. `layout` must stay within it.
    pub(crate) fn viewed(&self, shape: Shape, layout: Layout) -> Result<Self> {
        let repr = Repr::Dense(self.dense()?.storage.clone(), layout);
        Ok(Self::from_parts(shape, self.dtype(), self.device(), repr))
    }
}

fn check_layout(shape: &Shape, layout: &Layout, length: usize) -> Result<()> {
    shape::validate(shape)?;
    let Layout { strides, offset } = layout;
    ensure!(
        strides.len() == shape.len(),
        Shape,
        "shape {shape} and strides {strides:?} differ in length"
    );
    if shape.numel().concrete()? == 0 {
        return Ok(());
    }
    let (mut first, mut last) = (*offset as i128, *offset as i128);
    for (&size, &stride) in Dim::as_sizes(shape).iter().zip(strides) {
        let reach = (size as i128 - 1) * stride as i128;
        first += reach.min(0);
        last += reach.max(0);
    }
    ensure!(
        first >= 0 && last < length as i128,
        Shape,
        "shape {shape} with strides {strides:?} and offset {offset} reaches outside a buffer of {length} elements"
    );
    Ok(())
}
