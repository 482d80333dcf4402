//! The `trace` check: a graph replays to the eager result, and holds canonical names.

use std::sync::LazyLock;

use super::judge::{BackwardPass, Body, Judge, tensors_of};
use gradvet_catalog::Catalog;
use gradvet_check::{CallError, Input, Verdict};
use gradvet_tensor::{Graph, Node, Result, Tensor, dispatch, trace};

pub(super) type FlatGraph = Graph<Vec<Tensor>, Vec<Tensor>>;

pub(super) fn traced(body: Body<'_>, example: &[Tensor]) -> Result<FlatGraph> {
    trace(|inputs: &Vec<Tensor>| body(inputs), &example.to_vec())
}

/// The operator that a node should have been, if it bears the name of an alias.
fn canonical_name(node: &Node) -> Option<String> {
    static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::builtin);
    let name = node
        .operator()
        .map_or_else(|| node.name(), dispatch::Operator::family);
    let in_catalog = CATALOG.get(&name).ok().map(|op| op.name().to_owned());
    in_catalog
        .or_else(|| dispatch::find(&name).map(dispatch::Operator::family))
        .filter(|canonical| *canonical != name)
}

/// Judges the graph of `body`, and returns it if there is one.
pub(super) fn check_forward(
    judge: &mut Judge,
    name: &str,
    body: Body<'_>,
    inputs: &[Input],
) -> Result<Option<FlatGraph>, CallError> {
    let example = tensors_of(inputs)?;
    let Some(graph) = judge.demand(&format!("Tracing {name} fails"), inputs, || {
        traced(body, &example)
    }) else {
        return Ok(None);
    };
    for node in graph.nodes() {
        if let Some(canonical) = canonical_name(node) {
            let message = format!(
                "The graph of {name} holds the alias `{}`, in place of `{canonical}`:\n{graph}",
                node.name()
            );
            judge.find(Verdict::Fail, message, inputs);
        }
    }
    // The one graph serves every value. Only a shrunk or explored shape is traced anew.
    let replay: Body<'_> = &|tensors| match tensors.iter().map(Tensor::spec).eq(graph.inputs()) {
        true => graph.call(&tensors.to_vec()),
        false => traced(body, tensors)?.call(&tensors.to_vec()),
    };
    judge.compare(
        &format!("The graph of {name}, against the eager call:"),
        replay,
        body,
        inputs,
    )?;
    Ok(Some(graph))
}

/// Judges the graph of `body` and that of its backward pass.
pub(super) fn check(
    judge: &mut Judge,
    name: &str,
    body: Body<'_>,
    inputs: &[Input],
) -> Result<(), CallError> {
    let before = judge.findings();
    check_forward(judge, name, body, inputs)?;
    if judge.findings() == before
        && let Some(pass) = BackwardPass::new(judge, body, inputs)?
    {
        check_forward(
            judge,
            &format!("the backward pass of {name}"),
            &|tensors| pass.call(tensors),
            &pass.inputs,
        )?;
    }
    Ok(())
}
