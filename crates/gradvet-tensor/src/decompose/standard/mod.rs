//! The standard table.
pub(super) fn all() -> impl Iterator<Item = super::Decomposition> {
    std::iter::empty()
}
