//! Derivatives of sinc. With y = πx, those of f = sin(y) / y satisfy y fₙ + n fₙ₋₁ = sin⁽ⁿ⁾ y.

use std::f64::consts::PI;

use crate::numeric::{NEGLIGIBLE, sin_cos_pi};

pub fn sinc(order: usize, x: f64) -> f64 {
    let y = PI * x;
    if x.is_infinite() {
        return 0.0;
    }
    let (sin, cos) = sin_cos_pi(x);
    let sine = |n: usize| [sin, cos, -sin, -cos][n % 4];
    // Each step of the recurrence multiplies an error by n/y upwards, and by y/n downwards.
    let value = if y.abs() > order as f64 {
        (1..=order).fold(sin / y, |lower, n| (sine(n) - n as f64 * lower) / y)
    } else {
        let (mut n, mut sum) = (order + 1, 0.0);
        let mut factor = 1.0 / n as f64;
        // At least two terms: near 0, the first of an odd order is no larger than the second.
        while n <= order + 2 || factor.abs() > NEGLIGIBLE * y.abs().min(1.0) / n as f64 {
            sum += factor * sine(n);
            n += 1;
            factor *= -y / n as f64;
        }
        sum
    };
    (0..order).fold(value, |value, _| value * PI)
}
