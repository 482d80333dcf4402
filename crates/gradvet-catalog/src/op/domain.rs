//! Where an elementwise operator is defined, and where it is hard.

use gradvet_check::Structure;
use std::f64::consts::{FRAC_PI_2, PI};

/// The real values that an argument may take.
#[derive(Clone, Debug, PartialEq)]
pub struct Domain {
    pub(crate) low: f64,
    pub(crate) high: f64,
    pub(crate) poles: Option<Poles>,
    pub(crate) landmarks: Vec<f64>,
}

/// The points inside a [`Domain`] where the operator is infinite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Poles {
    /// 0.
    Zero,
    /// 0, −1, −2, …
    NonPositiveIntegers,
    /// ±π/2, ±3π/2, …
    OddHalfPis,
}

impl Domain {
    /// Every real number.
    pub fn real() -> Self {
        Self::above(f64::NEG_INFINITY)
    }

    /// The numbers above `low`.
    pub fn above(low: f64) -> Self {
        Self::between(low, f64::INFINITY)
    }

    /// The numbers strictly between the bounds.
    pub fn between(low: f64, high: f64) -> Self {
        Self {
            low,
            high,
            poles: None,
            landmarks: Vec::new(),
        }
    }

    /// Leaves out these poles. Samples come near them, and `value` tries them exactly.
    pub fn poles(mut self, poles: Poles) -> Self {
        self.poles = Some(poles);
        self
    }

    /// Roots, kinks and the like. Samples lie on them and on both sides.
    pub fn landmarks(mut self, points: impl IntoIterator<Item = f64>) -> Self {
        self.landmarks.extend(points);
        self
    }

    /// Whether `x` is inside the bounds and no pole.
    pub fn contains(&self, x: f64) -> bool {
        self.low < x && x < self.high && self.nearest_pole(x) != Some(x)
    }

    /// The finite bounds and the first few poles: where the operator stops being finite or real.
    pub(crate) fn edges(&self) -> Vec<f64> {
        let near = [0.0, -1.0, -2.0, -7.0].into_iter();
        let mut edges: Vec<_> = near.filter_map(|x| self.nearest_pole(x)).collect();
        edges.dedup();
        edges.extend([self.low, self.high].into_iter().filter(|x| x.is_finite()));
        edges
    }

    /// How far `x` lies from the nearest bound or pole; negative outside the bounds.
    pub(crate) fn clearance(&self, x: f64) -> f64 {
        let to_pole = self
            .nearest_pole(x)
            .map_or(f64::INFINITY, |pole| (x - pole).abs());
        to_pole.min(x - self.low).min(self.high - x)
    }

    fn nearest_pole(&self, x: f64) -> Option<f64> {
        self.poles.map(|poles| match poles {
            Poles::Zero => 0.0,
            Poles::NonPositiveIntegers => x.round().min(0.0),
            Poles::OddHalfPis => (x / PI).floor() * PI + FRAC_PI_2,
        })
    }

    pub(crate) fn structure(&self) -> Structure {
        let Self { low, high, .. } = *self;
        match low.is_finite() || high.is_finite() {
            true => Structure::Within { low, high },
            false => Structure::Free,
        }
    }
}
