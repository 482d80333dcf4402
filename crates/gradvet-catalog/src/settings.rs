//! [`Settings`]: which entries of a library are audited, where, and under which compiler.

use serde::{Deserialize, Serialize};

/// What a run asks of its library. The default is gradvet's catalog on the CPU, with no compiler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// The name of one of the library's own catalogs, such as `opinfo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalog: Option<String>,
    /// The device, as the library names it, such as `cuda`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// The compiler that `compiled` runs, or [`ALL_COMPILERS`](Self::ALL_COMPILERS).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
}

impl Settings {
    /// Stands for whatever compilers the library has, which may be none.
    pub const ALL_COMPILERS: &str = "all";

    /// Refuses all but the defaults, for a `library` that has nothing else.
    pub(crate) fn require_plain(&self, library: &str) -> Result<(), String> {
        let asked = [
            ("catalog", &self.catalog, ""),
            ("device", &self.device, "cpu"),
            ("compiler", &self.compiler, Self::ALL_COMPILERS),
        ];
        for (what, name, plain) in asked {
            if let Some(name) = name.as_ref().filter(|it| *it != plain) {
                return Err(format!("{library} has no {what} `{name}` in this build"));
            }
        }
        Ok(())
    }
}
