//! The engine's operators that programs are made of.

use gradvet::{Result, Tensor, linalg};

/// Two operands and an axis. An operator of one operand is given it twice.
pub type Kernel = fn(&Tensor, &Tensor, i64) -> Result<Tensor>;

#[derive(Clone, Copy)]
pub struct Operator {
    /// How it is printed, with `A` and `B` for the operands and `D` for the axis.
    pub formula: &'static str,
    pub apply: Kernel,
    /// True where the operands are exactly on a kink.
    pub on_kink: Option<Kernel>,
    /// The same values, written so that one term of the derivative is left out.
    pub without_a_term: Option<Kernel>,
}

impl Operator {
    pub const fn new(formula: &'static str, apply: Kernel) -> Self {
        Self {
            formula,
            apply,
            on_kink: None,
            without_a_term: None,
        }
    }

    const fn kink(mut self, on_kink: Kernel) -> Self {
        self.on_kink = Some(on_kink);
        self
    }

    const fn term(mut self, without_a_term: Kernel) -> Self {
        self.without_a_term = Some(without_a_term);
        self
    }
}

pub const SMOOTH: &[Operator] = &[
    Operator::new("exp(A)", |a, _, _| a.exp()),
    Operator::new("expm1(A)", |a, _, _| a.expm1()),
    Operator::new("log(A)", |a, _, _| a.log()),
    Operator::new("log1p(A)", |a, _, _| a.log1p()),
    Operator::new("sqrt(A)", |a, _, _| a.sqrt()),
    Operator::new("rsqrt(A)", |a, _, _| a.rsqrt()),
    Operator::new("1/A", |a, _, _| a.reciprocal()),
    Operator::new("sin(A)", |a, _, _| a.sin()),
    Operator::new("cos(A)", |a, _, _| a.cos()),
    Operator::new("atan(A)", |a, _, _| a.atan()),
    Operator::new("asinh(A)", |a, _, _| a.asinh()),
    Operator::new("tanh(A)", |a, _, _| a.tanh()),
    Operator::new("sigmoid(A)", |a, _, _| a.sigmoid()),
    Operator::new("softplus(A)", |a, _, _| a.softplus(1.0, 20.0)),
    Operator::new("erf(A)", |a, _, _| a.erf()),
    Operator::new("silu(A)", |a, _, _| a.silu()).term(|a, _, _| a.mul(a.detach()?.sigmoid()?)),
    Operator::new("A^2", |a, _, _| a.square()).term(|a, _, _| a.mul(a.detach()?)),
    Operator::new("A^3", |a, _, _| a.pow(3)).term(|a, _, _| a.square()?.mul(a.detach()?)),
    Operator::new("A^1.5", |a, _, _| a.pow(1.5)),
    Operator::new("-A", |a, _, _| a.neg()),
    Operator::new("0.3*A", |a, _, _| a.mul(0.3)),
    Operator::new("A+1", |a, _, _| a.add(1)),
];

pub const KINKED: &[Operator] = &[
    Operator::new("relu(A)", |a, _, _| a.relu()).kink(|a, _, _| a.eq(0)),
    Operator::new("leaky_relu(A)", |a, _, _| a.leaky_relu(0.1)).kink(|a, _, _| a.eq(0)),
    Operator::new("abs(A)", |a, _, _| a.abs()).kink(|a, _, _| a.eq(0)),
    Operator::new("clamp(A,-1,1)", |a, _, _| a.clamp(-1.0, 1.0)).kink(|a, _, _| a.abs()?.eq(1)),
];

/// Elementwise in two operands, which broadcast.
pub const BINARY: &[Operator] = &[
    Operator::new("A+B", |a, b, _| a.add(b)),
    Operator::new("A-B", |a, b, _| a.sub(b)),
    Operator::new("A*B", |a, b, _| a.mul(b)),
    Operator::new("A/B", |a, b, _| a.div(b)),
    Operator::new("A^B", |a, b, _| a.pow(b)),
    Operator::new("logaddexp(A,B)", |a, b, _| a.logaddexp(b)),
    Operator::new("hypot(A,B)", |a, b, _| a.hypot(b)).kink(|a, b, _| a.hypot(b)?.eq(0)),
    Operator::new("maximum(A,B)", |a, b, _| a.maximum(b)).kink(|a, b, _| a.eq(b)),
];

pub const MATMUL: Operator = Operator::new("A@B", |a, b, _| a.matmul(b));

/// Operators along one axis.
pub const ALONG: &[Operator] = &[
    Operator::new("sum(A,D)", |a, _, d| a.sum(d, false)),
    Operator::new("mean(A,D,keepdim)", |a, _, d| a.mean(d, true)),
    Operator::new("var(A,D)", |a, _, d| a.var(d, 0.0, false)),
    Operator::new("logsumexp(A,D)", |a, _, d| a.logsumexp(d, false)),
    Operator::new("amax(A,D,keepdim)", |a, _, d| a.amax(d, true))
        .kink(|a, _, d| a.eq(a.amax(d, true)?)?.sum(d, false)?.gt(1)),
    Operator::new("norm(A,D,keepdim)", norm).kink(|a, b, d| norm(a, b, d)?.eq(0)),
    Operator::new("softmax(A,D)", |a, _, d| a.softmax(d))
        .term(|a, _, d| a.sub(a.detach()?.logsumexp(d, true)?)?.exp()),
    Operator::new("log_softmax(A,D)", |a, _, d| a.log_softmax(d))
        .term(|a, _, d| a.sub(a.detach()?.logsumexp(d, true)?)),
    Operator::new("normalize(A,D)", |a, b, d| a.div(norm(a, b, d)?))
        .term(|a, b, d| a.div(norm(a, b, d)?.detach()?)),
    Operator::new("layer_norm(A)", layer_norm).term(|a, _, _| {
        let spread = a.detach()?.var(-1, 0.0, true)?.add(NORM_EPS)?.sqrt()?;
        a.sub(a.mean(-1, true)?)?.div(spread)
    }),
    Operator::new("cumsum(A,D)", |a, _, d| a.cumsum(d))
        .term(|a, _, d| a.cumsum(d)?.sub(a)?.add(a.detach()?)),
    Operator::new("gather(A,D)", gather),
    Operator::new("transpose(A,0,D)", |a, _, d| a.transpose(0, d)),
];

/// Reductions to one number.
pub const LOSSES: &[Operator] = &[
    Operator::new("sum(A)", |a, _, _| a.sum_all()),
    Operator::new("mean(A)", |a, _, _| a.mean_all()),
    Operator::new("mean(A^2)", |a, _, _| a.square()?.mean_all())
        .term(|a, _, _| a.mul(a.detach()?)?.mean_all()),
    Operator::new("logsumexp(A)", |a, _, _| a.logsumexp(.., false)),
];

const NORM_EPS: f64 = 1e-5;

fn norm(a: &Tensor, _: &Tensor, axis: i64) -> Result<Tensor> {
    linalg::vector_norm(a, 2.0, axis, true)
}

fn layer_norm(a: &Tensor, _: &Tensor, _: i64) -> Result<Tensor> {
    a.layer_norm([a.size(-1)?], None, None, NORM_EPS)
}

/// Takes some slices twice and others never. The indices follow the size, which exploring changes.
fn gather(a: &Tensor, _: &Tensor, axis: i64) -> Result<Tensor> {
    let size = a.size(axis)?.concrete()?;
    let indices: Vec<_> = (0..size).map(|i| ((i * i + 1) % size) as i64).collect();
    a.index_select(axis, &Tensor::from_slice(&indices, [size])?)
}
