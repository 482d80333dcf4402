//! Graphs as text and as DOT.

use std::fmt;

use super::program::{Node, Program, Target, ValueId};
use crate::dispatch::Arg;
use crate::tensor::Repr;
use crate::{Complex, Device, Index, Op, Scalar, Tensor};

/// A tensor's dtype, shape and device, such as `f32[s0, 3]`.
pub(super) struct Type<'a>(pub(super) &'a Tensor);

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.0.dtype(), self.0.shape())?;
        if self.0.device() == Device::CPU {
            Ok(())
        } else {
            write!(f, " on {}", self.0.device())
        }
    }
}

/// A number, in a form that tells every two values apart.
fn scalar(value: Scalar) -> String {
    match value {
        Scalar::Complex(value) => format!("({:?}, {:?}i)", value.re, value.im),
        other => other.to_string(),
    }
}

/// The value of a plain 0-d tensor on the default device.
pub(super) fn number(tensor: &Tensor) -> Option<String> {
    if tensor.rank() > 0
        || tensor.device() != Device::CPU
        || !matches!(tensor.repr(), Repr::Dense(..))
    {
        return None;
    }
    let value = match tensor.dtype() {
        dtype if dtype.is_complex() => tensor.item::<Complex<f64>>().map(Scalar::from),
        dtype if dtype.is_float() => tensor.item::<f64>().map(Scalar::from),
        _ => tensor.item::<i64>().map(Scalar::from),
    };
    value.ok().map(scalar)
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn index(index: &Index, next: &mut dyn FnMut() -> String) -> String {
    let bound = |bound: &Option<i64>| bound.map(|bound| bound.to_string()).unwrap_or_default();
    match index {
        Index::At(position) => position.to_string(),
        Index::Slice {
            start,
            stop,
            step: 1,
        } => format!("{}:{}", bound(start), bound(stop)),
        Index::Slice { start, stop, step } => format!("{}:{}:{step}", bound(start), bound(stop)),
        Index::Tensor(_) => next(),
        Index::NewAxis => "None".into(),
        Index::Ellipsis => "...".into(),
    }
}

/// An argument, with `next()` for each of its tensors.
fn argument(arg: &Arg, next: &mut dyn FnMut() -> String) -> String {
    match arg {
        Arg::Tensor(_) => next(),
        Arg::Tensors(tensors) => format!("[{}]", list(tensors.iter().map(|_| next()))),
        Arg::Indices(indices) => {
            format!("[{}]", list(indices.iter().map(|each| index(each, next))))
        }
        Arg::Scalar(value) => scalar(*value),
        other => other.to_string(),
    }
}

/// A primitive's name, and in braces what its `Debug` shows beyond the name of its type.
fn primitive(op: &Op) -> String {
    let debug = format!("{op:?}");
    let parameters = debug
        .find(['(', '{'])
        .and_then(|open| debug.get(open + 1..debug.len() - 1));
    parameters.map_or_else(
        || op.name().to_owned(),
        |parameters| format!("{}{{{}}}", op.name(), parameters.trim()),
    )
}

/// A call, with keywords for what is no tensor, and without the arguments left at their defaults.
fn call(node: &Node, name: &dyn Fn(ValueId) -> String) -> String {
    let mut inputs = node.inputs.iter().map(|&id| name(id));
    let operator = match &node.target {
        Target::Operator(operator) => operator,
        Target::Primitive(op) => return format!("{}({})", primitive(op), list(inputs)),
    };
    let (mut shown, mut by_position) = (Vec::new(), true);
    for (parameter, arg) in operator.parameters.iter().zip(&node.args) {
        let text = argument(arg, &mut || inputs.next().unwrap_or_default());
        let is_default = parameter
            .default
            .is_some_and(|default| argument(&default(), &mut String::new) == text);
        let takes_tensor = (parameter.accepts)(&Arg::Tensors(Vec::new()))
            || !Arg::tensors(std::slice::from_ref(arg)).is_empty();
        by_position &= !is_default && (takes_tensor || matches!(parameter.name, "input" | "other"));
        match (by_position, is_default) {
            (true, _) => shown.push(text),
            (false, false) => shown.push(format!("{}={text}", parameter.name)),
            (false, true) => {}
        }
    }
    format!("{}({})", operator.name(), shown.join(", "))
}

/// A text that two nodes share only if they compute the same. A user's primitive has none, since
/// its `Debug` need not show all that it depends on.
pub(super) fn identity(node: &Node) -> Option<String> {
    let target = match &node.target {
        Target::Operator(_) => String::new(),
        Target::Primitive(op) => op
            .is_built_in()
            .then(|| format!("{} {op:?}", op.type_name()))?,
    };
    Some(format!(
        "{target} {} {}",
        call(node, &|id| format!("%{id}")),
        node.is_tracked
    ))
}

/// The names of a graph's values: `x0` for an input, `c0` for a constant, `%0` for a result.
/// A constant that is one number is shown as that number.
struct Names(Vec<String>);

impl Names {
    fn new(program: &Program) -> Self {
        let (mut constants, mut results) = (0.., 0..);
        let name = |(id, value): (usize, &super::program::Value)| match (
            id < program.inputs,
            value.is_constant,
        ) {
            (true, _) => format!("x{id}"),
            (_, true) => number(&value.tensor)
                .unwrap_or_else(|| format!("c{}", constants.next().unwrap_or(0))),
            _ => format!("%{}", results.next().unwrap_or(0)),
        };
        Self(program.values.iter().enumerate().map(name).collect())
    }

    fn declared(&self, program: &Program, ids: impl IntoIterator<Item = ValueId>) -> String {
        list(
            ids.into_iter()
                .map(|id| format!("{}: {}", self.0[id], Type(&program.values[id].tensor))),
        )
    }

    fn call(&self, node: &Node) -> String {
        format!(
            "{}{}",
            if node.is_tracked { "" } else { "no_grad " },
            call(node, &|id| self.0[id].clone())
        )
    }
}

impl Program {
    /// The constants that are not shown as a number.
    fn named_constants(&self) -> impl Iterator<Item = ValueId> {
        (0..self.values.len())
            .filter(|&id| self.values[id].is_constant && number(&self.values[id].tensor).is_none())
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Names::new(self);
        writeln!(f, "graph({}) {{", names.declared(self, 0..self.inputs))?;
        for guard in &self.sizes.guards {
            writeln!(f, "  guard {guard}")?;
        }
        for id in self.named_constants() {
            writeln!(f, "  const {}", names.declared(self, [id]))?;
        }
        for node in &self.nodes {
            writeln!(
                f,
                "  {} = {}",
                names.declared(self, node.outputs.iter().copied()),
                names.call(node)
            )?;
        }
        write!(
            f,
            "  return {}\n}}",
            list(self.outputs.iter().map(|&id| names.0[id].clone()))
        )
    }
}

/// A graph in the DOT language: a box for each node, and an edge for each use of a value.
pub(super) struct Dot<'a>(pub(super) &'a Program);

fn quoted(lines: &[String]) -> String {
    let escaped: Vec<String> = lines
        .iter()
        .map(|line| line.replace('\\', "\\\\").replace('"', "\\\""))
        .collect();
    format!("\"{}\"", escaped.join("\\n"))
}

impl fmt::Display for Dot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (program, names) = (self.0, Names::new(self.0));
        // The vertex that each value comes from. A number is part of its user's label.
        let mut vertices = vec![None; program.values.len()];
        writeln!(f, "digraph {{")?;
        if !program.sizes.guards.is_empty() {
            let guards: Vec<String> = program
                .sizes
                .guards
                .iter()
                .map(|guard| format!("guard {guard}"))
                .collect();
            writeln!(f, "  label={};", quoted(&guards))?;
        }
        for id in (0..program.inputs).chain(program.named_constants()) {
            writeln!(
                f,
                "  {} [label={}];",
                names.0[id],
                quoted(&[names.declared(program, [id])])
            )?;
            vertices[id] = Some(names.0[id].clone());
        }
        let mut vertex = |name: String,
                          label: &[String],
                          shape: &str,
                          inputs: &[ValueId],
                          outputs: &[ValueId]| {
            writeln!(f, "  {name} [shape={shape}, label={}];", quoted(label))?;
            inputs
                .iter()
                .flat_map(|&id| &vertices[id])
                .try_for_each(|source| writeln!(f, "  {source} -> {name};"))?;
            outputs
                .iter()
                .for_each(|&id| vertices[id] = Some(name.clone()));
            Ok(())
        };
        for (position, node) in program.nodes.iter().enumerate() {
            let label = [
                names.call(node),
                names.declared(program, node.outputs.iter().copied()),
            ];
            vertex(
                format!("n{position}"),
                &label,
                "box",
                &node.inputs,
                &node.outputs,
            )?;
        }
        for (position, &id) in program.outputs.iter().enumerate() {
            vertex(
                format!("y{position}"),
                &[format!("return {}", names.0[id])],
                "ellipse",
                &[id],
                &[],
            )?;
        }
        writeln!(f, "}}")
    }
}
