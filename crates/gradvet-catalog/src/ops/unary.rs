//! Elementwise operators of one tensor.

use crate::{Arg, DTypes, Domain, Op, Poles, args};
use std::f64::consts::{FRAC_PI_2, PI};

pub(super) fn ops() -> Vec<Op> {
    let (positive, unit) = (Domain::above(0.0), Domain::between(-1.0, 1.0));
    let logarithm = positive.clone().landmarks([1.0]);
    let ops = [
        Op::unary("abs")
            .aliases(["absolute"])
            .dtypes(DTypes::NUMBER),
        Op::unary("neg")
            .aliases(["negative"])
            .operator("-")
            .dtypes(DTypes::NUMBER),
        Op::unary("sign").dtypes(DTypes::ORDERED),
        analytic("reciprocal").domain(Domain::real().poles(Poles::Zero)),
        Op::unary("square").dtypes(DTypes::NUMBER),
        analytic("sqrt").domain(positive.clone()),
        analytic("rsqrt").domain(positive),
        analytic("exp"),
        analytic("exp2").aliases(["special.exp2"]),
        analytic("expm1").aliases(["special.expm1"]),
        analytic("log").domain(logarithm.clone()),
        analytic("log2").domain(logarithm.clone()),
        analytic("log10").domain(logarithm),
        analytic("log1p")
            .aliases(["special.log1p"])
            .domain(Domain::above(-1.0).landmarks([0.0])),
        analytic("sin").domain(Domain::real().landmarks([0.0, PI])),
        analytic("cos").domain(Domain::real().landmarks([0.0, FRAC_PI_2])),
        analytic("tan").domain(Domain::real().poles(Poles::OddHalfPis)),
        analytic("asin").aliases(["arcsin"]).domain(unit.clone()),
        analytic("acos").aliases(["arccos"]).domain(unit.clone()),
        analytic("atan").aliases(["arctan"]),
        analytic("sinh"),
        analytic("cosh"),
        analytic("tanh"),
        analytic("asinh").aliases(["arcsinh"]),
        analytic("acosh")
            .aliases(["arccosh"])
            .domain(Domain::above(1.0)),
        analytic("atanh").aliases(["arctanh"]).domain(unit),
        Op::unary("floor").dtypes(DTypes::REAL),
        Op::unary("ceil").dtypes(DTypes::REAL),
        round(),
        Op::unary("trunc").aliases(["fix"]).dtypes(DTypes::REAL),
        nan_to_num(),
    ];
    ops.map(Op::every_form).into()
}

/// One that extends to complex numbers, and gives floats for integers.
pub(super) fn analytic(name: &str) -> Op {
    Op::unary(name).dtypes(DTypes::INEXACT).promotes_integers()
}

fn round() -> Op {
    Op::new("round(input, *, decimals)")
        .aliases(["special.round"])
        .dtypes(DTypes::REAL)
        .domain(Domain::real().landmarks([-1.5, -0.5, 0.5, 2.5]))
        .calls(|d| args![d.elementwise(), 0])
        .calls(|d| {
            d.require(!d.is_exact());
            args![d.between(&[5], -30.0, 30.0), d.pick(&[1, -1])]
        })
}

fn nan_to_num() -> Op {
    Op::new("nan_to_num(input, nan, posinf, neginf)")
        .dtypes(DTypes::ORDERED)
        .elementwise()
        .calls(|d| args![d.elementwise(), 0.0, Arg::None, Arg::None])
        .calls(|d| args![d.tensor(&[4]), 0.5, d.pick(&[None, Some(7.0)]), -3.0])
}
