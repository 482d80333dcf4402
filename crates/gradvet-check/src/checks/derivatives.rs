//! The checks that judge derivatives: `reverse`, `forward`, `second-order` and `third-order`.

use super::accumulation::SHORTEST;
use super::derivative::Effort;
use super::glance::glimpse;
use super::judgement::{Fault, Judgement};
use super::plan::Plan;
use super::recipe::{Fill, REVERSE, Recipe, Step, differentiate};
use super::tally::{Checked, Tally, merge};
use crate::eval::Call;
use crate::explore::{Explored, has_uniform_line};
use crate::model::{Array, Check, Claim, Mode, Structure, Verdict, nesting_name};

const MODES: [Mode; 2] = [Mode::Reverse, Mode::Forward];
/// After a fault in one input's derivative, the search goes on in the others, this many times.
const MOST_FAULTS: usize = 3;
/// The most inputs, outputs or pairs of inputs that each get a graph of their own.
const MOST_GRAPHS: usize = 4;

/// The search for faults in one mode over one inner nesting.
struct Search<'a> {
    mode: Mode,
    tally: Tally<'a>,
    /// The inputs in whose derivative a fault was found.
    held: Vec<usize>,
    over: bool,
}

/// One thing to try in every search.
#[derive(Clone)]
struct Visit<'p, 'a> {
    base: &'p Call<'a>,
    /// Steps before the nesting.
    graph: Vec<Step>,
    fill: Fill,
    effort: Effort,
    /// Its number among the explored ones; none for the given input.
    number: Option<usize>,
    circumstance: Option<(String, String)>,
}

impl<'p, 'a> Visit<'p, 'a> {
    fn new(base: &'p Call<'a>, effort: Effort, number: Option<usize>) -> Self {
        Self {
            base,
            graph: Vec::new(),
            fill: Fill::Random,
            effort,
            number,
            circumstance: None,
        }
    }

    fn of(point: &'p Explored<'a>) -> Self {
        Self {
            circumstance: point.circumstance.clone(),
            ..Self::new(&point.call, Effort::Explored(point.scaling, None), None)
        }
    }

    /// The input in which `fault` lies, if rounding may have swallowed it at a point that exploring
    /// made. A row of logits that is masked wholly with `-1e9` gives an even softmax, which is
    /// constant in floating point and not in exact arithmetic.
    fn swallowed(&self, fault: &Fault) -> Option<usize> {
        let (entry, (output, at)) = (fault.finding.entry.as_ref()?, fault.output?);
        let is_flat = entry.got.is_finite() && entry.expected.abs() <= entry.uncertainty;
        let is_cleared = |it: &Array| fault.finding.order() == 1 && it.values()[at] == 0.0;
        let is_masked = self.number.is_some() && has_uniform_line(&self.base.inputs);
        let is_swallowed =
            is_flat && is_masked && !self.base.outputs.get(output).is_some_and(is_cleared);
        Some(fault.input?.0).filter(|&it| is_swallowed && it < self.base.inputs.len())
    }
}

/// The results of `reverse` and `forward`, or of those among `checks`.
pub(crate) fn first_order<'a>(plan: &Plan<'a>, checks: &[Check]) -> Vec<Checked<'a>> {
    let named = MODES.map(|mode| (mode.pick(Check::Reverse, Check::Forward), mode));
    search(
        plan,
        &[],
        named
            .into_iter()
            .filter(|(check, _)| checks.contains(check)),
    )
}

/// A fault is reported at the lowest order where it shows, so nestings that hold one that is
/// `faulty` are not judged.
pub(crate) fn higher_order<'a>(
    plan: &Plan<'a>,
    check: Check,
    order: usize,
    faulty: &[Vec<Mode>],
) -> Checked<'a> {
    let mut inners = vec![Vec::new()];
    for _ in 1..order {
        inners = inners
            .iter()
            .flat_map(|inner| MODES.map(|mode| [&inner[..], &[mode]].concat()))
            .collect();
    }
    let (mut parts, mut skipped) = (Vec::new(), false);
    for inner in inners {
        let nesting = |mode| [&inner[..], &[mode]].concat();
        let is_sound = |&mode: &Mode| {
            !faulty
                .iter()
                .any(|it| nesting(mode).windows(it.len()).any(|part| part == it))
        };
        let mut modes: Vec<Mode> = MODES.into_iter().filter(is_sound).collect();
        skipped |= modes.len() < MODES.len();
        let only = &plan.options.nesting;
        if only.len() == order && !only.starts_with(&inner) {
            modes.clear();
        }
        for (mut part, &mode) in search(plan, &inner, modes.iter().map(|&mode| (check, mode)))
            .into_iter()
            .zip(&modes)
        {
            if matches!(
                part.result.verdict,
                Verdict::Unsupported | Verdict::Inconclusive
            ) {
                let name = nesting_name(&nesting(mode));
                part.result
                    .notes
                    .iter_mut()
                    .for_each(|note| *note = format!("{name}: {note}"));
            }
            parts.push(part);
        }
    }
    let mut checked = merge(check, parts);
    if skipped {
        checked
            .result
            .note("Nestings that hold a mode that failed at a lower order were not judged.");
        if checked.result.verdict == Verdict::Unsupported {
            checked.result.verdict = Verdict::Inconclusive;
        }
    }
    checked
}

/// Searches each of `modes` over the derivative that `inner` takes, at every point.
fn search<'a>(
    plan: &Plan<'a>,
    inner: &[Mode],
    modes: impl Iterator<Item = (Check, Mode)>,
) -> Vec<Checked<'a>> {
    let start = |(check, mode)| Search {
        mode,
        tally: Tally::new(check),
        held: Vec::new(),
        over: false,
    };
    let mut searches: Vec<Search<'a>> = modes.map(start).collect();
    let at = Visit::new;
    visit(
        plan,
        inner,
        &mut searches,
        &at(&plan.given, Effort::Given, None),
    );
    searches
        .iter_mut()
        .for_each(|it| it.over |= it.tally.is_unsupported());
    if searches.iter().any(|it| !it.over) {
        if let Some(ordinary) = plan.ordinary() {
            // A faint fault needs the whole effort at some point that can be resolved.
            for search in searches.iter_mut().filter(|_| inner.is_empty()) {
                let effort = if search.tally.has_resolution() {
                    Effort::QUICK
                } else {
                    Effort::Given
                };
                visit(
                    plan,
                    inner,
                    std::slice::from_mut(search),
                    &at(&ordinary.call, effort, Some(usize::MAX)),
                );
            }
        }
        let points = plan.explored_for(inner).map(Visit::of);
        let graphs = plan.share().of(graphs(plan, inner.len() + 1));
        let graphs = graphs.map(|(graph, fill)| Visit {
            graph,
            fill,
            ..at(plan.small(), Effort::QUICK, None)
        });
        tour(plan, inner, &mut searches, points.chain(graphs));
    }
    if let Some(first) = searches.first_mut().filter(|_| inner.is_empty()) {
        search_as_kernel(plan, first);
    }
    searches.into_iter().map(|it| it.tally.finish()).collect()
}

/// Visits explored `points` in turn.
fn tour<'p, 'a: 'p>(
    plan: &Plan<'a>,
    inner: &[Mode],
    searches: &mut [Search<'a>],
    points: impl Iterator<Item = Visit<'p, 'a>>,
) {
    for (number, point) in points.enumerate() {
        let number = Some(number);
        visit(plan, inner, searches, &Visit { number, ..point });
    }
}

/// Tries what breaks hand-written kernels: corner cases, a second call, sizes around blocks, and
/// long sums. Only one mode gets these, which is reverse mode unless that was left out.
fn search_as_kernel<'a>(plan: &Plan<'a>, search: &mut Search<'a>) {
    if !plan.explores_kernels() {
        return;
    }
    if !search.over {
        let (corners, small) = (plan.corners(), plan.small());
        let base = plan.ordinary().map_or(small, |it| &it.call);
        let is_free = |at: &&usize| base.inputs[**at].structure == Structure::Free;
        let again = base.wrt.iter().find(is_free).map(|&at| Visit {
            graph: vec![Step::Again(at)],
            ..Visit::new(base, Effort::QUICK, None)
        });
        let visits = corners.iter().map(Visit::of).chain(again);
        tour(plan, &[], std::slice::from_mut(search), visits);
        climb(plan, search);
    }
    let session = plan.given.view.session;
    if search.over || search.mode == Mode::Forward || session.follows_reference {
        return;
    }
    let recipe = Recipe {
        fill: Fill::Ones,
        ..Recipe::new(Claim::Additive, [REVERSE])
    };
    let longest = plan
        .ladders()
        .iter()
        .filter_map(|it| Some(&it.last()?.call));
    let is_long = |it: &&Call<'_>| it.results().any(|y| y.len() > SHORTEST);
    for base in [&plan.given].into_iter().chain(longest).filter(is_long) {
        if let Judgement::Fault(fault) = plan.judge(&recipe, base) {
            return search.tally.file(fault, &recipe, base);
        }
    }
}

/// Visits the sizes around blocks. Where values are noisy or full of kinks, each size is costly and
/// shows little, so only a few are tried once that has happened.
fn climb<'a>(plan: &Plan<'a>, search: &mut Search<'a>) {
    /// A size is costly if it takes more calls than this and shows no fault.
    const COSTLY: u64 = 200;
    /// After so many costly ones, only the few sizes are tried, and then none.
    const PATIENCE: [usize; 2] = [2, 5];
    let (session, rng) = (plan.given.view.session, &mut plan.rng("glimpses"));
    let mut costly = 0;
    for (number, size) in plan.ladders().iter().flatten().enumerate() {
        if search.over || costly >= PATIENCE[usize::from(size.is_essential)] {
            continue;
        }
        if glimpse(&plan.profile, &size.call, search.mode, rng) {
            search.tally.count(&Judgement::agreed());
            continue;
        }
        let (before, held) = (session.calls(), search.held.len());
        let point = Visit::new(&size.call, Effort::QUICK, Some(number));
        visit(plan, &[], std::slice::from_mut(search), &point);
        costly += usize::from(session.calls() - before > COSTLY && search.held.len() == held);
    }
}

/// Other ways for the function to sit in a graph.
fn graphs(plan: &Plan<'_>, order: usize) -> Vec<(Vec<Step>, Fill)> {
    if !plan.options.explore {
        return Vec::new();
    }
    let Call {
        wrt,
        varying,
        inputs,
        ..
    } = plan.small();
    let some = |all: &[usize]| {
        all.iter()
            .copied()
            .step_by(all.len().div_ceil(MOST_GRAPHS).max(1))
            .collect::<Vec<_>>()
    };
    let alike = |&(from, to): &(usize, usize)| {
        from < to && inputs[from].array.shape() == inputs[to].array.shape()
    };
    let pairs = wrt
        .iter()
        .flat_map(|&from| wrt.iter().map(move |&to| (from, to)))
        .filter(alike);
    let mut steps: Vec<Step> = pairs
        .take(MOST_GRAPHS)
        .map(|(from, to)| Step::Share { from, to })
        .collect();
    if wrt.len() > 1 {
        let others = |only| Step::Hold(wrt.iter().copied().filter(|&at| at != only).collect());
        steps.extend(some(wrt).into_iter().map(others));
    }
    if varying.len() > 1 {
        steps.extend(some(varying).into_iter().map(Step::OnlyOutput));
    }
    if order == 1 {
        steps.extend(some(wrt).into_iter().map(Step::Reuse));
    }
    let mut graphs: Vec<_> = steps
        .into_iter()
        .map(|step| (vec![step], Fill::Random))
        .collect();
    if order > 1 {
        graphs.extend([(Vec::new(), Fill::Zeros), (Vec::new(), Fill::Ones)]);
    }
    graphs
}

fn visit<'a>(plan: &Plan<'a>, inner: &[Mode], searches: &mut [Search<'a>], visit: &Visit<'_, 'a>) {
    // Searches that hold the same inputs differentiate the same function, and share the work.
    let mut groups: Vec<Vec<usize>> = searches
        .iter()
        .filter(|it| !it.over)
        .map(|it| it.held.clone())
        .collect();
    groups.dedup();
    while let Some(held) = groups.pop() {
        // Another input in the place of a held one would show its fault again.
        if matches!(visit.graph[..], [Step::Share { to, .. }] if held.contains(&to))
            || plan.given.view.session.is_spent()
        {
            continue;
        }
        let mut group: Vec<&mut Search<'a>> = searches
            .iter_mut()
            .filter(|it| !it.over && it.held == held)
            .collect();
        let modes: Vec<Mode> = group.iter().map(|search| search.mode).collect();
        let hold = (!held.is_empty()).then(|| Step::Hold(held.clone()));
        let steps: Vec<Step> = hold
            .into_iter()
            .chain(visit.graph.clone())
            .chain(inner.iter().copied().map(Step::Derive))
            .collect();
        let rng = &mut plan.rng((visit.number, &steps));
        let judgements = differentiate(
            &plan.profile,
            visit.base,
            &steps,
            &visit.fill,
            &modes,
            visit.effort,
            rng,
        );
        for (search, judgement) in group.iter_mut().zip(judgements) {
            if let Judgement::Fault(fault) = &judgement
                && let Some(input) = visit.swallowed(fault)
            {
                let mut others = visit.clone();
                others.graph.insert(0, Step::Hold(vec![input]));
                self::visit(plan, inner, std::slice::from_mut(*search), &others);
                continue;
            }
            let steps = [&steps[..], &[Step::Derive(search.mode)]].concat();
            let recipe = Recipe {
                fill: visit.fill.clone(),
                circumstance: visit.circumstance.clone(),
                ..Recipe::new(Claim::Differences, steps)
            };
            search.conclude(plan, &recipe, visit, judgement);
            if search.held != held && !search.over && !groups.contains(&search.held) {
                groups.push(search.held.clone());
            }
        }
    }
}

impl<'a> Search<'a> {
    fn conclude(
        &mut self,
        plan: &Plan<'a>,
        recipe: &Recipe,
        visit: &Visit<'_, 'a>,
        judgement: Judgement,
    ) {
        let fault = match judgement {
            Judgement::Fault(fault) => fault,
            other if visit.number.is_none() => return self.tally.record(other),
            other => return self.tally.count(&other),
        };
        let verdict = fault.finding.verdict;
        let erred_before = self.tally.findings().any(|it| it.verdict == Verdict::Error);
        let goes_on = fault.finding.order() == 1
            && self.held.len() + 1 < MOST_FAULTS.min(plan.given.wrt.len());
        match fault.input {
            // An error at one explored point must not hide a wrong answer at another.
            _ if verdict == Verdict::Error => self.over = visit.number.is_none(),
            Some((input, _)) if goes_on => self.held.push(input),
            _ => self.over = true,
        }
        if verdict != Verdict::Error || !erred_before {
            self.tally.file(fault, recipe, visit.base);
        }
    }
}
