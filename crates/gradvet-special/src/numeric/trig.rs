//! Sine and cosine of πx, with exact argument reduction.

use std::f64::consts::PI;

/// x minus the nearest integer, which is exact.
pub fn nearest_offset(x: f64) -> f64 {
    x - x.round()
}

/// (sin πx, cos πx), each accurate near its own roots.
pub fn sin_cos_pi(x: f64) -> (f64, f64) {
    let turn = x - 2.0 * (0.5 * x).round();
    let quarters = (2.0 * turn).round();
    let (sin, cos) = libm::sincos(PI * (turn - 0.5 * quarters));
    match quarters as i32 {
        0 => (sin, cos),
        1 => (cos, -sin),
        -1 => (-cos, sin),
        _ => (-sin, -cos),
    }
}
