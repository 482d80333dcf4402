//! The report as one self-contained web page. The template escapes every text.

use super::heat_map::HeatMap;
use super::printable;
use crate::{Distinct, Outcome, Report, Test};
use askama::Template;
use gradvet_check::{Check, DType, Verdict};
use std::collections::{BTreeMap, BTreeSet};

/// What a cell of the matrix can show, from the least pressing to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Skipped,
    Unsupported,
    Pass,
    Inconclusive,
    Known,
    Error,
    Fail,
}

impl State {
    const ALL: [Self; 7] = [
        Self::Fail,
        Self::Error,
        Self::Known,
        Self::Inconclusive,
        Self::Pass,
        Self::Unsupported,
        Self::Skipped,
    ];

    fn of(outcome: &Outcome) -> Self {
        match outcome.verdict {
            _ if outcome.expected.is_some() => Self::Known,
            Verdict::Fail => Self::Fail,
            Verdict::Error => Self::Error,
            Verdict::Pass => Self::Pass,
            Verdict::Inconclusive => Self::Inconclusive,
            _ => Self::Unsupported,
        }
    }

    /// Its name, and the sign that tells it apart without colour.
    fn looks(self) -> (&'static str, &'static str) {
        match self {
            Self::Fail => ("fail", "✕"),
            Self::Error => ("error", "!"),
            Self::Known => ("known", "◆"),
            Self::Inconclusive => ("inconclusive", "?"),
            Self::Pass => ("pass", "✓"),
            Self::Unsupported => ("unsupported", "–"),
            Self::Skipped => ("skipped", "»"),
        }
    }

    fn name(self) -> &'static str {
        self.looks().0
    }

    fn sign(self) -> &'static str {
        self.looks().1
    }
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    totals: Vec<(State, usize)>,
    checks: BTreeSet<Check>,
    dtypes: BTreeSet<DType>,
    families: BTreeSet<&'a str>,
    rows: Vec<Row<'a>>,
    cards: Vec<Card<'a>>,
    lists: Vec<(&'static str, &'a BTreeSet<String>)>,
}

struct Row<'a> {
    op: &'a str,
    family: &'a str,
    cells: Vec<Option<Cell>>,
}

struct Cell {
    state: State,
    /// `f64:pass f32:fail`, from which the page's filters work.
    states: String,
    /// The card of its first finding.
    card: Option<usize>,
}

struct Card<'a> {
    distinct: Distinct<'a>,
    state: State,
    dtypes: String,
    heat_map: Option<HeatMap>,
    reproduction: String,
}

impl Report {
    /// The report as a web page that needs nothing else, and no network.
    pub fn to_html(&self) -> String {
        let cards = self.cards();
        let checks = self.states().map(|(test, _)| test.check).collect();
        let count = |state| (state, self.states().filter(|it| it.1 == state).count());
        let reached = &self.decompositions;
        let mut lists = vec![
            ("Decompositions that ran", &reached.ran),
            ("Decompositions that never ran", &reached.never_ran),
            (
                "Dispatched operators with no decomposition",
                &reached.missing,
            ),
        ];
        lists.retain(|(_, names)| !names.is_empty());
        let rows = self.rows(&checks, &cards);
        let page = Page {
            report: self,
            totals: State::ALL.map(count).into(),
            dtypes: self.states().map(|(test, _)| test.dtype).collect(),
            families: rows.iter().map(|row| row.family).collect(),
            checks,
            rows,
            cards,
            lists,
        };
        printable(&page.to_string().replace('\r', ""))
    }

    fn states(&self) -> impl Iterator<Item = (&Test, State)> {
        let ran = self.results.iter().map(|it| (&it.test, State::of(it)));
        ran.chain(self.skipped.iter().map(|it| (&it.test, State::Skipped)))
    }

    /// A row for each operator, the most pressing first.
    fn rows(&self, checks: &BTreeSet<Check>, cards: &[Card<'_>]) -> Vec<Row<'_>> {
        let mut matrix: BTreeMap<&str, BTreeMap<Check, BTreeMap<DType, State>>> = BTreeMap::new();
        for (test, state) in self.states() {
            let cell = matrix.entry(&test.op).or_default().entry(test.check);
            cell.or_default().insert(test.dtype, state);
        }
        let mut first_cards = BTreeMap::new();
        for (index, card) in cards.iter().enumerate().rev() {
            let tests = card.distinct.outcomes().map(|it| &it.test);
            first_cards.extend(tests.map(|test| ((&*test.op, test.check), index)));
        }
        let named = self.results.iter().filter(|it| !it.family.is_empty());
        let families: BTreeMap<&str, &str> = named.map(|it| (&*it.test.op, &*it.family)).collect();
        let mut rows = Vec::new();
        for (op, by_check) in matrix {
            let cell = |check: &Check| {
                let states = by_check.get(check)?;
                let pairs = states
                    .iter()
                    .map(|(dtype, it)| format!("{dtype}:{}", it.name()));
                Some(Cell {
                    state: *states.values().max()?,
                    states: pairs.collect::<Vec<_>>().join(" "),
                    card: first_cards.get(&(op, *check)).copied(),
                })
            };
            rows.push(Row {
                op,
                family: families.get(op).copied().unwrap_or("other"),
                cells: checks.iter().map(cell).collect(),
            });
        }
        rows.sort_by_cached_key(|row| {
            let worst = row.cells.iter().flatten().map(|cell| cell.state).max();
            (
                std::cmp::Reverse(worst.max(Some(State::Inconclusive))),
                row.family,
            )
        });
        rows
    }

    fn cards(&self) -> Vec<Card<'_>> {
        let known = Distinct::among(self.results.iter().filter(|it| it.expected.is_some()));
        let all = self.distinct().into_iter().chain(known);
        all.map(|distinct| self.card(distinct)).collect()
    }

    fn card<'a>(&'a self, distinct: Distinct<'a>) -> Card<'a> {
        let finding = &distinct.fault.finding;
        let dtypes = distinct.outcomes().map(|it| it.test.dtype.name());
        // JSON on one line holds no line that could end the here-document.
        let case = serde_json::to_string(&distinct.case(self)).expect("a case is JSON");
        Card {
            state: match State::of(distinct.outcome) {
                State::Fail if finding.verdict == Verdict::Error => State::Error,
                state => state,
            },
            dtypes: Vec::from_iter(BTreeSet::from_iter(dtypes)).join(" "),
            heat_map: finding.comparison.as_ref().and_then(HeatMap::new),
            reproduction: format!("gradvet replay - <<'CASE'\n{case}\nCASE"),
            distinct,
        }
    }
}
