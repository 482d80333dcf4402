//! The built-in entries, a file for each family.

use crate::{DTypes, Domain, Family, Form, FormKind, Op, args};

pub(crate) fn all() -> Vec<Op> {
    let unary = |name| {
        Op::unary(name)
            .in_family(Family::Unary)
            .dtypes(DTypes::INEXACT)
            .promotes_integers()
            .every_form()
    };
    vec![
        unary("sin"),
        unary("exp"),
        unary("log").domain(Domain::above(0.0)),
        Op::new("add(input, other, *, alpha)")
            .in_family(Family::Binary)
            .dtypes(DTypes::ALL)
            .every_form()
            .form(Form::new(FormKind::Operator, "+").implies("alpha", 1))
            .calls(|d| {
                let other = d.pick::<&[usize]>(&[&[2, 3], &[3]]);
                args![d.tensor(&[2, 3]), d.tensor(other), d.pick(&[1, 2])]
            })
            .refuses("shapes that do not broadcast", |d| {
                args![d.tensor(&[2]), d.tensor(&[3]), 1]
            }),
        Op::new("sum(input, dim, keepdim)")
            .in_family(Family::Reduction)
            .dtypes(DTypes::ALL)
            .method()
            .calls(|d| {
                args![
                    d.tensor(&[2, 3]),
                    d.pick(&[None, Some(0), Some(-1)]),
                    d.flag()
                ]
            })
            .refuses("dim out of range", |d| args![d.tensor(&[2]), 1, false]),
    ]
}
