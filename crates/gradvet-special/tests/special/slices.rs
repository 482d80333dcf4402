//! Slices get the bits that scalars get, so the scalars' accuracy is theirs too.

use gradvet_special::{Error, Float, slice};

use crate::accuracy::table;
use crate::by_name::evaluate;

/// The last argument of every row of a table, among special values.
fn inputs(name: &str) -> Vec<f64> {
    let special = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        5e-324,
        f64::MAX,
        f64::INFINITY,
        -f64::INFINITY,
        f64::NAN,
    ];
    let rows = table(name).into_iter().map(|(row, _)| row[row.len() - 1]);
    special.into_iter().chain(rows).chain(special).collect()
}

/// Tries lengths that end inside and beyond a SIMD register and a block.
fn agrees<T: Float + std::fmt::Debug>(
    name: &str,
    parameters: &[f64],
    cast: fn(f64) -> T,
    update: &dyn Fn(&mut [T]),
) {
    let inputs = inputs(name);
    for length in [0, 1, 7, 33, 3 * inputs.len()] {
        let xs: Vec<f64> = inputs.iter().copied().cycle().take(length).collect();
        let mut values: Vec<T> = xs.iter().map(|&x| cast(x)).collect();
        update(&mut values);
        for (&x, got) in xs.iter().zip(values) {
            let expected = evaluate(name, &[parameters, &[x]].concat(), cast);
            assert_eq!(
                format!("{got:?}"),
                format!("{expected:?}"),
                "{name}{parameters:?} at {x:e}"
            );
        }
    }
}

macro_rules! in_both_dtypes {
    ($name:expr, $parameters:expr, $update:expr) => {{
        agrees($name, $parameters, |x| x, &$update);
        agrees($name, $parameters, |x| x as f32, &$update);
    }};
}

#[test]
fn unary_functions_agree_with_scalars() {
    macro_rules! each {
        ($($name:ident)*) => {$(in_both_dtypes!(stringify!($name), &[], slice::$name);)*};
    }
    each!(erf erfc erfcx erfinv ndtr ndtri log_ndtr lgamma digamma trigamma);
    each!(i0 i0e i1 i1e logit expit sinc entr);
}

#[test]
fn functions_with_a_parameter_agree_with_scalars() {
    for n in 0..=10 {
        in_both_dtypes!("polygamma", &[n as f64], |xs| slice::polygamma(n, xs)
            .unwrap());
    }
    in_both_dtypes!("mvlgamma", &[3.0], |xs| slice::mvlgamma(xs, 3).unwrap());
}

#[test]
fn binary_functions_agree_with_scalars() {
    macro_rules! each {
        ($($name:ident)*) => {$(
            in_both_dtypes!(stringify!($name), &[3.0], |out| {
                let (first, second) = (vec![3.0; out.len()], out.to_vec());
                slice::$name(&first, &second, out).unwrap();
            });
        )*};
    }
    each!(igamma igammac zeta xlog1py);
}

#[test]
fn an_error_leaves_the_values_alone() {
    let mut values = [1.0, 2.0];
    assert_eq!(
        slice::polygamma(-2, &mut values),
        Err(Error::NegativeOrder(-2))
    );
    assert_eq!(
        slice::mvlgamma(&mut values, 0),
        Err(Error::NonPositiveDimension(0))
    );
    let error = slice::zeta(&[2.0, 3.0], &[1.0], &mut values).unwrap_err();
    let message = "zeta: both arguments and the output must have one length, got [2, 1, 2]";
    assert_eq!(error.to_string(), message);
    assert_eq!(values, [1.0, 2.0]);
}
