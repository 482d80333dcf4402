//! Derivatives at zeros, at ties and in the tails, against values worked out in closed form.

use gradvet_tensor::*;

use crate::{assert_close, values};

type Function<'a> = &'a dyn Fn(&Tensor) -> Result<Tensor>;

/// Differentiates once for each of `modes`: in reverse for `true`, and forward for `false`.
fn derivative(f: Function, modes: &[bool], x: &Tensor) -> Result<Tensor> {
    match modes {
        [] => f(x),
        [true, rest @ ..] => jacrev(|x: &Tensor| derivative(f, rest, x))(x),
        [false, rest @ ..] => jacfwd(|x: &Tensor| derivative(f, rest, x))(x),
    }
}

/// Asserts the first derivatives of `f` at `x`, in every mixture of modes.
#[track_caller]
fn assert_derivatives(f: Function, x: f64, expected: &[f64]) {
    for (order, &expected) in (1..).zip(expected) {
        for choice in 0..1 << order {
            let modes: Vec<bool> = (0..order).map(|bit| choice >> bit & 1 == 1).collect();
            assert_close(
                &derivative(f, &modes, &Tensor::new(x).unwrap()).unwrap(),
                &[expected],
                1e-14,
            );
        }
    }
}

#[test]
fn powers_at_zero() {
    assert_derivatives(&|x| x.pow(0), 0.0, &[0.0, 0.0, 0.0]);
    assert_derivatives(&|x| x.pow(Tensor::new(1.0)?), 0.0, &[1.0, 0.0, 0.0]);
    assert_derivatives(&|x| x.pow(Tensor::new(2.0)?), 0.0, &[0.0, 2.0, 0.0]);
    assert_derivatives(&|x| x.pow(3), 0.0, &[0.0, 0.0, 6.0]);
    assert_derivatives(&|x| pow(0.0, x), 2.0, &[0.0, 0.0, 0.0]);
    // The mixed derivative of aᵇ at b = 0 is 1 / a: (2 + x)ˣ has the second derivative ln² 2 + 1.
    assert_derivatives(
        &|x| (x + 2).pow(x),
        0.0,
        &[2f64.ln(), 2f64.ln().powi(2) + 1.0],
    );
}

#[test]
fn products_with_zeros() {
    let factors = |x: &Tensor| stack(&[x.clone(), x + 2, x * 3], 0);
    // 3x²(x + 2), and that plus x + x(x + 2).
    assert_derivatives(&|x| factors(x)?.prod(0, false), 0.0, &[0.0, 12.0, 18.0]);
    assert_derivatives(
        &|x| factors(x)?.cumprod(0)?.sum_all(),
        0.0,
        &[3.0, 14.0, 18.0],
    );
    let scattered = |x: &Tensor| {
        let places = Tensor::new([0i64, 0, 0])?;
        ones(1, DType::F64)?.scatter_reduce(0, &places, &factors(x)?, ScatterReduction::Prod, true)
    };
    assert_derivatives(&scattered, 0.0, &[0.0, 12.0, 18.0]);
}

#[test]
fn branches_not_taken_do_not_overflow() {
    let linear: [Function; 7] = [
        &|x| x.elu(1.0),
        &|x| x.softplus(1.0, f64::INFINITY),
        &|x| x.gelu(Approximate::None),
        &|x| x.gelu(Approximate::Tanh),
        &|x| x.mish(),
        &|x| x.logaddexp(0),
        &|x| {
            stack(&[x.neg()?, x.clone()], 0)?
                .logcumsumexp(0)?
                .select(0, 1)
        },
    ];
    for f in linear {
        assert_derivatives(f, 1e3, &[1.0, 0.0, 0.0]);
        assert_derivatives(f, 1e200, &[1.0, 0.0, 0.0]);
    }
    assert_derivatives(&|x| x.logsigmoid(), -1e3, &[1.0, 0.0, 0.0]);
    assert_derivatives(&|x| x.asinh(), 1e200, &[1e-200]);
}

#[test]
fn tails_keep_their_digits() {
    let tail = (-60f64).exp();
    assert_derivatives(&|x| x.tanh(), 30.0, &[4.0 * tail, -8.0 * tail, 16.0 * tail]);
    assert_derivatives(&|x| x.sigmoid(), 60.0, &[tail, -tail, tail]);
    assert_derivatives(&|x| x.expm1(), -60.0, &[tail, tail, tail]);
}

#[test]
fn kinks_get_valid_subgradients() -> Result<()> {
    let slope = |f: Function, x: &[f64]| Ok::<_, Error>(values(&grad(f)(&Tensor::new(x)?)?));
    assert_eq!(slope(&|x| x.max(), &[1.0, 0.0, 1.0])?, [0.5, 0.0, 0.5]);
    assert_eq!(
        slope(&|x| Ok(x.max_dim(0, false)?.0), &[1.0, 1.0])?,
        [1.0, 0.0]
    );
    assert_eq!(slope(&|x| x.maximum(x)?.sum_all(), &[1.0])?, [1.0]);
    assert_eq!(slope(&|x| x.std(.., 1.0, false), &[2.0, 2.0])?, [0.0, 0.0]);
    assert_eq!(slope(&|x| x.hypot(x)?.sum_all(), &[0.0])?, [0.0]);
    assert_eq!(
        slope(&|x| x.relu()?.sqrt()?.sum_all(), &[-1.0, 4.0])?,
        [0.0, 0.25]
    );
    assert_eq!(
        slope(
            &|x| x.logcumsumexp(0)?.select(0, 2),
            &[f64::NEG_INFINITY, f64::NEG_INFINITY, 1.0]
        )?,
        [0.0, 0.0, 1.0]
    );
    Ok(())
}

#[test]
fn complex_gradients_follow_pytorch() -> Result<()> {
    let z = Tensor::new(Complex::new(3.0, 4.0))?;
    assert_eq!(
        grad(|z: &Tensor| z.abs()?.square())(&z)?.item::<Complex<f64>>()?,
        Complex::new(6.0, 8.0)
    );
    assert_eq!(
        grad(|z: &Tensor| z.square()?.real())(&z)?.item::<Complex<f64>>()?,
        Complex::new(6.0, -8.0)
    );
    Ok(())
}

#[test]
fn the_angle_of_a_real_number_follows_its_sign_bit() -> Result<()> {
    let pi = std::f64::consts::PI;
    assert_eq!(
        values(&Tensor::new([-2.0, -0.0, 0.0, 2.0])?.angle()?),
        [pi, pi, 0.0, 0.0]
    );
    Ok(())
}

#[test]
fn exponentials_are_within_a_few_ulp_over_their_whole_range() -> Result<()> {
    let wide = linspace(-700.0, 700.0, 20_001, DType::F64)?;
    let x = cat(&[&wide * 1e-9, &wide * 1e-2, &wide * 0.12, wide], 0)?;
    type Exact = fn(f64) -> f64;
    let cases: [(Function, Exact); 3] = [
        (&|x| x.exp(), f64::exp),
        (&|x| x.tanh(), f64::tanh),
        (&|x| x.sigmoid(), |x| 1.0 / (1.0 + (-x).exp())),
    ];
    for (f, exact) in cases {
        let expected = |x: &Tensor| values(x).into_iter().map(exact).collect::<Vec<_>>();
        assert_close(&f(&x)?, &expected(&x), 3.0 * f64::EPSILON);
        let single = x.clamp(-85, 85)?.to(DType::F32)?;
        assert_close(
            &f(&single)?,
            &expected(&single),
            3.0 * f64::from(f32::EPSILON),
        );
    }
    let edges = Tensor::new([f64::NEG_INFINITY, -745.0, 709.7, 710.0, f64::NAN])?.exp()?;
    assert_close(
        &edges.narrow(0, 0, 4)?,
        &[0.0, 5e-324, 709.7f64.exp(), f64::INFINITY],
        f64::EPSILON,
    );
    assert!(values(&edges)[4].is_nan());
    Ok(())
}

#[test]
fn a_complex_exponential_overflows_one_part_at_a_time() -> Result<()> {
    use gradvet_tensor::Complex;
    // From mpmath: e⁷¹¹ cos(1.5).
    const PART: f64 = 4.2956066747130044e307;
    let z = Tensor::new(Complex::new(711.0, 1.5))?;
    let turned = Tensor::new(Complex::new(1.5, 711.0))?;
    let results = [
        z.exp()?,
        z.expm1()?,
        z.cosh()?,
        z.neg()?.sinh()?,
        turned.cos()?,
    ];
    for (result, factor) in results.iter().zip([1.0, 1.0, 0.5, -0.5, 0.5]) {
        assert_close(&result.real()?, &[factor * PART], 1e-15);
        assert!(values(&result.imag()?)[0].is_infinite());
    }
    Ok(())
}
