//! Tracing, printing and replaying.

use super::{assert_close, names, random};
use gradvet::{
    CustomOp, DType, ErrorKind, Index, Result, Tensor, arange, grad, hessian, jvp, no_grad,
    special, trace, trace_symbolic, vmap,
};

fn energy(x: &Tensor) -> Result<Tensor> {
    x.sin()?.mul(x.softmax(-1)?)?.sum_all()
}

#[test]
fn a_graph_prints_its_calls_constants_and_guards() -> Result<()> {
    let bias = random(4, 0);
    let layer = |(x, w): &(Tensor, Tensor)| x.matmul(w)?.add(&bias)?.mul(0.5)?.max_dim(1, true);
    let graph = trace_symbolic(layer, &(random([2, 3], 1), random([3, 4], 2)))?;
    let expected = "\
graph(x0: f64[s0, s1], x1: f64[s2, s3]) {
  guard s1 == s2
  guard s3 == 4
  const c0: f64[4]
  %0: f64[s0, s3] = matmul(x0, x1)
  %1: f64[s0, s3] = add(%0, c0)
  %2: f64[s0, s3] = mul(%1, 0.5)
  %3: f64[s0, 1], %4: i64[s0, 1] = max_dim(%2, dim=1, keepdim=true)
  return %3, %4
}";
    assert_eq!(graph.to_string(), expected);
    Ok(())
}

#[test]
fn dot_has_a_vertex_for_each_node_and_an_edge_for_each_use() -> Result<()> {
    let graph = trace(
        |x: &Tensor| x.gelu(gradvet::Approximate::Tanh)?.add(x),
        &random(2, 0),
    )?;
    let expected = r#"digraph {
  x0 [label="x0: f64[2]"];
  n0 [shape=box, label="gelu(x0, approximate=\"tanh\")\n%0: f64[2]"];
  x0 -> n0;
  n1 [shape=box, label="add(%0, x0)\n%1: f64[2]"];
  n0 -> n1;
  x0 -> n1;
  y0 [shape=ellipse, label="return %1"];
  n1 -> y0;
}
"#;
    assert_eq!(graph.to_dot(), expected);
    Ok(())
}

#[test]
fn replay_composes_with_every_transform() -> Result<()> {
    let graph = trace(energy, &random(3, 0))?;
    let replay = |x: &Tensor| graph.call(x);
    let (x, batch) = (random(3, 1), random([4, 3], 2));
    assert_close(&replay(&x)?, &energy(&x)?);
    assert_close(&hessian(replay)(&x)?, &hessian(energy)(&x)?);
    assert_close(&jvp(replay, &x, &x)?.1, &jvp(energy, &x, &x)?.1);
    assert_close(&vmap(grad(replay))(&batch)?, &vmap(grad(energy))(&batch)?);
    let leaf = x.clone().requires_grad_(true)?;
    replay(&leaf)?.backward()?;
    assert_close(&leaf.grad().unwrap(), &grad(energy)(&x)?);
    assert_eq!(trace(replay, &x)?.to_string(), graph.to_string());
    Ok(())
}

#[test]
fn tracing_a_gradient_gives_the_backward_graph() -> Result<()> {
    let graph = trace_symbolic(grad(energy), &random([2, 3], 0))?;
    assert!(
        names(&graph).contains(&"softmax_backward".into()),
        "{graph}"
    );
    assert!(
        !names(&graph).contains(&"sum".into()),
        "the value is not needed: {graph}"
    );
    let x = random([5, 1], 1);
    assert_close(&graph.call(&x)?, &grad(energy)(&x)?);

    let per_example = trace_symbolic(vmap(grad(energy)), &random([2, 3], 0))?;
    let batch = random([7, 4], 2);
    assert_close(&per_example.call(&batch)?, &vmap(grad(energy))(&batch)?);
    Ok(())
}

#[test]
fn dead_and_repeated_nodes_are_removed() -> Result<()> {
    let wasteful = |x: &Tensor| {
        x.exp()?.add(random(2, 0))?;
        x.sin()?.mul(2)?.add(x.sin()?.mul(2)?)
    };
    let graph = trace(wasteful, &random(2, 1))?;
    assert_eq!(names(&graph), ["sin", "mul", "add"]);
    assert!(!graph.to_string().contains("const"), "{graph}");
    Ok(())
}

#[test]
fn calls_that_only_look_alike_stay_apart() -> Result<()> {
    let scale = |factor: f64| CustomOp::new("scale", move |x| x[0].mul(factor));
    let (a, b) = (random(2, 0), random(2, 1));
    let pairs = |x: &Tensor| {
        Ok([
            x.mul(0.0)?,
            x.mul(-0.0)?,
            x.add(&a)?,
            x.add(&b)?,
            scale(2.0).call(&[x])?,
            scale(3.0).call(&[x])?,
            x.sin()?,
            no_grad(|| x.sin())?,
        ])
    };
    assert_eq!(trace(pairs, &a)?.nodes().len(), 8);
    Ok(())
}

#[test]
fn aliases_and_forms_leave_the_canonical_operator() -> Result<()> {
    let x = random(3, 0);
    let every_way = |x: &Tensor| {
        let (mut in_place, mut out) = (x.clone(), x.zeros_like()?);
        in_place.polygamma_(2)?;
        special::polygamma_out(2, x, &mut out)?;
        Ok([
            special::polygamma(2, x)?,
            x.polygamma(2)?,
            gradvet::polygamma(2, x)?,
            in_place,
            out,
        ])
    };
    let graph = trace(every_way, &x)?;
    assert_eq!(
        names(&graph)
            .iter()
            .filter(|name| *name != "to")
            .collect::<Vec<_>>(),
        ["polygamma"]
    );
    assert_eq!(
        names(&trace(
            |x: &Tensor| special::psi(&special::expit(&x.arccos()?)?),
            &x
        )?),
        ["acos", "sigmoid", "digamma"]
    );
    Ok(())
}

#[test]
fn a_branch_on_data_is_an_error() {
    let branch = |x: &Tensor| {
        if x.sum_all()?.item::<f64>()? > 0.0 {
            x.sin()
        } else {
            x.cos()
        }
    };
    let error = trace(branch, &random(3, 0)).unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::TracedData);
    assert!(
        error.to_string().contains("cannot branch on data"),
        "{error}"
    );
}

#[test]
fn an_input_of_another_type_is_refused() -> Result<()> {
    let graph = trace(|x: &Vec<Tensor>| x[0].mean_all(), &vec![random(3, 0)])?;
    let refusal = |input: Vec<Tensor>| graph.call(&input).unwrap_err();
    assert_eq!(
        refusal(vec![random(4, 0)]).to_string(),
        "input 0 is f64[4], but the graph was traced for f64[3]"
    );
    let others = [
        vec![random(3, 0).to(DType::F32)?],
        vec![random([3, 1], 0)],
        vec![Tensor::meta(3, DType::F64)?],
        vec![],
    ];
    for input in others {
        assert!(matches!(refusal(input).kind(), ErrorKind::Guard(_)));
    }
    Ok(())
}

#[test]
fn detach_and_no_grad_hold_in_the_replay() -> Result<()> {
    let stopped = |x: &Tensor| x.mul(x.detach()?)?.mul(no_grad(|| x.exp())?)?.sum_all();
    let x = random(3, 0);
    let (graph, backward) = (trace(stopped, &x)?, trace(grad(stopped), &x)?);
    assert_close(&grad(|x: &Tensor| graph.call(x))(&x)?, &x.mul(x.exp()?)?);
    let through_graph = grad(|x: &Tensor| backward.call(x)?.sum_all())(&x)?;
    assert_close(
        &through_graph,
        &grad(|x: &Tensor| grad(stopped)(x)?.sum_all())(&x)?,
    );
    Ok(())
}

#[test]
fn what_a_function_captures_keeps_its_transforms() -> Result<()> {
    let x = random(3, 0);
    let cube = CustomOp::new("cube", |w| w[0].pow(3))
        .backward(|c| c.cotangent(0)?.mul(3.0 * c.inputs()[0].square()?))
        .batch(|c| c.elementwise());
    let eager = |w: &Tensor| x.mul(cube.call(&[w])?)?.sum_all();
    let traced = |w: &Tensor| trace(|x: &Tensor| x.mul(cube.call(&[w])?)?.sum_all(), &x)?.call(&x);
    let batch = random([2, 3], 1);
    assert_close(&vmap(grad(traced))(&batch)?, &vmap(grad(eager))(&batch)?);
    Ok(())
}

#[test]
fn creation_operators_are_nodes() -> Result<()> {
    let graph = trace_symbolic(
        |x: &Tensor| x.add(arange(0, x.size(0)?, 1, DType::F64)?),
        &random(3, 0),
    )?;
    assert_eq!(names(&graph), ["arange", "add"]);
    assert_eq!(
        graph.call(&Tensor::new([5.0, 5.0])?)?.to_vec::<f64>()?,
        [5.0, 6.0]
    );
    Ok(())
}

#[test]
fn a_size_that_depends_on_data_follows_the_data() -> Result<()> {
    let mean_of_positives = |x: &Tensor| x.index(&[Index::from(x.gt(0)?)])?.mean_all();
    let example = Tensor::new([1.0, -2.0, 3.0, -4.0])?;
    let (graph, backward) = (
        trace(mean_of_positives, &example)?,
        trace(grad(mean_of_positives), &example)?,
    );
    let other = Tensor::new([1.0, 2.0, -3.0, 6.0])?;
    assert_eq!(graph.call(&other)?.item::<f64>()?, 3.0);
    assert_close(
        &backward.call(&other)?,
        &Tensor::new([1.0, 1.0, 0.0, 1.0])?.div(3)?,
    );

    let counted = trace(
        |x: &Tensor| x.mul(x.nonzero()?.size(0)?.concrete()?),
        &example,
    )?;
    assert_close(&counted.call(&other)?, &other.mul(4)?);
    let error = counted
        .call(&Tensor::new([1.0, 0.0, 0.0, 1.0])?)
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("u0 (dimension 0 of result 0 of `nonzero`) is 2"),
        "{error}"
    );
    Ok(())
}

#[test]
fn a_custom_kernel_that_reads_data_is_one_node() -> Result<()> {
    let twice = CustomOp::new("twice", |x| {
        Tensor::new(
            x[0].to_vec::<f64>()?
                .iter()
                .map(|x| 2.0 * x)
                .collect::<Vec<_>>(),
        )
    });
    let graph = trace_symbolic(|x: &Tensor| twice.call(&[&x.exp()?])?.add(x), &random(3, 0))?;
    assert_eq!(names(&graph), ["exp", "twice", "add"]);
    let x = random(5, 1);
    assert_close(&graph.call(&x)?, &x.exp()?.mul(2)?.add(&x)?);
    Ok(())
}

#[test]
fn a_tracer_cannot_leave_its_trace_or_its_thread() -> Result<()> {
    let escaped = |kind: &ErrorKind| {
        matches!(
            kind,
            ErrorKind::EscapedTracer {
                transform: "trace",
                ..
            }
        )
    };
    let mut kept = None;
    let leak = |x: &Tensor| {
        let elsewhere = std::thread::scope(|scope| scope.spawn(|| x.sin()).join().unwrap());
        assert!(escaped(elsewhere.unwrap_err().kind()));
        Ok(kept.insert(x.sin()?).clone())
    };
    trace(leak, &random(2, 0))?;
    let kept = kept.unwrap();
    assert!(escaped(kept.cos().unwrap_err().kind()));
    let retraced = trace(|x: &Tensor| x.add(&kept), &random(2, 0));
    assert!(escaped(retraced.unwrap_err().kind()));
    Ok(())
}

#[test]
fn a_long_graph_needs_no_deep_stack() -> Result<()> {
    let graph = trace(
        |x: &Tensor| (0..20_000).try_fold(x.clone(), |x, _| x.add(1)),
        &Tensor::new(0.0)?,
    )?;
    assert_eq!(graph.call(&Tensor::new(1.0)?)?.item::<f64>()?, 20_001.0);
    Ok(())
}
