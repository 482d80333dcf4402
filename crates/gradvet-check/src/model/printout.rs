//! A report as text: each cause once, then the verdicts and one line that sums them up.

use super::finding::Finding;
use super::print::Number;
use super::report::{CheckResult, Report, Skipped};
use super::tree;
use std::fmt;

/// A model's report shows this many findings in full, so that it fits a screen.
const IN_FULL: usize = 2;

/// Whether a reader who has mended `first` is likely to have mended `second` too.
fn has_one_cause(first: &Finding, second: &Finding) -> bool {
    let is_known = first.location.is_some() || first.cause.is_some();
    let is_alike = match first.location {
        Some(_) => first.is_librarys() == second.is_librarys(),
        None => first.check != second.check && first.advice.first() == second.advice.first(),
    };
    is_known && is_alike && first.location == second.location
}

impl Report {
    fn write_causes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest: Vec<&Finding> = self.findings().collect();
        while !rest.is_empty() {
            let first = rest.remove(0);
            match first.is_librarys() && first.location.is_some() {
                true => writeln!(f, "{}", first.in_brief(0))?,
                false => writeln!(f, "{first}")?,
            }
            let echoes = rest.extract_if(.., |it| has_one_cause(first, it));
            let mut checks: Vec<_> = echoes.map(|it| it.check.name()).collect();
            checks.retain(|&it| it != first.check.name());
            checks.dedup();
            if !checks.is_empty() {
                writeln!(f, "  The same cause fails {}.", checks.join(", "))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn write_model(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, finding) in self.findings().enumerate() {
            let verdict = finding.verdict.name().to_uppercase();
            match &finding.location {
                Some(location) if number >= IN_FULL => writeln!(f, "{verdict}  in {location}")?,
                _ => writeln!(f, "{}\n", finding.in_brief(4))?,
            }
        }
        tree::write(f, self.inputs())
    }

    fn write_summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.findings().count();
        f.write_str(if self.ok() { "ok" } else { "not ok: " })?;
        match (count, self.too_coarse()) {
            _ if self.ok() => {}
            (0, Some((resolution, required))) => {
                let [resolution, required] = [resolution, required].map(|it| Number::short(it, 2));
                write!(f, "judged to {resolution}, but {required} is required")?;
            }
            (0, _) if self.whole_model => f.write_str("not every gradient could be judged")?,
            (0, _) => f.write_str("no derivative could be judged at the given input")?,
            (1, _) => f.write_str("1 finding")?,
            _ => write!(f, "{count} findings")?,
        }
        if count > 0 && self.findings().all(Finding::is_librarys) {
            f.write_str(", all the library's")?;
        }
        f.write_str(if self.partial { " (partial)" } else { "" })
    }
}

fn write_verdict(f: &mut fmt::Formatter<'_>, result: &CheckResult) -> fmt::Result {
    write!(f, "{:14}{}", result.check, result.verdict)?;
    if let Some(resolution) = result.resolution.map(|it| Number::short(it, 1)) {
        write!(f, ", to a relative error of {resolution}")?;
    }
    match (result.points_judged, result.points_unresolved) {
        (0, 0) => writeln!(f),
        (judged, 0) => writeln!(f, "   ({judged} explored points judged)"),
        (judged, left) => writeln!(f, "   ({judged} explored points judged, {left} unresolved)"),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.whole_model {
            true => self.write_model(f)?,
            false => self.write_causes(f)?,
        }
        let mut notes = Vec::new();
        for result in &self.results {
            write_verdict(f, result)?;
            for note in &result.notes {
                if !notes.contains(&note) {
                    notes.push(note);
                    writeln!(f, "{:14}{note}", "")?;
                }
            }
        }
        for Skipped { name, reason } in &self.skipped {
            writeln!(f, "{:14}{name}: {reason}", "skipped")?;
        }
        self.write_summary(f)
    }
}
