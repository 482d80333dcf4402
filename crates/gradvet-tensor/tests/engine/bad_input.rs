//! Bad input gives an error that names the operator and the values, and never a panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use gradvet_tensor::dispatch::{self, Arg};
use gradvet_tensor::*;

use crate::message;

#[test]
fn errors_name_the_operator_and_the_values() -> Result<()> {
    let (x, huge) = (zeros([2, 3], DType::F32)?, 1i64 << 40);
    for (result, expected) in [
        (
            x.matmul(&x),
            "matmul: shapes [2, 3] and [2, 3] cannot be multiplied",
        ),
        (
            x.softmax(2),
            "softmax: dim 2 is out of range for a tensor of rank 2",
        ),
        (
            x.reshape([4, -1]),
            "reshape: shape [4, -1] cannot hold the 6 elements of shape [2, 3]",
        ),
        (
            x.index_select(1, &Tensor::new([3])?),
            "index_select: index 3 is out of range for a dimension of size 3",
        ),
        (
            x.index(&[Tensor::new([-3])?.into()]),
            "index: index -3 is out of range for a dimension of size 2",
        ),
        (
            x.add(x.to_device(Device::META)?),
            "add: expected all tensors on one device, got cpu:0 and meta:0",
        ),
        (
            Tensor::new([1])?.remainder(0),
            "remainder: integer division by zero",
        ),
        (
            zeros([huge, huge], DType::F32),
            "zeros: shape [1099511627776, 1099511627776] has too many elements",
        ),
        (
            zeros([huge, 1 << 15], DType::F32),
            "zeros: cannot allocate 144115188075855872 bytes",
        ),
    ] {
        assert_eq!(message(result), expected);
    }
    Ok(())
}

/// Draws arguments: mostly small and plausible, sometimes extreme.
struct Arguments(Generator);

impl Arguments {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        let draw = self
            .0
            .randint(0, choices.len() as i64, ())
            .and_then(|draw| draw.item::<i64>());
        choices[draw.unwrap() as usize].clone()
    }

    fn int(&mut self) -> i64 {
        self.pick(&[
            0,
            0,
            1,
            1,
            1,
            2,
            2,
            3,
            -1,
            -1,
            -2,
            7,
            i64::MAX,
            i64::MIN,
            1 << 61,
        ])
    }

    fn dtype(&mut self) -> DType {
        let any = self.pick(DType::ALL);
        self.pick(&[DType::F64, DType::F64, DType::F64, DType::I64, any])
    }

    fn tensor(&mut self) -> Tensor {
        let shape: Vec<i64> = (0..self.pick(&[0, 1, 1, 2, 2, 2, 3, 4]))
            .map(|_| self.pick(&[0, 1, 2, 2, 2, 2, 3]))
            .collect();
        let scale = self.pick(&[1.0, 1.0, 1.0, -1.0, 1e300, f64::NAN]);
        let values = self.0.rand(shape, DType::F64).unwrap() * 2.0 * scale;
        values.to(self.dtype()).unwrap().transpose(0, -1).unwrap()
    }

    /// An argument of one of `KINDS` kinds.
    fn of_kind(&mut self, kind: usize) -> Arg {
        let length = self.pick(&[0, 1, 1, 2, 2, 3]);
        match kind {
            0 => self.tensor().into(),
            1 => self.int().into(),
            2 => self
                .pick(&[0.0, 0.5, 1.0, -1.5, 1e300, f64::NAN, f64::INFINITY])
                .into(),
            3 => self.pick(&[true, false]).into(),
            4 => (0..length).map(|_| self.int()).collect::<Vec<_>>()[..].into(),
            5 => (0..length)
                .map(|_| self.tensor())
                .collect::<Vec<_>>()
                .into(),
            6 => self.dtype().into(),
            7 => self
                .pick(&[
                    "none",
                    "sum",
                    "mean",
                    "prod",
                    "amax",
                    "floor",
                    "ij,jk",
                    "...i,i->...",
                    "ii",
                    "a->aa",
                ])
                .into(),
            8 => {
                let mut index = |_| {
                    let slice = Index::Slice {
                        start: Some(self.int()),
                        stop: Some(self.int()),
                        step: self.int(),
                    };
                    let choices = [
                        self.int().into(),
                        self.tensor().into(),
                        slice,
                        Index::NewAxis,
                        Index::Ellipsis,
                    ];
                    self.pick(&choices)
                };
                (0..length).map(&mut index).collect::<Vec<_>>().into()
            }
            _ => Arg::None,
        }
    }

    const KINDS: usize = 10;

    /// An argument of a type that the parameter accepts, if one turns up.
    fn for_parameter(&mut self, operator: &dispatch::Operator, position: usize) -> Option<Arg> {
        let kinds: Vec<usize> = (0..Self::KINDS).collect();
        (0..200).find_map(|_| {
            let kind = self.pick(&kinds);
            let arg = self.of_kind(kind);
            // `mvlgamma` sums `p` terms, so a huge `p` is valid and takes for ever.
            let endless =
                matches!(arg, Arg::Scalar(Scalar::Int(1000..))) && operator.name() == "mvlgamma";
            (operator.accepts(position, &arg) && !endless).then_some(arg)
        })
    }
}

/// Calls the operator. If it works, so must its derivative, and the meta device must agree.
fn exercise(operator: &dispatch::Operator, args: &[Arg]) {
    let Ok(results) = operator.call(args) else {
        return;
    };
    let with = |change: &dyn Fn(&Tensor) -> Tensor| {
        let changed = |arg: &Arg| match arg {
            Arg::Tensor(tensor) => change(tensor).into(),
            Arg::Tensors(tensors) => tensors.iter().map(change).collect::<Vec<_>>().into(),
            other => other.clone(),
        };
        operator.call(&args.iter().map(changed).collect::<Vec<_>>())
    };
    let specs = |tensors: &[Tensor]| tensors.iter().map(Tensor::spec).collect::<Vec<_>>();
    if let Ok(shapes) = with(&|tensor| tensor.to_device(Device::META).unwrap()) {
        assert_eq!(specs(&shapes), specs(&results));
    }
    let tracked = with(&|tensor| {
        tensor
            .clone()
            .requires_grad_(tensor.dtype().is_differentiable())
            .unwrap()
    });
    for result in tracked
        .unwrap()
        .iter()
        .filter(|result| result.requires_grad())
    {
        let Ok(cotangent) = result.ones_like() else {
            continue;
        };
        let options = autograd::Options::new()
            .cotangents([cotangent])
            .retain_graph(true);
        if let Err(error) = autograd::backward(&[result], &options) {
            assert!(
                matches!(
                    error.kind(),
                    ErrorKind::Unsupported(_)
                        | ErrorKind::Argument(_)
                        | ErrorKind::MissingRule { .. }
                ),
                "{error}"
            );
        }
    }
}

#[test]
fn no_arguments_make_an_operator_panic() {
    let mut failures = Vec::new();
    for operator in dispatch::operators() {
        let mut arguments = Arguments(Generator::new(0));
        let count = operator.parameters().count();
        let failing = (0..40 * count * count.min(4)).find_map(|_| {
            let args: Vec<Arg> = (0..count)
                .map(|position| arguments.for_parameter(operator, position))
                .collect::<Option<_>>()?;
            catch_unwind(AssertUnwindSafe(|| exercise(operator, &args)))
                .is_err()
                .then_some(args)
        });
        failures.extend(failing.map(|args| {
            format!(
                "{operator:?}({})",
                args.iter()
                    .map(Arg::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
