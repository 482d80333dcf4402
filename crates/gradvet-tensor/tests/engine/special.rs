//! The special functions as operators: dtypes, aliases, and derivatives of every order.

use std::f64::consts::PI;

use gradvet_tensor::dispatch::{Arg, Form, call, find};
use gradvet_tensor::{Complex, DType, Result, Tensor, jvp, special, vjp, vmap};

type Function<'a> = &'a dyn Fn(&Tensor) -> Result<Tensor>;
type Case = (&'static str, fn(&Tensor) -> Result<Tensor>, &'static [f64]);

const REAL: &[f64] = &[-7.3, -1.0, -0.4, 1e-3, 0.6, 1.0, 4.2];
const UNIT: &[f64] = &[0.05, 0.3, 0.55, 0.9];
const POSITIVE: &[f64] = &[0.1, 1.0, 3.3, 27.0];
const OFF_POLES: &[f64] = &[-12.25, -0.7, 0.3, 1.0, 15.0];

/// Each function in each of its arguments, with points inside its domain.
const CASES: &[Case] = &[
    ("erf", Tensor::erf, &[-2.0, -1.0, 1e-3, 0.6]),
    ("erfc", Tensor::erfc, &[-2.0, 1e-3, 1.0, 4.2]),
    ("erfinv", Tensor::erfinv, UNIT),
    ("erfcx", Tensor::erfcx, REAL),
    ("ndtr", Tensor::ndtr, &[-7.3, -1.1, 1e-3, 2.0]),
    ("ndtri", Tensor::ndtri, UNIT),
    ("log_ndtr", Tensor::log_ndtr, REAL),
    ("lgamma", Tensor::lgamma, OFF_POLES),
    ("digamma", Tensor::digamma, OFF_POLES),
    ("polygamma", |x| x.polygamma(7), OFF_POLES),
    ("mvlgamma", |x| x.mvlgamma(3), &[1.2, 2.0, 30.0]),
    ("logit", |x| x.logit(None), UNIT),
    ("logit with eps", |x| x.logit(0.2), UNIT),
    ("sinc", Tensor::sinc, REAL),
    ("i0", Tensor::i0, REAL),
    ("i0e", Tensor::i0e, REAL),
    ("i1", Tensor::i1, REAL),
    ("i1e", Tensor::i1e, REAL),
    ("entr", Tensor::entr, POSITIVE),
    ("xlog1py", |x| x.xlog1py(x.square()?), POSITIVE),
    ("zeta", |x| x.add(1)?.zeta(x.sqrt()?), POSITIVE),
    ("zeta in q", |q| special::zeta(3, q), OFF_POLES),
    ("igamma", |x| x.igamma(x.mul(0.9)?), POSITIVE),
    ("igammac", |x| x.igammac(x.add(2)?), POSITIVE),
];

/// The derivative of an elementwise function: one order for each of `modes`, forward where true.
fn derivative(function: Function<'_>, modes: &[bool], x: &Tensor) -> Result<Tensor> {
    let Some((&forward, inner)) = modes.split_first() else {
        return function(x);
    };
    let lower = |x: &Tensor| derivative(function, inner, x);
    if forward {
        Ok(jvp(lower, x, &x.ones_like()?)?.1)
    } else {
        vjp(lower, x)?.1.call(&x.ones_like()?)
    }
}

fn values(tensor: Result<Tensor>) -> Vec<f64> {
    crate::values(&tensor.unwrap())
}

fn vector(points: &[f64]) -> Tensor {
    Tensor::new(points.to_vec()).unwrap()
}

#[track_caller]
fn assert_close(what: &str, got: &[f64], expected: &[f64], bound: f64) {
    let close = |(got, expected): (&f64, &f64)| (got - expected).abs() <= bound * expected.abs();
    assert_eq!(got.len(), expected.len());
    assert!(
        got.iter().zip(expected).all(close),
        "{what}: got {got:?}, expected {expected:?}"
    );
}

#[test]
fn each_order_is_the_slope_of_the_one_before() {
    // Central differences with this step are good to about its square over that of the distance to
    // the nearest pole, and to 1e-16 over the step.
    const STEP: f64 = 1e-5;
    for &(name, function, points) in CASES {
        let x = vector(points);
        for modes in [[false; 4], [true; 4], [true, false, true, false]] {
            for order in 1..=4 {
                let lower = |shift| derivative(&function, &modes[..order - 1], &x.add(shift)?);
                let slopes = lower(STEP)
                    .unwrap()
                    .sub(lower(-STEP).unwrap())
                    .unwrap()
                    .div(2.0 * STEP);
                let got = vmap(|x: &Tensor| derivative(&function, &modes[..order], x))(&x);
                let what = format!("{name} {:?}", &modes[..order]);
                assert_close(&what, &values(got), &values(slopes), 1e-6);
            }
        }
    }
}

#[test]
fn derivatives_are_right_at_removable_singularities_and_in_the_tails() {
    let sqrt_pi = PI.sqrt();
    let cases: [(Function<'_>, f64, usize, f64); 8] = [
        (&Tensor::sinc, 0.0, 2, -PI * PI / 3.0),
        (&Tensor::sinc, 1e-200, 3, PI.powi(4) / 5.0 * 1e-200),
        (&Tensor::i1, 0.0, 1, 0.5),
        (&Tensor::i1, 0.0, 5, 5.0 / 16.0),
        (&Tensor::i1e, 0.0, 1, 0.5),
        // The leading terms of the asymptotic series are exact this far out.
        (&Tensor::erfcx, 1e10, 3, -6e-40 / sqrt_pi),
        (&Tensor::log_ndtr, -1e10, 3, 2e-30),
        (&Tensor::i0e, 1e20, 2, 0.75e-50 / (2.0 * PI).sqrt()),
    ];
    for (function, x, order, expected) in cases {
        for forward in [false, true] {
            let got = derivative(function, &vec![forward; order], &vector(&[x]));
            assert_close(
                &format!("order {order} at {x}"),
                &values(got),
                &[expected],
                1e-14,
            );
        }
    }
}

#[test]
fn narrow_dtypes_round_the_wide_result() {
    let functions: [Function<'_>; 5] = [
        &Tensor::erfcx,
        &|x| x.polygamma(3),
        &|x| x.mvlgamma(2),
        &|x| x.logit(1e-6),
        &|x| x.igamma(x),
    ];
    let integers = Tensor::new([1_i64, 2, 7]).unwrap();
    for function in functions {
        let wide = function(&integers.to(DType::F64).unwrap()).unwrap();
        // Like all the engine's elementwise operators, these take halves through f32.
        let single = wide.to(DType::F32).unwrap();
        for (given, result) in [
            (DType::F32, DType::F32),
            (DType::F16, DType::F16),
            (DType::BF16, DType::BF16),
            (DType::I64, DType::F32),
            (DType::U8, DType::F32),
        ] {
            let got = function(&integers.to(given).unwrap()).unwrap();
            assert_eq!(got.dtype(), result);
            assert_eq!(values(Ok(got)), values(single.to(result)), "{given}");
        }
        assert!(function(&integers.to(DType::Complex128).unwrap()).is_err());
    }
}

#[test]
fn complex_sinc_is_the_continuation_of_the_real_one() {
    // On the imaginary axis, sinc(iy) = sinh(πy) / (πy).
    let z = Tensor::new([Complex::new(0.0, 2.0)]).unwrap();
    let expected = (2.0 * PI).sinh() / (2.0 * PI);
    assert_close("2i", &values(z.sinc().unwrap().real()), &[expected], 1e-14);

    let x = vector(&[0.0, 1e-9, 0.1, -0.9, 3.25]);
    for order in 0..=5 {
        let at = |x: &Tensor| derivative(&Tensor::sinc, &vec![true; order], x);
        let complex = at(&x.to(DType::Complex128).unwrap()).unwrap();
        assert_close("real axis", &values(complex.real()), &values(at(&x)), 1e-13);
    }
}

#[test]
fn aliases_name_their_operators() {
    let x = vector(&[0.25, 0.5]);
    for (alias, function, name) in [
        ("special.psi", special::psi as fn(&Tensor) -> _, "digamma"),
        ("special.gammaln", special::gammaln, "lgamma"),
        ("special.expit", special::expit, "sigmoid"),
    ] {
        assert_eq!(find(alias).unwrap().name(), name);
        let by_name = call(name, Form::Function, &[Arg::from(&x)], &[]).unwrap();
        assert_eq!(values(function(&x)), values(Ok(by_name[0].clone())));
    }
}

#[test]
fn invalid_parameters_are_named() {
    let mut x = vector(&[1.5]);
    let message = x.polygamma_(-1).unwrap_err().to_string();
    assert!(
        message.contains("polygamma") && message.contains("at least 0, got -1"),
        "{message}"
    );
    assert_eq!(x.to_vec::<f64>().unwrap(), [1.5]);
    let message = x.mvlgamma(0).unwrap_err().to_string();
    assert!(
        message.contains("mvlgamma") && message.contains("at least 1, got 0"),
        "{message}"
    );
}
