//! The [`Catalog`]: entries, found by name or alias.

use crate::{Op, ops};
use gradvet_check::UnknownName;

/// A set of operators, in the order in which they were added.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    ops: Vec<Op>,
}

/// Why an entry cannot be added.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CatalogError {
    /// The entry's name, or one of its aliases, is in use.
    #[error("the name `{name}` already belongs to the operator `{owner}`")]
    #[non_exhaustive]
    NameTaken {
        /// The name or alias.
        name: String,
        /// The operator that has it.
        owner: String,
    },
    /// The entry contradicts itself, or draws no sample.
    #[error("the entry for `{op}` {problem}")]
    #[non_exhaustive]
    Invalid {
        /// The operator.
        op: String,
        /// What is wrong with it.
        problem: String,
    },
}

impl Catalog {
    /// A catalog with no entries.
    pub fn new() -> Self {
        Self::default()
    }

    /// gradvet's own entries.
    pub fn builtin() -> Self {
        Self { ops: ops::all() }
    }

    /// Adds an entry.
    pub fn add(&mut self, op: Op) -> Result<(), CatalogError> {
        for name in op.names() {
            if let Some(owner) = self.find(name) {
                let (name, owner) = (name.to_owned(), owner.name().to_owned());
                return Err(CatalogError::NameTaken { name, owner });
            }
        }
        op.validate().map_err(|problem| CatalogError::Invalid {
            op: op.name().to_owned(),
            problem,
        })?;
        self.ops.push(op);
        Ok(())
    }

    /// Every entry.
    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// The entry with this name or alias, which may have PyTorch's prefixes, as
    /// `torch.nn.functional.relu` has. The error suggests the nearest name.
    pub fn get(&self, name: &str) -> Result<&Op, UnknownName> {
        let prefixes = ["torch.", "nn.functional.", "F."].into_iter();
        let bare = prefixes.fold(name.trim(), |name, prefix| {
            name.strip_prefix(prefix).unwrap_or(name)
        });
        let known = || self.ops.iter().flat_map(Op::names);
        self.find(name).or_else(|| self.find(bare)).ok_or_else(|| {
            // `svd` is far from `linalg.svd` by edit distance, but is surely what was meant.
            let is_tail = |known: &&str| known.rsplit('.').next() == Some(bare);
            match known().find(is_tail) {
                Some(whole) => UnknownName::new("operator", bare, [whole]),
                None => UnknownName::new("operator", bare, known()),
            }
        })
    }

    fn find(&self, name: &str) -> Option<&Op> {
        let mut ops = self.ops.iter();
        ops.find(|op| op.names().any(|known| known == name))
    }
}
