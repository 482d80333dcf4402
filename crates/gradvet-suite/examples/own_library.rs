//! Your own operator and your own library, with each operator × dtype × check as a test.
//!
//! Declare the file as a test target with `harness = false`, and run it with `cargo test` or
//! `cargo nextest run`. Here it is `cargo test -p gradvet-suite --example own_library`.

use gradvet_catalog::{Catalog, Domain, Implementation, Library, Op, Sample, Variant};
use gradvet_check::{Array, Backward, CallError, DType, Function, Outputs, Transform};
use gradvet_suite::Harness;
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut catalog = Catalog::builtin();
    let softsign = Op::unary("softsign").domain(Domain::real().landmarks([0.0]));
    catalog.add(softsign).expect("the name is free");
    Harness::new(catalog, || Kernels).run()
}

/// A library of elementwise f64 kernels, each with a backward pass.
struct Kernels;

struct Kernel {
    value: fn(f64) -> f64,
    slope: fn(f64) -> f64,
}

fn kernel(op: &Op) -> Result<Kernel, String> {
    match op.name() {
        "sin" => Ok(Kernel {
            value: f64::sin,
            slope: f64::cos,
        }),
        "softsign" => Ok(Kernel {
            value: |x| x / (1.0 + x.abs()),
            slope: |x| (1.0 + x.abs()).powi(-2),
        }),
        _ => Err("no kernel yet".to_owned()),
    }
}

impl Library for Kernels {
    fn name(&self) -> String {
        "kernels".to_owned()
    }

    fn version(&self) -> String {
        "0.1.0".to_owned()
    }

    fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String> {
        kernel(op).map(|_| vec![Implementation::new(op.name(), [DType::F64])])
    }

    fn function(&self, op: &Op, _: &Variant, _: &Sample) -> Result<Box<dyn Function>, CallError> {
        Ok(Box::new(kernel(op).map_err(CallError::Unsupported)?))
    }
}

impl Function for Kernel {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        let x = inputs[0].values();
        let values = match transforms {
            [] => x.iter().copied().map(self.value).collect(),
            [
                Transform::Reverse {
                    backward: Backward::Once,
                    ..
                },
            ] => {
                let cotangent = inputs[1].values();
                let pairs = x.iter().zip(cotangent.iter());
                pairs.map(|(&x, g)| g * (self.slope)(x)).collect()
            }
            _ => return Err(CallError::Unsupported("only a first derivative".to_owned())),
        };
        Ok(vec![Array::from_f64(DType::F64, inputs[0].shape(), values)?].into())
    }
}
