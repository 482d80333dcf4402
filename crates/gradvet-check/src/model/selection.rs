//! Picks inputs by the names that findings print.

use super::error::Error;
use super::name::UnknownName;

/// Whether `name` is `pattern`, or a part of it such as `layers.0.weight` of `layers.0`.
/// A `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        let rest = name.strip_prefix(pattern);
        return rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
    };
    name.strip_prefix(head).is_some_and(|rest| {
        let starts = rest.char_indices().map(|it| it.0).chain([rest.len()]);
        starts.into_iter().any(|at| matches(tail, &rest[at..]))
    })
}

/// For each of `names`, whether one of the `patterns` of this `option` picks it. A pattern that
/// picks nothing is an error.
#[doc(hidden)]
pub fn select(option: &str, patterns: &[String], names: &[&str]) -> Result<Vec<bool>, Error> {
    if patterns.is_empty() {
        return Err(Error::BadOption(format!("`{option}` is empty")));
    }
    let is_idle = |pattern: &&String| !names.iter().any(|name| matches(pattern, name));
    if let Some(idle) = patterns.iter().find(is_idle) {
        let unknown = UnknownName::new("name", idle, names.iter().copied());
        return Err(Error::BadOption(format!("in `{option}`: {unknown}")));
    }
    let is_picked = |name: &&str| patterns.iter().any(|pattern| matches(pattern, name));
    Ok(names.iter().map(is_picked).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_picks_whole_parts_of_a_path() {
        let names = ["layers.1.weight", "layers.10.bias", "p['w']", "x"];
        let picked = |pattern: &str| select("wrt", &[pattern.to_owned()], &names);
        assert_eq!(picked("layers.1"), Ok(vec![true, false, false, false]));
        assert_eq!(picked("layers.*.bias"), Ok(vec![false, true, false, false]));
        assert_eq!(picked("p"), Ok(vec![false, false, true, false]));
        let error = picked("layer.1.weight").unwrap_err().to_string();
        assert!(
            error.ends_with("did you mean `layers.1.weight`?"),
            "{error}"
        );
    }
}
