//! Names for calls under transforms.

use super::function::{Backward, Mode, Transform};

/// `forward over reverse`, for modes that are given innermost first.
pub(crate) fn nesting_name(modes: &[Mode]) -> String {
    let name = |mode: &Mode| {
        if *mode == Mode::Reverse {
            "reverse"
        } else {
            "forward"
        }
    };
    modes
        .iter()
        .rev()
        .map(name)
        .collect::<Vec<_>>()
        .join(" over ")
}

/// What a call under `transforms` computes, as the subject of a sentence.
pub(crate) fn describe(transforms: &[Transform]) -> String {
    let modes = Mode::of_each(transforms);
    let subject = match modes[..] {
        [] => "result".to_owned(),
        [Mode::Reverse] => "gradient".to_owned(),
        [Mode::Forward] => "forward-mode derivative".to_owned(),
        [_, _] => format!("second derivative ({})", nesting_name(&modes)),
        _ => format!("third derivative ({})", nesting_name(&modes)),
    };
    let circumstance = |(at, transform): (usize, &Transform)| {
        let last = at + 1 == transforms.len();
        let words = match transform {
            Transform::Reverse {
                backward: Backward::Stacked,
                ..
            } if last => " for a stack of cotangents",
            Transform::Reverse {
                backward: Backward::Stacked,
                ..
            } => " through a batched gradient",
            Transform::Reverse {
                backward: Backward::Twice,
                ..
            } => " of two backward passes",
            Transform::Vmap { .. } if last => " under vmap",
            Transform::Vmap { .. } => " through vmap",
            Transform::Tracked { .. } => " with gradient tracking",
            Transform::Shared { .. } => " with one tensor passed twice",
            Transform::Reused { .. } => " with an input that the graph also uses elsewhere",
            Transform::Again { .. } => " of two calls in one graph",
            Transform::Compiled { stage } if at == 0 => return Some(format!(" under {stage}")),
            Transform::Compiled { stage } => return Some(format!(", as a whole under {stage},")),
            _ => return None,
        };
        Some(words.to_owned())
    };
    let circumstances: String = transforms
        .iter()
        .enumerate()
        .filter_map(circumstance)
        .collect();
    format!("The {subject}{circumstances}")
}
