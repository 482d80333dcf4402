//! Shapes, lists of dimensions, and broadcasting.

use std::fmt;
use std::ops::{Deref, DerefMut, RangeFull};

use smallvec::SmallVec;

use crate::error::{bail, ensure};
use crate::{DType, Dim, ErrorKind, Result};

/// A list of sizes. It converts from a size, an array, a slice or a vector, and from `()` for 0-d.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Shape(SmallVec<[Dim; 4]>);

/// A list of `dim` arguments; negative ones count from the end. It converts from one dim, an array,
/// a slice or a vector. `..` gives the empty list, which to a reduction means every dimension.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Axes(SmallVec<[i64; 4]>);

/// Positions of dimensions, counted from the front.
pub(crate) type Positions = SmallVec<[usize; 4]>;

/// The shape and dtype of a primitive's result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Spec {
    /// The shape.
    pub shape: Shape,
    /// The dtype.
    pub dtype: DType,
}

impl Spec {
    /// A result of this shape and dtype.
    pub fn new(shape: impl Into<Shape>, dtype: DType) -> Self {
        Self {
            shape: shape.into(),
            dtype,
        }
    }
}

impl Shape {
    /// The number of elements.
    pub fn numel(&self) -> Dim {
        numel(self)
    }

    #[inline]
    pub(crate) fn of(sizes: &[Dim]) -> Self {
        Self(SmallVec::from_slice(sizes))
    }

    /// This shape with one size replaced.
    pub(crate) fn with(mut self, axis: usize, size: impl Into<Dim>) -> Self {
        self.0[axis] = size.into();
        self
    }

    /// This shape with a new dimension at `axis`.
    pub(crate) fn inserted(mut self, axis: usize, size: impl Into<Dim>) -> Self {
        self.0.insert(axis, size.into());
        self
    }

    /// This shape without one dimension.
    pub(crate) fn removed(mut self, axis: usize) -> Self {
        self.0.remove(axis);
        self
    }

    /// The parts, one after another.
    pub(crate) fn join(parts: &[&[Dim]]) -> Self {
        parts.iter().flat_map(|part| part.iter().copied()).collect()
    }

    /// This shape in plain numbers, as a tensor that holds data needs it.
    #[inline]
    pub(crate) fn specialised(mut self) -> Result<Self> {
        for size in self.iter_mut().filter(|size| size.is_symbolic()) {
            *size = size.concrete()?.into();
        }
        Ok(self)
    }

    /// This shape with each size replaced.
    pub(crate) fn map(&self, replace: &dyn Fn(Dim) -> Dim) -> Self {
        self.iter().copied().map(replace).collect()
    }
}

impl Clone for Shape {
    #[inline]
    fn clone(&self) -> Self {
        Self::of(self)
    }
}

impl Axes {
    /// The positions that these name, in the order given. A repeat is an error.
    pub(crate) fn resolve(&self, rank: usize) -> Result<Positions> {
        let mut positions = Positions::new();
        for &dim in self.iter() {
            let position = axis(dim, rank)?;
            ensure!(
                !positions.contains(&position),
                Argument,
                "dim {position} appears twice in {self}"
            );
            positions.push(position);
        }
        Ok(positions)
    }

    /// The positions to reduce over, sorted: all of them if the list is empty, and none of a 0-d tensor.
    pub(crate) fn resolve_reduced(&self, rank: usize) -> Result<Positions> {
        let mut positions = self.resolve(rank)?;
        if positions.is_empty() || rank == 0 {
            return Ok((0..rank).collect());
        }
        positions.sort_unstable();
        Ok(positions)
    }
}

/// The position that `dim` names. As in PyTorch, a 0-d tensor accepts 0 and -1.
pub(crate) fn axis(dim: i64, rank: usize) -> Result<usize> {
    let count = rank.max(1) as i64;
    if !(-count..count).contains(&dim) {
        return Err(ErrorKind::Axis { dim, rank }.into());
    }
    Ok(dim.rem_euclid(count) as usize)
}

/// The product of the sizes.
pub(crate) fn numel(shape: &[Dim]) -> Dim {
    shape.iter().copied().product()
}

/// Whether two shapes are equal. The caller's result depends on the answer.
#[inline]
pub(crate) fn same(a: &[Dim], b: &[Dim]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a.guard_eq(b))
}

/// Whether two shapes are certainly equal. Use it to skip work.
#[inline]
pub(crate) fn known_same(a: &[Dim], b: &[Dim]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a.known_eq(b))
}

/// Refuses negative sizes, and shapes whose strides in bytes could overflow.
pub(crate) fn validate(shape: &[Dim]) -> Result<()> {
    const MAX_ELEMENTS: i64 = (isize::MAX / 16) as i64;
    let mut extent = 1i64;
    for &size in shape {
        ensure!(
            Dim::ZERO.guard_le(size),
            Shape,
            "shape {shape:?} has a negative size"
        );
        extent = extent.saturating_mul(size.known().map_or(1, |size| size.max(1)));
    }
    if extent > MAX_ELEMENTS {
        return Err(ErrorKind::SizeOverflow(Shape::of(shape)).into());
    }
    Ok(())
}

/// The shape that both broadcast to.
pub(crate) fn broadcast(a: &[Dim], b: &[Dim]) -> Result<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::of(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if size.known_eq(1) {
            *size = other;
        } else if other.known_eq(1) || size.guard_eq(other) || other.guard_eq(1) {
            continue;
        } else if size.guard_eq(1) {
            *size = other;
        } else {
            bail!(Shape, "shapes {a:?} and {b:?} do not broadcast");
        }
    }
    Ok(shape)
}

macro_rules! list_type {
    ($list:ident of $item:ty) => {
        impl Deref for $list {
            type Target = [$item];

            #[inline]
            fn deref(&self) -> &[$item] {
                &self.0
            }
        }

        impl DerefMut for $list {
            fn deref_mut(&mut self) -> &mut [$item] {
                &mut self.0
            }
        }

        impl FromIterator<$item> for $list {
            fn from_iter<I: IntoIterator<Item = $item>>(items: I) -> Self {
                Self(items.into_iter().collect())
            }
        }

        impl From<&$list> for $list {
            fn from(list: &$list) -> Self {
                list.clone()
            }
        }

        impl fmt::Display for $list {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:?}", &self[..])
            }
        }

        impl fmt::Debug for $list {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}
list_type!(Shape of Dim);
list_type!(Axes of i64);

macro_rules! list_from {
    ($list:ident, $convert:expr, $($item:ty),*) => {$(
        impl From<&[$item]> for $list {
            fn from(items: &[$item]) -> Self {
                items.iter().copied().map($convert).collect()
            }
        }

        impl From<$item> for $list {
            fn from(item: $item) -> Self {
                Self::from(&[item][..])
            }
        }

        impl<const N: usize> From<[$item; N]> for $list {
            fn from(items: [$item; N]) -> Self {
                Self::from(&items[..])
            }
        }

        impl<const N: usize> From<&[$item; N]> for $list {
            fn from(items: &[$item; N]) -> Self {
                Self::from(&items[..])
            }
        }

        impl From<Vec<$item>> for $list {
            fn from(items: Vec<$item>) -> Self {
                Self::from(&items[..])
            }
        }

        impl From<&Vec<$item>> for $list {
            fn from(items: &Vec<$item>) -> Self {
                Self::from(&items[..])
            }
        }
    )*};
}
list_from!(Shape, Into::into, i32, i64, usize, Dim);
list_from!(Axes, Into::into, i32, i64);
list_from!(
    Axes,
    |position| i64::try_from(position).unwrap_or(i64::MAX),
    usize
);

impl From<()> for Shape {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self::default()
    }
}
