//! What each check tries, and at which points.

mod batching;
mod derivatives;
mod gradcheck;
mod invariants;
mod replay;
mod tally;
mod trial;

pub(crate) use gradcheck::{gradcheck, gradgradcheck};
pub(crate) use replay::{differentiated, replay, request_of};
pub(crate) use trial::{Fill, Step, Trial};

use crate::call::Call;
use crate::derivative::{Depth, Mode, Scaling};
use crate::explore::{Explored, Explorer, Share};
use crate::outcome::{Fault, Outcome};
use crate::{Audience, Check, CheckResult, Options, Rng, diagnose, shrink};
use std::cell::{OnceCell, RefCell};
use tally::Tally;

const REVERSE: Step = Step::Derive(Mode::Reverse);
const FORWARD: Step = Step::Derive(Mode::Forward);

/// One run of checks on one function.
pub(crate) struct Plan<'a> {
    given: Call<'a>,
    options: Options,
    explorer: Explorer<'a>,
    small: OnceCell<Call<'a>>,
    ordinary: OnceCell<Option<Explored<'a>>>,
    explored: OnceCell<Vec<Explored<'a>>>,
    /// The nestings of modes, innermost first, in which a fault was found.
    faulty: RefCell<Vec<Vec<Mode>>>,
}

impl<'a> Plan<'a> {
    pub fn new(given: Call<'a>, options: Options) -> Self {
        Self {
            explorer: Explorer::new(&given),
            given,
            options,
            small: OnceCell::new(),
            ordinary: OnceCell::new(),
            explored: OnceCell::new(),
            faulty: RefCell::default(),
        }
    }

    /// Runs `checks`, which are in order.
    pub fn run(&self, checks: &[Check]) -> Vec<CheckResult> {
        let first_order = [
            (Check::Reverse, Mode::Reverse),
            (Check::Forward, Mode::Forward),
        ];
        let modes: Vec<Mode> = first_order
            .iter()
            .filter(|(check, _)| checks.contains(check))
            .map(|&(_, mode)| mode)
            .collect();
        let mut results = self.first_order(&modes);
        for &check in checks {
            results.extend(match check {
                Check::Value => self.value(),
                Check::SecondOrder => Some(self.higher_order(check, 2)),
                Check::ThirdOrder => Some(self.higher_order(check, 3)),
                Check::Batched => self.batched(),
                Check::Vmap => self.vmap(),
                Check::Layout => self.layout(),
                Check::Purity => self.purity(),
                _ => None,
            });
        }
        results.sort_by_key(|result| result.check);
        results
    }

    /// Each task has its own stream, so that its draws do not depend on which others run.
    fn rng(&self, label: impl std::fmt::Debug) -> Rng {
        Rng::new(self.options.seed, &format!("{label:?}"))
    }

    fn share(&self) -> Share {
        let (index, count) = self.options.share;
        Share { index, count }
    }

    /// The given point, cut down to small sizes if exploring is on.
    fn small(&self) -> &Call<'a> {
        match self.options.explore {
            true => self
                .small
                .get_or_init(|| self.explorer.small(&self.given, &mut self.rng("small"))),
            false => &self.given,
        }
    }

    fn ordinary(&self) -> Option<&Explored<'a>> {
        let make = || {
            self.options.explore.then(|| {
                self.explorer
                    .ordinary(self.small(), &mut self.rng("ordinary"))
            })?
        };
        self.ordinary.get_or_init(make).as_ref()
    }

    fn explored(&self) -> &[Explored<'a>] {
        let Options {
            explore,
            thorough,
            seed,
            ..
        } = self.options;
        let make = || {
            if explore {
                self.explorer
                    .points(self.small(), thorough, self.share(), seed)
            } else {
                Vec::new()
            }
        };
        self.explored.get_or_init(make)
    }

    /// Shrinks and diagnoses a fault that `trial` showed at `base`, and files it.
    fn file(&self, tally: &mut Tally, trial: &Trial, base: &Call<'a>, mut fault: Box<Fault>) {
        let mut rng = self.rng(("fault", &trial.steps));
        let (only, nesting) = (
            &self.options.nesting,
            Mode::of_each(&fault.finding.transforms),
        );
        let is_beside = nesting.len() > 1 && only.len() == nesting.len() && *only != nesting;
        if self.options.shrink && !(is_beside && tally.check().is_derivative()) {
            fault = shrink::shrink(
                &self.explorer,
                trial,
                base,
                fault,
                self.options.explore || self.options.audience == Audience::Catalog,
                &mut rng,
            );
        }
        diagnose::diagnose(
            base.view.session,
            trial,
            &mut fault,
            tally.check(),
            &mut rng,
        );
        tally.add_finding(fault.finding);
    }

    /// Attempts `trial` at `base`, unless the tally has a finding for its claim already.
    /// Says whether it was judged and held.
    fn attempt(&self, tally: &mut Tally, trial: &Trial, base: &Call<'a>) -> bool {
        let like = |finding: &crate::Finding| {
            finding.claim == trial.claim && finding.verdict == crate::Verdict::Fail
        };
        if tally.findings().iter().any(like) {
            return false;
        }
        let outcome = trial.attempt(
            base,
            Depth::explored(2, Scaling::Blended),
            &mut self.rng(&trial.steps),
        );
        let held = matches!(outcome, Outcome::Judged(_));
        match outcome {
            // One error is enough, and must not hide a wrong answer that comes later.
            Outcome::Fault(fault)
                if tally.findings().iter().any(|finding| {
                    finding.verdict == fault.finding.verdict && finding.claim == trial.claim
                }) => {}
            Outcome::Fault(fault) => self.file(tally, trial, base, fault),
            other => tally.record(other, false),
        }
        held
    }

    /// The result of a check that is no derivative's; none if nothing of it applied.
    fn finish(&self, tally: Tally) -> Option<CheckResult> {
        (!tally.is_empty()).then(|| tally.finish(&self.given.inputs))
    }
}
