//! Running a graph, and holding its inputs to what it was traced for.

use std::collections::BTreeMap;

use super::print::Type;
use super::program::{Node, Program, Target, ValueId};
use crate::dispatch::Arg;
use crate::error::{bail, ensure};
use crate::symbolic::{Guard, Symbol};
use crate::{Dim, ErrorKind, Result, Tensor, no_grad};

/// Makes the call of a node, given its target and arguments with their sizes filled in.
pub(super) type Apply<'a> = &'a dyn Fn(&Node, &Target, &[Arg]) -> Result<Vec<Tensor>>;

/// The state of one run.
pub(super) struct Replay {
    values: Vec<Option<Tensor>>,
    symbols: BTreeMap<Symbol, Dim>,
}

impl Program {
    pub(super) fn run(&self, inputs: &[Tensor], apply: Apply<'_>) -> Result<Vec<Tensor>> {
        let mut replay = Replay::new(self, inputs)?;
        let mut unchecked = replay.check(self, self.sizes.guards.iter().collect())?;
        for node in &self.nodes {
            replay.step(self, node, apply)?;
            if node.needs_data {
                unchecked = replay.check(self, unchecked)?;
            }
        }
        self.outputs
            .iter()
            .map(|&id| replay.value(self, id))
            .collect()
    }
}

impl Replay {
    pub(super) fn new(program: &Program, inputs: &[Tensor]) -> Result<Self> {
        ensure!(
            inputs.len() == program.inputs,
            Guard,
            "the graph takes {} tensors, got {}",
            program.inputs,
            inputs.len()
        );
        let mut replay = Self {
            values: Vec::new(),
            symbols: BTreeMap::new(),
        };
        for (id, input) in inputs.iter().enumerate() {
            input.check_live()?;
            let traced = Type(&program.values[id].tensor);
            ensure!(
                replay.store(program, id, input),
                Guard,
                "input {id} is {}, but the graph was traced for {traced}",
                Type(input)
            );
        }
        Ok(replay)
    }

    fn value(&self, program: &Program, id: ValueId) -> Result<Tensor> {
        let constant = program.values[id]
            .is_constant
            .then(|| &program.values[id].tensor);
        let value = constant.or_else(|| self.values.get(id)?.as_ref());
        let value = value.ok_or_else(|| {
            ErrorKind::Argument("the graph uses a value that it has not computed".into())
        })?;
        value.check_live()?;
        Ok(value.clone())
    }

    /// What a symbol of the graph, or of a trace around it, is in this run.
    fn symbol(&self, program: &Program, symbol: Symbol) -> Dim {
        match self.symbols.get(&symbol) {
            Some(&size) => size,
            None if program.sizes.is_outer(symbol) => program.sizes.size_of(symbol),
            None => Dim::INVALID,
        }
    }

    fn resolve(&self, program: &Program, size: Dim) -> Dim {
        program.sizes.own(size).map_or(size, |size| {
            size.evaluate(&|symbol| self.symbol(program, symbol))
        })
    }

    /// Keeps `tensor` as a value, and says whether it is what the graph expects there. A symbol
    /// that is met for the first time takes the size that it finds.
    fn store(&mut self, program: &Program, id: ValueId, tensor: &Tensor) -> bool {
        self.values.resize(program.values.len(), None);
        self.values[id] = Some(tensor.clone());
        let traced = &program.values[id].tensor;
        let mut fits = |(&expected, &size): (&Dim, &Dim)| match program
            .sizes
            .own(expected)
            .and_then(|own| own.as_symbol())
        {
            Some(symbol) => self.symbols.entry(symbol).or_insert(size).guard_eq(size),
            None => self.resolve(program, expected).guard_eq(size),
        };
        (traced.dtype(), traced.device(), traced.rank())
            == (tensor.dtype(), tensor.device(), tensor.rank())
            && traced.shape().iter().zip(tensor.shape()).all(&mut fits)
    }

    /// Checks the guards whose symbols have values, and returns the others.
    fn check<'a>(&self, program: &Program, guards: Vec<&'a Guard>) -> Result<Vec<&'a Guard>> {
        let has_value =
            |symbol: &Symbol| self.symbols.contains_key(symbol) || program.sizes.is_outer(*symbol);
        let (ready, waiting): (Vec<_>, Vec<_>) = guards
            .into_iter()
            .partition(|guard| guard.symbols().iter().all(has_value));
        let Some(broken) = ready
            .into_iter()
            .find(|guard| !guard.holds(&|symbol| self.symbol(program, symbol)))
        else {
            return Ok(waiting);
        };
        let describe = |symbol: Symbol| {
            let meaning = program
                .sizes
                .symbols
                .get(&symbol)
                .map_or("from an outer trace", |known| &known.meaning);
            format!("{symbol} ({meaning}) is {}", self.symbol(program, symbol))
        };
        let values: Vec<String> = broken.symbols().into_iter().map(describe).collect();
        bail!(
            Guard,
            "the graph holds only if {broken}, which {} relied on, but {}",
            broken.source(),
            values.join(" and ")
        )
    }

    /// The results of `node`.
    pub(super) fn evaluate(
        &self,
        program: &Program,
        node: &Node,
        apply: Apply<'_>,
    ) -> Result<Vec<Tensor>> {
        let inputs = node
            .inputs
            .iter()
            .map(|&id| self.value(program, id))
            .collect::<Result<Vec<_>>>()?;
        let resolve = |size| self.resolve(program, size);
        let args: Vec<Arg> = Arg::with_tensors(&node.args, inputs)
            .iter()
            .map(|arg| arg.map_sizes(&resolve))
            .collect();
        let call = || apply(node, &node.target.map_sizes(&resolve), &args);
        if node.is_tracked {
            call()
        } else {
            no_grad(call)
        }
    }

    /// Runs `node`. Later nodes were recorded for results of certain shapes, so it must give those.
    pub(super) fn step(&mut self, program: &Program, node: &Node, apply: Apply<'_>) -> Result<()> {
        let results = self.evaluate(program, node, apply)?;
        let (given, expected) = (results.len(), node.outputs.len());
        ensure!(
            given == expected,
            Guard,
            "`{node:?}` gave {given} results, where the graph has {expected}"
        );
        for (&id, result) in node.outputs.iter().zip(&results) {
            let traced = Type(&program.values[id].tensor);
            ensure!(
                self.store(program, id, result),
                Guard,
                "`{node:?}` gave {}, where the graph has {traced}",
                Type(result)
            );
        }
        node.releases.iter().for_each(|&id| self.values[id] = None);
        Ok(())
    }
}
