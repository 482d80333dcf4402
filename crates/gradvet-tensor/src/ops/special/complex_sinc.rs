//! sinc and its derivatives on complex numbers.
//!
//! With y = πz, the derivatives of f = sin(y) / y satisfy y fₙ + n fₙ₋₁ = sin⁽ⁿ⁾ y.

use std::f64::consts::PI;

use num_complex::Complex64;

pub(super) fn derivative(order: usize, z: Complex64) -> Complex64 {
    let y = PI * z;
    // Taking off the nearest integer first keeps the roots exact.
    let nearest = z.re.round();
    let sign = if nearest % 2.0 == 0.0 { 1.0 } else { -1.0 };
    let reduced = PI * (z - nearest);
    let (sin, cos) = (sign * reduced.sin(), sign * reduced.cos());
    let sine = |n: usize| [sin, cos, -sin, -cos][n % 4];
    // A step of the recurrence multiplies an error by n/y upwards, and by y/n downwards.
    let value = if y.norm() > order as f64 + 0.5 {
        (0..=order).fold(Complex64::ZERO, |lower, n| {
            (sine(n) - n as f64 * lower) * y.finv()
        })
    } else {
        // From here down to `order`, the error of starting at 0 shrinks by more than 1e-17.
        let start = 2 * order + 40;
        let step = |higher: Complex64, n: usize| (sine(n) - y * higher) / n as f64;
        (order + 1..=start).rev().fold(Complex64::ZERO, step)
    };
    (0..order).fold(value, |value, _| value * PI)
}
