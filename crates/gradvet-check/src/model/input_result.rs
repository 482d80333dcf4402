//! The verdict on the gradient of one input or parameter.

use super::verdict::Verdict;
use serde::{Deserialize, Serialize};

/// What is known of the derivative with respect to one input or parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InputResult {
    /// Its name, as findings print it.
    pub name: String,
    /// `pass`, `fail` or `inconclusive`.
    pub verdict: Verdict,
    /// If it passed, the smallest relative error that would have been caught.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<f64>,
    /// In a model, the gradient's relative error: rounding if it passed, and an estimate if not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<f64>,
    /// Why it has no resolution, in a word or two, such as `unused` or `no gradient`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl InputResult {
    pub(crate) fn new(name: &str, verdict: Verdict) -> Self {
        Self {
            name: name.to_owned(),
            verdict,
            resolution: None,
            error: None,
            note: None,
        }
    }
}
