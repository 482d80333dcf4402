//! JAX's style.

use std::cell::RefCell;

use gradvet_tensor::*;

use crate::{message, values};

#[test]
fn nested_derivatives_do_not_confuse_their_perturbations() -> Result<()> {
    let one = Tensor::new(1.0)?;
    let reverse = |x: &Tensor| x.mul(grad(|y: &Tensor| x.add(y))(&one)?);
    let forward = |x: &Tensor| x.mul(jvp(|y: &Tensor| x.add(y), &one, &one)?.1);
    for slope in [
        grad(reverse)(&one)?,
        grad(forward)(&one)?,
        jvp(reverse, &one, &one)?.1,
        jvp(forward, &one, &one)?.1,
    ] {
        assert_eq!(values(&slope), [1.0]);
    }
    Ok(())
}

#[test]
fn transforms_take_tuples_and_vectors() -> Result<()> {
    let input = (
        vec![Tensor::new([1.0, 2.0])?, Tensor::new(7f32)?],
        Tensor::new(3.0)?,
    );
    let f = |(list, scale): &(Vec<Tensor>, Tensor)| list[0].square()?.sum_all()?.mul(scale);
    let (value, (list, scale)) = value_and_grad(f)(&input)?;
    assert_eq!(
        [&value, &list[0], &list[1], &scale].map(values),
        [vec![15.0], vec![6.0, 12.0], vec![0.0], vec![5.0]]
    );

    let (by_list, by_scale) = hessian(f)(&input)?;
    assert_eq!(values(&by_list[0].0[0]), [6.0, 0.0, 0.0, 6.0]);
    assert_eq!(values(&by_scale.0[0]), [2.0, 4.0]);
    let ones = input.map(&mut |x| x.ones_like().unwrap());
    assert_eq!(values(&hvp(f, &input, &ones)?.0[0]), [8.0, 10.0]);
    Ok(())
}

#[test]
fn jacobians_have_the_outputs_dimensions_first() -> Result<()> {
    let matrix = Tensor::new([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])?;
    let (f, x) = (|x: &Tensor| matrix.matmul(x), zeros(2, DType::F64)?);
    for jacobian in [jacrev(f)(&x)?, jacfwd(f)(&x)?] {
        assert_eq!(
            (jacobian.sizes()?, values(&jacobian)),
            (vec![3, 2], values(&matrix))
        );
    }
    assert_eq!(
        jacrev(|x: &Tensor| x.exp())(&zeros([0, 2], DType::F64)?)?.shape(),
        [0, 2, 0, 2]
    );
    Ok(())
}

#[test]
fn vmap_takes_axes_and_unmapped_arguments() -> Result<()> {
    let input = (
        Tensor::new([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])?,
        Tensor::new([10.0, 20.0])?,
    );
    let f = |(column, weights): &(Tensor, Tensor)| Ok((column * weights, weights.sum_all()?));
    let (products, total) = vmap_dims(f, [Some(-1), None], [Some(1), None])(&input)?;
    assert_eq!(
        (values(&products), values(&total)),
        (vec![10.0, 20.0, 30.0, 80.0, 100.0, 120.0], vec![30.0])
    );
    assert_eq!(
        vmap(|x: &Tensor| x.softmax(0)?.prod(0, false))(&zeros([0, 3], DType::F32)?)?.shape(),
        [0]
    );

    assert_eq!(
        message(vmap_dims(f, [Some(1), Some(0)], 0)(&input)),
        "vmap: the mapped dimensions have sizes 3 and 2"
    );
    assert!(
        message(vmap_dims(f, [Some(1), None], [None, None])(&input))
            .contains("differs among the examples")
    );
    assert!(message(vmap_dims(f, [None, None], 0)(&input)).contains("at least one input"));
    Ok(())
}

#[test]
fn batched_data_cannot_be_read() -> Result<()> {
    let branching = |x: &Tensor| {
        if x.item::<f64>()? > 0.0 {
            x.neg()
        } else {
            x.exp()
        }
    };
    let x = Tensor::new([1.0, -1.0])?;
    assert_eq!(
        *vmap(grad(branching))(&x).unwrap_err().kind(),
        ErrorKind::BatchedData
    );
    assert_eq!(values(&grad(branching)(&Tensor::new(1.0)?)?), [-1.0]);
    Ok(())
}

#[test]
fn a_shape_that_depends_on_batched_data_is_refused() -> Result<()> {
    let x = Tensor::new([[1.0, -2.0], [-3.0, -4.0]])?;
    let negatives = |x: &Tensor| x.index(&[x.lt(0)?.into()]);
    let repeated = |x: &Tensor| x.repeat_interleave(x.abs()?.to(DType::I64)?, 0);
    for refusal in [vmap(negatives)(&x), vmap(repeated)(&x)] {
        assert!(message(refusal).contains("the shape of the result depends on"));
    }
    let cleared = |x: &Tensor| x.index_put(&[x.lt(0)?], &Tensor::new(0.0)?, false);
    assert_eq!(values(&vmap(cleared)(&x)?), [1.0, 0.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn an_escaped_tracer_is_an_error() -> Result<()> {
    let (kept, x) = (RefCell::new(Vec::new()), Tensor::new([1.0])?);
    let leak = |x: &Tensor| {
        kept.borrow_mut().push(x.clone());
        x.sum_all()
    };
    grad(leak)(&x)?;
    jvp(leak, &x, &x)?;
    vmap(leak)(&x)?;
    for (tracer, transform) in kept.take().iter().zip(["grad", "jvp", "vmap"]) {
        let later = grad(|y: &Tensor| y.mul(tracer)?.sum_all())(&x);
        for result in [
            tracer.exp().map(drop),
            tracer.to_vec::<f64>().map(drop),
            later.map(drop),
        ] {
            assert!(matches!(
                result.unwrap_err().kind(),
                ErrorKind::EscapedTracer { transform: named, .. } if *named == transform
            ));
        }
    }
    Ok(())
}

#[test]
fn transforms_refuse_what_has_no_derivative() -> Result<()> {
    let (x, exp) = (Tensor::new([1.0, 2.0])?, |x: &Tensor| x.exp());
    assert_eq!(
        message(grad(exp)(&x)),
        "grad: the function must return a 0-d tensor, got shape [2]"
    );
    assert!(message(grad(exp)(&Tensor::new(1)?)).starts_with("grad: input 0 has dtype i32"));
    assert_eq!(
        message(jvp(exp, &x, &Tensor::new(1.0)?)),
        "jvp: tangent has shape [], but the tensor has shape [2]"
    );
    Ok(())
}
