//! A function's inputs: their names, values, and what exploring must keep true of them.

use crate::{Array, array::stored::exact};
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
}

impl Structure {
    fn is_free(&self) -> bool {
        *self == Self::Free
    }
}
