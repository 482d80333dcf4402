//! Elementwise operators of two or three tensors, which broadcast.

use super::sizes::{BROADCASTS, Shape};
use crate::{Arg, DTypes, Draw, Form, FormKind, Op, Sample, args};
use gradvet_check::{Array, DType, Input};

/// Draws one operand.
pub(super) type Operand = fn(&mut Draw, &[usize]) -> Input;

/// Three shapes that broadcast together, each the largest in turn.
const TRIPLES: &[[Shape; 3]] = &[
    [&[], &[], &[]],
    [&[2, 3], &[2, 3], &[2, 3]],
    [&[2, 3], &[3], &[]],
    [&[3], &[2, 3], &[2, 1]],
    [&[2, 1], &[], &[2, 2, 3]],
    [&[0, 2], &[2], &[1]],
];

pub(super) fn ops() -> Vec<Op> {
    let divides = |name| with_number(name, Draw::tensor, Draw::nonzero).dtypes(DTypes::REAL);
    let extreme = |name| {
        let op = of_tensors(name, Draw::tensor, Draw::tensor).dtypes(DTypes::ORDERED);
        op.calls(|d| args![d.tied(&[3]), d.tied(&[3, 1])])
            .method()
            .out()
    };
    vec![
        scaled("add", "+").dtypes(DTypes::ALL).every_form(),
        scaled("sub", "-")
            .aliases(["subtract"])
            .dtypes(DTypes::NUMBER)
            .every_form(),
        with_number("mul", Draw::tensor, Draw::tensor)
            .aliases(["multiply"])
            .operator("*")
            .dtypes(DTypes::ALL)
            .every_form(),
        div(),
        pow(),
        divides("remainder").operator("%").every_form(),
        divides("fmod").every_form(),
        divides("floor_divide")
            .operator("//")
            .not_differentiable()
            .every_form(),
        extreme("maximum"),
        extreme("minimum"),
        of_tensors("atan2", Draw::tensor, Draw::nonzero)
            .aliases(["arctan2"])
            .promotes_integers()
            .every_form(),
        of_tensors("hypot", Draw::tensor, Draw::nonzero).every_form(),
        of_tensors("logaddexp", Draw::tensor, Draw::tensor)
            .method()
            .out(),
        with_number("xlogy", Draw::tensor, Draw::positive)
            .aliases(["special.xlogy"])
            .promotes_integers()
            .every_form(),
        clamp(),
        lerp(),
        select_where(),
        addcmul(),
        of_tensors("ldexp", Draw::tensor, exponents).every_form(),
    ]
}

/// `name(input, other)` of two tensors.
pub(super) fn of_tensors(name: &str, left: Operand, right: Operand) -> Op {
    broadcasting(&format!("{name}(input, other)"), left, right, Vec::new())
}

/// `name(input, other)`, where `other` may also be a number.
pub(super) fn with_number(name: &str, left: Operand, right: Operand) -> Op {
    of_tensors(name, left, right).calls(move |d| args![left(d, &[2, 3]), d.number(1.5)])
}

/// Two tensors in every kind of broadcast, followed by `rest`.
pub(super) fn broadcasting(signature: &str, left: Operand, right: Operand, rest: Vec<Arg>) -> Op {
    let call = move |d: &mut Draw, (first, second): (Shape, Shape)| {
        [args![left(d, first), right(d, second)], rest.clone()].concat()
    };
    let invalid = call.clone();
    Op::new(signature)
        .elementwise()
        .calls(move |d| {
            let shapes = d.pick(BROADCASTS);
            call(d, shapes)
        })
        .refuses("shapes that do not broadcast", move |d| {
            invalid(d, (&[2, 3], &[2]))
        })
}

fn scaled(name: &str, sign: &str) -> Op {
    broadcasting(
        &format!("{name}(input, other, *, alpha)"),
        Draw::tensor,
        Draw::tensor,
        args![1],
    )
    .form(Form::new(FormKind::Operator, sign).implies("alpha", 1))
    .calls(|d| {
        args![
            d.tensor(&[2, 3]),
            d.number(1.5),
            d.pick(&[1.into(), d.number(0.5)])
        ]
    })
    .calls(|d| {
        args![
            d.tensor(&[2, 3]),
            d.shaped(&[&[2, 3], &[3]]),
            d.number(-0.5)
        ]
    })
}

fn div() -> Op {
    let plain = |kind, name| Form::new(kind, name).implies("rounding_mode", Arg::None);
    broadcasting(
        "div(input, other, *, rounding_mode)",
        Draw::tensor,
        Draw::nonzero,
        args![Arg::None],
    )
    .aliases(["divide"])
    .alias(plain(FormKind::Function, "true_divide"))
    .form(plain(FormKind::Operator, "/"))
    .every_form()
    .dtypes(DTypes::INEXACT)
    .promotes_integers()
    .calls(|d| args![d.tensor(&[2, 3]), d.number(-1.5), Arg::None])
    .calls(|d| {
        d.require(DTypes::REAL.contains(d.dtype()));
        let other = if d.flag() {
            d.number(0.7)
        } else {
            d.nonzero(&[3]).into()
        };
        args![d.tensor(&[2, 3]), other, d.pick(&["trunc", "floor"])]
    })
    .refuses("an unknown rounding mode", |d| {
        args![d.tensor(&[2]), d.nonzero(&[2]), "up"]
    })
}

fn pow() -> Op {
    let exponent: Operand = |d, shape| {
        if d.is_exact() {
            d.tied(shape)
        } else {
            d.tensor(shape)
        }
    };
    broadcasting("pow(input, exponent)", Draw::positive, exponent, Vec::new())
        .operator("**")
        .determined_if(|sample| !is_root_of_negative_infinity(sample))
        .every_form()
        .dtypes(DTypes::NUMBER)
        .calls(|d| args![d.tensor(&[4]), d.pick(&[0, 1, 2, 3])])
        .calls(|d| {
            d.require(!d.is_exact());
            match d.pick(&[-2.0, 0.5, -1.5]) {
                whole @ -2.0 => args![d.nonzero(&[4]), whole],
                fraction => args![d.positive(&[4]), fraction],
            }
        })
        .calls(|d| args![d.tensor(&[3]), d.exactly(&[3], &[1.0, 2.0, 3.0]).constant()])
        .calls(move |d| args![d.number(2.5), exponent(d, &[2, 2])])
}

/// Libraries may take `x ** ±0.5` as a square root, which differs from `pow` at −∞.
fn is_root_of_negative_infinity(sample: &Sample) -> bool {
    let holds_it = |input: &Array| input.values().contains(&f64::NEG_INFINITY);
    sample.get("exponent").map(f64::abs) == Ok(0.5) && sample.get("input").is_ok_and(holds_it)
}

fn clamp() -> Op {
    Op::new("clamp(input, min, max)")
        .aliases(["clip"])
        .every_form()
        .dtypes(DTypes::REAL)
        .calls(|d| {
            let (low, high) = (d.number(-0.5), d.number(1.25));
            let bounds = [
                (low.clone(), high.clone()),
                (low, Arg::None),
                (Arg::None, high),
            ];
            let (min, max) = d.pick(&bounds);
            args![d.distinct(&[2, 3]), min, max]
        })
        .calls(|d| args![d.tied(&[6]), d.number(0.0), d.number(1.0)])
        .calls(|d| {
            let [input, min, max] = d.pick(TRIPLES);
            args![
                d.tensor(input),
                d.between(min, -1.5, -0.1),
                d.between(max, 0.1, 1.5)
            ]
        })
        // Bounds that cross give `max`.
        .calls(|d| {
            args![
                d.distinct(&[5]),
                d.between(&[5], 0.5, 1.5),
                d.between(&[5], -1.0, 0.0)
            ]
        })
        .calls(|d| {
            let bound = Arg::from(d.tensor(&[3]));
            let (min, max) = d.pick(&[(bound.clone(), Arg::None), (Arg::None, bound)]);
            args![d.tensor(&[2, 3]), min, max]
        })
        .refuses("no bound at all", |d| {
            args![d.tensor(&[2]), Arg::None, Arg::None]
        })
}

fn three_tensors(d: &mut Draw) -> Vec<Arg> {
    d.pick(TRIPLES).map(|shape| d.tensor(shape).into()).into()
}

fn lerp() -> Op {
    Op::new("lerp(input, end, weight)")
        .every_form()
        .dtypes(DTypes::INEXACT)
        .finite_only()
        .calls(three_tensors)
        .calls(|d| {
            args![
                d.tensor(&[2, 3]),
                d.tensor(&[3]),
                d.pick(&[0.25, 0.75, -1.5])
            ]
        })
        .refuses("shapes that do not broadcast", |d| {
            args![d.tensor(&[2]), d.tensor(&[3]), 0.5]
        })
}

fn select_where() -> Op {
    Op::new("where(condition, input, other)")
        .method()
        .dtypes(DTypes::ALL)
        .calls(|d| {
            let [condition, input, other] = d.pick(TRIPLES);
            args![d.mask(condition), d.tensor(input), d.tensor(other)]
        })
        .calls(|d| {
            let (tensor, number) = (Arg::from(d.tensor(&[2, 3])), d.number(1.5));
            let (input, other) = d.pick(&[(tensor.clone(), number.clone()), (number, tensor)]);
            args![d.mask(&[2, 3]), input, other]
        })
        .refuses("shapes that do not broadcast", |d| {
            args![d.mask(&[2]), d.tensor(&[3]), d.tensor(&[3])]
        })
}

fn addcmul() -> Op {
    Op::new("addcmul(input, tensor1, tensor2, *, value)")
        .every_form()
        .dtypes(DTypes::NUMBER)
        .calls(|d| [three_tensors(d), args![d.number(-1.5)]].concat())
        .calls(|d| {
            args![
                d.tensor(&[4]),
                d.tensor(&[4]),
                d.tensor(&[4]),
                d.pick(&[1, 0])
            ]
        })
        .refuses("shapes that do not broadcast", |d| {
            args![d.tensor(&[2]), d.tensor(&[3]), d.tensor(&[3]), 1]
        })
}

fn exponents(d: &mut Draw, shape: &[usize]) -> Input {
    let mut powers = [-3, -1, 0, 1, 2, 5];
    d.shuffle(&mut powers);
    let mut input = d.integers(shape, &powers);
    input.array = input.array.cast(DType::I32);
    input
}
