//! The points and the random streams that the checks of one run share.

use super::derivative::Effort;
use super::judgement::Judgement;
use super::recipe::Recipe;
use super::tally::Tally;
use crate::eval::Call;
use crate::explore::{Blocks, Explored, Explorer, Resized, Share, corners, spotlights};
use crate::model::{Audience, DType, Finding, Mode, Options, Rng, Verdict, element_count};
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
    ladders: OnceCell<Vec<Vec<Resized<'a>>>>,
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
            ladders: OnceCell::new(),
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
            true => self
                .explorer
                .points(self.small(), self.range(), thorough, self.share(), seed),
            false => Vec::new(),
        })
    }

    /// Those at which a derivative of the `inner` ones is judged. Where each shape is compiled for
    /// each nesting, the higher orders get the smallest of the other shapes, and a share of the rest.
    pub(super) fn explored_for(&self, inner: &[Mode]) -> impl Iterator<Item = &Explored<'a>> {
        const ONE_IN: usize = 4;
        let all = self.explored();
        let takes_all = inner.is_empty() || !self.compiles_each_shape();
        let size = |it: &Explored<'_>| element_count(&it.call.inputs);
        let least = all.iter().map(size).min();
        let mut turn = inner.iter().map(|it| it.pick(1, 3)).sum::<usize>();
        all.iter().filter(move |it| {
            let is_resized = size(it) != element_count(&self.small().inputs);
            turn += usize::from(is_resized);
            takes_all || !is_resized || Some(size(it)) == least || turn % ONE_IN == 0
        })
    }

    fn compiles_each_shape(&self) -> bool {
        self.options.compiles_each_shape && !self.options.thorough
    }

    /// The format whose range explored values keep to. A function that works in f16 has only that.
    pub(super) fn range(&self) -> DType {
        match self.profile.working() {
            DType::F16 => DType::F16,
            _ => self.given.request().input_format(),
        }
    }

    /// Whether the inputs that break kernels are tried. Of a catalog entry's many samples, only the
    /// first gets them, in a thorough run.
    pub fn explores_kernels(&self) -> bool {
        let is_chosen = self.options.thorough && self.share().index == 0;
        self.options.explore && (is_chosen || self.options.audience != Audience::Catalog)
    }

    /// For each axis, the points at which it has sizes around a kernel's blocks.
    pub(super) fn ladders(&self) -> &[Vec<Resized<'a>>] {
        let blocks = || Blocks {
            explorer: &self.explorer,
            given: &self.given,
            small: self.small(),
            format: self.range(),
            compiles: self.compiles_each_shape(),
        };
        self.ladders.get_or_init(|| match self.explores_kernels() {
            true => blocks().points(&mut self.rng("ladders")),
            false => Vec::new(),
        })
    }

    pub(super) fn corners(&self) -> Vec<Explored<'a>> {
        let (survives, rng) = (self.options.survives_crashes, &mut self.rng("corners"));
        let mut points = corners(&self.explorer, self.small(), self.range(), survives, rng);
        points.extend(spotlights(&self.explorer, &self.profile, &self.given, rng));
        points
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
