//! Names for calls, and the advice for each reader.

use crate::derivative::Mode;
use crate::{Audience, Backward, Transform};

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
        Some(match transform {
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
            _ => return None,
        })
    };
    let circumstances: String = transforms
        .iter()
        .enumerate()
        .filter_map(circumstance)
        .collect();
    format!("The {subject}{circumstances}")
}

/// What to do about a batched derivative that raises.
pub(super) fn ways_out(
    audience: Audience,
    second_order: bool,
    through_gradcheck: bool,
    forward: bool,
) -> String {
    let switch = match (second_order, forward) {
        (true, _) if !through_gradcheck => "check_batched_gradgrad",
        (false, true) if through_gradcheck => "check_batched_forward_grad",
        _ => "check_batched_grad",
    };
    let off = match audience {
        Audience::Python if through_gradcheck => format!("pass {switch}=False"),
        Audience::Python => "leave \"batched\" out of checks=[…]".to_owned(),
        Audience::Rust if through_gradcheck => format!("use GradcheckOptions::{switch}(false)"),
        Audience::Rust => format!("use Options::{switch}(false)"),
        Audience::Catalog => {
            format!("turn {switch} off in the operator's catalog entry, with a reason")
        }
    };
    let whose = if audience == Audience::Catalog {
        "the library's backward pass"
    } else {
        "your backward pass"
    };
    format!(
        "The ways out: add a batching rule for the operator that raised; avoid reading a tensor's data \
         in {whose} (as a number, a list or an array); or, to turn this check off, {off}."
    )
}
