//! The `decomposition` check: a decomposition gives what its operator gives, and can be traced.

use super::dispatched::kernels_of;
use super::dynamic_shapes;
use super::judge::{Body, Judge, inputs_of, tensors_of};
use super::replay::traced;
use gradvet_check::{CallError, Input, Verdict};
use gradvet_tensor::decompose::is_core;
use gradvet_tensor::dispatch::Arg;
use gradvet_tensor::{Decomposition, Decompositions, Node, Result, Tensor};

/// A decomposition, with one valid call of what it decomposes.
pub(super) struct Subject<'a> {
    pub(super) decomposition: &'a Decomposition,
    pub(super) args: &'a [Arg],
    pub(super) original: &'a dyn Fn(&[Arg]) -> Result<Vec<Tensor>>,
}

impl Subject<'_> {
    /// Each argument with the name of its parameter.
    fn named_args(&self) -> impl Iterator<Item = (String, &Arg)> {
        let parameters = self
            .decomposition
            .operator()
            .into_iter()
            .flat_map(|operator| operator.parameters());
        parameters
            .map(str::to_owned)
            .chain((0..).map(|position| format!("x{position}")))
            .zip(self.args)
    }

    fn inputs(&self) -> Result<Vec<Input>, CallError> {
        let tensors_in = |arg: &Arg| Arg::tensors(std::slice::from_ref(arg)).len();
        let names: Vec<String> = self
            .named_args()
            .flat_map(|(name, arg)| vec![name; tensors_in(arg)])
            .collect();
        inputs_of(&Arg::tensors(self.args), &|position| {
            names[position].clone()
        })
    }

    /// Such as ``the decomposition of `mean` (dim=[1], keepdim=false)``.
    fn name(&self) -> String {
        let options = self
            .named_args()
            .filter(|(_, arg)| !matches!(arg, Arg::Tensor(_) | Arg::Tensors(_)));
        let options: Vec<String> = options.map(|(name, arg)| format!("{name}={arg}")).collect();
        let options = if options.is_empty() {
            String::new()
        } else {
            format!(" ({})", options.join(", "))
        };
        format!(
            "the decomposition of `{}`{options}",
            self.decomposition.name()
        )
    }

    fn decomposed(&self, tensors: &[Tensor]) -> Result<Vec<Tensor>> {
        self.decomposition
            .call(&Arg::with_tensors(self.args, tensors.to_vec()))
    }

    fn whole(&self, tensors: &[Tensor]) -> Result<Vec<Tensor>> {
        (self.original)(&Arg::with_tensors(self.args, tensors.to_vec()))
    }

    /// Whether the two sides run the same kernels, so that they would share a mistake in those.
    fn is_twin(&self) -> bool {
        let kernels = [
            kernels_of(|| self.decomposition.call(self.args)),
            kernels_of(|| (self.original)(self.args)),
        ];
        matches!(kernels, [Ok(decomposed), Ok(whole)] if decomposed == whole && !whole.is_empty())
    }

    pub(super) fn compare(&self, judge: &mut Judge) -> Result<(), CallError> {
        let (name, inputs, before) = (self.name(), self.inputs()?, judge.findings());
        let decomposed: Body<'_> = &|tensors| self.decomposed(tensors);
        judge.compare(
            &format!("In {name}, against the operator:"),
            decomposed,
            &|tensors| self.whole(tensors),
            &inputs,
        )?;
        if judge.findings() == before {
            judge.demand(&format!("Tracing {name} fails"), &inputs, || {
                traced(decomposed, &Arg::tensors(self.args))
            });
            if self.is_twin() {
                let name = self.decomposition.name();
                judge.note(format!("`{name}` and its decomposition run the same kernels, so their agreement verifies neither."));
            }
        }
        Ok(())
    }

    pub(super) fn vary_sizes(&self, judge: &mut Judge) -> Result<(), CallError> {
        dynamic_shapes::vary(
            judge,
            &self.name(),
            &|tensors| self.decomposed(tensors),
            &|tensors| self.whole(tensors),
            &self.inputs()?,
        )
    }
}

/// Lowers the graph of `body`: only the core set may be left, and it must give what `body` gives.
pub(super) fn check_lowering(
    judge: &mut Judge,
    table: &Decompositions,
    name: &str,
    body: Body<'_>,
    inputs: &[Input],
) -> Result<(), CallError> {
    let (example, lowered) = (tensors_of(inputs)?, |tensors: &[Tensor]| {
        traced(body, tensors)?.lower(table)
    });
    let Some(graph) = judge.demand(&format!("Lowering {name} fails"), inputs, || {
        lowered(&example)
    }) else {
        return Ok(());
    };
    let is_stray = |node: &&Node| !is_core(&node.name()) && !node.needs_data();
    if let Some(node) = graph.nodes().iter().find(is_stray) {
        judge.find(
            Verdict::Fail,
            format!(
                "Lowering {name} leaves `{}`, which is not in the core set.",
                node.name()
            ),
            inputs,
        );
    }
    let replay: Body<'_> = &|tensors| match tensors.iter().map(Tensor::spec).eq(graph.inputs()) {
        true => graph.call(&tensors.to_vec()),
        false => lowered(tensors)?.call(&tensors.to_vec()),
    };
    judge.compare(
        &format!("The lowered graph of {name}, against the eager call:"),
        replay,
        body,
        inputs,
    )
}
