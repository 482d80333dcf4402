//! The interceptor that writes down calls in place of running them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use super::lower::Lowering;
use super::program::{Node, Program, Target, ValueId};
use super::replay::Replay;
use super::{print, shapes};
use crate::autograd::mode;
use crate::dispatch::{Arg, Interceptor, Operator, intercept};
use crate::error::{bail, ensure};
use crate::symbolic::Origin;
use crate::symbolic::sizes::{self, Definition};
use crate::tensor::Repr;
use crate::transform::level::{Level, Scope};
use crate::{Dim, ErrorKind, Op, Outputs, Result, Shape, Spec, Tensor};

/// The sizes of the inputs that get a symbol.
#[derive(Clone, Copy)]
pub(super) enum Symbolic<'a> {
    All,
    /// For each, the position of an input and a dimension.
    Only(&'a [(usize, i64)]),
}

/// One run of a trace.
pub(super) struct Recorder {
    this: Weak<Self>,
    scope: Scope,
    sizes: sizes::Scope,
    program: RefCell<Program>,
    /// The value of each captured tensor, by its address or, for a number, by what it is.
    constants: RefCell<HashMap<String, ValueId>>,
    /// The results of each call so far, by the call's text.
    calls: RefCell<HashMap<String, Vec<ValueId>>>,
    /// The graph so far on the example, and its number of nodes. It runs only as far as a shape
    /// that depends on data demands.
    example: RefCell<Option<(Replay, usize)>>,
    lowering: Option<Lowering>,
}

impl Recorder {
    pub(super) fn new(lowering: Option<Lowering>) -> Rc<Self> {
        let sizes = sizes::Scope::new();
        let program = RefCell::new(Program {
            sizes: sizes.snapshot(),
            ..Program::default()
        });
        Rc::new_cyclic(|this| Self {
            this: this.clone(),
            scope: Scope::new("trace"),
            sizes,
            program,
            constants: RefCell::default(),
            calls: RefCell::default(),
            example: RefCell::default(),
            lowering,
        })
    }

    /// A recorder, and the inputs to call the function with.
    pub(super) fn of_example(
        example: Vec<Tensor>,
        symbolic: Symbolic<'_>,
    ) -> Result<(Rc<Self>, Vec<Tensor>)> {
        let mut chosen = Vec::new();
        if let Symbolic::Only(dims) = symbolic {
            for &(input, dim) in dims {
                ensure!(
                    input < example.len(),
                    Argument,
                    "there is no input {input}: the argument holds {} tensors",
                    example.len()
                );
                example[input].size(dim)?;
                chosen.push((input, example[input].axis(dim)?));
            }
        }
        let recorder = Self::new(None);
        let mut inputs = Vec::new();
        for (input, tensor) in example.iter().enumerate() {
            tensor.check_live()?;
            let size = |(axis, &size): (usize, &Dim)| match matches!(symbolic, Symbolic::All)
                || chosen.contains(&(input, axis))
            {
                true => recorder.symbol_for(
                    Origin::Input,
                    size,
                    format!("dimension {axis} of input {input}"),
                ),
                false => Ok(size),
            };
            inputs.push(
                recorder.input(
                    tensor,
                    tensor
                        .shape()
                        .iter()
                        .enumerate()
                        .map(size)
                        .collect::<Result<_>>()?,
                )?,
            );
        }
        let replay = Replay::new(&recorder.program.borrow(), &example)?;
        recorder.example.replace(Some((replay, 0)));
        Ok((recorder, inputs))
    }

    fn level(&self) -> &Level {
        self.scope.level()
    }

    /// A new symbol, whose value in the example is `size`.
    pub(super) fn symbol_for(&self, origin: Origin, size: Dim, meaning: String) -> Result<Dim> {
        let Some(example) = sizes::example(size) else {
            bail!(
                Shape,
                "{meaning} has the size {size}, which escaped from its trace"
            );
        };
        Ok(self.sizes.define(origin, Definition { example, meaning }))
    }

    /// Adds an input with the dtype and device of `like`. Inputs come before everything else.
    pub(super) fn input(&self, like: &Tensor, shape: Shape) -> Result<Tensor> {
        let placeholder = Tensor::without_data(Spec::new(shape, like.dtype()), like.device())?;
        let mut program = self.program.borrow_mut();
        program.inputs += 1;
        let id = program.push_value(placeholder, false);
        Ok(self.tracer(&program, id))
    }

    fn tracer(&self, program: &Program, id: ValueId) -> Tensor {
        program.values[id]
            .tensor
            .with_repr(Repr::Traced(self.level().clone(), id))
    }

    /// Runs `body` with its calls recorded.
    pub(super) fn watching<R>(&self, body: impl FnOnce() -> R) -> R {
        match self.this.upgrade() {
            Some(this) => intercept::up_to_level(self.level().id(), this, body),
            None => body(),
        }
    }

    pub(super) fn finish(&self, outputs: &[Tensor]) -> Result<Program> {
        let outputs = outputs
            .iter()
            .map(|output| self.value_of(output))
            .collect::<Result<_>>()?;
        let mut program = Program {
            outputs,
            sizes: self.sizes.snapshot(),
            ..self.program.take()
        };
        program.prune();
        Ok(program)
    }

    /// The value that a tensor is in the graph. One from outside the trace becomes a constant.
    fn value_of(&self, tensor: &Tensor) -> Result<ValueId> {
        tensor.check_live()?;
        if let Repr::Traced(level, id) = tensor.repr()
            && level.id() == self.level().id()
        {
            return Ok(*id);
        }
        let key = match print::number(tensor) {
            Some(number) => format!("{number} {}", tensor.dtype()),
            None => format!("{:p}", tensor.repr()),
        };
        let push = || self.program.borrow_mut().push_value(tensor.clone(), true);
        Ok(*self.constants.borrow_mut().entry(key).or_insert_with(push))
    }

    /// Adds a call to the graph, unless it is there already, and returns its results. `example`
    /// gives results to take the sizes from, if they cannot be told without data.
    pub(super) fn record(
        &self,
        target: &Target,
        args: &[Arg],
        example: &dyn Fn(&Node) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let mut node = Node {
            target: target.clone(),
            args: args
                .iter()
                .map(|arg| arg.map_tensors(&mut Tensor::placeholder))
                .collect(),
            inputs: Arg::tensors(args)
                .iter()
                .map(|tensor| self.value_of(tensor))
                .collect::<Result<_>>()?,
            outputs: Vec::new(),
            is_tracked: mode::records(self.level()),
            needs_data: false,
            releases: Vec::new(),
        };
        let key = print::identity(&node);
        let known = key
            .as_ref()
            .and_then(|key| self.calls.borrow().get(key).cloned());
        let outputs = match known {
            Some(outputs) => outputs,
            None => {
                let results = self.results(&mut node, args, example)?;
                let mut program = self.program.borrow_mut();
                node.outputs = results
                    .iter()
                    .map(|result| program.push_value(result.placeholder(), false))
                    .collect();
                let outputs = node.outputs.clone();
                self.calls
                    .borrow_mut()
                    .extend(key.map(|key| (key, outputs.clone())));
                program.nodes.push(node);
                outputs
            }
        };
        Ok(outputs
            .into_iter()
            .map(|id| self.tracer(&self.program.borrow(), id))
            .collect())
    }

    /// Tensors with the shapes of a node's results.
    fn results(
        &self,
        node: &mut Node,
        args: &[Arg],
        example: &dyn Fn(&Node) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let name = node.name();
        // A plain constant keeps its data, from which the operator may tell a size.
        let plain = &mut |tensor: &Tensor| {
            if tensor.level().is_none() {
                tensor.clone()
            } else {
                tensor.placeholder()
            }
        };
        let args: Vec<Arg> = args.iter().map(|arg| arg.map_tensors(plain)).collect();
        if let Some(results) = shapes::infer(&name, || node.target.call(&args))? {
            return Ok(results);
        }
        node.needs_data = true;
        let unknown = |(output, result): (usize, &Tensor)| {
            let size = |(axis, &size): (usize, &Dim)| {
                self.symbol_for(
                    Origin::Data,
                    size,
                    format!("dimension {axis} of result {output} of `{name}`"),
                )
            };
            let shape: Shape = result
                .shape()
                .iter()
                .enumerate()
                .map(size)
                .collect::<Result<_>>()?;
            Tensor::without_data(Spec::new(shape, result.dtype()), result.device())
        };
        example(node)?.iter().enumerate().map(unknown).collect()
    }

    /// What `node`, which is not yet in the graph, gives in the example.
    pub(super) fn run_example(&self, node: &Node) -> Result<Vec<Tensor>> {
        let (program, mut example) = (self.program.borrow(), self.example.borrow_mut());
        let Some((replay, done)) = &mut *example else {
            let message = format!(
                "a decomposition cannot call `{}`, whose shape depends on data",
                node.name()
            );
            return Err(ErrorKind::Unsupported(message).into());
        };
        for earlier in &program.nodes[*done..] {
            replay.step(&program, earlier, &Node::apply)?;
            *done += 1;
        }
        replay.evaluate(&program, node, &Node::apply)
    }

    fn answer(&self, target: &Target, args: &[Arg]) -> Result<Option<Vec<Tensor>>> {
        match &self.lowering {
            Some(lowering) => lowering.answer(self, target, args),
            None => self
                .record(target, args, &|node| self.run_example(node))
                .map(Some),
        }
    }
}

impl Interceptor for Recorder {
    fn operator(&self, operator: &'static Operator, args: &[Arg]) -> Result<Option<Vec<Tensor>>> {
        // A transform inside the trace runs its rules first, and the trace sees what they call.
        if Arg::tensors(args)
            .iter()
            .any(|tensor| tensor.level_id() > self.level().id())
        {
            return Ok(None);
        }
        self.answer(&Target::Operator(operator), args)
    }

    fn primitive(&self, op: &Op, inputs: &[&Tensor]) -> Result<Option<Outputs>> {
        let args: Vec<Arg> = inputs.iter().map(|&input| input.into()).collect();
        Ok(self
            .answer(&Target::Primitive(op.clone()), &args)?
            .map(Outputs::from))
    }
}
