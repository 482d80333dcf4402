//! Judges a derivative against differences.
//!
//! The [step ladder](step_ladder) and the [screen] compare cheaply. A suspect projection is
//! [narrowed](locate) to one entry, and only the [careful judge](confirm) can refute it. This
//! module chooses the precision in which all that happens.

mod cancellation;
mod confirm;
mod direction;
mod fault;
mod fit;
mod grain;
mod half_cast;
mod jacobian;
mod line;
mod locate;
mod non_finite;
mod screen;
mod site;
mod step_ladder;
mod subgradient;
mod survey;
mod window;
mod working;

pub(crate) use direction::Scaling;
pub(crate) use grain::InnerPrecision;
pub(crate) use jacobian::Jacobian;
pub(crate) use site::{Mode, seeds};
pub(crate) use working::passes_through_f16;

use crate::agreement;
use crate::call::{Call, Request, arrays};
use crate::outcome::{Fault, Outcome};
use crate::precision::slack;
use crate::{Array, DType, Probe, Rng};
use site::{Extent, Projection, Site};

/// How much is done at one point.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Depth {
    /// Each input gets a direction of its own.
    pub apart: bool,
    /// Each output gets weights of its own.
    pub outputs_apart: bool,
    /// A block that the ladder resolves poorly is judged with all care.
    pub resolve: bool,
    /// Subgradients are tested.
    pub kinks: bool,
    /// Cotangents with zeros in them are tried too.
    pub zero_seeds: bool,
    pub scaling: Scaling,
}

impl Depth {
    /// For a point whose resolution is reported, for a derivative of this order.
    pub fn principal(order: usize) -> Self {
        Self {
            apart: order <= 2,
            outputs_apart: order == 1,
            resolve: true,
            kinks: order == 1,
            zero_seeds: order == 1,
            scaling: Scaling::Blended,
        }
    }

    /// For one of many explored points.
    pub fn explored(order: usize, scaling: Scaling) -> Self {
        Self {
            apart: false,
            outputs_apart: false,
            resolve: false,
            kinks: order == 1,
            zero_seeds: false,
            scaling,
        }
    }
}

/// `other`, if it computes what `call` does, differentiated as `call` is. Also gives the largest
/// relative gap between their values.
fn stand_in<'a>(call: &Call<'a>, other: Call<'a>, rng: &mut Rng) -> Option<(Call<'a>, f64)> {
    let gap = agreement::stands_in(call, &other, rng)?;
    let other = Call {
        wrt: call.wrt.clone(),
        varying: call.varying.clone(),
        ..other
    };
    (other.format().epsilon() < call.format().epsilon()).then_some((other, gap))
}

/// The same function in a wider dtype, if it runs in one. Its derivative is judged no more finely
/// than single precision could tell: constants that are right in f32 are right for its user.
fn wide_site<'a>(call: &Call<'a>, rng: &mut Rng) -> Option<(Site<'a>, f64)> {
    let (wide, gap) = stand_in(call, call.request().call_wider()?, rng)?;
    let site = Site {
        demanded: DType::F32,
        ..Site::of(wide)
    };
    Some((site.in_working_precision(rng), gap))
}

/// The function itself, with differences from the reference if that is more precise.
fn own_site<'a>(call: &Call<'a>, rng: &mut Rng) -> Site<'a> {
    let reference = call
        .view
        .of_reference()
        .filter(|_| call.format() != DType::F64);
    let valued = reference.and_then(|view| {
        Request {
            view,
            ..call.request()
        }
        .call_widest()
        .ok()
    });
    let valued = valued.and_then(|valued| stand_in(call, valued, rng));
    Site {
        valued: valued.map_or_else(|| call.clone(), |(valued, _)| valued),
        ..Site::of(call.clone())
    }
    .in_working_precision(rng)
}

/// Puts a fault that was found in another dtype back in the dtypes of `call`.
fn narrow(mut fault: Box<Fault>, call: &Call<'_>, mode: Mode) -> Outcome {
    let own = call
        .inputs
        .iter()
        .cloned()
        .chain(seeds(call, mode, Array::clone));
    for (input, own) in fault.finding.inputs.iter_mut().zip(own) {
        input.array = input.array.cast(own.array.dtype());
    }
    Outcome::Fault(fault)
}

/// Holds the derivative of `call` to the one in a wider dtype, which has been judged.
fn hold_to_wide(call: &Call<'_>, mode: Mode, value_gap: f64, rng: &mut Rng) -> Outcome {
    let site = Site::of(call.clone());
    let random = |y: &Array| {
        y.values()
            .iter()
            .map(|y| if y.is_finite() { rng.signed() } else { 0.0 })
            .collect()
    };
    let seed = match mode {
        Mode::Reverse => site.center().map(random).collect(),
        Mode::Forward => site.random_direction(None, Scaling::Blended, rng),
    };
    match site.derivative(mode, &site.point(), &seed) {
        Ok(got) => agreement::with_wider(
            &site.request(mode, &site.point(), &seed),
            got,
            value_gap,
            rng,
        ),
        Err(outcome) => outcome,
    }
}

/// Surveys `site`, and leaves it in half precision if that turns out to be what it works in.
fn survey(site: &mut Site<'_>, modes: &[Mode], depth: Depth, rng: &mut Rng) -> Vec<Outcome> {
    *site = match site.in_half_precision() {
        Some(half) => half,
        None => {
            let outcomes = survey::survey(site, modes, depth, rng);
            let Some(half) = site.in_half_precision() else {
                return outcomes;
            };
            half
        }
    };
    survey::survey(site, modes, depth, rng)
}

/// Judges the derivative of `call` with no wider dtype to lean on.
fn examine_own(call: &Call<'_>, modes: &[Mode], depth: Depth, rng: &mut Rng) -> Vec<Outcome> {
    let mut site = own_site(call, rng);
    let outcomes = survey(&mut site, modes, depth, rng);
    if site.judged.view.cast.is_none() {
        return outcomes;
    }
    let own = Site::of(call.clone());
    let conclude = |(outcome, &mode): (Outcome, &Mode)| {
        // Rounding the results has hidden their dtype.
        let zeros = vec![Vec::new(); call.wrt.len().max(call.varying.len())];
        match (own.derivative(mode, &own.point(), &zeros), outcome) {
            (Err(wrong), _) => wrong,
            (_, Outcome::Fault(fault)) => narrow(fault, call, mode),
            (_, outcome) => outcome,
        }
    };
    outcomes.into_iter().zip(modes).map(conclude).collect()
}

/// Judges the derivative of `call` in each of `modes`.
pub(crate) fn examine(
    call: &Call<'_>,
    modes: &[Mode],
    depth: Depth,
    rng: &mut Rng,
) -> Vec<Outcome> {
    if call.wrt.is_empty() || call.varying.is_empty() {
        return modes.iter().map(|_| Outcome::Outside).collect();
    }
    let Some((mut wide, value_gap)) = wide_site(call, rng) else {
        return examine_own(call, modes, depth, rng);
    };
    let outcomes = survey(&mut wide, modes, depth, rng);
    let conclude = |(outcome, &mode): (Outcome, &Mode)| match outcome {
        Outcome::Judged(mut evidence) => match hold_to_wide(call, mode, value_gap, rng) {
            Outcome::Judged(_) => {
                let held = agreement::roughness(call.view.order() + 1, call.format())
                    .max(4.0 * slack(call.format()));
                let judged = evidence
                    .resolutions
                    .iter_mut()
                    .filter(|(_, resolution)| *resolution > 0.0);
                judged.for_each(|(_, resolution)| *resolution = resolution.max(held));
                Outcome::Judged(evidence)
            }
            other => other,
        },
        Outcome::Fault(fault) if fault.finding.entry.is_some() => narrow(fault, call, mode),
        // The derivative does not work in the wider dtype, which its user did not ask for.
        _ => examine_own(call, &[mode], depth, rng).remove(0),
    };
    outcomes.into_iter().zip(modes).map(conclude).collect()
}

/// Judges the one projection that a finding stored.
pub(crate) fn replay(call: &Call<'_>, mode: Mode, probe: &Probe, rng: &mut Rng) -> Outcome {
    const LOOKS: usize = 4;
    let parts = |arrays: &[Array]| {
        arrays
            .iter()
            .map(|array| array.values().into_owned())
            .collect()
    };
    let projection = Projection {
        direction: parts(&probe.direction),
        weights: parts(&probe.weights),
    };
    let seed = projection.seed_and_other(mode).0;
    let wide = wide_site(call, rng).map(|(site, _)| site);
    let wide = wide.filter(|site| {
        site.derivative(mode, &arrays(&site.valued.inputs), seed)
            .is_ok()
    });
    let site = wide.unwrap_or_else(|| own_site(call, rng));
    if let Err(outcome) = site.derivative(mode, &site.point(), seed) {
        return outcome;
    }
    site.measure_inner(rng);
    let site = site.in_half_precision().unwrap_or(site);
    let refutation = non_finite::refute(&site, mode, &projection, rng);
    // Where the judge can only just see, as at a tie in half precision, it may need a second look.
    let looks = (0..LOOKS).map(|_| confirm::judge(&site, mode, &projection, Extent::AllTerms, rng));
    let ruling = (refutation
        .map(confirm::Ruling::Refuted)
        .into_iter()
        .chain(looks))
    .find(|ruling| !matches!(ruling, confirm::Ruling::Holds(f64::INFINITY)))
    .unwrap_or(confirm::UNJUDGED);
    match ruling {
        confirm::Ruling::Refuted(refutation) => {
            narrow(fault::of(&site, mode, &projection, &refutation), call, mode)
        }
        confirm::Ruling::Holds(resolution) => Outcome::Judged(crate::outcome::Evidence {
            resolutions: vec![((None, None), resolution)],
            ..Default::default()
        }),
    }
}

/// Makes the call of a finding that was about an error, a shape or a dtype, and not about a number.
pub(crate) fn replay_call(call: &Call<'_>, mode: Mode, request: &Request<'_>) -> Outcome {
    match request.view.eval(&arrays(&request.inputs)) {
        Ok(got) => site::signature_fault(call, mode, request, &got)
            .map_or_else(Outcome::agreed, Outcome::Fault),
        Err(error) => Outcome::of_error(request, crate::Claim::Differences, error),
    }
}
