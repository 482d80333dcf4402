//! Users' own operators.

use gradvet_tensor::*;

use crate::{message, values};

/// Rounds, and passes `scale` times the derivative through: no composition would give that.
fn straight_through() -> CustomOp {
    CustomOp::new("straight_through", |x| x[0].round())
        .backward(|c| Ok([Some(c.cotangent(0)?.mul(c.inputs()[1])?), None]))
        .jvp(|c| c.tangent(0)?.mul(c.inputs()[1]))
}

#[test]
fn custom_rules_survive_vmap_and_nesting() -> Result<()> {
    let (x, scale) = (
        Tensor::new([[0.25, 1.75], [2.25, 3.75]])?,
        Tensor::new([5.0, 7.0])?,
    );
    for op in [
        straight_through().batch(|c| c.stacked(0)?.round()),
        straight_through().batch_by_loop(),
    ] {
        let row = |row: &Tensor| {
            vmap(|(x, scale): &(Tensor, Tensor)| op.call(&[x, scale]))(&(
                row.clone(),
                scale.clone(),
            ))
        };
        let total = |x: &Tensor| vmap(row)(x)?.square()?.sum_all();
        assert_eq!(values(&grad(total)(&x)?), [0.0, 28.0, 20.0, 56.0]);
        assert_eq!(values(&jacfwd(total)(&x)?), [0.0, 28.0, 20.0, 56.0]);
        assert_eq!(
            values(&hvp(total, &x, &x.ones_like()?)?),
            [50.0, 98.0, 50.0, 98.0]
        );
    }
    Ok(())
}

#[test]
fn a_missing_batching_rule_is_an_error_and_a_loop_is_counted() -> Result<()> {
    let host = CustomOp::new("host_sum", |x| {
        Tensor::new(x[0].to_vec::<f64>()?.iter().sum::<f64>())
    });
    let x = Tensor::new([[1.0, 2.0], [3.0, 4.0]])?;
    let refusal = message(vmap(|x: &Tensor| host.call(&[x]))(&x));
    assert!(
        refusal.contains("`host_sum` has no batching rule") && refusal.contains("batch_by_loop"),
        "{refusal}"
    );
    assert_eq!(fallback_loops(), 0);

    let host = host.batch_by_loop();
    let sums = vmap(|x: &Tensor| host.call(&[x]));
    assert_eq!((values(&sums(&x)?), fallback_loops()), (vec![3.0, 7.0], 1));
    assert_eq!(sums(&x.narrow(0, 0, 0)?)?.shape(), [0]);
    Ok(())
}

#[test]
fn a_rule_that_returns_the_wrong_thing_is_named() -> Result<()> {
    let x = ones([2, 3], DType::F32)?;
    let op = CustomOp::new("sloppy", |x| x[0].sum_all())
        .backward(|_| zeros([3, 2], DType::F16))
        .batch(|c| c.inputs()[0].sum_all());
    assert_eq!(
        message(grad(|x: &Tensor| op.call(&[x]))(&x)),
        "sloppy: assigned grad has dtype f16, but the tensor has dtype f32; \
         assigned grad has shape [3, 2], but the tensor has shape [2, 3]"
    );
    assert!(
        message(vmap(|x: &Tensor| op.call(&[x]))(&x))
            .contains("does not start with the batch size 2")
    );
    assert!(
        message(jvp(|x: &Tensor| op.call(&[x]), &x, &x))
            .contains("`sloppy` has no forward-mode rule")
    );
    Ok(())
}

#[test]
fn a_captured_tracer_is_refused() -> Result<()> {
    let capturing = |x: &Tensor| {
        let captured = x.clone();
        CustomOp::new("capturing", move |x| x[0].mul(&captured)).call(&[x])
    };
    assert!(message(grad(capturing)(&Tensor::new(1.0)?)).contains("not among its inputs"));
    Ok(())
}

/// `(sin x, cos x)`, with its reverse rule derived from its forward one.
#[derive(Debug)]
struct SinCos;

impl Primitive for SinCos {
    fn name(&self) -> &str {
        "sin_cos"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Ok([inputs[0].sin()?, inputs[0].cos()?].into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        context.transposed_jvp()
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let (t, outputs) = (context.tangent(0)?, context.outputs());
        Ok([Some(&t * &outputs[1]), Some(-t * &outputs[0])].into())
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.elementwise()
    }
}

#[test]
fn a_primitive_with_two_outputs_has_every_order() -> Result<()> {
    let sine = |x: &Tensor| Ok(bind_multi(SinCos, &[x])?[0].clone());
    let x = Tensor::new([0.5, 2.0])?;
    assert_eq!(
        values(&vmap(grad(grad(grad(sine))))(&x)?),
        values(&-x.cos()?)
    );
    Ok(())
}
