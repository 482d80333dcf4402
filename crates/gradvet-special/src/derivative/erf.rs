//! Derivatives of erfcx and log_ndtr. Those of y = erfcx satisfy yₙ₊₁ = 2x yₙ + 2n yₙ₋₁.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use crate::numeric::{Jet, exp_square};

/// φ(0) = 1/√(2π).
const PEAK_DENSITY: f64 = 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

pub fn erfcx(order: usize, x: f64) -> f64 {
    let ratios = erfcx_ratios(order, x);
    ratios.iter().fold(crate::erfcx(x), |y, ratio| y * ratio)
}

/// yₙ / yₙ₋₁ for n from 1 to `order`.
fn erfcx_ratios(order: usize, x: f64) -> Vec<f64> {
    let mut ratios = vec![0.0; order];
    // For x > 0, the recurrence magnifies errors by about exp(2x √(2n)) upwards, and damps them
    // as much downwards.
    let reach = (2.0 * order as f64).sqrt();
    if x * reach < 1.5 {
        ratios[0] = 2.0 * x - FRAC_2_SQRT_PI / crate::erfcx(x);
        for n in 1..order {
            ratios[n] = 2.0 * x + 2.0 * n as f64 / ratios[n - 1];
        }
    } else {
        let start = (0.5 * (reach + 20.0 / x).powi(2)) as usize + 12;
        let mut ratio = 0.0;
        for n in (1..=start).rev() {
            ratio = n as f64 / (0.5 * ratio - x);
            if n <= order {
                ratios[n - 1] = ratio;
            }
        }
    }
    ratios
}

pub fn log_ndtr(order: usize, x: f64) -> f64 {
    if x > 0.0 {
        return normal_jet(order, x).ln().derivative();
    } else if order == 1 {
        // φ/Φ needs no recurrence.
        return 2.0 * PEAK_DENSITY / crate::erfcx(-x * FRAC_1_SQRT_2);
    }
    // ln Φ(x) = −x²/2 + ln erfcx(−x/√2) − ln 2, and the parabola is differentiated apart.
    let ratios = erfcx_ratios(order, -x * FRAC_1_SQRT_2);
    let mut coefficient = 1.0;
    let scaled = Jet::new(order, |n| {
        if n > 0 {
            coefficient *= -FRAC_1_SQRT_2 * ratios[n - 1] / n as f64;
        }
        coefficient
    });
    let parabola = if order == 2 { -1.0 } else { 0.0 };
    parabola + scaled.ln().derivative()
}

/// Φ around x. The derivatives of its density φ satisfy φₙ₊₁ = −x φₙ − n φₙ₋₁.
fn normal_jet(order: usize, x: f64) -> Jet {
    let density = PEAK_DENSITY * exp_square(-0.5, x);
    // The Taylor coefficients of φ, of which the next to be used is `current`.
    let (mut previous, mut current) = (0.0, density);
    Jet::new(order, |n| match n {
        0 => crate::ndtr(x),
        _ if density == 0.0 => 0.0,
        _ => {
            (previous, current) = (current, -(x * current + previous) / n as f64);
            previous / n as f64
        }
    })
}
