//! Decides whether two numbers agree: an analytic derivative and a difference, or two calls.
//!
//! The [`Profile`] says which precision the function works in. [`Differences`] compare a
//! derivative with a Richardson tableau, which is cheap and may suspect a right one. Only
//! [`test`] and [`Pair`] can disagree, and both first go through the one error [`budget`].

mod budget;
mod comparison;
mod differences;
mod direction;
mod kinks;
mod line;
mod nearby;
mod non_finite;
mod ordinary;
mod point;
mod profile;
mod projection;
mod residual;
mod sampling;
mod slope;
mod staircase;
pub(crate) mod tolerance;
mod zero;

pub(crate) use budget::SPREAD;
pub(crate) use comparison::{Agreement, Pair, lost_digits, relative_gap};
pub(crate) use differences::{Differences, Weighting};
pub(crate) use direction::{
    Scaling, axis_direction, random_direction, random_seed, tie_keeping_direction,
};
pub(crate) use kinks::{has_special_values, outlying_entry, suggests_kink};
pub(crate) use non_finite::{refute_non_finite, refute_projection};
pub(crate) use point::{Failure, Parts, Point, Projection, dot, restricted, support};
pub(crate) use profile::Profile;
pub(crate) use projection::test;
pub(crate) use residual::{Refutation, Residual, Ruling, Unresolved};
pub(crate) use zero::{is_flat, is_level, is_rounding_noise};
