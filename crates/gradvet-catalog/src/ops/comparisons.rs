//! Comparisons and logic. Their samples are full of ties and zeros.

use super::binary::of_tensors;
use crate::{DTypes, Draw, Op, args};

pub(super) fn ops() -> Vec<Op> {
    let test = |name| Op::unary(name).dtypes(DTypes::ALL).method();
    let logic = |name| {
        of_tensors(name, Draw::tied, Draw::tied)
            .dtypes(DTypes::ALL)
            .every_form()
    };
    let ops = [
        comparison("eq", "==", None).dtypes(DTypes::ALL),
        comparison("ne", "!=", Some("not_equal")).dtypes(DTypes::ALL),
        comparison("lt", "<", Some("less")),
        comparison("le", "<=", Some("less_equal")),
        comparison("gt", ">", Some("greater")),
        comparison("ge", ">=", Some("greater_equal")),
        test("isnan"),
        test("isinf"),
        test("isfinite"),
        logic("logical_and"),
        logic("logical_or"),
        Op::unary("logical_not").dtypes(DTypes::ALL).every_form(),
    ];
    ops.map(Op::not_differentiable).into()
}

fn comparison(name: &str, sign: &str, alias: Option<&str>) -> Op {
    of_tensors(name, Draw::tied, Draw::tied)
        .aliases(alias)
        .operator(sign)
        .every_form()
        .dtypes(DTypes::ORDERED)
        .calls(|d| args![d.tied(&[2, 3]), d.number(1.0)])
        .calls(|d| args![d.tensor(&[5]), d.tensor(&[5])])
}
