//! The checks that judge derivatives: `reverse`, `forward`, `second-order` and `third-order`.

use super::tally::{Tally, merge};
use super::trial::differentiate;
use super::{Fill, Plan, Step, Trial};
use crate::call::Call;
use crate::derivative::{Depth, Mode, Scaling};
use crate::diagnose::nesting_name;
use crate::outcome::Outcome;
use crate::{Check, CheckResult, Claim, Verdict};

const MODES: [Mode; 2] = [Mode::Reverse, Mode::Forward];
/// After a fault in one input's derivative, the search goes on in the others, this many times.
const MOST_FAULTS: usize = 3;
/// The most inputs, outputs or pairs of inputs that each get a graph of their own.
const MOST_GRAPHS: usize = 4;

/// The search for faults in one mode over one inner nesting.
struct Search {
    mode: Mode,
    tally: Tally,
    /// The inputs in whose derivative a fault was found.
    held: Vec<usize>,
    over: bool,
}

impl Search {
    fn new(check: Check, mode: Mode) -> Self {
        Self {
            mode,
            tally: Tally::new(check),
            held: Vec::new(),
            over: false,
        }
    }
}

/// One thing to try in every search.
struct Visit<'p, 'a> {
    base: &'p Call<'a>,
    /// Steps before the nesting.
    graph: Vec<Step>,
    fill: Fill,
    depth: Depth,
    label: (&'static str, usize),
}

impl<'a> Plan<'a> {
    pub(super) fn first_order(&self, modes: &[Mode]) -> Vec<CheckResult> {
        let check = |mode| {
            if mode == Mode::Reverse {
                Check::Reverse
            } else {
                Check::Forward
            }
        };
        self.search(
            &[],
            modes
                .iter()
                .map(|&mode| Search::new(check(mode), mode))
                .collect(),
        )
    }

    pub(super) fn higher_order(&self, check: Check, order: usize) -> CheckResult {
        let mut inners = vec![Vec::new()];
        for _ in 1..order {
            inners = inners
                .iter()
                .flat_map(|inner| MODES.map(|mode| [&inner[..], &[mode]].concat()))
                .collect();
        }
        let (mut parts, mut skipped) = (Vec::new(), false);
        for inner in inners {
            // A fault is reported at the lowest order where it shows.
            let sound = |&mode: &Mode| {
                let nesting = [&inner[..], &[mode]].concat();
                !self
                    .faulty
                    .borrow()
                    .iter()
                    .any(|faulty| nesting.windows(faulty.len()).any(|part| part == faulty))
            };
            let mut modes: Vec<Mode> = MODES.iter().copied().filter(sound).collect();
            skipped |= modes.len() < MODES.len();
            // Modes over one inner nesting share their draws, so they stay together.
            let only = &self.options.nesting;
            if only.len() == order && !only.starts_with(&inner) {
                modes.clear();
            }
            let results = self.search(
                &inner,
                modes.iter().map(|&mode| Search::new(check, mode)).collect(),
            );
            for (mut result, mode) in results.into_iter().zip(modes) {
                let name = nesting_name(&[&inner[..], &[mode]].concat());
                if matches!(result.verdict, Verdict::Unsupported | Verdict::Inconclusive) {
                    result.notes = result
                        .notes
                        .iter()
                        .map(|note| format!("{name}: {note}"))
                        .collect();
                }
                parts.push(result);
            }
        }
        let mut result = merge(check, parts);
        if skipped {
            result.note("Nestings that hold a mode that failed at a lower order were not judged.");
            if result.verdict == Verdict::Unsupported {
                result.verdict = Verdict::Inconclusive;
            }
        }
        result
    }

    /// Runs `searches` over the derivative that `inner` takes, at every point.
    fn search(&self, inner: &[Mode], mut searches: Vec<Search>) -> Vec<CheckResult> {
        if searches.is_empty() {
            return Vec::new();
        }
        let order = inner.len() + 1;
        let at = |base, depth, label| Visit {
            base,
            graph: Vec::new(),
            fill: Fill::Random,
            depth,
            label,
        };
        self.visit(
            inner,
            &mut searches,
            &at(&self.given, Depth::principal(order), ("given", 0)),
        );
        searches
            .iter_mut()
            .for_each(|search| search.over |= search.tally.is_unsupported());

        let open = |searches: &[Search]| searches.iter().any(|search| !search.over);
        let unresolved =
            |search: &Search| search.tally.is_empty() || search.tally.unresolved().next().is_some();
        let wanted = order == 1 && self.share().index == 0 || searches.iter().any(unresolved);
        if let Some(ordinary) = (wanted && open(&searches))
            .then(|| self.ordinary())
            .flatten()
        {
            self.visit(
                inner,
                &mut searches,
                &at(&ordinary.call, Depth::principal(order), ("ordinary", 0)),
            );
        }
        if open(&searches) {
            for (number, point) in self.explored().iter().enumerate() {
                // A function too rough for ordinary points may be resolved at another.
                let principal = searches
                    .iter()
                    .any(|search| !search.over && unresolved(search))
                    && number % 2 == 0;
                let depth = if principal {
                    Depth::principal(order)
                } else {
                    Depth::explored(order, point.scaling)
                };
                self.visit(
                    inner,
                    &mut searches,
                    &at(
                        &point.call,
                        Depth {
                            scaling: point.scaling,
                            ..depth
                        },
                        ("point", number),
                    ),
                );
            }
            for (number, (graph, fill)) in
                self.share().of(self.graphs(order).into_iter().enumerate())
            {
                let visit = at(
                    self.small(),
                    Depth::explored(order, Scaling::Blended),
                    ("graph", number),
                );
                self.visit(
                    inner,
                    &mut searches,
                    &Visit {
                        graph,
                        fill,
                        ..visit
                    },
                );
            }
        }
        let finish = |search: Search| {
            if search
                .tally
                .findings()
                .iter()
                .any(|finding| finding.verdict == Verdict::Fail)
            {
                self.faulty
                    .borrow_mut()
                    .push([inner, &[search.mode]].concat());
            }
            search.tally.finish(&self.given.inputs)
        };
        searches.into_iter().map(finish).collect()
    }

    /// Other ways for the function to sit in a graph.
    fn graphs(&self, order: usize) -> Vec<(Vec<Step>, Fill)> {
        if !self.options.explore {
            return Vec::new();
        }
        let Call {
            wrt,
            varying,
            inputs,
            ..
        } = self.small();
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

    fn visit(&self, inner: &[Mode], searches: &mut [Search], visit: &Visit<'_, 'a>) {
        // Searches that hold the same inputs differentiate the same function, and share the work.
        let mut groups: Vec<Vec<usize>> = searches
            .iter()
            .filter(|search| !search.over)
            .map(|search| search.held.clone())
            .collect();
        groups.dedup();
        while let Some(held) = groups.pop() {
            // Another input in the place of a held one would show its fault again.
            if matches!(visit.graph[..], [Step::Share { to, .. }] if held.contains(&to)) {
                continue;
            }
            let mut group: Vec<&mut Search> = searches
                .iter_mut()
                .filter(|search| !search.over && search.held == held)
                .collect();
            let modes: Vec<Mode> = group.iter().map(|search| search.mode).collect();
            let hold = (!held.is_empty()).then(|| Step::Hold(held.clone()));
            let steps: Vec<Step> = hold
                .into_iter()
                .chain(visit.graph.clone())
                .chain(inner.iter().copied().map(Step::Derive))
                .collect();
            let mut rng = self.rng((visit.label, &steps));
            let outcomes = differentiate(
                visit.base,
                &steps,
                &visit.fill,
                &modes,
                visit.depth,
                &mut rng,
            );
            for (search, outcome) in group.iter_mut().zip(outcomes) {
                let trial = Trial {
                    fill: visit.fill.clone(),
                    ..Trial::new(
                        Claim::Differences,
                        [&steps[..], &[Step::Derive(search.mode)]].concat(),
                    )
                };
                self.conclude(search, &trial, visit, outcome);
                if search.held != held && !search.over && !groups.contains(&search.held) {
                    groups.push(search.held.clone());
                }
            }
        }
    }

    fn conclude(
        &self,
        search: &mut Search,
        trial: &Trial,
        visit: &Visit<'_, 'a>,
        outcome: Outcome,
    ) {
        let Outcome::Fault(fault) = outcome else {
            return search.tally.record(outcome, visit.depth.resolve);
        };
        let verdict = fault.finding.verdict;
        let erred_before = search
            .tally
            .findings()
            .iter()
            .any(|finding| finding.verdict == Verdict::Error);
        let first_order = fault.finding.order() == 1;
        match fault.input {
            // An error at one explored point must not hide a wrong answer at another.
            _ if verdict == Verdict::Error => search.over = visit.label.0 == "given",
            Some((input, _))
                if first_order && search.held.len() + 1 < MOST_FAULTS.min(self.given.wrt.len()) =>
            {
                search.held.push(input)
            }
            _ => search.over = true,
        }
        if verdict != Verdict::Error || !erred_before {
            self.file(&mut search.tally, trial, visit.base, fault);
        }
    }
}
