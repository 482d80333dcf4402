//! Calls a function by the name that the reference tables give it.

use gradvet_special::{self as special, Float, derivative};

/// The function `name` at `arguments`, with its integer parameters first.
pub fn evaluate<T: Float>(name: &str, arguments: &[f64], cast: fn(f64) -> T) -> T {
    let x = cast(arguments[arguments.len() - 1]);
    match (name.strip_prefix("derivative_"), arguments) {
        (None, [_]) => unary(name)(x),
        (None, &[first, _]) => match name {
            "polygamma" => special::polygamma(first as i64, x).expect("a valid order"),
            "mvlgamma" => special::mvlgamma(x, first as i64).expect("a valid dimension"),
            "zeta" => special::zeta(cast(first), x),
            "igamma" => special::igamma(cast(first), x),
            "igammac" => special::igammac(cast(first), x),
            "xlog1py" => special::xlog1py(cast(first), x),
            _ => panic!("no function {name} of two arguments"),
        },
        (Some(name), &[order, _]) => unary_derivative(name)(order as usize, x),
        (Some("igamma"), &[i, j, a, _]) => derivative::igamma([i as usize, j as usize], cast(a), x),
        (Some("zeta"), &[i, j, s, _]) => derivative::zeta([i as usize, j as usize], cast(s), x),
        _ => panic!("no function {name} of {} arguments", arguments.len()),
    }
}

macro_rules! find {
    ($name:ident in $module:ident: $($function:ident)*) => {
        match $name {
            $(stringify!($function) => $module::$function,)*
            _ => panic!("no function {} of one argument", $name),
        }
    };
}

fn unary<T: Float>(name: &str) -> fn(T) -> T {
    find!(name in special: erf erfc erfcx erfinv ndtr ndtri log_ndtr lgamma digamma trigamma
        i0 i0e i1 i1e logit expit sinc entr)
}

fn unary_derivative<T: Float>(name: &str) -> fn(usize, T) -> T {
    find!(name in derivative: erfcx log_ndtr sinc i0 i1 i0e i1e)
}

/// The numbers on a line.
pub fn numbers(line: &str) -> Vec<f64> {
    let number = |word: &str| {
        word.parse()
            .unwrap_or_else(|_| panic!("{word:?} is no number"))
    };
    line.split_whitespace().map(number).collect()
}
