//! A physics-informed network: it learns `u'' = -π² sin(πx)` with `u(0) = u(1) = 0`, from the
//! equation alone. Its training step is a gradient of a second derivative, under `vmap`.

use gradvet::{DType, Generator, Result, Tensor, grad, value_and_grad, vmap};
use std::f64::consts::PI;

const WIDTH: usize = 12;
const STEPS: usize = 600;

/// The weights and biases of the hidden layer, and the weights of the output.
type Parameters = [Tensor; 3];

/// The factor `x (1 - x)` makes the boundary conditions hold for any parameters.
fn solution([w, b, v]: &Parameters, x: &Tensor) -> Result<Tensor> {
    Ok(x * (1.0 - x) * (w * x + b).tanh()?.dot(v)?)
}

/// The mean square of what the equation leaves at `points`.
fn loss(parameters: &Parameters, points: &Tensor) -> Result<Tensor> {
    let curvature = vmap(grad(grad(|x: &Tensor| solution(parameters, x))))(points)?;
    (curvature + PI * PI * (PI * points).sin()?)
        .square()?
        .mean_all()
}

fn main() -> Result<()> {
    let mut random = Generator::new(0);
    let mut draw = || random.randn(WIDTH, DType::F64);
    let mut parameters = [draw()?, draw()?, draw()? * 0.1];
    let points = gradvet::linspace(0.0, 1.0, 16, DType::F64)?;

    let report = gradvet::check(|p| loss(&p, &points), &parameters)?;
    assert!(report.ok(), "{report}");

    let mut velocities = parameters.clone().map(|it| it * 0.0);
    for step in 0..STEPS {
        let (value, gradients) = value_and_grad(|p: &Parameters| loss(p, &points))(&parameters)?;
        for ((parameter, velocity), gradient) in
            parameters.iter_mut().zip(&mut velocities).zip(gradients)
        {
            *velocity = &*velocity * 0.95 - gradient * 1e-3;
            *parameter += &*velocity;
        }
        if step % 100 == 0 {
            println!("step {step:3}  loss {:.2e}", value.item::<f64>()?);
        }
    }

    let learned = vmap(|x: &Tensor| solution(&parameters, x))(&points)?;
    let error = (learned - (PI * points).sin()?)
        .abs()?
        .max()?
        .item::<f64>()?;
    println!("largest error against sin(πx): {error:.1e}");
    assert!(error < 0.02);
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
