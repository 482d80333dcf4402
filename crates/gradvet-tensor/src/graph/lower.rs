//! Lowering: tracing a graph's replay, with each operator replaced by its decomposition.

use std::cell::RefCell;

use super::program::{Node, Program, Target};
use super::record::Recorder;
use crate::decompose::{Decomposition, is_core};
use crate::dispatch::{Arg, intercept};
use crate::symbolic::{Origin, allow_concrete_sizes};
use crate::{Decompositions, Dim, ErrorKind, Result, Shape, Spec, Tensor};

/// What a [`Recorder`] needs in order to lower what it records.
pub(super) struct Lowering {
    table: Decompositions,
    /// The decompositions that are running, outermost first.
    running: RefCell<Vec<String>>,
}

/// The decomposition that replaces a call, and its arguments.
fn replacement<'a>(
    table: &'a Decompositions,
    target: &Target,
    args: &[Arg],
) -> Option<(&'a Decomposition, Vec<Arg>)> {
    match target {
        Target::Operator(operator) => Some((table.of_operator(operator)?, args.to_vec())),
        Target::Primitive(op) => table.of_primitive(op, args),
    }
}

impl Lowering {
    /// The results of a call, or `None` for an operator whose definition is to be traced.
    pub(super) fn answer(
        &self,
        recorder: &Recorder,
        target: &Target,
        args: &[Arg],
    ) -> Result<Option<Vec<Tensor>>> {
        match (replacement(&self.table, target, args), target) {
            (Some((decomposition, args)), _) => {
                self.expand(recorder, decomposition, &args).map(Some)
            }
            (None, Target::Operator(operator)) if !is_core(&operator.name()) => Ok(None),
            (None, _) => recorder
                .record(target, args, &|node| recorder.run_example(node))
                .map(Some),
        }
    }

    fn expand(
        &self,
        recorder: &Recorder,
        decomposition: &Decomposition,
        args: &[Arg],
    ) -> Result<Vec<Tensor>> {
        let name = decomposition.name().to_owned();
        let start = self
            .running
            .borrow()
            .iter()
            .position(|running| *running == name);
        if let Some(start) = start {
            return Err(
                ErrorKind::Cycle([&self.running.borrow()[start..], &[name]].concat()).into(),
            );
        }
        self.running.borrow_mut().push(name);
        let results = recorder.watching(|| decomposition.call(args));
        self.running.borrow_mut().pop();
        results
    }
}

/// The value that a size of `program` had in its example.
fn example_size(program: &Program, size: Dim) -> Option<(Dim, String)> {
    let definition = program
        .sizes
        .symbols
        .get(&program.sizes.own(size)?.as_symbol()?)?;
    Some((definition.example.into(), definition.meaning.clone()))
}

/// Tensors with the shapes that a node's results had in the example.
fn example_results(program: &Program, node: &Node) -> Result<Vec<Tensor>> {
    let result = |&id: &usize| {
        let traced = &program.values[id].tensor;
        let shape = traced
            .to_shape()
            .map(&|size| example_size(program, size).map_or(size, |(size, _)| size));
        Tensor::without_data(Spec::new(shape, traced.dtype()), traced.device())
    };
    node.outputs.iter().map(result).collect()
}

pub(super) fn lower(program: &Program, table: &Decompositions) -> Result<Program> {
    let recorder = Recorder::new(Some(Lowering {
        table: table.clone(),
        running: RefCell::default(),
    }));
    let size = |&size: &Dim| match example_size(program, size) {
        Some((example, meaning)) => recorder.symbol_for(Origin::Input, example, meaning),
        None => Ok(size),
    };
    let mut inputs = Vec::new();
    for input in &program.values[..program.inputs] {
        inputs.push(
            recorder.input(
                &input.tensor,
                input
                    .tensor
                    .shape()
                    .iter()
                    .map(size)
                    .collect::<Result<Shape>>()?,
            )?,
        );
    }
    let apply = |node: &Node, target: &Target, args: &[Arg]| {
        let is_replaced =
            matches!(target, Target::Primitive(_)) && replacement(table, target, args).is_some();
        match node.needs_data && !is_replaced {
            true => recorder.record(target, args, &|_| example_results(program, node)),
            false => target.call(args),
        }
    };
    // The graph's own nodes may rely on sizes: its guards say which.
    let replay = || allow_concrete_sizes(|| recorder.watching(|| program.run(&inputs, &apply)));
    recorder.finish(&intercept::alone(replay)?)
}
