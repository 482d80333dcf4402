//! Makes a failing program small: one operator if that shows a fault, else the fewest that do.

use super::judge::alone;
use super::simpler::simpler;
use super::{Judge, Subject};
use crate::{Error, Fault};
use gradvet_catalog::Operand;
use gradvet_check::{Array, Check, Finding, Verdict};

/// How many simpler programs are judged at most.
const BUDGET: usize = 150;

/// The smallest form of `finding`, which `subject` shows.
pub(super) fn shrunk(
    judge: &Judge<'_>,
    subject: Subject,
    finding: Finding,
) -> Result<Fault, Error> {
    let (subject, finding) = fewest_steps(judge, subject, finding)?;
    let (subject, finding) = one_step(judge, &subject, &finding)?.unwrap_or((subject, finding));
    let mut smaller = judge
        .shrunk_result(&subject, finding.check)?
        .findings
        .into_iter();
    let smaller = smaller.find(|it| it.verdict == finding.verdict);
    Ok(judge.fault(&subject, smaller.unwrap_or(finding)))
}

/// The finding of `check` on `subject` that has this verdict.
fn shown(
    judge: &Judge<'_>,
    subject: &Subject,
    check: Check,
    verdict: Verdict,
) -> Result<Option<Finding>, Error> {
    let mut findings = judge.result(subject, check)?.findings.into_iter();
    Ok(findings.find(|it| it.verdict == verdict))
}

fn fewest_steps(
    judge: &Judge<'_>,
    mut subject: Subject,
    mut finding: Finding,
) -> Result<(Subject, Finding), Error> {
    let results = |it: &Subject| judge.validator.results(&it.program, &it.arrays());
    let mut left = BUDGET;
    'smaller: while let Some(known) = results(&subject) {
        let candidates = simpler(&subject, &known).into_iter();
        for candidate in candidates.filter(|it| results(it).is_some()).take(left) {
            left -= 1;
            if let Some(again) = shown(judge, &candidate, finding.check, finding.verdict)? {
                (subject, finding) = (candidate, again);
                continue 'smaller;
            }
        }
        break;
    }
    Ok((subject, finding))
}

/// A step that fails alone, in the lowest check. The other steps may only have given it a layout.
fn one_step(
    judge: &Judge<'_>,
    subject: &Subject,
    finding: &Finding,
) -> Result<Option<(Subject, Finding)>, Error> {
    let Subject { program, inputs } = subject;
    let Some(results) = judge.validator.results(program, &subject.arrays()) else {
        return Ok(None);
    };
    let value = |operand: &Operand| match *operand {
        Operand::Result(step, at) => results[step].get(at),
        Operand::Input(at) => inputs.get(at).map(|it| &it.array),
        _ => None,
    };
    let lower = [Check::Value, Check::Reverse, Check::Forward].into_iter();
    for check in lower
        .filter(|it| *it < finding.check)
        .chain([finding.check, Check::Layout])
    {
        for (at, step) in program.steps.iter().enumerate() {
            let operands: Vec<Array> = step.operands.iter().filter_map(value).cloned().collect();
            let mut single = alone(step, &operands, 0);
            let read = program.steps.iter().flat_map(|it| &it.operands);
            let read: Vec<_> = read.chain(&program.outputs).collect();
            let outputs =
                (0..results[at].len()).filter(|&k| read.contains(&&Operand::Result(at, k)));
            single.program.outputs = outputs.map(|k| Operand::Result(0, k)).collect();
            if let Some(found) = shown(judge, &single, check, finding.verdict)? {
                return Ok(Some((single, found)));
            }
        }
    }
    Ok(None)
}
