//! The size of a derivative at ordinary points, and the absolute error that this leaves elsewhere.

use super::site::{Extent, Mode, Projection, Site};
use crate::Rng;
use crate::explore::{ordinary, unsaturated};
use crate::precision::{Sum, coarser, leftover, median, slack};

/// How large the projection's terms are at ordinary points: of magnitude 1, or of the given one.
fn usual_terms(
    site: &Site<'_>,
    mode: Mode,
    projection: &Projection,
    size: fn(&Sum) -> f64,
    rng: &mut Rng,
) -> f64 {
    let given = |at| site.judged.view.session.scale(at);
    let mut at_magnitudes = |magnitude: &dyn Fn(usize) -> f64| {
        let claim = |_| {
            site.claim(
                mode,
                &ordinary(&site.valued.inputs, magnitude, rng),
                projection,
            )
        };
        let sizes = (0..3).filter_map(claim).map(|claim| size(&claim));
        median(
            sizes
                .filter(|size| size.is_finite() && *size > 0.0)
                .collect(),
        )
    };
    let unusual = (0..site.valued.inputs.len()).any(|at| !(0.25..4.0).contains(&given(at)));
    at_magnitudes(&|_| 1.0).max(if unusual { at_magnitudes(&given) } else { 0.0 })
}

pub(super) fn usual_size(
    site: &Site<'_>,
    mode: Mode,
    projection: &Projection,
    rng: &mut Rng,
) -> f64 {
    usual_terms(site, mode, projection, Sum::norm, rng)
}

/// The gap that cancellation explains. Where a function saturates, `1 − y²` and the like keep the
/// absolute error that they have at ordinary points, and lose all their relative accuracy.
pub(super) fn floor(
    site: &Site<'_>,
    mode: Mode,
    projection: &Projection,
    extent: Extent,
    rng: &mut Rng,
) -> f64 {
    let size = if extent == Extent::OneTerm {
        |sum: &Sum| sum.largest
    } else {
        Sum::norm
    };
    let usual = usual_terms(site, mode, projection, size, rng);
    let points = unsaturated(&site.valued.inputs, site.judged.view.session.arity(), rng);
    let claims = points
        .iter()
        .filter_map(|point| site.claim(mode, point, projection));
    let terms = claims
        .map(|claim| size(&claim))
        .filter(|size| size.is_finite());
    let leftover = leftover(site.claim_format()) * terms.fold(0.0, f64::max);
    leftover.max(slack(coarser(site.claim_format(), site.demanded)) * usual)
}
