//! Indexing, gathering and scattering.

use super::NUMBERS;
use super::call::{Call, Entry, Result, entry, from_start, lacks, require, unsigned};
use candle_core::{IndexOp, Module, Tensor, TensorIndexer};
use gradvet_catalog::Arg;
use gradvet_check::DType;

pub(super) fn entries() -> Vec<Entry> {
    vec![
        entry("index", "IndexOp::i", NUMBERS, index),
        entry("gather", "Tensor::gather", NUMBERS, |c| {
            Ok(c.x()?.gather(c.indices("index")?, c.dim("dim")?))
        }),
        entry("scatter", "Tensor::scatter", NUMBERS, |c| {
            let (index, source) = scattered(c)?;
            Ok(c.x()?.scatter(index, source, c.dim("dim")?))
        }),
        entry("scatter_add", "Tensor::scatter_add", NUMBERS, |c| {
            let (index, source) = scattered(c)?;
            Ok(c.x()?.scatter_add(index, source, c.dim("dim")?))
        }),
        entry("index_select", "Tensor::index_select", NUMBERS, |c| {
            Ok(c.x()?
                .index_select(vector(c.indices("index")?)?, c.dim("dim")?))
        }),
        entry("index_add", "Tensor::index_add", NUMBERS, |c| {
            c.only("alpha", 1)?;
            let index = vector(c.indices("index")?)?;
            Ok(c.x()?.index_add(index, c.tensor("source")?, c.dim("dim")?))
        }),
        entry("embedding", "candle_nn::Embedding", NUMBERS, |c| {
            let weight = c.tensor("weight")?;
            let embedding = candle_nn::Embedding::new(weight.clone(), weight.dim(1)?);
            Ok(embedding.forward(c.indices("input")?))
        }),
        entry("embedding", "Tensor::embedding", NUMBERS, |c| {
            Ok(c.tensor("weight")?.embedding(vector(c.indices("input")?)?))
        }),
        entry(
            "one_hot",
            "encoding::one_hot",
            &[DType::I64, DType::U32, DType::U8],
            |c| {
                // candle gives a row of zeros for -1, as documented.
                let (indices, classes) = (c.indices("input")?.clone(), c.get("num_classes")?);
                Ok(candle_nn::encoding::one_hot(indices, classes, 1i64, 0))
            },
        ),
    ]
}

fn vector(indices: &Tensor) -> Result<&Tensor> {
    require(indices.rank() == 1, "indices of another rank than 1 here")?;
    Ok(indices)
}

/// PyTorch lets the index be smaller than the source and the input; candle does not.
fn scattered<'a>(c: &Call<'a>) -> Result<(&'a Tensor, &'a Tensor)> {
    let (x, index, source) = (c.x()?, c.indices("index")?, c.tensor("src")?);
    let along = c.dim("dim")?;
    let smaller = |whole: &Tensor, except: Option<usize>| {
        let mut sizes = index.dims().iter().zip(whole.dims()).enumerate();
        sizes.any(|(axis, (part, whole))| part < whole && Some(axis) != except)
    };
    require(
        !smaller(source, None) && !smaller(x, Some(along)),
        "scatter of a part",
    )?;
    Ok((index, source))
}

fn index(c: &Call) -> Result<Tensor> {
    let (x, parts) = (c.x()?, c.get::<Vec<&Arg>>("indices")?);
    let tensors = c.tensors("indices")?;
    require(tensors.len() <= 1, "indexing by several tensors at once")?;
    let mut indexers: Vec<TensorIndexer> = Vec::new();
    for part in &parts {
        let size = x.dims().get(indexers.len()).copied().unwrap_or(0);
        let bound = |bound: Option<i64>, open| {
            bound.map_or(open, |at| from_start(at, size).unwrap_or(0).min(size))
        };
        match part {
            Arg::Int(at) => indexers.push(from_start(*at, size)?.into()),
            Arg::Slice {
                start,
                stop,
                step: 1,
            } => {
                let start = bound(*start, 0);
                indexers.push((start..bound(*stop, size).max(start)).into());
            }
            Arg::Tensor(_) => indexers.push(vector(unsigned(tensors[0])?)?.into()),
            Arg::Ellipsis => indexers.extend((parts.len()..=x.rank()).map(|_| (..).into())),
            _ => return Err(lacks("steps or new axes in an index")),
        }
    }
    let count = indexers.len();
    let mut indexers = indexers.into_iter();
    let mut next = || indexers.next().unwrap_or_else(|| (..).into());
    Ok(match count {
        1 => x.i(next())?,
        2 => x.i((next(), next()))?,
        3 => x.i((next(), next(), next()))?,
        4 => x.i((next(), next(), next(), next()))?,
        _ => return Err(lacks("index of this many parts")),
    })
}
