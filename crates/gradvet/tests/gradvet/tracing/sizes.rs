//! Symbolic sizes and guards.

use super::{assert_close, random};
use gradvet::{
    DType, Dim, ErrorKind, Generator, Result, Tensor, cat, grad, trace_dims, trace_symbolic, zeros,
};

#[test]
fn arithmetic_on_sizes_needs_no_guard() -> Result<()> {
    let function = |x: &Tensor| {
        cat(&[x.clone(), x.clone()], 0)?
            .flatten(0, 1)?
            .div(x.numel() + 1)
    };
    let graph = trace_symbolic(function, &random([2, 3], 0))?;
    assert_eq!(graph.outputs()[0].shape.to_string(), "[2*s0*s1]");
    assert!(graph.guards().is_empty(), "{graph}");
    for shape in [[0, 4], [1, 1], [5, 2]] {
        let x = random(shape, 1);
        assert_close(&graph.call(&x)?, &function(&x)?);
    }
    Ok(())
}

#[test]
fn a_size_that_is_read_is_guarded() -> Result<()> {
    let line = line!() + 1;
    let mean = |x: &Tensor| x.sum_all()?.div(x.size(1)?.concrete()?);
    let graph = trace_symbolic(mean, &random([2, 3], 0))?;
    assert_close(&graph.call(&random([7, 3], 1))?, &mean(&random([7, 3], 1))?);
    let expected = format!(
        "the graph holds only if s1 == 3, which {}:{line} relied on, but s1 (dimension 1 of input 0) is 4",
        file!()
    );
    assert_eq!(
        *graph.call(&random([2, 4], 1)).unwrap_err().kind(),
        ErrorKind::Guard(expected)
    );
    Ok(())
}

#[test]
fn a_branch_on_a_size_is_guarded_on_both_sides() -> Result<()> {
    let branch = |x: &Tensor| if x.size(0)? == 1 { x.sin() } else { x.cos() };
    let (one, many) = (
        trace_symbolic(branch, &random(1, 0))?,
        trace_symbolic(branch, &random(3, 0))?,
    );
    assert_eq!(
        [one.guards()[0].to_string(), many.guards()[0].to_string()],
        ["s0 == 1", "s0 != 1"]
    );
    assert!(one.call(&random(3, 1)).is_err() && many.call(&random(1, 1)).is_err());
    assert_close(&many.call(&random(5, 1))?, &random(5, 1).cos()?);
    Ok(())
}

#[test]
fn a_backward_graph_refuses_a_broadcast_that_it_did_not_see() -> Result<()> {
    let gradient = grad(|(a, b): &(Tensor, Tensor)| a.mul(b)?.sum_all());
    let graph = trace_symbolic(&gradient, &(random(3, 0), random(3, 1)))?;
    let error = graph.call(&(random(3, 0), random(1, 1))).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Guard(_)), "{error}");
    Ok(())
}

#[test]
fn only_the_chosen_dimensions_are_symbolic() -> Result<()> {
    let x = random([2, 3], 0);
    let graph = trace_dims(|x: &Tensor| x.sum(1, false), &x, &[(0, -2)])?;
    assert_eq!(graph.call(&random([9, 3], 1))?.sizes()?, [9]);
    assert_eq!(
        graph.call(&random([2, 4], 1)).unwrap_err().to_string(),
        "input 0 is f64[2, 4], but the graph was traced for f64[s0, 3]"
    );
    assert!(
        trace_dims(|x: &Tensor| x.sin(), &x, &[(1, 0)])
            .unwrap_err()
            .to_string()
            .contains("there is no input 1")
    );
    assert!(matches!(
        trace_dims(|x: &Tensor| x.sin(), &x, &[(0, 2)])
            .unwrap_err()
            .kind(),
        ErrorKind::Axis { .. }
    ));
    Ok(())
}

#[test]
fn a_cancelled_divisor_may_not_be_zero() -> Result<()> {
    let graph = trace_symbolic(
        |x: &Tensor| zeros(x.numel() / x.size(0)?, DType::F64),
        &random([2, 3], 0),
    )?;
    assert_eq!(graph.call(&random([4, 5], 0))?.sizes()?, [5]);
    assert!(matches!(
        graph.call(&random([0, 5], 0)).unwrap_err().kind(),
        ErrorKind::Guard(_)
    ));
    Ok(())
}

#[test]
fn data_of_a_symbolic_shape_fixes_that_shape() -> Result<()> {
    let noisy = |x: &Tensor| {
        x.add(Generator::new(0).randn(x.shape(), x.dtype())?)?
            .add(Tensor::from_slice(&[1.0, 2.0], x.shape())?)
    };
    let graph = trace_symbolic(noisy, &random(2, 0))?;
    assert_close(&graph.call(&random(2, 1))?, &noisy(&random(2, 1))?);
    assert!(matches!(
        graph.call(&random(1, 1)).unwrap_err().kind(),
        ErrorKind::Guard(_)
    ));
    Ok(())
}

#[test]
fn nested_traces_keep_their_symbols_apart() -> Result<()> {
    let outer = |x: &Tensor| {
        let length = x.size(0)?;
        let inner = trace_symbolic(
            |y: &Tensor| y.mul(y.size(0)? * length)?.add(x.sum_all()?),
            &random(7, 0),
        )?;
        inner.call(&cat(&[x.clone(), x.clone()], 0)?)
    };
    let graph = trace_symbolic(outer, &random(3, 1))?;
    assert_eq!(
        graph.call(&Tensor::new([1.0, 2.0])?)?.to_vec::<f64>()?,
        [11.0, 19.0, 11.0, 19.0]
    );
    Ok(())
}

#[test]
fn an_escaped_size_is_not_taken_for_one_of_a_later_trace() -> Result<()> {
    let mut escaped = Dim::ZERO;
    let leak = |x: &Tensor| {
        escaped = x.size(0)?;
        x.sin()
    };
    trace_symbolic(leak, &random(3, 0))?;
    assert!(
        escaped
            .concrete()
            .unwrap_err()
            .to_string()
            .contains("escaped from its trace")
    );
    assert!(zeros(escaped, DType::F64).is_err());
    assert!(random(3, 0).mul(escaped).is_err());
    assert!(
        trace_symbolic(|x: &Tensor| x.mul(escaped), &random(3, 0))
            .and_then(|graph| graph.call(&random(3, 0)))
            .is_err()
    );
    Ok(())
}
