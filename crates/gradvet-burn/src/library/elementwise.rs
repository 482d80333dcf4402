//! Unary and binary operators, comparisons and activations.

use super::call::prelude::*;
use burn::tensor::activation as act;
use gradvet_catalog::{Form, FormKind};

/// Entries for methods that take no further argument.
macro_rules! methods {
    ($dtypes:ident: $($op:literal $method:ident),* $(,)?) => {
        [$(entry!($op, concat!("Tensor::", stringify!($method)), $dtypes, each, |c, x| x.$method())),*]
    };
}

/// Entries for methods that take a tensor `other`, with `$scalar` for a number.
macro_rules! pairs {
    ($dtypes:ident: $($op:literal $method:ident $($scalar:ident)?),* $(,)?) => {
        [$(entry!($op, concat!("Tensor::", stringify!($method)), $dtypes, each, |c, x| {
            match c.is_tensor("other") {
                $(false => x.$scalar(c.number("other")?),)?
                _ => {
                    let other = c.like(&x, "other")?;
                    x.$method(other)
                }
            }
        })),*]
    };
}

/// An entry for arithmetic that also has an operator `$sign`, and takes `$option` only as `$value`.
macro_rules! arithmetic {
    ($dtypes:ident, $method:ident, $scalar:ident, $sign:tt $(, $option:literal = $value:expr)?) => {
        entry!(stringify!($method), concat!("Tensor::", stringify!($method)), $dtypes, each, |c, x| {
            $(c.only($option, $value)?;)?
            match c.is_tensor("other") {
                true => x.clone().$method(c.like(&x, "other")?),
                false => x.$scalar(c.number("other")?),
            }
        })
        .form(
            Form::new(FormKind::Operator, stringify!($sign))$(.implies($option, $value))?,
            run!($dtypes, each, |c, x| match c.is_tensor("other") {
                true => x.clone() $sign c.like(&x, "other")?,
                false => x $sign c.number("other")?,
            }),
        )
    };
}

pub(super) fn unary() -> Vec<Entry> {
    let mut entries =
        Vec::from(methods!(NUMBERS: "abs" abs, "neg" neg, "sign" sign, "square" square));
    entries.extend(methods!(FLOATS:
        "reciprocal" recip, "sqrt" sqrt, "exp" exp, "log" log, "log1p" log1p, "erf" erf,
        "sin" sin, "cos" cos, "tan" tan, "asin" asin, "acos" acos, "atan" atan,
        "sinh" sinh, "cosh" cosh, "tanh" tanh, "asinh" asinh, "acosh" acosh, "atanh" atanh,
        "floor" floor, "ceil" ceil, "trunc" trunc,
    ));
    entries.push(entry!("round", "Tensor::round", FLOATS, each, |c, x| {
        c.only("decimals", 0)?;
        x.round()
    }));
    entries
}

pub(super) fn binary() -> Vec<Entry> {
    let mut entries = vec![
        arithmetic!(NUMBERS, add, add_scalar, +, "alpha" = 1),
        arithmetic!(NUMBERS, sub, sub_scalar, -, "alpha" = 1),
        arithmetic!(NUMBERS, mul, mul_scalar, *),
        arithmetic!(FLOATS, div, div_scalar, /, "rounding_mode" = None::<i64>),
        arithmetic!(FLOATS, remainder, remainder_scalar, %),
        entry!("pow", "Tensor::powf", FLOATS, each, |c, x| x
            .clone()
            .powf(c.like(&x, "exponent")?)),
        entry!("pow", "Tensor::powf_scalar", FLOATS, each, |c, x| x
            .powf_scalar(c.get::<f64>("exponent")?)),
        entry!("pow", "Tensor::powi_scalar", FLOATS, each, |c, x| x
            .powi_scalar(c.get::<i32>("exponent")?)),
        entry!(
            "fmod",
            "Tensor::fmod",
            FLOATS,
            each,
            |c, x| match c.is_tensor("other") {
                true => x.clone().fmod(c.like(&x, "other")?),
                false => x.fmod_scalar(c.single("other")?),
            }
        ),
        entry!("clamp", "Tensor::clamp", NUMBERS, each, |c, x| {
            match (c.is_none("min"), c.is_none("max")) {
                (true, _) => x.clamp_max(c.number("max")?),
                (_, true) => x.clamp_min(c.number("min")?),
                _ => x.clamp(c.number("min")?, c.number("max")?),
            }
        }),
        entry!("where", "Tensor::mask_where", NUMBERS, each, |c, x| {
            c.like(&x, "other")?.mask_where(c.at("condition")?, x)
        }),
        entry!("masked_fill", "Tensor::mask_fill", NUMBERS, each, |c, x| {
            require(
                x.dims() == c.shape()?,
                "check that a mask has no more axes than its tensor",
            )?;
            x.mask_fill(c.at("mask")?, c.number("value")?)
        }),
    ];
    entries.extend(pairs!(NUMBERS: "maximum" max_pair, "minimum" min_pair));
    entries.extend(pairs!(FLOATS: "atan2" atan2, "hypot" hypot));
    entries
}

pub(super) fn logic() -> Vec<Entry> {
    let mut entries = Vec::from(pairs!(NUMBERS:
        "eq" equal equal_scalar, "ne" not_equal not_equal_scalar,
        "lt" lower lower_scalar, "le" lower_equal lower_equal_scalar,
        "gt" greater greater_scalar, "ge" greater_equal greater_equal_scalar,
    ));
    entries.extend(methods!(FLOATS: "isnan" is_nan, "isinf" is_inf, "isfinite" is_finite));
    entries.extend(methods!(BOOLS: "logical_not" bool_not));
    entries.extend(pairs!(BOOLS: "logical_and" bool_and, "logical_or" bool_or));
    entries
}

/// Entries for the functions of `activation`, with their arguments after the tensor.
macro_rules! activations {
    ($how:ident: $($op:literal $function:ident($($name:literal: $type:ty),*)),* $(,)?) => {
        [$(entry!($op, concat!("activation::", stringify!($function)), FLOATS, $how, |c, x| {
            act::$function(x $(, c.get::<$type>($name)?)*)
        })),*]
    };
}

pub(super) fn activations() -> Vec<Entry> {
    let mut entries = Vec::from(activations!(each:
        "relu" relu(), "sigmoid" sigmoid(), "silu" silu(), "mish" mish(), "selu" selu(),
        "logsigmoid" log_sigmoid(),
        "leaky_relu" leaky_relu("negative_slope": f64),
        "elu" elu("alpha": f64), "celu" celu("alpha": f64),
        "softplus" softplus_with_threshold("beta": f64, "threshold": f64),
        "hardtanh" hardtanh("min_val": f64, "max_val": f64),
    ));
    entries.extend(activations!(own:
        "softmax" softmax("dim": i64), "log_softmax" log_softmax("dim": i64), "glu" glu("dim": i64),
    ));
    entries.extend([
        entry!(
            "hardswish",
            "activation::hard_swish",
            FLOATS,
            each,
            |c, x| { in_f32(act::hard_swish(x)) }
        ),
        entry!("gelu", "activation::gelu", FLOATS, each, |c, x| {
            c.only("approximate", "none")?;
            act::gelu(x)
        }),
        entry!(
            "gelu",
            "activation::gelu_approximate",
            FLOATS,
            each,
            |c, x| {
                c.only("approximate", "tanh")?;
                act::gelu_approximate(x)
            }
        ),
    ]);
    entries
}
