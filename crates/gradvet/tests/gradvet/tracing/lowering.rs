//! Lowering a graph with a table of decompositions.

use super::{assert_close, names, random};
use gradvet::decompose::is_core;
use gradvet::{
    Approximate, CustomOp, Decomposition, Decompositions, ErrorKind, Reduction, Result, Tensor,
    grad, trace, trace_symbolic,
};

fn loss((x, w): &(Tensor, Tensor)) -> Result<Tensor> {
    let hidden =
        x.linear(w, None)?
            .gelu(Approximate::None)?
            .layer_norm(w.size(0)?, None, None, 1e-5)?;
    hidden
        .softmax(-1)?
        .mse_loss(&hidden.sigmoid()?, Reduction::Mean)
}

#[test]
fn a_training_step_lowers_to_the_core_set_and_keeps_its_sizes_free() -> Result<()> {
    let (table, example) = (
        Decompositions::standard(),
        (random([2, 3], 0), random([4, 3], 1)),
    );
    let (forward, backward) = (
        trace_symbolic(loss, &example)?,
        trace_symbolic(grad(loss), &example)?,
    );
    assert!(
        ["layer_norm_backward", "softmax_backward"]
            .iter()
            .all(|name| names(&backward).contains(&name.to_string())),
        "{backward}"
    );
    let (forward, backward) = (forward.lower(&table)?, backward.lower(&table)?);
    assert!(
        names(&forward)
            .iter()
            .chain(&names(&backward))
            .all(|name| is_core(name)),
        "{forward}\n{backward}"
    );
    let other = (random([5, 6], 2), random([7, 6], 3));
    assert_close(&forward.call(&other)?, &loss(&other)?);
    assert_close(&backward.call(&other)?.1, &grad(loss)(&other)?.1);
    assert_close(
        &grad(|input: &(Tensor, Tensor)| forward.call(input))(&other)?.0,
        &grad(loss)(&other)?.0,
    );
    assert_eq!(forward.lower(&table)?.nodes().len(), forward.nodes().len());
    Ok(())
}

#[test]
fn lowering_is_recursive_and_a_user_entry_comes_first() -> Result<()> {
    let table = Decompositions::standard().with(Decomposition::new("special.expit", |args| {
        args.tensor("input")?.neg()?.exp()?.add(1)?.reciprocal()
    })?);
    let graph = trace(|x: &Tensor| x.sigmoid(), &random(3, 0))?;
    assert_eq!(names(&graph.lower(&table)?), ["neg", "exp", "add", "div"]);
    assert_eq!(
        names(&graph.lower(&table.without("reciprocal"))?),
        ["neg", "exp", "add", "reciprocal"]
    );
    Ok(())
}

#[test]
fn a_cycle_is_reported_by_name() -> Result<()> {
    let table = Decompositions::standard()
        .with(Decomposition::new("sin", |args| {
            args.tensor("input")?
                .sub(std::f64::consts::FRAC_PI_2)?
                .cos()
        })?)
        .with(Decomposition::new("cos", |args| {
            args.tensor("input")?
                .add(std::f64::consts::FRAC_PI_2)?
                .sin()
        })?);
    let error = trace(|x: &Tensor| x.tan(), &random(3, 0))?
        .lower(&table)
        .unwrap_err();
    assert_eq!(
        *error.kind(),
        ErrorKind::Cycle(vec!["sin".into(), "cos".into(), "sin".into()])
    );
    assert_eq!(
        error.to_string(),
        "lower: decompositions form a cycle: sin -> cos -> sin"
    );
    Ok(())
}

#[test]
fn a_custom_operator_stays_unless_it_has_a_decomposition_of_its_own() -> Result<()> {
    let doubled = |x: &Tensor| {
        Tensor::new(
            x.to_vec::<f64>()?
                .iter()
                .map(|x| 2.0 * x)
                .collect::<Vec<_>>(),
        )
    };
    let namesake = CustomOp::new("relu", move |x| doubled(x[0]));
    let graph = trace_symbolic(|x: &Tensor| namesake.call(&[x])?.add(x), &random(3, 0))?;
    let table = Decompositions::standard();
    let (kept, replaced) = (
        graph.lower(&table)?,
        graph.lower(&table.with(Decomposition::custom("relu", |x| x[0].mul(2))))?,
    );
    assert_eq!(
        [names(&kept), names(&replaced)],
        [["relu", "add"], ["mul", "add"]]
    );
    let x = random(5, 1);
    assert_close(&kept.call(&x)?, &x.mul(3)?);
    assert_close(&replaced.call(&x)?, &x.mul(3)?);
    Ok(())
}

#[test]
fn a_misfit_is_an_error() -> Result<()> {
    assert!(
        Decomposition::new("sine", |args| args.tensor("input")?.sin())
            .unwrap_err()
            .to_string()
            .contains("there is no operator `sine`")
    );
    let graph = trace(|x: &Tensor| x.sin(), &random(3, 0))?;
    let refusal = |decomposition| {
        graph
            .lower(&Decompositions::new().with(decomposition))
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        refusal(Decomposition::new("sin", |args| args.tensor("x")?.cos())?),
        "lower: there is no argument `x`, only input"
    );
    assert_eq!(
        refusal(Decomposition::new("sin", |args| args
            .tensor("input")?
            .sum_all())?),
        "lower: `sin` gave f64[], where the graph has f64[3]"
    );
    Ok(())
}
