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

    /// Each that is set, after the name of its flag on the command line.
    pub fn flags(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("catalog", &self.catalog),
            ("device", &self.device),
            ("compiler", &self.compiler),
        ];
        let all = all.into_iter();
        all.filter_map(|(flag, value)| Some((flag, value.as_deref()?)))
    }

    /// Refuses all but the defaults, for a `library` that has nothing else.
    pub(crate) fn require_plain(&self, library: &str) -> Result<(), String> {
        let plain = [("device", "cpu"), ("compiler", Self::ALL_COMPILERS)];
        match self.flags().find(|flag| !plain.contains(flag)) {
            Some((what, name)) => Err(format!("{library} has no {what} `{name}` in this build")),
            None => Ok(()),
        }
    }
}
