//! Complex functions that keep their digits near zero and do not overflow on the way. The inverse
//! functions use the formulas of Kahan's "Branch Cuts for Complex Elementary Functions".

use num_complex::Complex64 as C;

/// `tanh` of a larger real part is ±1 to within rounding.
const TANH_SATURATION: f64 = 20.0;
/// `exp` overflows a little above this, and `exp(-x)` is nothing beside it.
const HUGE_EXPONENT: f64 = 700.0;
/// Repeated squaring is more accurate than `exp(b log a)` up to about this exponent.
const MAX_WHOLE_EXPONENT: f64 = 64.0;

fn times_i(z: C) -> C {
    C::new(-z.im, z.re)
}

fn over_i(z: C) -> C {
    C::new(z.im, -z.re)
}

/// Smith's division, which never squares the divisor.
pub(super) fn div(a: C, b: C) -> C {
    if b.im == 0.0 {
        return a / b.re;
    }
    if b.re.abs() < b.im.abs() {
        return div(over_i(a), over_i(b));
    }
    let ratio = b.im / b.re;
    C::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
}

pub(super) fn sqrt(z: C) -> C {
    if z == C::ZERO || z.im.is_infinite() {
        return C::new(z.im.abs(), z.im);
    }
    let larger = (0.5 * z.re.abs() + (0.5 * z.re).hypot(0.5 * z.im)).sqrt();
    let smaller = z.im.abs() / (2.0 * larger);
    let (re, im) = if z.re >= 0.0 {
        (larger, smaller)
    } else {
        (smaller, larger)
    };
    C::new(re, im.copysign(z.im))
}

pub(super) fn pow(base: C, exponent: C) -> C {
    if exponent.im == 0.0 && exponent.re.fract() == 0.0 && exponent.re.abs() <= MAX_WHOLE_EXPONENT {
        let power = base.powu(exponent.re.abs() as u32);
        return if exponent.re < 0.0 {
            div(C::ONE, power)
        } else {
            power
        };
    }
    if base == C::ZERO && exponent.re > 0.0 {
        C::ZERO
    } else {
        exp(exponent * base.ln())
    }
}

/// `factor · eᶻ`, if the modulus of `eᶻ` is near overflow or beyond it. A part may still be in range.
fn huge_exp(z: C, factor: f64) -> Option<C> {
    (z.re > HUGE_EXPONENT && z.is_finite()).then(|| {
        let root = (0.5 * z.re).exp();
        let part = |unit: f64| {
            if unit == 0.0 {
                unit
            } else {
                factor * root * unit * root
            }
        };
        C::new(part(z.im.cos()), part(z.im.sin()))
    })
}

pub(super) fn exp(z: C) -> C {
    huge_exp(z, 1.0).unwrap_or_else(|| z.exp())
}

pub(super) fn sinh(z: C) -> C {
    let sign = z.re.signum();
    huge_exp(z * sign, 0.5 * sign).unwrap_or_else(|| z.sinh())
}

pub(super) fn cosh(z: C) -> C {
    huge_exp(z * z.re.signum(), 0.5).unwrap_or_else(|| z.cosh())
}

pub(super) fn sin(z: C) -> C {
    -times_i(sinh(times_i(z)))
}

pub(super) fn cos(z: C) -> C {
    cosh(times_i(z))
}

pub(super) fn expm1(z: C) -> C {
    if let Some(huge) = huge_exp(z, 1.0) {
        return huge;
    }
    let versine = 2.0 * (0.5 * z.im).sin().powi(2);
    C::new(
        z.re.exp_m1() * z.im.cos() - versine,
        z.re.exp() * z.im.sin(),
    )
}

pub(super) fn log1p(z: C) -> C {
    if z.norm_sqr() > 0.25 {
        return (z + 1.0).ln();
    }
    C::new(
        0.5 * (z.re * (2.0 + z.re) + z.im * z.im).ln_1p(),
        z.im.atan2(1.0 + z.re),
    )
}

pub(super) fn tanh(z: C) -> C {
    if z.re.abs() > TANH_SATURATION {
        return C::new(
            z.re.signum(),
            2.0 * (2.0 * z.im).sin() * (-2.0 * z.re.abs()).exp(),
        );
    }
    let (tangent, sinh) = (z.im.tan(), z.re.sinh());
    let secant_squared = 1.0 + tangent * tangent;
    C::new(secant_squared * z.re.cosh() * sinh, tangent) / (1.0 + secant_squared * sinh * sinh)
}

pub(super) fn tan(z: C) -> C {
    over_i(tanh(times_i(z)))
}

pub(super) fn sech_squared(z: C) -> C {
    let decay = (-2.0 * z.re.signum() * z).exp();
    div(4.0 * decay, (decay + 1.0).powu(2))
}

pub(super) fn sigmoid(z: C) -> C {
    if z.re >= 0.0 {
        div(C::ONE, (-z).exp() + 1.0)
    } else {
        div(z.exp(), z.exp() + 1.0)
    }
}

/// `sqrt(1 - z)` and `sqrt(1 + z)`, keeping the sign of a zero imaginary part.
fn roots_about_one(z: C) -> (C, C) {
    (sqrt(C::new(1.0 - z.re, -z.im)), sqrt(z + 1.0))
}

pub(super) fn asin(z: C) -> C {
    let (below, above) = roots_about_one(z);
    C::new(
        z.re.atan2((below * above).re),
        libm::asinh((below.conj() * above).im),
    )
}

pub(super) fn acos(z: C) -> C {
    let (below, above) = roots_about_one(z);
    C::new(
        2.0 * below.re.atan2(above.re),
        libm::asinh((above.conj() * below).im),
    )
}

pub(super) fn asinh(z: C) -> C {
    over_i(asin(times_i(z)))
}

pub(super) fn acosh(z: C) -> C {
    let (below, above) = (sqrt(z - 1.0), sqrt(z + 1.0));
    C::new(
        libm::asinh((below.conj() * above).re),
        2.0 * below.im.atan2(above.re),
    )
}

pub(super) fn atanh(z: C) -> C {
    let (x, y) = (z.re.abs(), z.im);
    let distance = (1.0 - x).hypot(y);
    let re = 0.25 * (4.0 * (x / distance) / distance).ln_1p();
    C::new(
        re.copysign(z.re),
        0.5 * (2.0 * y).atan2((1.0 - x) * (1.0 + x) - y * y),
    )
}

pub(super) fn atan(z: C) -> C {
    over_i(atanh(times_i(z)))
}
