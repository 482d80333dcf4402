//! One fault in the derivative rule of one step. No mutation changes a value.

use crate::program::Step;
use gradvet::checking::Rng;
use gradvet::{CustomOp, DType, Result, Tensor};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Every entry is scaled: by −1 for a flipped sign.
    Factor(f64),
    /// The rule gives zero for every operand.
    Zeroed,
    /// One term is left out. For two operands, that is the term of one of them.
    DroppedTerm,
    /// Scaled where the operand's value is in `low..=high`.
    Band { low: f64, high: f64, factor: f64 },
    /// Scaled at the flat positions `start..end`.
    Slice {
        start: usize,
        end: usize,
        factor: f64,
    },
    /// Each entry is scaled by a number within `amplitude` of 1.
    Noise { amplitude: f64, keyed: Keyed },
}

/// What noise depends on.
#[derive(Clone, Copy, Debug)]
pub enum Keyed {
    Position,
    Value,
    Call,
}

#[derive(Clone)]
pub struct Mutation {
    step: usize,
    operand: usize,
    fault: Fault,
    /// The one dtype whose kernel has the fault, if the others are right.
    only_in: Option<DType>,
    /// The identity, with the fault in its derivative. It stands between an operand and the step.
    faulty_identity: CustomOp,
}

impl Mutation {
    pub fn new(step: usize, operand: usize, fault: Fault, only_in: Option<DType>) -> Self {
        let calls = AtomicU64::new(0);
        let rule = Arc::new(move |x: &Tensor, derivative: Tensor| {
            let call = calls.fetch_add(1, Ordering::Relaxed);
            let factors = Tensor::from_slice(&fault.factors(&x.to_vec()?, call), x.shape())?;
            derivative.to(DType::F64)?.mul(factors)?.to(x.dtype())
        });
        let forward_rule = Arc::clone(&rule);
        let faulty_identity = CustomOp::new("mutated", |x| Ok(x[0].clone()))
            .backward(move |c| rule(c.inputs()[0], c.cotangent(0)?))
            .jvp(move |c| forward_rule(c.inputs()[0], c.tangent(0)?))
            .batch_by_loop();
        Self {
            step,
            operand,
            fault,
            only_in,
            faulty_identity,
        }
    }

    /// Whether the fault is another on each call.
    pub fn is_random(&self) -> bool {
        matches!(
            self.fault,
            Fault::Noise {
                keyed: Keyed::Call,
                ..
            }
        )
    }

    /// Applies the step at `index`, with the fault if it is the mutated one.
    pub fn apply(&self, index: usize, step: &Step, mut operands: Vec<Tensor>) -> Result<Tensor> {
        let spared = self.only_in.is_some_and(|only| only != operands[0].dtype());
        if index != self.step || spared {
            return step.apply(&operands);
        }
        if let (Fault::DroppedTerm, Some(partial)) = (self.fault, step.operator.without_a_term) {
            return with_derivative_of(&step.apply(&operands)?, &step.call(partial, &operands)?);
        }
        for (position, operand) in operands.iter_mut().enumerate() {
            if position == self.operand || matches!(self.fault, Fault::Zeroed) {
                *operand = self.faulty_identity.call(&[operand])?;
            }
        }
        step.apply(&operands)
    }
}

impl fmt::Display for Mutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{}, operand {}: ", self.step, self.operand)?;
        let times = |factor: f64| match factor > 0.0 {
            true => format!("factor 1{:+.2e}", factor - 1.0),
            false => format!("factor {factor}"),
        };
        match self.fault {
            Fault::Factor(factor) => write!(f, "{}", times(factor)),
            Fault::Zeroed => write!(f, "zeroed"),
            Fault::DroppedTerm => write!(f, "dropped term"),
            Fault::Band { low, high, factor } => {
                write!(f, "{} in {low:.2e}..{high:.2e}", times(factor))
            }
            Fault::Slice { start, end, factor } => write!(f, "{} at {start}..{end}", times(factor)),
            Fault::Noise { amplitude, keyed } => write!(f, "noise {amplitude:.2e} by {keyed:?}"),
        }?;
        self.only_in
            .map_or(Ok(()), |only| write!(f, ", only in {only}"))
    }
}

impl Fault {
    /// What the derivative is multiplied by, for each of the operand's `values`.
    pub fn factors(self, values: &[f64], call: u64) -> Vec<f64> {
        let mut stream = match self {
            Self::Noise {
                keyed: Keyed::Call, ..
            } => Rng::new(call, "fresh noise"),
            _ => Rng::new(0, "fixed noise"),
        };
        let factor = |(position, value): (usize, &f64)| match self {
            Self::Factor(factor) => factor,
            Self::Zeroed | Self::DroppedTerm => 0.0,
            Self::Band { low, high, factor } if (low..=high).contains(value) => factor,
            Self::Slice { start, end, factor } if (start..end).contains(&position) => factor,
            Self::Band { .. } | Self::Slice { .. } => 1.0,
            Self::Noise { amplitude, keyed } => {
                if matches!(keyed, Keyed::Value) {
                    stream = Rng::new(value.to_bits(), "hashed noise");
                }
                1.0 + stream.uniform(-amplitude, amplitude)
            }
        };
        values.iter().enumerate().map(factor).collect()
    }
}

fn with_derivative_of(value: &Tensor, other: &Tensor) -> Result<Tensor> {
    CustomOp::new("mutated", |x| Ok(x[0].clone()))
        .backward(|c| Ok([None, Some(c.cotangent(0)?)]))
        .jvp(|c| c.tangent(1))
        .batch_by_loop()
        .call(&[&value.detach()?, other])
}
