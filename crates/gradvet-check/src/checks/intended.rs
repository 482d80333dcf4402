//! Holds a derivative to that of a function whose derivative is the intended one.

use super::agreement;
use super::derivative::Effort;
use super::judgement::{Bound, Evidence, Judgement, Resolution};
use crate::eval::Call;
use crate::model::{Claim, Mode, Rng};
use crate::oracle::tolerance::{COARSEST_RESOLUTION, relative};
use crate::oracle::{Point, Profile, Unresolved, random_seed};

/// The given input gets this many random seeds.
const SEEDS: usize = 6;
/// An error of this many tolerances, or this many times the gap that was seen, is caught.
const MARGIN: f64 = 5.0;

pub(super) fn judge(
    profile: &Profile<'_>,
    call: &Call<'_>,
    mode: Mode,
    effort: Effort,
    rng: &mut Rng,
) -> Judgement {
    let point = Point::as_given(profile, call);
    let mut coarsest = relative(call.format()).max(call.view.session.rtol);
    for _ in 0..if effort == Effort::Given { SEEDS } else { 1 } {
        let seed = random_seed(&point, mode, |_| true, rng);
        let request = point.request(mode, &seed);
        let agreement = match agreement::compare(profile, &request, Claim::Reference, rng) {
            _ if call.view.session.is_spent() => return Judgement::Outside,
            Ok(agreement) => agreement,
            Err(judgement) => return judgement,
        };
        let sized = agreement.norms.iter().filter(|it| it[1].norm() > 0.0);
        coarsest = sized
            .map(|[gaps, sizes]| gaps.norm() / sizes.norm())
            .fold(coarsest, f64::max);
    }
    let relative = MARGIN * coarsest;
    if relative > COARSEST_RESOLUTION {
        return Judgement::unresolved(Unresolved::Noisy);
    }
    let any = Some(Bound {
        relative,
        absolute: f64::INFINITY,
    });
    let resolution = Some(Resolution {
        shared: relative,
        any,
    });
    Judgement::Agreed(Evidence {
        resolution,
        inputs: call
            .moving()
            .map(|it| (it.name.clone(), resolution))
            .collect(),
        notes: Vec::new(),
    })
}
