//! On random programs under random nestings of transforms, the two modes agree with each other and
//! with differences, and `vmap` agrees with a loop.

use std::rc::Rc;

use gradvet_tensor::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

type Step = fn(&Tensor, &Tensor) -> Result<Tensor>;
/// A smooth map from 3 by 3 matrices to 3 by 3 matrices.
type Function = Rc<dyn Fn(&Tensor) -> Result<Tensor>>;

fn positions() -> Tensor {
    Tensor::new([[2i64, 0, 2], [1, 1, 1], [0, 2, 2]]).unwrap()
}

fn rows() -> Tensor {
    Tensor::new([2i64, 0, 2]).unwrap()
}

/// Distinct offsets, larger than any step's values differ by, so that no order is ever in doubt.
fn spread() -> Tensor {
    Tensor::new([[0.0, 30.0, 10.0], [70.0, 20.0, 50.0], [40.0, 80.0, 60.0]]).unwrap()
}

const STEPS: &[Step] = &[
    |a, b| a.sin()?.mul(b.cos()?),
    |a, b| a.exp()?.div(b.cosh()? + 1),
    |a, b| (a.square()? + 1).pow(b),
    |a, b| (a + 2).log()?.add((b + 2).sqrt()?),
    |a, b| a.atan2(b + 2)?.add(a.hypot(b - 2)?),
    |a, b| a.logaddexp(b)?.sub(a.xlogy(b + 2)?),
    |a, b| a.lerp(b, a * 0.25)?.addcmul(a, b, 0.5),
    |a, b| (a * 0.5).asin()?.add((b * 0.5).atanh()?)?.add(a.asinh()?),
    |a, b| a.gelu(Approximate::None)?.add(b.gelu(Approximate::Tanh)?),
    |a, b| a.mish()?.add((b - 2).elu(0.5)?)?.add(a.silu()?),
    |a, b| a.softmax(0)?.add(b.log_softmax(1)?),
    |a, b| a.logsumexp(0, false)?.mul(b),
    |a, b| a.logcumsumexp(1)?.mul(b.cumsum(0)?),
    |a, b| a.cumprod(0)?.add(b.prod(1, true)?),
    |a, b| {
        a.var(1, 1.0, true)?
            .add((b + spread()).std(.., 0.0, false)? - 25)?
            .add(a)
    },
    |a, b| {
        (a + spread())
            .amax(0, true)?
            .sub(spread().amax(0, true)?)?
            .mul(b)
    },
    |a, b| (a + spread()).min_dim(1, false)?.0.sin()?.mul(b),
    |a, b| a.matmul(b),
    |a, b| {
        a.matmul(&b.select(0, 1)?)?
            .outer(&spread().sin()?.matmul(&a.diagonal(0, 0, 1)?)?)
    },
    |a, b| einsum("ij,kj,kk->ki", &[a.clone(), b.clone(), a.clone()]),
    |a, b| {
        a.transpose(0, 1)?
            .reshape(-1)?
            .roll(2, 0)?
            .reshape([3, 3])?
            .mul(b.flip([0, 1])?)
    },
    |a, b| cat(&[a.narrow(1, 1, 2)?, b.mean(1, true)?], 1),
    |a, b| {
        stack(&a.unbind(1)?, 0)?
            .tril(0)?
            .add(b.select(1, 0)?.narrow(0, 0, 2)?.diag_embed(1, 0, 1)?)
    },
    |a, b| {
        a.flatten(0, 1)?
            .unfold(0, 3, 2)?
            .narrow(0, 1, 3)?
            .mul(b.select(0, 0)?.repeat([3, 1])?)
    },
    |a, b| a.gather(1, &positions())?.mul(b.index_select(0, &rows())?),
    |a, b| {
        a.scatter(0, &positions(), b)?
            .scatter_add(1, &positions(), a)
    },
    |a, b| a.scatter_reduce(1, &positions(), b, ScatterReduction::Prod, true),
    |a, b| {
        a.scatter_reduce(
            1,
            &positions(),
            &(b + spread()),
            ScatterReduction::Amax,
            false,
        )?
        .sin()
    },
    |a, b| {
        a.index(&[positions().into(), rows().into()])?
            .index_put(&[rows()], b, true)
    },
    |a, b| {
        r#where(&spread().gt(35)?, a, b)?
            .maximum(spread() - 35)?
            .sin()
    },
    |a, b| complex(a, b)?.exp()?.mul(complex(b, a)?.conj()?)?.imag(),
    |a, b| {
        complex(a, b)?
            .cumprod(1)?
            .matmul(&complex(b, a)?.tanh()?)?
            .add(40)?
            .abs()?
            .sub(40)
    },
];

/// Each step takes two of the values so far. `tanh` keeps them all in (-1, 1).
fn program(steps: Vec<(usize, usize, usize)>) -> Function {
    Rc::new(move |x| {
        let mut known = vec![x.tanh()?, x.transpose(0, 1)?.sin()?];
        for &(step, a, b) in &steps {
            let (a, b) = (&known[known.len() - 1 - a % 2], &known[b % known.len()]);
            known.push((STEPS[step](a, b)? * 0.5).tanh()?);
        }
        known[known.len() - 1].add(&known[known.len() - 2])
    })
}

#[derive(Clone, Copy, Debug)]
enum Transform {
    Forward,
    Reverse,
    Backward,
    Map(i64),
}

fn draw(generator: &mut Generator) -> Tensor {
    generator.randn([3, 3], DType::F64).unwrap() * 0.7
}

/// Another function of the same shapes. Its tangent or cotangent depends on the input too.
fn transformed(f: Function, transform: Transform, constant: Tensor) -> Function {
    Rc::new(move |x| {
        let direction = (x * &constant).cos()?;
        match transform {
            Transform::Forward => Ok(jvp(&*f, x, &direction)?.1),
            Transform::Reverse => vjp(&*f, x)?.1.call(&direction),
            Transform::Backward => grad(|x: &Tensor| f(x)?.mul(&direction)?.sum_all())(x),
            Transform::Map(dim) => {
                vmap_dims(&*f, dim, 0)(&stack(&[x.clone(), direction], dim)?)?.prod(0, false)
            }
        }
    })
}

fn largest(x: &Tensor) -> f64 {
    x.abs()
        .and_then(|x| x.max())
        .and_then(|x| x.item())
        .unwrap()
}

/// With this step, the fourth-order stencil has errors near `STEP⁴` and `ε / STEP`, both about 1e-12.
const STEP: f64 = 5e-4;
/// That leaves room for fifth derivatives 10⁵ times the first.
const DIFFERENCE_TOLERANCE: f64 = 1e-7;
/// Rounding, over some thousand operations.
const ROUNDING_TOLERANCE: f64 = 1e-11;

fn check(f: &Function, generator: &mut Generator) -> Result<()> {
    let (x, u, v) = (draw(generator), draw(generator), draw(generator));
    let (value, pushed) = jvp(&**f, &x, &u)?;
    let scale = 1.0 + largest(&pushed) + largest(&value);

    let central = |step: f64| Ok::<_, Error>(f(&(&x + &u * step))? - f(&(&x - &u * step))?);
    let differences = (8.0 * central(STEP)? - central(2.0 * STEP)?) / (12.0 * STEP);
    assert!(
        largest(&(&differences - &pushed)) < DIFFERENCE_TOLERANCE * scale,
        "{differences}\n{pushed}"
    );

    let pulled = vjp(&**f, &x)?.1.call(&v)?;
    assert!(
        largest(&((&pulled * &u).sum_all()? - (&pushed * &v).sum_all()?))
            < ROUNDING_TOLERANCE * scale
    );

    let leaf = x.clone().requires_grad_(true)?;
    (f(&leaf)? * &v).sum_all()?.backward()?;
    assert!(largest(&(leaf.grad().unwrap() - pulled)) < ROUNDING_TOLERANCE * scale);

    let looped = stack(&[value, f(&u)?], 2)?;
    let mapped = vmap_dims(&**f, 1, 2)(&stack(&[x, u], 1)?)?;
    assert!(largest(&(&mapped - &looped)) < ROUNDING_TOLERANCE * (1.0 + largest(&looped)));
    assert_eq!(fallback_loops(), 0);
    Ok(())
}

fn nested(steps: Vec<(usize, usize, usize)>, transforms: &[Transform], seed: u64) -> Result<()> {
    let mut generator = Generator::new(seed);
    let wrap = |f, &transform| transformed(f, transform, draw(&mut generator));
    check(
        &transforms.iter().fold(program(steps), wrap),
        &mut generator,
    )
}

#[test]
fn every_step_is_right_to_third_order() -> Result<()> {
    use Transform::{Forward, Map, Reverse};
    for step in 0..STEPS.len() {
        for transforms in [
            [Forward, Reverse],
            [Reverse, Forward],
            [Reverse, Reverse],
            [Map(1), Reverse],
        ] {
            println!("step {step} under {transforms:?}");
            nested(vec![(step, 0, 0)], &transforms, step as u64)?;
        }
    }
    Ok(())
}

fn transform() -> impl Strategy<Value = Transform> {
    prop_oneof![
        Just(Transform::Forward),
        Just(Transform::Reverse),
        Just(Transform::Backward),
        (0..3i64).prop_map(Transform::Map)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn random_programs_agree_under_any_nesting(
        steps in prop::collection::vec((0..STEPS.len(), 0..2usize, 0..8usize), 1..5),
        transforms in prop::collection::vec(transform(), 0..4),
        seed in 0..1000u64,
    ) {
        nested(steps, &transforms, seed).unwrap();
    }
}
