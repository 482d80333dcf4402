//! Prints a model's parameters as the tree of its modules. What is all alike is folded to a line.

use super::input_result::InputResult;
use super::print::Number;
use super::verdict::Verdict;
use std::fmt;

/// The tree leaves room for a finding on one screen.
const MOST_LINES: usize = 16;

struct Line<'r> {
    depth: usize,
    /// The first and the last of the neighbours that it stands for.
    names: [&'r str; 2],
    /// None for a module whose parts differ, and follow.
    inputs: Vec<&'r InputResult>,
}

fn kind(input: &InputResult) -> (Verdict, bool) {
    (
        input.verdict,
        input.verdict.is_fault() && input.note.is_some(),
    )
}

/// The path of the module's child that holds `name`, given the length of the module's own path.
fn child(name: &str, parent: usize) -> &str {
    let ends = name.match_indices(['.', '[']).map(|it| it.0);
    &name[..ends
        .into_iter()
        .find(|&end| end > parent)
        .unwrap_or(name.len())]
}

fn lines<'r>(inputs: &[&'r InputResult], parent: usize, depth: usize, all: &mut Vec<Line<'r>>) {
    let mut children: Vec<(&str, Vec<&InputResult>)> = Vec::new();
    for input in inputs {
        let name = child(&input.name, parent);
        match children.iter_mut().find(|it| it.0 == name) {
            Some(child) => child.1.push(input),
            None => children.push((name, vec![input])),
        }
    }
    let is_only = children.len() == 1;
    for (name, inputs) in children {
        let is_leaf = inputs.iter().all(|it| it.name == name);
        let is_alike = is_leaf || inputs.iter().all(|it| kind(it) == kind(inputs[0]));
        let names = [name; 2];
        match all.last_mut() {
            // A module that holds nothing but another one needs no line of its own.
            _ if is_only && !is_leaf && (!is_alike || depth == 0) => {
                lines(&inputs, name.len(), depth, all)
            }
            _ if !is_alike => {
                all.push(Line {
                    depth,
                    names,
                    inputs: Vec::new(),
                });
                lines(&inputs, name.len(), depth + 1, all);
            }
            Some(last)
                if last.depth == depth
                    && last.inputs.first().map(|it| kind(it)) == Some(kind(inputs[0])) =>
            {
                last.names[1] = name;
                last.inputs.extend(inputs);
            }
            _ => all.push(Line {
                depth,
                names,
                inputs,
            }),
        }
    }
}

impl Line<'_> {
    fn label(&self) -> String {
        let [first, last] = self.names;
        let tail = &last[last.rfind(['.', '[']).unwrap_or(0)..];
        let indent = "  ".repeat(self.depth);
        match first == last {
            true => format!("{indent}{first}"),
            false => format!("{indent}{first} … {}", tail.trim_start_matches('.')),
        }
    }

    fn summary(&self) -> String {
        let Some(first) = self.inputs.first() else {
            return String::new();
        };
        let most = |of: fn(&InputResult) -> Option<f64>| {
            self.inputs.iter().filter_map(|it| of(it)).reduce(f64::max)
        };
        let detail = match (kind(first), most(|it| it.resolution), most(|it| it.error)) {
            ((Verdict::Pass, _), Some(it), _) => format!(", to {}", Number::short(it, 1)),
            ((Verdict::Fail, false), _, Some(it)) => {
                format!(", off by up to {}", Number::short(it, 2))
            }
            _ => first
                .note
                .as_ref()
                .map(|it| format!(", {it}"))
                .unwrap_or_default(),
        };
        let count = self.inputs.len();
        let plural = if count == 1 { "" } else { "s" };
        format!("{count:>4} tensor{plural:1}  {}{detail}", first.verdict)
    }
}

pub(super) fn write(f: &mut fmt::Formatter<'_>, inputs: &[InputResult]) -> fmt::Result {
    let mut all = Vec::new();
    lines(&Vec::from_iter(inputs), 0, 0, &mut all);
    // The cause lies after the last wrong parameter, so the lines around that one stay.
    let is_wrong = |it: &Line<'_>| it.inputs.iter().any(|it| it.verdict != Verdict::Pass);
    let end = all.iter().rposition(is_wrong).map_or(0, |it| it + 5);
    let end = end.max(MOST_LINES).min(all.len());
    let start = end.saturating_sub(MOST_LINES);
    let width = all[start..end]
        .iter()
        .map(|it| it.label().chars().count())
        .max();
    if start > 0 {
        writeln!(f, "… {start} lines")?;
    }
    for line in &all[start..end] {
        let text = format!(
            "{:1$}  {2}",
            line.label(),
            width.unwrap_or(0),
            line.summary()
        );
        writeln!(f, "{}", text.trim_end())?;
    }
    if end < all.len() {
        writeln!(f, "… {} lines", all.len() - end)?;
    }
    writeln!(f)
}
