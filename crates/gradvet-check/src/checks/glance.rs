//! The cheapest evidence that a derivative is right: plain central differences along a few random
//! directions. It needs no error model, since it can only confirm. Noise and kinks widen the gaps,
//! and the call is then left to the full judge.

use super::plan::Plan;
use crate::eval::Call;
use crate::model::{Array, DType, GradcheckOptions, Mode, Rng, binade};
use crate::numerics::{Sum, typical};
use crate::oracle::tolerance::margin;
use crate::oracle::{Point, Profile, Projection, Scaling, dot, random_direction};

const MOST_DRAWS: usize = 8;
/// No element of a direction is shorter than this.
const SHORTEST: f64 = 0.5;
const SHORTER: f64 = 128.0;

/// Whether every entry of the Jacobian is within `atol` of the differences, in each mode.
pub(crate) fn glance(plan: &Plan<'_>, options: &GradcheckOptions) -> bool {
    let point = Point::as_given(&plan.profile, &plan.given);
    let holds = |mode| {
        let (mut gaps, mut rng) = (Sum::default(), plan.rng(mode));
        for draws in 1..=MOST_DRAWS {
            gaps.add(gap(&point, mode, options, &mut rng).unwrap_or(f64::NAN));
            let bound = |draws| margin(draws) * gaps.norm() / (draws as f64).sqrt() / SHORTEST;
            // The few bits of one direction cancel two equal errors far more often than chance would.
            if draws > 1 && bound(draws) <= options.atol {
                return true;
            } else if gaps.total.is_nan() || bound(MOST_DRAWS) > options.atol {
                break;
            }
        }
        false
    };
    point.format == DType::F64
        && (!options.check_backward_ad || holds(Mode::Reverse))
        && (!options.check_forward_ad || holds(Mode::Forward))
}

/// The gap of one random projection. Among the many units of a network, a step often crosses a
/// kink, so a gap that would end the glance is measured again with a shorter one.
fn gap(point: &Point<'_>, mode: Mode, options: &GradcheckOptions, rng: &mut Rng) -> Option<f64> {
    let direction = random_direction(point, Scaling::Unit, |_| true, rng);
    let weights = point.random_weights(rng);
    let of = Projection::new(mode, &direction, &weights);
    let analytic = dot(of.other(), &point.derivative(mode, of.seed()).ok()?).total;
    let at = |step| Some(analytic - point.central_difference(of, binade(step))?);
    let is_small = |gap: &f64| margin(MOST_DRAWS) * gap.abs() / SHORTEST <= options.atol;
    at(options.eps)
        .filter(is_small)
        .or_else(|| at(options.eps / SHORTER))
}

/// Whether one projection at `call` agrees so closely that a single wrong element would have shown.
/// It takes three calls, which makes a hundred sizes affordable.
pub(super) fn glimpse<'a>(
    profile: &Profile<'_>,
    call: &Call<'a>,
    mode: Mode,
    rng: &mut Rng,
) -> bool {
    /// The largest gap that confirms, as a share of one usual term, however many terms there are.
    const SHARE: f64 = 1.0 / 32.0;
    let point = Point::as_given(profile, call);
    if point.format.coarser(profile.working()).is_half() || call.view.session.follows_reference {
        return false;
    }
    let direction = random_direction(&point, Scaling::Typical, |_| true, rng);
    let weights = point.random_weights(rng);
    let of = Projection::new(mode, &direction, &weights);
    let Ok(got) = point.derivative(mode, of.seed()) else {
        return false;
    };
    let products = |(part, got): (&Vec<f64>, &Array)| -> Vec<f64> {
        part.iter()
            .zip(&*got.values())
            .map(|(a, b)| a * b)
            .collect()
    };
    let terms: Vec<Vec<f64>> = of.other().iter().zip(&got).map(products).collect();
    // An input whose gradient is zero gives no measure, and is for the full judge.
    let usual = terms.iter().map(|it| typical(it)).fold(f64::MAX, f64::min);
    // At the step ε^⅓, truncation and rounding are each about ε^⅔ of a term.
    let (step, count) = (
        point.format.epsilon().cbrt(),
        terms.iter().flatten().count(),
    );
    let allowed = usual * SHARE.min(step * step * (count as f64).sqrt() / SHARE);
    let analytic: f64 = terms.iter().flatten().sum();
    let expected = point.central_difference(of, binade(step));
    expected.is_some_and(|it| (analytic - it).abs() < allowed)
}
