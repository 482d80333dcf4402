//! A function's inputs: their names, values, and what exploring must keep true of them.

use super::array::Array;
use super::stored::exact;
use serde::{Deserialize, Serialize};

/// One input of the function under check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// What findings call it.
    pub name: String,
    /// Its value.
    pub array: Array,
    /// Whether derivatives with respect to it are checked.
    pub differentiable: bool,
    /// What every value tried for it must satisfy.
    #[serde(default, skip_serializing_if = "Structure::is_free")]
    pub structure: Structure,
}

impl Input {
    /// An input that is differentiated if it is floating or complex.
    pub fn new(name: impl Into<String>, array: Array) -> Self {
        let differentiable = array.dtype().is_differentiable();
        Self {
            name: name.into(),
            array,
            differentiable,
            structure: Structure::Free,
        }
    }

    /// Takes no derivative with respect to this input. Exploring keeps its values.
    pub fn constant(mut self) -> Self {
        self.differentiable = false;
        self
    }

    /// Keeps every explored value and direction within `structure`.
    pub fn structured(mut self, structure: Structure) -> Self {
        self.structure = structure;
        self
    }

    /// The same input with another value.
    pub(crate) fn holding(&self, array: Array) -> Self {
        Self {
            array,
            ..self.clone()
        }
    }

    /// The same input with each real number replaced. One that is not finite stays, and so does
    /// one whose replacement would leave the bounds or the dtype's range.
    pub(crate) fn mapped(&self, mut replace: impl FnMut(usize, f64) -> f64) -> Self {
        let (dtype, (low, high)) = (self.array.dtype(), self.structure.bounds());
        let values = self.array.values();
        let values = values.iter().enumerate().map(|(at, &old)| {
            let new = dtype.round(replace(at, old));
            if old.is_finite() && low < new && new < high {
                new
            } else {
                old
            }
        });
        self.holding(self.array.with_values(values.collect()))
    }

    /// Whether exploring may choose each of its elements.
    pub(crate) fn is_elementwise(&self) -> bool {
        self.differentiable && matches!(self.structure, Structure::Free | Structure::Within { .. })
    }
}

pub(crate) fn arrays(inputs: &[Input]) -> Vec<Array> {
    inputs.iter().map(|input| input.array.clone()).collect()
}

/// The places of the inputs that are differentiated.
pub(crate) fn differentiable(inputs: &[Input]) -> Vec<usize> {
    (0..inputs.len())
        .filter(|&at| inputs[at].differentiable)
        .collect()
}

pub(crate) fn element_count(inputs: &[Input]) -> usize {
    inputs.iter().map(|input| input.array.len()).sum()
}

/// What a valid value of an input looks like. Matrices are the last two axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Structure {
    /// Anything at which the function is finite.
    #[default]
    Free,
    /// Every element lies strictly between the bounds, which may be infinite.
    Within {
        /// The lower bound.
        #[serde(with = "exact")]
        low: f64,
        /// The upper bound.
        #[serde(with = "exact")]
        high: f64,
    },
    /// Valid as a whole, as a well-conditioned matrix is: exploring only rescales it.
    Scalable,
    /// Valid as it is given, as probabilities are: exploring leaves it alone.
    Fixed,
    /// [`Structure::Scalable`], and symmetric or Hermitian along every direction.
    Hermitian,
    /// [`Structure::Scalable`], and zero above the diagonal along every direction.
    Lower,
    /// [`Structure::Scalable`], and zero below the diagonal along every direction.
    Upper,
    /// A Cholesky factor: triangular along every direction, and with a real diagonal.
    Cholesky {
        /// Whether it is zero below the diagonal, and not above.
        upper: bool,
    },
}

impl Structure {
    fn is_free(&self) -> bool {
        *self == Self::Free
    }

    /// The structure of a tangent of an input that has this one.
    pub(crate) fn of_directions(self) -> Self {
        match self {
            Self::Hermitian | Self::Lower | Self::Upper | Self::Cholesky { .. } => self,
            _ => Self::Free,
        }
    }

    pub(crate) fn bounds(self) -> (f64, f64) {
        match self {
            Self::Within { low, high } => (low, high),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }

    /// The place of a real number of `array` that breaks this structure by more than rounding.
    pub(crate) fn outlier(self, array: &Array) -> Option<usize> {
        let (values, (low, high)) = (array.values(), self.bounds());
        let (mut kept, room) = (
            values.to_vec(),
            16.0 * array.dtype().epsilon() * array.largest(),
        );
        self.project(array, &mut kept);
        let is_outside = |(x, kept): (&f64, f64)| *x < low || *x > high || (x - kept).abs() > room;
        values.iter().zip(kept).position(is_outside)
    }

    /// Makes `direction`, which is shaped like `array`, one that keeps this structure.
    /// A Hermitian direction is its lower triangle, mirrored.
    pub(crate) fn project(self, array: &Array, direction: &mut [f64]) {
        let (&[.., rows, columns], false) = (array.shape(), self.of_directions().is_free()) else {
            return;
        };
        let parts = array.dtype().parts();
        for at in 0..direction.len() {
            let element = at / parts;
            let (row, column) = (element / columns % rows, element % columns);
            let imaginary = at % parts == 1;
            direction[at] = match self {
                Self::Lower | Self::Cholesky { upper: false } if column > row => 0.0,
                Self::Upper | Self::Cholesky { upper: true } if column < row => 0.0,
                Self::Hermitian | Self::Cholesky { .. } if column == row && imaginary => 0.0,
                Self::Hermitian if column > row && rows == columns => {
                    let mirror = direction[at + (column - row) * (columns - 1) * parts];
                    if imaginary { -mirror } else { mirror }
                }
                _ => direction[at],
            };
        }
    }
}
