//! Unary and binary operators, comparisons and activations.

use super::call::{Call, Entry, Mask, Operand, Result, entry, require, run, values};
use super::{FLOATS, NUMBERS};
use candle_core::{Module, Tensor, op::CmpOp};
use candle_nn::{Activation, ops};
use gradvet_catalog::{Form, FormKind};
use gradvet_check::DType;

type Unary = fn(&Tensor) -> candle_core::Result<Tensor>;
type Binary = fn(&Tensor, &Tensor) -> candle_core::Result<Tensor>;
type WithNumber = fn(&Tensor, f64) -> candle_core::Result<Tensor>;

/// SELU's α and scale, from Klambauer et al., "Self-Normalizing Neural Networks". candle takes `f32`.
const SELU: (f32, f32) = (1.673_263_2, 1.050_701);

fn map(op: &'static str, name: &str, dtypes: &[DType], f: Unary) -> Entry {
    entry(op, name, dtypes, move |c| Ok(f(c.x()?)))
}

fn map_floats(op: &'static str, name: &str, f: Unary) -> Entry {
    entry(op, name, FLOATS, move |c| Ok(f(c.float()?)))
}

pub(super) fn unary() -> Vec<Entry> {
    vec![
        map("abs", "Tensor::abs", NUMBERS, Tensor::abs),
        map("neg", "Tensor::neg", FLOATS, Tensor::neg),
        map("sign", "Tensor::sign", NUMBERS, Tensor::sign),
        map("square", "Tensor::sqr", FLOATS, Tensor::sqr),
        map("floor", "Tensor::floor", NUMBERS, Tensor::floor),
        map("ceil", "Tensor::ceil", NUMBERS, Tensor::ceil),
        map_floats("reciprocal", "Tensor::recip", Tensor::recip),
        map_floats("sqrt", "Tensor::sqrt", Tensor::sqrt),
        map_floats("exp", "Tensor::exp", Tensor::exp),
        map_floats("log", "Tensor::log", Tensor::log),
        map_floats("sin", "Tensor::sin", Tensor::sin),
        map_floats("cos", "Tensor::cos", Tensor::cos),
        map_floats("tanh", "Tensor::tanh", Tensor::tanh),
        map_floats("erf", "Tensor::erf", Tensor::erf),
        entry("round", "Tensor::round", NUMBERS, round),
    ]
}

fn round(c: &Call) -> Result<Tensor> {
    let (x, decimals) = (c.x()?, c.get::<i32>("decimals")?);
    let scaled = if decimals == 0 {
        x.clone()
    } else {
        (c.float()? * 10f64.powi(decimals))?
    };
    let half = values(&scaled)?
        .iter()
        .any(|value| value.fract().abs() == 0.5);
    require(!half, "rounding of halves to even")?;
    Ok(if decimals == 0 {
        x.round()?
    } else {
        x.round_to(decimals)?
    })
}

pub(super) fn binary() -> Vec<Entry> {
    let mut entries = vec![
        arithmetic(
            "add",
            "+",
            Tensor::broadcast_add,
            |a, b| a + b,
            |a, b| a + b,
        ),
        arithmetic(
            "sub",
            "-",
            Tensor::broadcast_sub,
            |a, b| a - b,
            |a, b| a - b,
        ),
        arithmetic(
            "mul",
            "*",
            Tensor::broadcast_mul,
            |a, b| a * b,
            |a, b| a * b,
        ),
        arithmetic(
            "div",
            "/",
            Tensor::broadcast_div,
            |a, b| a / b,
            |a, b| a / b,
        ),
        entry("pow", "Tensor::powf", FLOATS, |c| {
            Ok(c.tensor("input")?.powf(c.get("exponent")?))
        }),
        entry("pow", "Tensor::broadcast_pow", FLOATS, |c| {
            Ok(c.tensor("input")?.broadcast_pow(c.tensor("exponent")?))
        }),
        entry("maximum", "Tensor::broadcast_maximum", NUMBERS, |c| {
            Ok(c.x()?.broadcast_maximum(c.tensor("other")?))
        }),
        entry("minimum", "Tensor::broadcast_minimum", NUMBERS, |c| {
            Ok(c.x()?.broadcast_minimum(c.tensor("other")?))
        }),
        entry("clamp", "Tensor::clamp", NUMBERS, clamp),
        entry("where", "Tensor::where_cond", NUMBERS, |c| {
            let mask = c.mask("condition")?;
            let [mask, x, y] = broadcast([mask, c.tensor("input")?, c.tensor("other")?])?;
            Ok(mask.where_cond(&x, &y))
        }),
    ];
    let comparisons = [
        ("eq", CmpOp::Eq),
        ("ne", CmpOp::Ne),
        ("lt", CmpOp::Lt),
        ("le", CmpOp::Le),
        ("gt", CmpOp::Gt),
        ("ge", CmpOp::Ge),
    ];
    entries.extend(comparisons.map(|(op, comparison)| {
        entry(op, &format!("Tensor::{op}"), NUMBERS, move |c| {
            let x = c.x()?;
            Ok(Mask(match c.operand("other", x)? {
                Operand::Number(other) => x.cmp(other, comparison)?,
                Operand::Tensor(other) => {
                    let [x, other] = broadcast([x, other])?;
                    x.cmp(&other, comparison)?
                }
            }))
        })
    }));
    entries
}

/// `broadcast_<op>`, with the operator `sign` as its other form. Both use the sign for a number.
fn arithmetic(
    op: &'static str,
    sign: &str,
    broadcasting: Binary,
    same_shape: Binary,
    with_number: WithNumber,
) -> Entry {
    let call = move |c: &Call, with_tensor: &dyn Fn(&Tensor, &Tensor) -> Result<Tensor>| {
        match op {
            "add" | "sub" => c.only("alpha", 1)?,
            "div" => c.only("rounding_mode", None::<i64>)?,
            _ => {}
        }
        let x = if op == "div" { c.float()? } else { c.x()? };
        match c.operand("other", x)? {
            Operand::Tensor(other) => with_tensor(x, other),
            Operand::Number(other) => Ok(with_number(x, other)?),
        }
    };
    let operator = move |x: &Tensor, other: &Tensor| {
        let [x, other] = broadcast([x, other])?;
        Ok(same_shape(&x, &other)?)
    };
    let dtypes = if op == "div" { FLOATS } else { NUMBERS };
    entry(op, &format!("Tensor::broadcast_{op}"), dtypes, move |c| {
        call(c, &|x, other| Ok(broadcasting(x, other)?))
    })
    .form(
        Form::new(FormKind::Operator, sign),
        run(move |c| call(c, &operator)),
    )
}

fn clamp(c: &Call) -> Result<Tensor> {
    let x = c.x()?;
    require(
        !c.is_none("min") && !c.is_none("max"),
        "clamp with one bound",
    )?;
    Ok(match (c.operand("min", x)?, c.operand("max", x)?) {
        (Operand::Number(low), Operand::Number(high)) => x.clamp(low, high)?,
        _ => {
            let [x, low, high] = broadcast([x, c.tensor("min")?, c.tensor("max")?])?;
            x.clamp(&low, &high)?
        }
    })
}

/// candle broadcasts only where it is told to.
fn broadcast<const N: usize>(tensors: [&Tensor; N]) -> Result<[Tensor; N]> {
    let mut shape = tensors[0].shape().clone();
    for tensor in tensors {
        shape = shape.broadcast_shape_binary_op(tensor.shape(), "broadcast")?;
    }
    let mut tensors = tensors.map(Tensor::clone);
    for tensor in tensors.iter_mut().filter(|tensor| tensor.shape() != &shape) {
        *tensor = tensor.broadcast_as(&shape)?;
    }
    Ok(tensors)
}

/// Adds the module that `activation` picks as another form of `entry`.
fn module(entry: Entry, name: &str, activation: fn(&Call) -> Result<Activation>) -> Entry {
    let form = Form::new(FormKind::Function, format!("Activation::{name}"));
    entry.form(form, run(move |c| Ok(activation(c)?.forward(c.float()?))))
}

pub(super) fn activations() -> Vec<Entry> {
    let relu = map("relu", "Tensor::relu", NUMBERS, Tensor::relu);
    let sigmoid = map_floats("sigmoid", "ops::sigmoid", ops::sigmoid);
    let silu = map_floats("silu", "Tensor::silu", Tensor::silu);
    let mish = map_floats("mish", "ops::mish", ops::mish);
    let gelu = entry("gelu", "Tensor::gelu_erf", FLOATS, |c| {
        c.only("approximate", "none")?;
        Ok(c.float()?.gelu_erf())
    });
    let gelu_tanh = entry("gelu", "Tensor::gelu", FLOATS, |c| {
        c.only("approximate", "tanh")?;
        Ok(c.float()?.gelu())
    });
    let elu = entry("elu", "Tensor::elu", FLOATS, |c| {
        Ok(c.float()?.elu(c.get("alpha")?))
    });
    let leaky_relu = entry("leaky_relu", "ops::leaky_relu", FLOATS, |c| {
        Ok(ops::leaky_relu(c.float()?, c.get("negative_slope")?))
    });
    vec![
        module(relu, "Relu", |_| Ok(Activation::Relu)),
        module(sigmoid, "Sigmoid", |_| Ok(Activation::Sigmoid)),
        module(silu, "Silu", |_| Ok(Activation::Silu)),
        module(mish, "Mish", |_| Ok(Activation::Mish)),
        module(gelu, "Gelu", |_| Ok(Activation::Gelu)),
        module(gelu_tanh, "NewGelu", |_| Ok(Activation::NewGelu)),
        module(elu, "Elu", |c| Ok(Activation::Elu(c.get("alpha")?))),
        module(leaky_relu, "LeakyRelu", |c| {
            Ok(Activation::LeakyRelu(c.get("negative_slope")?))
        }),
        map_floats("silu", "Activation::Swish", |x| {
            Activation::Swish.forward(x)
        }),
        map_floats("hardswish", "Activation::HardSwish", |x| {
            Activation::HardSwish.forward(x)
        }),
        entry("selu", "ops::selu", &[DType::F32], |c| {
            Ok(ops::selu(c.float()?, SELU.0, SELU.1))
        }),
        entry("hardtanh", "Tensor::clamp", FLOATS, |c| {
            let (low, high) = (c.get::<f64>("min_val")?, c.get::<f64>("max_val")?);
            require(low <= high, "hardtanh that checks its bounds")?;
            Ok(c.float()?.clamp(low, high))
        }),
        entry("softmax", "ops::softmax", FLOATS, |c| {
            Ok(ops::softmax(c.float()?, c.dim("dim")?))
        }),
        entry("softmax", "ops::softmax_last_dim", FLOATS, |c| {
            let x = c.float()?;
            require(
                c.dim("dim")? + 1 == x.rank(),
                "fused softmax but over the last axis",
            )?;
            Ok(ops::softmax_last_dim(x))
        }),
        entry("log_softmax", "ops::log_softmax", FLOATS, |c| {
            Ok(ops::log_softmax(c.float()?, c.dim("dim")?))
        }),
    ]
}
