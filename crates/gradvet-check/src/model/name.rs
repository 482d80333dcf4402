//! Reading names as people type them, and suggesting the nearest known one.

use std::fmt;

/// A name that matches nothing, with the nearest one that does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownName {
    kind: &'static str,
    given: String,
    nearest: Option<String>,
}

impl UnknownName {
    /// `given` is not one of the `known` names of this `kind`, such as "operator".
    #[doc(hidden)]
    pub fn new<'a>(
        kind: &'static str,
        given: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        // Edit distance is quadratic, and no known name is this long.
        let given: String = given.chars().take(200).collect();
        let wanted = normalise(&given);
        let nearest = known
            .into_iter()
            .min_by_key(|name| strsim::osa_distance(&wanted, &normalise(name)))
            .map(str::to_owned);
        Self {
            kind,
            given,
            nearest,
        }
    }
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown {} `{}`", self.kind, self.given.escape_debug())?;
        match &self.nearest {
            Some(nearest) => write!(f, "; did you mean `{nearest}`?"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for UnknownName {}

fn normalise(text: &str) -> String {
    text.trim().to_lowercase().replace(['_', ' '], "-")
}

/// Finds `text` among the spellings in `table`, whatever its case, spaces and separators.
pub(crate) fn parse<T: Copy>(
    kind: &'static str,
    text: &str,
    table: &[(T, &[&str])],
) -> Result<T, UnknownName> {
    let wanted = normalise(text);
    let spellings = || table.iter().flat_map(|(_, names)| names.iter().copied());
    table
        .iter()
        .find(|(_, names)| names.contains(&wanted.as_str()))
        .map(|&(value, _)| value)
        .ok_or_else(|| UnknownName::new(kind, text, spellings()))
}

/// Stores a type as its `name()`, and reads it through `FromStr`.
macro_rules! serde_by_name {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(from)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_by_name;
