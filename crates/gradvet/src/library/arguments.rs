//! A sample's arguments as the keywords of a call to the engine.

use crate::adapter::to_engine;
use gradvet_catalog::{Arg as Given, Args};
use gradvet_check::CallError;
use gradvet_tensor::dispatch::{Arg, Operator};
use gradvet_tensor::{Index, Tensor};

pub(super) type Keywords<'a> = Vec<(&'a str, Arg)>;

/// The seed of every call to a random operator.
const SEED: i64 = 0;

/// Every argument under PyTorch's name for it.
///
/// Where the engine has a plain operator and an overload with a further option, as `add` has with
/// `alpha`, the option is left out while it has no effect. So the samples reach both.
pub(super) fn keywords<'a>(
    operator: &Operator,
    args: &'a Args<Tensor>,
) -> Result<Keywords<'a>, CallError> {
    let takes = |name: &str| operator.parameters().any(|known| known == name);
    let mut keywords = Keywords::new();
    for (name, given) in args.args() {
        let idle = match name {
            "alpha" => args.only(name, 1).is_ok(),
            "decimals" => args.only(name, 0).is_ok(),
            "keepdim" => args.is_none("dim") && args.only(name, false).is_ok(),
            _ => *given == Given::None,
        };
        if takes(name) || !idle {
            keywords.push((name, convert(name, given, args.tensors(name)?)?));
        }
    }
    if takes("seed") {
        keywords.push(("seed", SEED.into()));
    }
    Ok(keywords)
}

fn convert(name: &str, given: &Given, tensors: &[Tensor]) -> Result<Arg, CallError> {
    let converted = match given {
        Given::None => Some(Arg::None),
        Given::Bool(flag) => Some((*flag).into()),
        Given::Int(integer) => Some((*integer).into()),
        Given::Float(real) => Some((*real).into()),
        Given::Str(text) => Some(text.as_str().into()),
        Given::DType(dtype) => Some(to_engine(*dtype)?.into()),
        Given::Tensor(_) => tensors.first().map(Arg::from),
        Given::List(items) => list(name, items, tensors),
        _ => None,
    };
    converted.ok_or_else(|| CallError::Unsupported(format!("the engine takes no {name}={given}")))
}

/// An empty list is one of sizes, unless its name says that it holds tensors.
fn list(name: &str, items: &[Given], tensors: &[Tensor]) -> Option<Arg> {
    use gradvet_catalog::FromArg;
    let all_tensors = items.len() == tensors.len();
    if all_tensors && (!items.is_empty() || matches!(name, "tensors" | "operands" | "indices")) {
        return Some(tensors.to_vec().into());
    }
    let integers: Option<Vec<_>> = items.iter().map(i64::from_arg).collect();
    let reals = || items.iter().map(f64::from_arg).collect::<Option<_>>();
    integers
        .map(|integers| integers[..].into())
        .or_else(|| reals().map(Arg::Floats))
}

/// What stands between the brackets of `x[...]`.
pub(super) fn indices(args: &Args<Tensor>) -> Result<Arg, CallError> {
    let mut tensors = args.tensors("indices")?.iter().cloned();
    let index = |part: &Given| match *part {
        Given::Int(at) => Some(Index::At(at)),
        Given::Slice { start, stop, step } => Some(Index::Slice { start, stop, step }),
        Given::Tensor(_) => tensors.next().map(Index::Tensor),
        Given::None => Some(Index::NewAxis),
        Given::Ellipsis => Some(Index::Ellipsis),
        _ => None,
    };
    let parts = args.get::<Vec<&Given>>("indices")?.into_iter().map(index);
    let parts: Option<Vec<_>> = parts.collect();
    parts
        .map(Arg::from)
        .ok_or_else(|| args.unsupported("indices"))
}
