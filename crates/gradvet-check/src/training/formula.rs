//! Holds every parameter's gradient to differences, and locates what is wrong.
//!
//! The last tap whose gradient is wrong lies just before the fault. That tap is then pinned: it
//! passes back the gradient that it got, as if the loss were linear in it. The rest of the model
//! agrees with its differences again, unless there is a second fault.

use super::audit::Audit;
use super::differences::{Differences, Miss, Test};
use super::faults::{Fault, MOST_FAULTS, Symptom, error_norm};
use super::gradient::Summary;
use super::ledger::Status;
use super::runs::{Outcome, optional};
use super::search::{each_wrong, last_wrong};
use super::step::{Form, Spot, Traits};
use crate::model::DType;
use crate::oracle::tolerance::{COARSEST_RESOLUTION, relative};

/// A fault must show on this many lines. While one is being searched for, a single line will do.
const MISSES: usize = 2;
/// Telling wrong parameters from right ones, with no taps, may take this many passes.
const MOST_PASSES: u64 = 1_000;

/// A gradient of this many roundings of a typical one is zero by symmetry.
const NOISE: f64 = 1024.0;

const NEARBY: &str =
    "The loss has kinks at exactly these parameters, so differences were taken at a point nearby.";
const DORMANT: &str = "Some gradients are next to zero until training begins, so their differences were taken at a point nearby.";
const SHARED: &str = "Differences were taken in the model's own dtype. The resolution is for an error that a tensor's entries share, such as a wrong factor.";

pub(super) struct Formula<'f, 'r> {
    pub audit: &'f mut Audit<'r>,
    pub traits: &'f Traits,
    pub differences: Differences<'r>,
}

impl Formula<'_, '_> {
    /// Says whether the differences were smooth enough to show anything.
    pub fn judge(&mut self) -> Outcome<bool> {
        let mut targets = self.targets();
        let mut test = self.differences.test(&targets, MISSES)?;
        if self.is_rough(&targets, &test) && !self.differences.is_aligned() {
            self.differences = self.differences.nearby()?;
            targets = self.targets();
            test = self.differences.test(&targets, MISSES)?;
            self.audit.notes.push(NEARBY.to_owned());
        }
        let is_smooth = !self.is_rough(&targets, &test);
        if self.differences.is_aligned() {
            self.audit.notes.push(SHARED.to_owned());
        }
        if self.conclude(targets, test)? && is_smooth && self.differences.run.moves.is_empty() {
            self.wake_dormant()?;
        }
        Ok(is_smooth)
    }

    /// Enters what a `test` of `targets` showed, and locates any fault. Says whether they are right.
    fn conclude(&mut self, targets: Vec<usize>, test: Test) -> Outcome<bool> {
        let Some(misses) = self.settle(targets, test)? else {
            return Ok(true);
        };
        // If the time runs out meanwhile, or the search finds nothing, the fault is still reported.
        let (at, share) = (self.audit.faults.len(), misses[0].share);
        self.audit
            .faults
            .push(Fault::new(None, Symptom::Differences(misses)));
        let (tolerance, located) = (self.differences.tolerance(), self.locate(share));
        let is_rounded = located.is_ok() && self.differences.tolerance() > tolerance;
        if self.audit.faults.len() > at + 1 || is_rounded {
            self.audit.faults.remove(at);
        }
        located.map(|()| false)
    }

    /// A branch behind a gain that starts at or near zero has next to no gradient until training
    /// begins. Its formulas are judged nearby, where that gain has grown.
    fn wake_dormant(&mut self) -> Outcome<()> {
        let is_dormant = |&target: &usize| {
            let is_unseen = matches!(
                self.audit.ledger.status(target),
                Status::Zero | Status::Unresolved
            );
            is_unseen && !self.is_noise(target)
        };
        let dormant: Vec<usize> = self.targets().into_iter().filter(is_dormant).collect();
        if dormant.is_empty() || self.differences.is_aligned() {
            return Ok(());
        }
        let sleeping = dormant.iter().filter(|&&it| self.part(it).norm() > 0.0);
        let faint: Vec<usize> = sleeping.copied().collect();
        let nearby = optional(self.differences.nearby())?;
        let Some(nearby) = nearby.filter(|it| it.gradient.loss.is_finite()) else {
            return Ok(());
        };
        self.differences = nearby;
        let mut awake = self.targets();
        awake.retain(|it| {
            dormant.contains(it) && self.part(*it).norm() > 0.0 && !self.is_noise(*it)
        });
        if !awake.is_empty() {
            awake
                .iter()
                .filter(|it| faint.contains(it))
                .for_each(|&it| self.audit.ledger.forget(it));
            self.audit.notes.push(DORMANT.to_owned());
            let test = self.differences.test(&awake, MISSES)?;
            self.conclude(awake, test)?;
        }
        Ok(())
    }

    /// Whether a gradient is what rounding leaves of one that is zero by symmetry.
    fn is_noise(&self, target: usize) -> bool {
        let (part, gradient) = (self.part(target), &self.differences.gradient);
        let size = part.norm() * part.magnitude;
        0.0 < size && size <= NOISE * f64::EPSILON * gradient.typical_sensitivity()
    }

    fn part(&self, target: usize) -> &Summary {
        let gradient = &self.differences.gradient;
        &gradient.parts[gradient
            .position(target)
            .expect("a target of this gradient")]
    }

    /// The parameters and taps that differences can judge, in order.
    fn targets(&self) -> Vec<usize> {
        let (parts, pinned) = (
            &self.differences.gradient.parts,
            &self.differences.run.pinned,
        );
        let is_open = |it: &&Summary| {
            let is_narrow = self.traits.narrow_calls.contains(&it.call);
            it.norm().is_finite() && !is_narrow && !pinned.contains(&it.target)
        };
        parts.iter().filter(is_open).map(|it| it.target).collect()
    }

    fn is_rough(&self, targets: &[usize], test: &Test) -> bool {
        let Test::Bounded(bounds) = test else {
            return false;
        };
        let pairs = targets.iter().zip(bounds);
        let resolutions = pairs.map(|(&it, bound)| bound / self.part(it).norm());
        let finest = resolutions.reduce(f64::min).unwrap_or(0.0);
        finest > 16.0 * self.differences.goal()
            && self.differences.gradient.typical_sensitivity() > 0.0
    }

    /// Enters what a `test` of `targets` showed, unless it is a fault. Those that contributed too
    /// little are tested again without the others.
    fn settle(&mut self, mut targets: Vec<usize>, mut test: Test) -> Outcome<Option<Vec<Miss>>> {
        const MOST_ROUNDS: usize = 3;
        let (goal, is_aligned) = (self.differences.goal(), self.differences.is_aligned());
        let typical = self.differences.gradient.typical_sensitivity();
        let epsilon = [f64::EPSILON, DType::F32.epsilon()][usize::from(is_aligned)];
        let mut finest = vec![f64::INFINITY; targets.len()];
        for round in 1.. {
            let bounds = match test {
                Test::Wrong(misses) => return Ok(Some(misses)),
                Test::Bounded(bounds) => bounds,
            };
            let (count, mut rest) = (targets.len(), (Vec::new(), Vec::new()));
            for ((target, bound), before) in targets.into_iter().zip(bounds).zip(finest) {
                let part = self.part(target);
                let (resolution, size) = (
                    before.min(bound / part.norm()),
                    part.norm() * part.magnitude,
                );
                let is_bounded =
                    bound * part.magnitude <= COARSEST_RESOLUTION * typical || typical == 0.0;
                let is_last = round == MOST_ROUNDS || !self.audit.runs.is_parameter(target);
                let status = match () {
                    _ if resolution <= (4.0 * goal).min(COARSEST_RESOLUTION) => {
                        Status::Resolved(resolution)
                    }
                    _ if part.sketch.is_empty() && is_bounded => Status::Unused,
                    // It is rounding noise, or else so small that the loss cannot show it.
                    _ if size <= NOISE * epsilon * typical && is_bounded => Status::Zero,
                    _ if !is_last && (round == 1 || count > 1) => {
                        rest.0.push(target);
                        rest.1.push(resolution);
                        continue;
                    }
                    _ if resolution <= COARSEST_RESOLUTION => Status::Resolved(resolution),
                    _ if size <= epsilon.sqrt() * typical && is_bounded => Status::Zero,
                    _ => Status::Unresolved,
                };
                self.audit.ledger.enter(target, status);
            }
            (targets, finest) = rest;
            if targets.is_empty() {
                break;
            }
            test = self.differences.test(&targets, MISSES)?;
        }
        Ok(None)
    }

    /// Finds the faults, of which one showed where tensors contributed this `share`.
    fn locate(&mut self, share: f64) -> Outcome<()> {
        let is_wide = self.differences.run.form == Form::Wide;
        if is_wide && self.traits.rules > 0 && self.blame_rules()? {
            return Ok(());
        }
        // Parameters that get no gradient are told from unused ones in the model as it is.
        let (missing, mut rest): (Vec<usize>, Vec<usize>) = self
            .targets()
            .iter()
            .partition(|&&it| self.part(it).norm() == 0.0);
        for target in self.targets() {
            if is_wide && self.is_noise(target) {
                self.audit.ledger.enter(target, Status::Zero);
            }
        }
        let run = self.differences.run.with(|it| it.tapped = true);
        let tapped = match is_wide && self.audit.record()?.is_some() {
            true => optional(self.differences.around(run))?,
            false => None,
        };
        let Some(tapped) = tapped else {
            let first = self.audit.faults.len();
            self.find_starved(&missing)?;
            rest.retain(|&it| self.audit.ledger.status(it) != Status::Starved);
            self.sort_parameters(&rest)?;
            self.keep_boundary(first);
            return Ok(());
        };
        let untapped = std::mem::replace(&mut self.differences, tapped);
        self.search_taps(&missing, share)?;
        let tolerance = self.differences.tolerance();
        self.differences = untapped;
        self.differences.allow(tolerance);
        self.find_starved(&missing)
    }

    /// Finds the rules that are wrong, if the gradient is right with all of them bypassed.
    fn blame_rules(&mut self) -> Outcome<bool> {
        let (runs, run) = (self.audit.runs, self.differences.run.clone());
        let rules: Vec<usize> = (0..self.traits.rules).collect();
        let keeping = |kept: &[usize]| {
            run.with(|it| {
                it.bypassed
                    .extend(rules.iter().filter(|it| !kept.contains(it)))
            })
        };
        let Some(mended) = optional(self.differences.around(keeping(&[])))? else {
            return Ok(false);
        };
        let (targets, given) = (
            self.targets(),
            std::mem::replace(&mut self.differences, mended),
        );
        let test = (self.targets() == targets).then(|| self.differences.test(&targets, MISSES));
        let is_mended = match test {
            Some(test) => self.settle(targets, test?)?.is_none(),
            None => false,
        };
        if !is_mended {
            self.differences = given;
            return Ok(false);
        }
        let (right, tolerance) = (&self.differences.gradient, self.tolerance());
        let least = tolerance * tolerance * right.typical_sensitivity();
        let error = |(got, right): (&Summary, &Summary)| {
            let gap = got.distance(right);
            let counts = gap > tolerance * right.norm() && gap * right.magnitude > least;
            counts.then(|| gap / right.norm().max(gap / 1e6))
        };
        for (got, right) in given.gradient.beside(right) {
            if let Some(error) = error((got, right)) {
                self.audit
                    .ledger
                    .condemn(got.target, error * got.norm(), got.norm());
            }
        }
        let faults = &mut self.audit.faults;
        each_wrong(&rules, &mut |kept| {
            let gradient = runs.gradient(&keeping(kept))?;
            let worst = gradient.beside(right).filter_map(error).reduce(f64::max);
            if let (Some(worst), [rule]) = (worst, kept) {
                faults.push(Fault::new(Spot::Site(*rule), Symptom::Rule(worst)));
            }
            Ok(worst.is_some())
        })?;
        Ok(true)
    }

    /// The relative error that rounded constants may give a right formula.
    fn tolerance(&self) -> f64 {
        relative(self.traits.constants.unwrap_or(DType::F32))
    }

    /// Tests one target alone, and gives the norm of its error if it is wrong.
    fn measure(&mut self, target: usize) -> Outcome<Option<(f64, Vec<Miss>)>> {
        let norm = self.part(target).norm();
        let Test::Wrong(misses) = self.differences.test(&[target], MISSES)? else {
            return Ok(None);
        };
        Ok(self
            .beyond_constants(&misses, norm)
            .map(|error| (error, misses)))
    }

    /// The norm of the error that `misses` show, unless rounded constants explain it. Every later
    /// test then allows for those.
    fn beyond_constants(&mut self, misses: &[Miss], norm: f64) -> Option<f64> {
        let error = error_norm(misses, norm);
        if error > self.tolerance() * norm {
            return Some(error);
        }
        let more = 2.0 * self.differences.tolerance();
        self.differences.allow(more.max(4.0 * error / norm));
        None
    }

    /// Finds one fault after another, from the loss backwards. The `missing` are not searched.
    fn search_taps(&mut self, missing: &[usize], mut share: f64) -> Outcome<()> {
        /// A search that ends at a right tap was misled by chance, or by rounded constants.
        const MOST_MISLED: usize = 4;
        let (mut kinds, mut misled, mut end) = (Vec::new(), 0, None);
        let mut left_out = missing.to_vec();
        loop {
            let mut targets = self.targets();
            targets.retain(|it| !left_out.contains(it));
            let parameters = targets
                .iter()
                .copied()
                .filter(|&it| self.audit.runs.is_parameter(it));
            let parameters: Vec<usize> = parameters.collect();
            let is_first = kinds.is_empty() && misled == 0 && missing.is_empty();
            if !is_first {
                let test = self.differences.test(&parameters, MISSES)?;
                let Some(misses) = self.settle(parameters.clone(), test)? else {
                    return Ok(());
                };
                share = misses[0].share;
                if misled == MOST_MISLED || kinds.len() > 2 * MOST_FAULTS {
                    let unlocated = Fault::new(None, Symptom::Differences(misses));
                    self.audit.faults.push(unlocated);
                    return Ok(());
                }
            }
            // Layers repeat, and so does a fault in their code.
            let before = end.and_then(|it| self.differences.gradient.position(it));
            let is_like = |&it: &usize| {
                let position = self.differences.gradient.position(it);
                Some(&self.part(it).kind) == kinds.last() && position < before
            };
            let guess = targets.iter().rposition(is_like);
            let at = last_wrong(targets.len(), guess, |from| {
                Ok(matches!(
                    self.differences.test_down_to(share, &targets[from..], 1)?,
                    Test::Wrong(_)
                ))
            })?;
            let Some((error, misses)) = self.measure(targets[at])? else {
                misled += 1;
                continue;
            };
            let (call, kind) = (self.part(targets[at]).call, self.part(targets[at]).kind);
            let mut fault = Fault::new(Spot::Target(targets[at]), Symptom::Differences(misses));
            let mut errors = vec![(targets[at], error, self.part(targets[at]).norm())];
            // The call's other inputs and parameters come just before.
            for &other in targets[..at].iter().rev() {
                if self.part(other).call != call {
                    break;
                }
                let norm = self.part(other).norm();
                errors.extend(self.measure(other)?.map(|(error, _)| (other, error, norm)));
            }
            let mut done: Vec<usize> = errors.iter().map(|it| it.0).collect();
            kinds.push(kind);
            end = done.last().copied();
            if kinds.len() >= MOST_FAULTS {
                let alike = targets[..at].iter().map(|&it| self.part(it));
                let alike: Vec<_> = alike
                    .filter(|it| it.kind == kind && it.call != call)
                    .collect();
                fault.unsearched = alike.chunk_by(|a, b| a.call == b.call).count();
                done.extend(alike.iter().map(|it| it.target));
                let unsearched = alike.iter().map(|it| it.target).collect::<Vec<_>>();
                unsearched
                    .into_iter()
                    .for_each(|it| self.audit.ledger.enter(it, Status::Unresolved));
            }
            self.audit.faults.push(fault);
            self.audit.spread(&errors)?;
            let (parameters, taps): (Vec<usize>, Vec<usize>) = done
                .iter()
                .partition(|&&it| self.audit.runs.is_parameter(it));
            left_out.extend(parameters);
            if !taps.is_empty() {
                let run = self.differences.run.with(|it| it.pinned.extend(taps));
                self.differences = self.differences.around(run)?;
            }
        }
    }

    /// Tells the parameters that get no gradient although the loss depends on them from the unused.
    fn find_starved(&mut self, missing: &[usize]) -> Outcome<()> {
        /// More parameters than this, whose graph is cut at one place, are not tried one by one.
        const MANY: usize = 16;
        let mut missing = missing.to_vec();
        missing.retain(|&it| self.audit.ledger.status(it) != Status::Starved);
        let test = self.differences.test(&missing, MISSES)?;
        if missing.is_empty() || self.settle(missing.clone(), test)?.is_none() {
            return Ok(());
        }
        let spots: Vec<Spot> = missing.iter().map(|&it| Spot::Target(it)).collect();
        let places = self.audit.runs.call(|step| step.places(&spots))?;
        let places: Vec<_> = places
            .into_iter()
            .map(|it| it.cut.and(Some(it.location)))
            .collect();
        let mut reported = Vec::new();
        for (&target, place) in missing.iter().zip(&places).rev() {
            let is_many = place.is_some() && places.iter().filter(|it| *it == place).count() > MANY;
            let is_known = reported.contains(&place);
            if (is_many && is_known) || self.differences.depends_on(target)? {
                self.audit.ledger.condemn(target, 1.0, 0.0);
                if !is_known && (place.is_some() || reported.is_empty()) {
                    self.audit
                        .faults
                        .push(Fault::new(Spot::Target(target), Symptom::Starved));
                }
                reported.extend((!is_known).then_some(place));
            } else {
                self.audit.ledger.enter(target, Status::Unused);
            }
        }
        Ok(())
    }

    /// With no taps, tells the wrong parameters from the right ones by halving.
    fn sort_parameters(&mut self, targets: &[usize]) -> Outcome<()> {
        let end = self.audit.runs.passes.get() + MOST_PASSES;
        let mut is_wrong = |group: &[usize]| {
            if self.audit.runs.passes.get() > end {
                group
                    .iter()
                    .for_each(|&it| self.audit.ledger.enter(it, Status::Unresolved));
                return Ok(false);
            }
            let &[target] = group else {
                let test = self.differences.test(group, 1)?;
                return Ok(self.settle(group.to_vec(), test)?.is_some());
            };
            let norm = self.part(target).norm();
            let test = self.differences.test(group, MISSES)?;
            let Some(misses) = self.settle(vec![target], test)? else {
                return Ok(false);
            };
            let Some(error) = self.beyond_constants(&misses, norm) else {
                self.audit
                    .ledger
                    .enter(target, Status::Resolved(4.0 * self.tolerance()));
                return Ok(false);
            };
            self.audit.ledger.condemn(target, error, norm);
            self.audit.faults.push(Fault::new(
                Spot::Target(target),
                Symptom::Differences(misses),
            ));
            Ok(true)
        };
        each_wrong(targets, &mut is_wrong).map(drop)
    }

    /// Of the faults from `first` on, keeps that of the parameter which is used last.
    fn keep_boundary(&mut self, first: usize) {
        let position = |it: &Fault| match it.spot {
            Some(Spot::Target(target)) => self.differences.gradient.position(target),
            _ => None,
        };
        let last = self.audit.faults.drain(first..).max_by_key(position);
        self.audit.faults.extend(last.map(|fault| Fault {
            is_boundary: true,
            ..fault
        }));
    }
}
