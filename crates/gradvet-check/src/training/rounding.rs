//! Holds the gradient in the model's own dtypes to the wide one.
//!
//! Rounding errors grow from layer to layer, and one flipped ReLU changes all that comes before it.
//! So where the two gradients differ, the wide run *follows* the narrow one: every tap takes the
//! narrow run's value and gradient. Each gap is then that of one module's own code.

use super::audit::Audit;
use super::differences::jitter;
use super::faults::{Fault, Symptom};
use super::gradient::{Gradient, Summary};
use super::ledger::Status;
use super::runs::{Outcome, optional};
use super::step::{Form, Move, Rounding, Run, Spot, Traits};
use crate::model::DType;
use crate::oracle::tolerance::{COARSEST_RESOLUTION, cancellation, relative, reordering};
use std::collections::BTreeMap;

/// An error of this many tolerances is caught, however the sketch and the noise fall.
const TOLERANCES: f64 = 4.0;
/// Results that rounding puts this far apart may be this many times as far from the truth.
pub(super) const SPREAD: f64 = 3.0;
/// A gradient differs between dtypes by up to this many times as much as the values do.
const AMPLIFICATION: f64 = 8.0;

/// One target's gradient beside the trusted one.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub size: f64,
    pub norm: f64,
    /// What the format allows, and what has been measured.
    pub tolerance: f64,
    pub noise: f64,
}

impl Gap {
    pub fn stands(&self) -> bool {
        self.size > self.tolerance.max(self.noise)
    }

    pub fn relative(&self) -> f64 {
        self.size / self.norm.max(self.size / 1e6)
    }

    /// What is known of a gradient that has passed.
    pub fn status(&self) -> Status {
        let least = (TOLERANCES * self.tolerance).max(2.0 * self.noise.max(self.size));
        match least / self.norm {
            _ if self.norm == 0.0 => Status::Open,
            resolution if resolution <= COARSEST_RESOLUTION => Status::Resolved(resolution),
            _ => Status::Noisy,
        }
    }
}

/// The gaps by target.
#[derive(Default)]
pub(super) struct Gaps(pub BTreeMap<usize, Gap>);

impl Gaps {
    /// Those of `got`, which works in `format`. Gradients that are not finite are found elsewhere.
    pub fn new(audit: &Audit<'_>, got: &Gradient, trusted: &Gradient, format: DType) -> Self {
        let typical = trusted.typical_sensitivity();
        let gap = |(got, trusted): (&Summary, &Summary)| {
            let (size, norm) = (got.distance(trusted), trusted.norm());
            // A zero gradient is what rounding leaves of terms of the typical size.
            let is_zero = audit.ledger.is_zero(got.target);
            let terms = f64::from(is_zero) * typical / trusted.magnitude;
            let gap = Gap {
                size,
                norm,
                tolerance: relative(format).max(audit.runs.rtol) * norm.max(terms),
                noise: (AMPLIFICATION * trusted.drift * norm).min(f64::MAX),
            };
            size.is_finite().then_some((got.target, gap))
        };
        Self(got.beside(trusted).filter_map(gap).collect())
    }

    pub fn suspects(&self) -> Vec<usize> {
        let standing = self.0.iter().filter(|it| it.1.stands());
        standing.map(|it| *it.0).collect()
    }

    /// Allows a gap that still stands what is left of typical terms that cancel. Their sums are
    /// kept in f32 at the least.
    pub fn allow_cancellation(&mut self, trusted: &Gradient, format: DType) {
        let residue =
            cancellation(format).min(cancellation(DType::F32)) * trusted.typical_sensitivity();
        for part in &trusted.parts {
            if let Some(gap) = self.0.get_mut(&part.target).filter(|it| it.stands()) {
                gap.noise = gap.noise.max(residue / part.magnitude);
            }
        }
    }

    /// Allows each target that `counts` what rounding made of one gradient in `other`.
    pub fn allow(&mut self, one: &Gradient, other: &Gradient, counts: impl Fn(usize) -> bool) {
        for (one, other) in one.beside(other).filter(|it| counts(it.0.target)) {
            if let Some(gap) = self.0.get_mut(&one.target) {
                gap.noise = gap.noise.max(SPREAD * one.distance(other));
            }
        }
    }
}

/// A move of every parameter by a few roundings of `format`. A flipped ReLU or a changed route
/// does not survive it, and a fault does.
pub(super) fn nudge(audit: &mut Audit<'_>, at: &Gradient, format: DType) -> Move {
    let share = (64.0 * format.epsilon()).min(1.0 / 64.0);
    jitter(at, audit.runs, share, &mut audit.rng)
}

pub(super) fn judge(
    audit: &mut Audit<'_>,
    traits: &Traits,
    plain: &Gradient,
    wide: &Gradient,
) -> Outcome<()> {
    let format = plain.format;
    let is_wide = |it: &Summary| !traits.narrow_calls.contains(&it.call);
    let keep_wide = |gaps: &mut Gaps, of: &Gradient| {
        let narrow = of.parts.iter().filter(|it| !is_wide(it));
        for part in narrow {
            gaps.0.remove(&part.target);
        }
    };
    let mut whole = Gaps::new(audit, plain, wide, format);
    keep_wide(&mut whole, wide);
    for (&target, gap) in whole.0.iter().filter(|it| it.1.norm > 0.0) {
        audit.ledger.measure(target, gap.relative());
    }
    if whole.suspects().is_empty() {
        for (&target, gap) in &whole.0 {
            audit.ledger.enter(target, gap.status());
        }
        return Ok(());
    }
    let recorded = audit.record()?;
    let following = recorded.as_ref().map(|it| compare(audit, it, true, &[]));
    let following = optional(following.transpose())?.flatten().zip(recorded);
    let tapped = following.is_some();
    let (mut gaps, narrow) = match following {
        Some(pair) => pair,
        None => (compare(audit, plain, false, &[])?, plain.clone()),
    };
    keep_wide(&mut gaps, &narrow);
    let mut suspects = gaps.suspects();
    if !suspects.is_empty() {
        let moves = vec![nudge(audit, plain, format)];
        let run = Audit::recording().with(|it| (it.tapped, it.moves) = (tapped, moves.clone()));
        let again = compare(audit, &audit.runs.gradient(&run)?, tapped, &moves)?.suspects();
        suspects.retain(|it| again.contains(it));
    }
    // An error in a module's result reaches its parameters first.
    let mut next_tap = Status::Open;
    for part in narrow
        .parts
        .iter()
        .rev()
        .filter(|it| !suspects.contains(&it.target))
    {
        let Some(gap) = gaps.0.get(&part.target).filter(|it| it.norm > 0.0) else {
            continue;
        };
        if audit.runs.is_parameter(part.target) {
            audit.ledger.enter(part.target, gap.status());
            audit.ledger.enter(part.target, next_tap);
        } else {
            next_tap = gap.status();
        }
    }
    let wrong = narrow
        .parts
        .iter()
        .rev()
        .filter(|it| suspects.contains(&it.target));
    let wrong: Vec<&Summary> = wrong.collect();
    for (number, call) in wrong
        .chunk_by(|a, b| a.call == b.call && tapped)
        .enumerate()
    {
        let errors: Vec<_> = call
            .iter()
            .map(|it| (it.target, gaps.0[&it.target].size, it.norm()))
            .collect();
        if tapped || number == 0 {
            let symptom = Symptom::Narrow(format, gaps.0[&call[0].target].relative());
            let mut fault = Fault::new(Spot::Target(call[0].target), symptom);
            fault.is_boundary = !tapped;
            audit.faults.push(fault);
        }
        match tapped {
            true => audit.spread(&errors)?,
            false => audit
                .ledger
                .condemn(errors[0].0, errors[0].1, call[0].norm()),
        }
    }
    Ok(())
}

/// The gaps of `narrow`, the latest record, after `moves`. Noise is measured while a gap needs it.
fn compare(
    audit: &mut Audit<'_>,
    narrow: &Gradient,
    tapped: bool,
    moves: &[Move],
) -> Outcome<Gaps> {
    let (runs, format) = (audit.runs, narrow.format);
    let run = Run::of(Form::Wide).with(|it| {
        (it.tapped, it.follows, it.moves) = (tapped, true, moves.to_vec());
    });
    let wide = runs.gradient(&run)?;
    let mut gaps = Gaps::new(audit, narrow, &wide, format);
    // Sums in f32 carry many roundings, and those in half precision only the last.
    let bits = (-(relative(format) / 8.0).max(format.epsilon()).log2()) as u32;
    for offset in [0.5, 0.21] {
        if gaps.suspects().is_empty() {
            return Ok(gaps);
        }
        let rounded = run.with(|it| it.rounding = Some(Rounding { bits, offset }));
        // What the rounding of the parameters alone does is the next best measure.
        let moved = jitter(&wide, runs, 4.0 * format.epsilon(), &mut audit.rng);
        let other = match optional(runs.gradient(&rounded))? {
            Some(other) => other,
            None => runs.gradient(&run.with(|it| it.moves.push(moved)))?,
        };
        gaps.allow(&wide, &other, |_| true);
    }
    // Roundings inside a fused kernel show when the gradient of the loss is scaled. That is measured
    // on the suspect, so it counts only where doubling is exact, as it is for nothing but rounding.
    let scaled = |scale| {
        let change =
            |it: &mut Run| (it.tapped, it.moves, it.scale) = (tapped, moves.to_vec(), Some(scale));
        runs.gradient(&Run::of(Form::Plain).with(change))
    };
    if !gaps.suspects().is_empty() {
        let doubled = scaled(2.0)?;
        let is_exact =
            |(a, b): &(&Summary, &Summary)| a.distance(b) <= reordering(format) * a.norm();
        let exact: Vec<usize> = narrow
            .beside(&doubled)
            .filter(is_exact)
            .map(|it| it.0.target)
            .collect();
        gaps.allow(narrow, &scaled(0.7)?, |it| exact.contains(&it));
    }
    gaps.allow_cancellation(&wide, format);
    Ok(gaps)
}
