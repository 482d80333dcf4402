//! Kinks. A valid subgradient lies between the gradients at the smooth points all around, which
//! can be more than the two one-sided slopes: the median of equal numbers has slope 0 on both
//! sides along each of them, and yet any one of them may get the whole gradient.

use super::Scaling;
use super::confirm::Hearing;
use super::line::Line;
use super::site::{Projection, Site};
use super::window::{self, Noise, Window};
use crate::Rng;

/// How many smooth points a search starts from, and how often it halves the line through each.
const STARTS: usize = 4;
const HALVINGS: usize = 12;

/// Whether a claim that differs from both one-sided slopes, and from the claims `nearby`, can
/// still be right.
pub(super) fn may_be_valid(
    hearing: &Hearing<'_, '_>,
    window: &Window,
    nearby: &[f64],
    rng: &mut Rng,
) -> bool {
    let (line, got) = (&hearing.line, hearing.claim.total);
    let epsilon = line.site.claim_format().epsilon();
    let beyond = (got - window.slope).abs() - window.kink;
    // A slope that never settles, as that of x·ln x at 0, has no subgradient to be compared with.
    if window.error > beyond * (32.0 * epsilon).max(0.01) {
        return true;
    }
    // Where several kinks meet, the chain rule may combine their valid choices into a gradient that
    // no smooth point has. Nor does anything bind a higher derivative at a kink.
    let compound = pieces(nearby, beyond / 8.0) > 2 || line.site.judged.view.order() > 0;
    if window.kink > 0.0 && compound {
        return true;
    }
    let side = (got - window.slope).signum();
    let reaches = |claim: f64| side * (got - claim) <= beyond / 8.0;
    let spread = epsilon.cbrt();
    let mut search = || {
        let start = line.site.nearby(spread, rng);
        let point = |step| line.site.moved(&start, &line.projection.direction, step);
        let sample = |step| Some((step, line.rise(&point(step))?));
        let (mut low, mut high) = (
            sample(-8.0 * spread * line.unit)?,
            sample(8.0 * spread * line.unit)?,
        );
        // The half that climbs more holds the steepest piece.
        for _ in 0..HALVINGS {
            let middle = sample((low.0 + high.0) / 2.0)?;
            if hearing.claim_at(&point(middle.0)).is_some_and(reaches) {
                return Some(());
            }
            if side * (middle.1 - low.1) > side * (high.1 - middle.1) {
                high = middle;
            } else {
                low = middle;
            }
        }
        None
    };
    nearby.iter().copied().any(reaches) || (0..STARTS).any(|_| search().is_some())
}

/// How many groups of `claims` lie more than `apart` from each other.
fn pieces(claims: &[f64], apart: f64) -> usize {
    let mut sorted = claims.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.chunk_by(|low, high| high - low <= apart).count()
}

/// The slope along `projection` if the function is smooth along it.
pub(super) fn smooth_slope(
    site: &Site<'_>,
    projection: &Projection,
    rng: &mut Rng,
) -> Option<Window> {
    slope(site, projection, rng).and_then(|(window, smooth)| smooth.then_some(window))
}

/// The best window along `projection`, and whether the function is smooth along it.
pub(super) fn slope(
    site: &Site<'_>,
    projection: &Projection,
    rng: &mut Rng,
) -> Option<(Window, bool)> {
    let line = Line::new(site, projection);
    let enough = |window: &Window| window.error < 1e-6 * window.slope.abs();
    let windows = window::widen(&line, Noise::of(site.valued.format()), enough, rng);
    let best = window::best(&windows)?;
    // Windows that are wider than the best one may have run into a kink further away.
    let smooth = windows
        .iter()
        .all(|window| window.width > best.width || window.kink == 0.0);
    Some((best, smooth))
}

/// Whether the weighted outputs are anything but smooth along a random direction in all inputs.
pub(super) fn has_kink(site: &Site<'_>, projection: &Projection, rng: &mut Rng) -> bool {
    (0..2).any(|_| {
        let direction = site.random_direction(None, Scaling::Relative, rng);
        smooth_slope(
            site,
            &Projection {
                direction,
                weights: projection.weights.clone(),
            },
            rng,
        )
        .is_none()
    })
}
