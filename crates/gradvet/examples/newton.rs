//! Newton's method on Rosenbrock's function, with its gradient and Hessian from the engine.

use gradvet::{Result, Tensor, hessian, linalg, value_and_grad};

/// `Σ 100 (x[i+1] - x[i]²)² + (1 - x[i])²`, whose minimum is at all ones.
fn rosenbrock(x: &Tensor) -> Result<Tensor> {
    let (head, tail) = (x.index(&[(..-1).into()])?, x.index(&[(1..).into()])?);
    (100.0 * (tail - head.square()?).square()? + (1.0 - head).square()?).sum_all()
}

fn main() -> Result<()> {
    let mut x = Tensor::new([1.3, 0.7, 0.8, 1.9, 1.2])?;
    for step in 0..50 {
        let (value, gradient) = value_and_grad(rosenbrock)(&x)?;
        println!("step {step:2}  f = {:.3e}", value.item::<f64>()?);
        if gradient.abs()?.max()?.item::<f64>()? < 1e-10 {
            break;
        }
        x -= linalg::solve(&hessian(rosenbrock)(&x)?, &gradient, true)?;
    }
    println!("minimum at {x}");
    assert!((x - 1).abs()?.max()?.item::<f64>()? < 1e-9);
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
