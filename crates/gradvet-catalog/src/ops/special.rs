//! Special functions. Their domains name poles and roots, and samples come near both.

use super::activations::with_options;
use super::binary::{Operand, of_tensors, with_number};
use crate::{Arg, DTypes, Domain, Draw, Op, Poles, args};

/// The positive root of digamma, and its first negative one.
const DIGAMMA_ROOTS: [f64; 2] = [1.461_632_144_968_362_2, -0.504_083_008_264_455_4];
/// The positive roots of lgamma, and its first negative one.
const LGAMMA_ROOTS: [f64; 3] = [1.0, 2.0, -2.457_024_738_220_800_6];

pub(super) fn ops() -> Vec<Op> {
    let namespaced = |name: &str| Op::unary(&format!("special.{name}")).out();
    let ops = [
        in_both("erf", Domain::real()),
        in_both("erfc", Domain::real()),
        in_both("erfinv", Domain::between(-1.0, 1.0)),
        Op::unary("lgamma")
            .aliases(["special.gammaln"])
            .every_form()
            .domain(gamma_domain().landmarks(LGAMMA_ROOTS)),
        Op::unary("digamma")
            .aliases(["special.digamma", "special.psi"])
            .every_form()
            .domain(gamma_domain().landmarks(DIGAMMA_ROOTS)),
        polygamma(),
        with_options("logit(input, eps)", [args![Arg::None], args![0.125]])
            .aliases(["special.logit"])
            .every_form()
            .domain(Domain::between(0.0, 1.0).landmarks([0.5])),
        in_both("sinc", Domain::real().landmarks([0.0, 1.0])).dtypes(DTypes::INEXACT),
        in_both("i0", Domain::real()),
        zeta(),
        namespaced("erfcx"),
        namespaced("ndtr"),
        namespaced("ndtri").domain(Domain::between(0.0, 1.0).landmarks([0.5])),
        namespaced("log_ndtr"),
        namespaced("i0e"),
        namespaced("i1e"),
        with_number("special.xlog1py", Draw::tensor, |d, shape| {
            d.in_domain(shape, &Domain::above(-1.0))
        })
        .out(),
        namespaced("entr").domain(Domain::above(0.0).landmarks([1.0])),
        namespaced("i1"),
        mvlgamma(),
    ];
    let incomplete = [
        incomplete_gamma("igamma", "special.gammainc"),
        incomplete_gamma("igammac", "special.gammaincc"),
    ];
    ops.map(Op::promotes_integers)
        .into_iter()
        .chain(incomplete)
        .collect()
}

/// One that PyTorch has both at the top level and in `special`.
fn in_both(name: &str, domain: Domain) -> Op {
    Op::unary(name)
        .aliases([format!("special.{name}").as_str()])
        .every_form()
        .domain(domain)
}

fn gamma_domain() -> Domain {
    Domain::real().poles(Poles::NonPositiveIntegers)
}

fn polygamma() -> Op {
    Op::new("polygamma(n, input)")
        .aliases(["special.polygamma"])
        .every_form()
        .elementwise()
        .domain(gamma_domain().landmarks(DIGAMMA_ROOTS))
        .calls(|d| args![1, d.elementwise()])
        .calls(|d| args![d.pick(&[0, 2, 5]), d.across_domain()])
        .extreme_calls(|d| {
            // At large n, the factorial and the power each overflow before their product does.
            let n = d.pick(&[20, 60, 200]);
            d.require(d.dtype().is_float());
            args![n, d.between(&[4], 0.4 * f64::from(n), f64::from(n))]
        })
        .refuses("a negative n", |d| args![-1, d.tensor(&[2])])
}

/// Libraries often lack the derivative in the first argument, so some samples ask for none.
fn with_constant_first(name: &str, first: Operand, second: Operand) -> Op {
    of_tensors(name, first, second).calls(move |d| {
        let shape = d.shape(&[&[], &[2, 3]]);
        args![first(d, &shape).constant(), second(d, &[2, 3])]
    })
}

fn zeta() -> Op {
    let above_one: Operand = |d, shape| d.in_domain(shape, &Domain::above(1.0));
    with_constant_first("special.zeta", above_one, Draw::positive)
        .out()
        .calls(move |d| args![above_one(d, &[3]), d.number(1.5)])
}

fn incomplete_gamma(name: &str, alias: &str) -> Op {
    with_constant_first(name, Draw::positive, Draw::positive)
        .aliases([alias])
        .every_form()
        // Large arguments near `x = a` have an expansion of their own.
        .calls(|d| {
            let large = |d: &mut Draw| {
                let above_zero = d.positive(&[]).structure;
                d.between(&[4], 20.0, 30.0).structured(above_zero)
            };
            let shape = large(d);
            args![if d.flag() { shape.constant() } else { shape }, large(d)]
        })
}

fn mvlgamma() -> Op {
    Op::new("mvlgamma(input, p)")
        .aliases(["special.multigammaln"])
        .every_form()
        .finite_only()
        .calls(|d| {
            let (shape, p) = (d.shape(&[&[], &[2, 3]]), d.pick(&[1, 2, 3, 5]));
            args![
                d.in_domain(&shape, &Domain::above(f64::from(p - 1) / 2.0)),
                p
            ]
        })
        .refuses("p below 1", |d| args![d.positive(&[2]), 0])
}
