//! Makes the call of a stored finding again. The finding comes from a file, so nothing in it is trusted.

use super::Trial;
use super::tally::Tally;
use crate::call::{Call, Request};
use crate::derivative::{self, Mode};
use crate::outcome::Outcome;
use crate::session::{Session, View};
use crate::{
    Array, Check, CheckResult, Claim, Error, Finding, Probe, Rng, Transform, agreement, diagnose,
};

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
            Transform::Reused { input } => floating(input),
            Transform::Echoed => true,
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

/// The call whose derivative the finding is about, and the mode.
pub(crate) fn differentiated<'a>(request: &Request<'a>) -> Option<(Call<'a>, Mode)> {
    let last = request.view.transforms.last()?;
    let (mode, wrt, outputs) = match last {
        Transform::Reverse { wrt, outputs, .. } => (Mode::Reverse, wrt, outputs),
        Transform::Forward { wrt, outputs } => (Mode::Forward, wrt, outputs),
        _ => return None,
    };
    let inputs = request.inputs[..request.inputs.len() - last.added_inputs()].to_vec();
    let call = Request {
        view: request.view.inner(),
        inputs,
    }
    .call()
    .ok()?;
    let floating = |&at: &usize| {
        call.outputs
            .get(at)
            .is_some_and(|output| output.dtype().is_differentiable())
    };
    outputs.iter().all(floating).then(|| {
        (
            Call {
                wrt: wrt.clone(),
                varying: outputs.clone(),
                ..call.clone()
            },
            mode,
        )
    })
}

/// The request for the call that `finding` is about.
pub(crate) fn request_of<'a>(session: &'a Session<'a>, finding: &Finding) -> Request<'a> {
    Request {
        view: View {
            transforms: finding.transforms.clone(),
            ..session.view()
        },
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
    same(
        &probe.direction,
        call.wrt.iter().map(|&at| &call.inputs[at].array).collect(),
    ) && same(
        &probe.weights,
        call.varying.iter().map(|&at| &call.outputs[at]).collect(),
    )
}

fn attempt(request: &Request<'_>, finding: &Finding, rng: &mut Rng) -> Result<Outcome, Error> {
    match (finding.claim, &finding.probe) {
        (Claim::Other, _) => Err(damaged("it does not say what its call should give")),
        (Claim::Differences, probe) => {
            let (call, mode) = differentiated(request)
                .ok_or_else(|| damaged("the function has no such derivative on its inputs"))?;
            match probe {
                Some(probe) if fits(probe, &call) => {
                    Ok(derivative::replay(&call, mode, probe, rng))
                }
                Some(_) => Err(damaged("its direction and weights do not fit the function")),
                None => Ok(derivative::replay_call(&call, mode, request)),
            }
        }
        (claim, _) => Ok(match agreement::judge(request, claim, rng) {
            Outcome::Judged(evidence)
                if finding.check == Check::Decomposition && request.view.order() == 0 =>
            {
                match agreement::as_accurate(request) {
                    Outcome::Fault(fault) => Outcome::Fault(fault),
                    _ => Outcome::Judged(evidence),
                }
            }
            outcome => outcome,
        }),
    }
}

pub(crate) fn replay(
    session: &Session<'_>,
    finding: &Finding,
    seed: u64,
) -> Result<CheckResult, Error> {
    validate(finding, session.arity())?;
    let (request, mut rng) = (request_of(session, finding), Rng::new(seed, "replay"));
    let mut tally = Tally::new(finding.check);
    let plain = Request {
        view: session.view(),
        inputs: finding.inputs[..session.arity()].to_vec(),
    };
    // The first call tells the session how many outputs there are; a refusal shows again below.
    let _ = plain.call();
    match attempt(&request, finding, &mut rng)? {
        Outcome::Fault(mut fault) => {
            diagnose::diagnose(
                session,
                &Trial::new(finding.claim, []),
                &mut fault,
                finding.check,
                &mut rng,
            );
            if finding.cause == Some(crate::Cause::Library) {
                (fault.finding.cause, fault.finding.advice) =
                    (finding.cause, finding.advice.clone());
            }
            tally.add_finding(fault.finding);
        }
        // Agreement has no resolution of its own, and is as good as an exact match.
        Outcome::Judged(mut evidence) => {
            if evidence.resolutions.is_empty() {
                evidence.resolutions.push(((None, None), 0.0));
            }
            tally.record(Outcome::Judged(evidence), true);
        }
        other => tally.record(other, true),
    }
    Ok(tally.finish(&finding.inputs))
}
