//! The programs that are one edit simpler than a given one.

use super::Subject;
use gradvet_catalog::{Operand, Program};
use gradvet_check::{Array, Input};

/// Every simpler program, the shortest first. `results` are the outputs of the subject's steps.
pub(super) fn simpler(subject: &Subject, results: &[Vec<Array>]) -> Vec<Subject> {
    let Program { steps, outputs, .. } = &subject.program;
    let mut all = Vec::new();
    let mut edit = |change: &dyn Fn(&mut Subject)| {
        let mut edited = subject.clone();
        change(&mut edited);
        all.push(pruned(edited));
    };
    for &chosen in outputs {
        edit(&|it| it.program.outputs = vec![chosen]);
        edit(&|it| it.program.outputs.retain(|&output| output != chosen));
    }
    for (at, step) in steps.iter().enumerate() {
        for (index, array) in results[at].iter().enumerate() {
            let result = Operand::Result(at, index);
            // A step gives way to a new input that holds its result, or to one of its operands.
            edit(&|it| {
                replace(&mut it.program, result, Operand::Input(it.inputs.len()));
                it.inputs.push(Input::new("", array.contiguous()));
            });
            for &operand in &step.operands {
                edit(&|it| replace(&mut it.program, result, operand));
            }
        }
        // Its operands become outputs in its place.
        edit(&|it| {
            let is_its =
                |output: &Operand| matches!(*output, Operand::Result(step, _) if step == at);
            it.program.outputs.retain(|output| !is_its(output));
            it.program.outputs.extend(&step.operands);
        });
        edit(&|it| it.program.steps[at].variant.form = None);
    }
    all.retain(|it| !it.program.outputs.is_empty() && size(it) < size(subject));
    all.sort_by_key(size);
    all.dedup_by(|a, b| a.program == b.program);
    all
}

fn size(subject: &Subject) -> [usize; 3] {
    let Program { steps, outputs, .. } = &subject.program;
    let in_place = steps.iter().filter(|it| it.is_in_place()).count();
    [steps.len(), in_place, outputs.len()]
}

fn operands(program: &mut Program) -> impl Iterator<Item = &mut Operand> {
    let read = program.steps.iter_mut().flat_map(|it| &mut it.operands);
    read.chain(&mut program.outputs)
}

fn replace(program: &mut Program, old: Operand, new: Operand) {
    operands(program)
        .filter(|it| **it == old)
        .for_each(|it| *it = new);
}

/// `subject` without the steps and the inputs that its outputs do not need.
fn pruned(subject: Subject) -> Subject {
    let Subject {
        mut program,
        inputs,
    } = subject;
    program
        .outputs
        .retain(|it| matches!(it, Operand::Result(..)));
    program.outputs.sort();
    program.outputs.dedup();
    let (mut steps, mut used) = (vec![false; program.steps.len()], vec![false; inputs.len()]);
    let mut needed = program.outputs.clone();
    while let Some(operand) = needed.pop() {
        match operand {
            Operand::Input(at) => used[at] = true,
            Operand::Result(at, _) if !steps[at] => {
                steps[at] = true;
                needed.extend(&program.steps[at].operands);
            }
            _ => {}
        }
    }
    let place = |kept: &[bool], at: usize| kept[..at].iter().filter(|it| **it).count();
    let mut kept = steps.iter();
    program.steps.retain(|_| kept.next() == Some(&true));
    for operand in operands(&mut program) {
        match operand {
            Operand::Input(at) => *at = place(&used, *at),
            Operand::Result(at, _) => *at = place(&steps, *at),
            _ => {}
        }
    }
    let inputs = inputs.into_iter().zip(&used).filter(|it| *it.1).enumerate();
    let inputs = inputs.map(|(at, (mut input, _))| {
        input.name = Operand::Input(at).to_string();
        input
    });
    Subject {
        program,
        inputs: inputs.collect(),
    }
}
