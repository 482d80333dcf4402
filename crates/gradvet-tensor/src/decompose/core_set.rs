//! The core set: what is left after lowering with the standard table.

static CORE: &[&str] = &["add", "mul", "pow"];

/// The names of the operators and primitives that a lowered graph is made of.
pub fn core_set() -> impl Iterator<Item = &'static str> {
    CORE.iter().copied()
}

/// Whether `name` is in the [`core_set`].
pub fn is_core(name: &str) -> bool {
    CORE.contains(&name)
}
