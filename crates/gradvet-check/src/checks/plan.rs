//! The points and the random streams that the checks of one run share.

use super::derivative::Effort;
use super::judgement::Judgement;
use super::recipe::Recipe;
use super::tally::Tally;
use crate::eval::Call;
use crate::explore::{Explored, Explorer, Share};
use crate::model::{Finding, Options, Rng, Verdict};
use crate::oracle::Profile;
use std::cell::OnceCell;

pub(crate) struct Plan<'a> {
    pub given: Call<'a>,
    pub options: Options,
    pub profile: Profile<'a>,
    pub explorer: Explorer<'a>,
    small: OnceCell<Call<'a>>,
    ordinary: OnceCell<Option<Explored<'a>>>,
    explored: OnceCell<Vec<Explored<'a>>>,
}

impl<'a> Plan<'a> {
    pub fn new(given: Call<'a>, options: Options) -> Self {
        Self {
            profile: Profile::of(&given),
            explorer: Explorer::new(&given),
            given,
            options,
            small: OnceCell::new(),
            ordinary: OnceCell::new(),
            explored: OnceCell::new(),
        }
    }

    /// Each task has its own stream, so that its draws do not depend on which others run.
    pub fn rng(&self, label: impl std::fmt::Debug) -> Rng {
        Rng::new(self.options.seed, &format!("{label:?}"))
    }

    pub(super) fn share(&self) -> Share {
        let (index, count) = self.options.share;
        Share { index, count }
    }

    /// The given point, cut down to small sizes if exploring is on.
    pub(super) fn small(&self) -> &Call<'a> {
        match self.options.explore {
            true => self
                .small
                .get_or_init(|| self.explorer.small(&self.given, &mut self.rng("small"))),
            false => &self.given,
        }
    }

    pub(super) fn ordinary(&self) -> Option<&Explored<'a>> {
        let wanted = self.options.explore && self.share().index == 0;
        let make = || {
            wanted.then(|| {
                self.explorer
                    .ordinary(self.small(), &mut self.rng("ordinary"))
            })?
        };
        self.ordinary.get_or_init(make).as_ref()
    }

    pub(super) fn explored(&self) -> &[Explored<'a>] {
        let Options {
            explore,
            thorough,
            seed,
            ..
        } = self.options;
        self.explored.get_or_init(|| match explore {
            true => self.explorer.points(
                self.small(),
                self.profile.working(),
                thorough,
                self.share(),
                seed,
            ),
            false => Vec::new(),
        })
    }

    /// Follows `recipe` at `base`, with the effort of an explored point.
    pub(super) fn judge(&self, recipe: &Recipe, base: &Call<'a>) -> Judgement {
        recipe.judge(
            &self.profile,
            base,
            Effort::QUICK,
            &mut self.rng(&recipe.steps),
        )
    }

    /// Tests `recipe` at `base`, unless the tally has a wrong answer for its claim already.
    /// Says whether it held.
    pub(super) fn test(&self, tally: &mut Tally<'a>, recipe: &Recipe, base: &Call<'a>) -> bool {
        let has = |tally: &Tally<'_>, verdict| {
            tally
                .findings()
                .any(|it: &Finding| (it.claim, it.verdict) == (recipe.claim, verdict))
        };
        if has(tally, Verdict::Fail) {
            return false;
        }
        let judgement = self.judge(recipe, base);
        let held = judgement.held();
        match judgement {
            // One error is enough, and must not hide a wrong answer that comes later.
            Judgement::Fault(fault) if has(tally, fault.finding.verdict) => {}
            Judgement::Fault(fault) => tally.file(fault, recipe, base),
            Judgement::Agreed(mut evidence) => {
                evidence.resolution = None;
                tally.record(Judgement::Agreed(evidence));
            }
            other => tally.record(other),
        }
        held
    }
}
