//! Activation functions.

use super::sizes::{ALONG, dim_out_of_range, resized, tensor_and_dim};
use super::unary::analytic;
use crate::{Arg, DTypes, Domain, Op, args};

pub(super) fn ops() -> Vec<Op> {
    let kinked_at = |points: &[f64]| Domain::real().landmarks(points.to_vec());
    vec![
        analytic("sigmoid").aliases(["special.expit"]).every_form(),
        normalised("softmax"),
        normalised("log_softmax"),
        Op::unary("relu").method().in_place().dtypes(DTypes::REAL),
        with_options(
            "gelu(input, *, approximate)",
            [args!["none"], args!["tanh"]],
        )
        .refuses("an unknown approximation", |d| args![d.tensor(&[2]), "erf"]),
        Op::unary("silu").in_place(),
        with_options(
            "leaky_relu(input, negative_slope)",
            [args![0.01], args![0.3], args![2.0]],
        )
        .in_place(),
        with_options("elu(input, alpha)", [args![1.0], args![0.4]]).in_place(),
        with_options(
            "softplus(input, beta, threshold)",
            [args![1.0, 20.0], args![2.5, 20.0], args![0.5, 1.5]],
        ),
        Op::unary("logsigmoid"),
        Op::unary("hardswish")
            .in_place()
            .domain(kinked_at(&[-3.0, 3.0])),
        glu(),
        Op::unary("mish").in_place(),
        Op::unary("selu").in_place(),
        with_options("celu(input, alpha)", [args![1.0], args![0.4], args![2.5]]).in_place(),
        with_options(
            "hardtanh(input, min_val, max_val)",
            [args![-1.0, 1.0], args![-0.5, 6.0]],
        )
        .in_place()
        .domain(kinked_at(&[-1.0, 1.0])),
    ]
}

/// An elementwise operator with several settings of its options, the default first.
pub(super) fn with_options<const N: usize>(signature: &str, settings: [Vec<Arg>; N]) -> Op {
    let default = settings[0].clone();
    Op::new(signature)
        .elementwise()
        .calls(move |d| [args![d.elementwise()], default.clone()].concat())
        .calls(move |d| [args![d.across_domain()], d.pick(&settings[1..])].concat())
}

fn normalised(name: &str) -> Op {
    Op::new(&format!("{name}(input, dim)"))
        .aliases([format!("special.{name}").as_str()])
        .method()
        .calls(tensor_and_dim)
        .calls(|d| args![d.between(&[2, 4], -12.0, 12.0), -1])
        .refuses("dim out of range", dim_out_of_range)
}

fn glu() -> Op {
    Op::new("glu(input, dim)")
        .calls(|d| {
            let (shape, dim) = d.pick(&ALONG[..4]);
            let size = d.pick(&[2, 6]);
            args![d.tensor(&resized(shape, dim, size)), dim]
        })
        .refuses("an axis of odd size", |d| args![d.tensor(&[2, 3]), 1])
}
