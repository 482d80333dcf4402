//! The checks on graphs for one sample of the catalog, as the suite asks for them.

use std::collections::BTreeSet;

use super::decomposition::{Subject, check_lowering};
use super::dispatched::{Dispatched, operators_of};
use super::judge::{BackwardPass, Body, Judge, engine_error, tensors_of};
use super::{dynamic_shapes, replay};
use crate::Engine;
use crate::library::Call;
use gradvet_catalog::{FormKind, Implementation, Library, Op, OwnResult, Sample, Variant};
use gradvet_check::adapter::Adapter;
use gradvet_check::{CallError, Check, CheckResult, Function, Input, Verdict};
use gradvet_tensor::{Decompositions, Result, Tensor};

pub(crate) const CHECKS: [Check; 3] = [Check::Trace, Check::Decomposition, Check::DynamicShapes];

pub(crate) fn decomposition_names(table: &Decompositions) -> Vec<String> {
    table
        .iter()
        .map(|decomposition| decomposition.name().to_owned())
        .collect()
}

/// One sample of one operator.
struct Trial<'a> {
    op: &'a Op,
    sample: &'a Sample,
    inputs: Vec<Input>,
    name: String,
    judge: Judge,
}

/// The sample's call through `variant`, as a function of its tensors.
fn body_of<'a>(
    op: &Op,
    variant: &Variant,
    sample: &'a Sample,
) -> Result<impl Fn(&[Tensor]) -> Result<Vec<Tensor>> + use<'a>, CallError> {
    let call = Call::new(op, variant)?.with_free_phases();
    Ok(move |tensors: &[Tensor]| call.run(&sample.bind(tensors)).map_err(engine_error))
}

pub(crate) fn run_check(
    table: &Decompositions,
    check: Check,
    op: &Op,
    sample: &Sample,
    seed: u64,
) -> Result<OwnResult, CallError> {
    let body: Body<'_> = &body_of(op, &Variant::default(), sample)?;
    let inputs = sample.inputs();
    Engine::returned(body(&tensors_of(&inputs)?))?;
    let mut trial = Trial {
        op,
        sample,
        inputs,
        name: format!("`{}`", op.name()),
        judge: Judge::quick(check, seed),
    };
    match check {
        Check::Trace => trial.trace(body)?,
        Check::Decomposition => return trial.decomposition(table, body),
        Check::DynamicShapes => trial.dynamic_shapes(table, body)?,
        _ => return Ok(CheckResult::new(check, Verdict::Unsupported).into()),
    }
    Ok(trial.judge.finish().into())
}

/// Runs `check` on each of `calls` that has a decomposition.
fn each_decomposed(
    table: &Decompositions,
    calls: &[Dispatched],
    mut check: impl FnMut(&Subject<'_>) -> Result<(), CallError>,
) -> Result<(), CallError> {
    for Dispatched { operator, args } in calls {
        if let Some(decomposition) = table.get(&operator.name()) {
            check(&Subject {
                decomposition,
                args,
                original: &|args| operator.call(args),
            })?;
        }
    }
    Ok(())
}

impl Trial<'_> {
    /// The operator, its backward pass, and each other way to call it.
    fn trace(&mut self, body: Body<'_>) -> Result<(), CallError> {
        replay::check(&mut self.judge, &self.name, body, &self.inputs)?;
        let implementations = Engine
            .implementations(self.op)
            .map_err(CallError::Unsupported)?;
        let forms = implementations
            .iter()
            .flat_map(|implementation| &implementation.forms);
        for form in forms.filter(|form| form.accepts(self.sample)) {
            let body: Body<'_> =
                &body_of(self.op, &Variant::default().form(form.clone()), self.sample)?;
            // A result need not fit the receiver of an in-place form, which `variants` judges.
            if matches!(form.kind, FormKind::InPlace | FormKind::Operator)
                && body(&tensors_of(&self.inputs)?).is_err()
            {
                continue;
            }
            let Some(graph) =
                replay::check_forward(&mut self.judge, &form.to_string(), body, &self.inputs)?
            else {
                continue;
            };
            let mut families = graph
                .nodes()
                .iter()
                .filter_map(|node| Some(node.operator()?.family()));
            if !families.any(|family| family == self.op.name()) {
                self.judge.find(
                    Verdict::Fail,
                    format!("The graph of {form} does not hold {}:\n{graph}", self.name),
                    &self.inputs,
                );
            }
        }
        Ok(())
    }

    /// The calls of the forward pass, and of the backward pass if there is one.
    fn dispatched(
        &self,
        body: Body<'_>,
        pass: Option<&BackwardPass<'_>>,
    ) -> Result<Vec<Dispatched>, CallError> {
        let tensors = tensors_of(pass.map_or(&self.inputs, |pass| &pass.inputs))?;
        Engine::returned(operators_of(|| {
            pass.map_or_else(|| body(&tensors), |pass| pass.call(&tensors))
        }))
    }

    fn decomposition(
        mut self,
        table: &Decompositions,
        body: Body<'_>,
    ) -> Result<OwnResult, CallError> {
        let pass = BackwardPass::new(&mut self.judge, body, &self.inputs)?;
        let calls = self.dispatched(body, pass.as_ref())?;
        each_decomposed(table, &calls, |subject| subject.compare(&mut self.judge))?;
        // A wrong decomposition has been named, and would only be found again in the lowered graph.
        if self.judge.findings() == 0 {
            check_lowering(&mut self.judge, table, &self.name, body, &self.inputs)?;
        }
        if let Some(pass) = pass.filter(|_| self.judge.findings() == 0) {
            let name = format!("the backward pass of {}", self.name);
            check_lowering(
                &mut self.judge,
                table,
                &name,
                &|tensors| pass.call(tensors),
                &pass.inputs,
            )?;
        }
        let names: BTreeSet<String> = calls.iter().map(|call| call.operator.name()).collect();
        let mut own = OwnResult::from(self.judge.finish());
        (own.decompositions_run, own.without_decomposition) = names
            .into_iter()
            .partition(|name| table.get(name).is_some());
        Ok(own)
    }

    fn dynamic_shapes(&mut self, table: &Decompositions, body: Body<'_>) -> Result<(), CallError> {
        dynamic_shapes::of_function(&mut self.judge, &self.name, body, &self.inputs)?;
        let pass = BackwardPass::new(&mut self.judge, body, &self.inputs)?;
        let mut calls = self.dispatched(body, pass.as_ref())?;
        // What a graph makes of sizes does not depend on values, so one call of each kind will do.
        let mut kinds = BTreeSet::new();
        calls.retain(|call| {
            kinds.insert((
                call.operator.name(),
                call.args
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>(),
            ))
        });
        each_decomposed(table, &calls, |subject| subject.vary_sizes(&mut self.judge))
    }
}

/// The engine as a [`Library`] with another table of decompositions. See [`Engine::with_decompositions`].
#[derive(Clone, Debug)]
pub struct EngineWith(Decompositions);

impl Engine {
    /// The engine as a [`Library`] whose `decomposition` and `dynamic-shapes` checks judge `table`
    /// in place of the standard one.
    pub fn with_decompositions(&self, table: Decompositions) -> EngineWith {
        EngineWith(table)
    }
}

impl Library for EngineWith {
    fn name(&self) -> String {
        Engine.name()
    }

    fn version(&self) -> String {
        Engine.version()
    }

    fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String> {
        Engine.implementations(op)
    }

    fn function<'a>(
        &'a self,
        op: &Op,
        variant: &Variant,
        sample: &Sample,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        Engine.function(op, variant, sample)
    }

    fn own_checks(&self) -> Vec<Check> {
        CHECKS.into()
    }

    fn run_check(
        &self,
        check: Check,
        op: &Op,
        sample: &Sample,
        seed: u64,
    ) -> Result<OwnResult, CallError> {
        run_check(&self.0, check, op, sample, seed)
    }

    fn decompositions(&self) -> Vec<String> {
        decomposition_names(&self.0)
    }
}
