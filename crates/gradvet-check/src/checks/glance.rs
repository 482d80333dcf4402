//! The cheapest evidence that a `gradcheck` holds: plain central differences at the caller's step,
//! along a few random directions. It needs no error model, since it can only confirm. Noise and
//! kinks widen the gaps, and the call is then left to the full judge.

use super::plan::Plan;
use crate::model::{DType, GradcheckOptions, Mode, Rng, binade};
use crate::numerics::Sum;
use crate::oracle::tolerance::margin;
use crate::oracle::{Point, Projection, Scaling, dot, random_direction};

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
