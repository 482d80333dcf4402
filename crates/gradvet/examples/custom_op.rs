//! A custom operator with a planted fault, what `check` says about it, and its fix.
//!
//! The operator is `softsign(x) = x / (1 + |x|)`, whose derivative is `1 / (1 + |x|)²`. The first
//! backward rule forgets the absolute value. It is right for the input that is given, which is
//! positive, so a check at that point alone passes it.

use gradvet::{CustomOp, GradcheckOptions, Result, Tensor};

fn softsign(slope: fn(&Tensor) -> Result<Tensor>) -> CustomOp {
    CustomOp::new("softsign", |x| x[0].div(1.0 + x[0].abs()?))
        .backward(move |c| c.cotangent(0)?.mul(slope(c.inputs()[0])?))
        .batch(|c| c.elementwise())
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let x = Tensor::new([0.5, 1.5, 2.0])?;

    let faulty = softsign(|x| (1.0 + x).pow(-2));
    let at_the_point = gradvet::gradcheck(|x| faulty.call(&[&x]), &x, &GradcheckOptions::new())?;
    println!("The faulty rule, by gradcheck:\n\n{at_the_point}\n");
    let report = gradvet::check(|x| faulty.call(&[&x]), &x)?;
    println!("The faulty rule, by check:\n\n{report}\n");
    assert!(at_the_point.ok() && !report.ok());

    let fixed = softsign(|x| (1.0 + x.abs()?).pow(-2));
    let report = gradvet::check(|x| fixed.call(&[&x]), &x)?;
    println!("The fixed rule:\n\n{report}");
    report.assert_ok();
    Ok(())
}

#[test]
fn the_fault_is_found_and_the_fix_passes() {
    main().unwrap();
}
