//! Makes the call of a stored finding again. The finding comes from a file, so nothing in it is trusted.

use super::agreement;
use super::derivative::{failed, in_dtypes_of, refuted};
use super::judgement::{Fault, Judgement};
use super::plan::Plan;
use super::recipe::{Recipe, keeps};
use super::tally::{Checked, Tally};
use crate::eval::{Call, Request, Session, View};
use crate::model::{Array, Check, Claim, Error, Finding, Mode, Probe, Rng, Transform, Verdict};
use crate::oracle::{self, Parts, Point, Profile, Projection, Ruling, Unresolved};

/// No check nests more transforms than this.
const MOST_TRANSFORMS: usize = 8;

fn damaged(what: &str) -> Error {
    Error::BadInput(format!("the finding cannot be replayed: {what}"))
}

/// Checks that every transform refers to inputs that there are, and that none are left over.
fn validate(finding: &Finding, arity: usize) -> Result<(), Error> {
    if finding.transforms.len() > MOST_TRANSFORMS {
        return Err(damaged("it nests too many transforms"));
    }
    let mut count = arity;
    for transform in &finding.transforms {
        let floating = |at: &usize| {
            *at < count
                && finding
                    .inputs
                    .get(*at)
                    .is_some_and(|input| input.array.dtype().is_differentiable())
        };
        let fits = match transform {
            Transform::Reverse { wrt, .. }
            | Transform::Forward { wrt, .. }
            | Transform::Tracked { wrt } => wrt.iter().all(floating),
            Transform::Vmap { axes } => axes.len() == count,
            Transform::Shared { from, to } => floating(from) && floating(to),
            Transform::Reused { input } | Transform::Again { input } => floating(input),
            Transform::Echoed | Transform::Compiled { .. } => true,
        };
        if !fits {
            return Err(damaged(
                "a transform refers to an input that is missing or not floating",
            ));
        }
        count += transform.added_inputs();
    }
    match finding.inputs.len() {
        given if given == count => Ok(()),
        given => Err(damaged(&format!(
            "its call takes {count} inputs, but it holds {given}"
        ))),
    }
}

/// The request for the call that `finding` is about.
pub(crate) fn request_of<'a>(session: &'a Session<'a>, finding: &Finding) -> Request<'a> {
    Request {
        view: View::new(session, finding.transforms.clone()),
        inputs: finding.inputs.clone(),
    }
}

fn fits(probe: &Probe, call: &Call<'_>) -> bool {
    let same = |parts: &[Array], owners: Vec<&Array>| {
        parts.len() == owners.len()
            && parts
                .iter()
                .zip(owners)
                .all(|(part, owner)| part.reals() == owner.reals())
    };
    same(&probe.direction, call.seed_templates(Mode::Forward))
        && same(&probe.weights, call.seed_templates(Mode::Reverse))
}

/// Judges the one projection that a finding stored.
fn judge_probe(
    profile: &Profile<'_>,
    call: &Call<'_>,
    mode: Mode,
    probe: &Probe,
    rng: &mut Rng,
) -> Judgement {
    /// Where a fault can only just be seen, as at a tie in half precision, it may need more looks.
    const LOOKS: usize = 4;
    let parts =
        |arrays: &[Array]| -> Parts { arrays.iter().map(|it| it.values().into_owned()).collect() };
    let (direction, weights) = (parts(&probe.direction), parts(&probe.weights));
    let (point, projection) = (
        Point::precise(profile, call, mode, rng),
        Projection::new(mode, &direction, &weights),
    );
    if let Err(failure) = point.derivative(mode, projection.seed()) {
        return failed(&point, mode, projection.seed(), failure);
    }
    let mut ruling = oracle::refute_projection(&point, projection, rng)
        .unwrap_or(Err(Unresolved::Noisy))
        .map_or_else(Ruling::Unresolved, Ruling::Disagree);
    for _ in 0..LOOKS {
        ruling = match ruling {
            Ruling::Disagree(_) => break,
            Ruling::Agree(it) if it.gap() <= it.tolerance() / 4.0 => break,
            _ => oracle::test(&point, projection, rng),
        };
    }
    match ruling {
        Ruling::Disagree(it) => in_dtypes_of(call, mode, refuted(&point, projection, &it)),
        Ruling::Agree(_) | Ruling::Unresolved(Unresolved::Kink) => Judgement::agreed(),
        Ruling::Unresolved(reason) => {
            Judgement::Unresolved(format!("The derivative could not be judged: {reason}"))
        }
    }
}

/// Makes the call of a finding that was about an error, a shape or a dtype, and not about a number.
fn judge_call(call: &Call<'_>, mode: Mode, request: &Request<'_>) -> Judgement {
    match request
        .eval()
        .map(|got| call.signature_mismatch(mode, &got))
    {
        Ok(None) => Judgement::agreed(),
        Ok(Some(what)) => {
            Judgement::Fault(Fault::new(request, Claim::Differences, Verdict::Fail, what))
        }
        Err(error) => Judgement::of_error(request, Claim::Differences, error),
    }
}

fn judge(
    profile: &Profile<'_>,
    request: &Request<'_>,
    finding: &Finding,
    rng: &mut Rng,
) -> Result<Judgement, Error> {
    match (finding.claim, &finding.probe) {
        (Claim::Other, _) => Err(damaged("it does not say what its call should give")),
        (Claim::Differences, probe) => {
            let (call, mode) = request
                .differentiated()
                .ok_or_else(|| damaged("the function has no such derivative on its inputs"))?;
            match probe {
                Some(probe) if fits(probe, &call) => {
                    Ok(judge_probe(profile, &call, mode, probe, rng))
                }
                Some(_) => Err(damaged("its direction and weights do not fit the function")),
                None => Ok(judge_call(&call, mode, request)),
            }
        }
        (claim, _) => {
            let judgement = keeps(profile, request, claim, rng);
            let also_accurate = judgement.held()
                && finding.check == Check::Decomposition
                && request.view.order() == 0;
            Ok(
                match also_accurate.then(|| agreement::as_accurate(request)) {
                    Some(Judgement::Fault(fault)) => Judgement::Fault(fault),
                    _ => judgement,
                },
            )
        }
    }
}

/// The call of the function itself on the inputs of `finding`. If that is refused, it has no outputs,
/// and the refusal shows again when the finding's own call is made.
pub(crate) fn base_of<'a>(session: &'a Session<'a>, finding: &Finding) -> Result<Call<'a>, Error> {
    validate(finding, session.arity)?;
    let (view, inputs) = (
        View::new(session, Vec::new()),
        finding.inputs[..session.arity].to_vec(),
    );
    let refused = Call {
        view,
        inputs,
        outputs: Vec::new(),
        wrt: Vec::new(),
        varying: Vec::new(),
    };
    Ok(refused.request().call().unwrap_or(refused))
}

/// Judges the call of `finding` afresh. The plan's given call is its [`base_of`].
pub(crate) fn replay<'a>(plan: &Plan<'a>, finding: &Finding) -> Result<Checked<'a>, Error> {
    let (request, mut tally) = (
        request_of(plan.given.view.session, finding),
        Tally::new(finding.check),
    );
    match judge(&plan.profile, &request, finding, &mut plan.rng("replay"))? {
        Judgement::Fault(fault) => tally.file(fault, &Recipe::new(finding.claim, []), &plan.given),
        other => tally.record(other),
    }
    Ok(tally.finish())
}
