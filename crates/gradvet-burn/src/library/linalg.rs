//! Products and linear algebra.

use super::call::{prelude::*, raised, same_dtype};
use super::shape::without_axis;
use burn::linalg;
use burn::tensor::EinsumOperand;
use gradvet_catalog::FreePhase;

/// The budget of burn's QR iteration, far above what the catalog's small matrices need.
const SVD_SWEEPS: usize = 100;

pub(super) fn products() -> Vec<Entry> {
    vec![
        entry!("matmul", "Tensor::matmul", FLOATS, each[2, 3, 4], |c, x| {
            let ranks = [c.shape()?.len(), c.args.tensor("other")?.shape().len()];
            require(ranks.iter().all(|&rank| rank >= 2), "matmul with a vector")?;
            x.clone().matmul(c.like(&x, "other")?)
        }),
        entry!("matmul", "linalg::matvec", FLOATS, own[2], |c, x| {
            linalg::matvec::<2, 1, K>(x.clone(), c.beside(&x, "other")?)
        }),
        entry!("mm", "Tensor::matmul", FLOATS, own[2], |c, x| x
            .clone()
            .matmul(c.beside(&x, "mat2")?)),
        entry!("bmm", "Tensor::matmul", FLOATS, own[3], |c, x| {
            let other = c.beside::<3, 3, K>(&x, "mat2")?;
            let sizes = [x.dims()[0], other.dims()[0]];
            require(
                sizes[0] == sizes[1] || !sizes.contains(&1),
                "product that refuses to broadcast",
            )?;
            x.matmul(other)
        }),
        entry!("dot", "Tensor::dot", FLOATS, own[1], |c, x| {
            Value::from(x.clone().dot(c.beside(&x, "other")?)).shaped(&[])
        }),
        entry!("outer", "linalg::outer", FLOATS, own[1], |c, x| {
            linalg::outer::<1, 2, K>(x.clone(), c.beside(&x, "vec2")?)
        }),
        entry!("linalg.cross", "Tensor::cross", FLOATS, own, |c, x| {
            x.clone().cross(c.beside(&x, "other")?, c.dim()?)
        }),
        Entry::new("einsum", "Tensor::einsum", FLOATS, einsum),
    ]
}

fn einsum(c: &Call) -> Result<Vec<Value>> {
    let (equation, values) = (c.get::<&str>("equation")?, c.args.tensors("operands")?);
    let dtype = c.args.input()?.dtype;
    let operand = |value: &Value| -> Result<EinsumOperand> {
        require(!same_dtype(value, dtype)?.shape().is_empty(), "0-d tensors")?;
        ranked!(value.rank(), D in [1 2 3 4] => Ok(value.typed::<D, Float>()?.into()))
    };
    let operands = values.iter().map(operand).collect::<Result<Vec<_>>>()?;
    let rank = einsum_rank(equation, values);
    let result =
        ranked!(rank.max(1), D => Ok(Value::from(Tensor::<D>::einsum(equation, operands))))?;
    Ok(vec![if rank == 0 {
        result.shaped(&[])
    } else {
        result
    }])
}

/// The rank of the result, which burn must be told.
fn einsum_rank(equation: &str, operands: &[Value]) -> usize {
    let letters = |term: &str| term.chars().filter(char::is_ascii_alphabetic).count();
    let (inputs, output) = equation
        .split_once("->")
        .map_or((equation, None), |(a, b)| (a, Some(b)));
    let terms = inputs.split(',').zip(operands);
    let elided = terms
        .map(|(term, x)| x.shape().len().saturating_sub(letters(term)))
        .max();
    let elided = elided.unwrap_or(0);
    match output {
        Some(output) => letters(output) + if output.contains("...") { elided } else { 0 },
        None => {
            let once = |&letter: &char| {
                letter.is_ascii_alphabetic() && inputs.matches(letter).count() == 1
            };
            elided + inputs.chars().filter(once).count()
        }
    }
}

pub(super) fn decompositions() -> Vec<Entry> {
    vec![
        entry!("linalg.det", "linalg::det", FLOATS, own[2, 3, 4], |c, x| {
            // burn takes only batches of matrices.
            let det = linalg::det::<{ D + 1 }, D, { D - 1 }>(raised(&x.into(), D + 1)?.typed()?);
            without_axis(det.into(), 0)?
        }),
        entry!("linalg.qr", "linalg::qr", DEFAULT, own[2, 3, 4], |c, x| {
            let reduced = c.only("mode", "complete").is_err();
            c.only("mode", if reduced { "reduced" } else { "complete" })?;
            let (q, r) = linalg::qr(x, reduced);
            vec![q, r]
        }),
        entry!("linalg.svd", "linalg::svd", FLOATS, own[2, 3, 4], |c, x| {
            let square = x.dims()[D - 2] == x.dims()[D - 1];
            require(square || !c.get::<bool>("full_matrices")?, "full SVD")?;
            require(!x.is_tracked(), "gradient of the SVD")?;
            let (u, s, vh) = linalg::svd::<D, { D - 1 }>(x.without_autodiff(), SVD_SWEEPS);
            vec![Value::from(u), s.into(), vh.into()]
        })
        .backward(&[]),
    ]
}

/// Takes the free signs out of a decomposition, as [`FreePhase`] describes.
pub(super) fn fix_signs(mut outputs: Vec<Value>, free: FreePhase) -> Result<Vec<Value>> {
    if outputs[free.columns].shape().contains(&0) {
        return Ok(outputs);
    }
    ranked!(outputs[free.columns].rank(), D in [2 3 4] => {
        let columns = outputs[free.columns].typed::<D, Float>()?;
        let first_row = columns.clone().narrow(D - 2, 0, 1);
        outputs[free.columns] = (columns * first_row.clone()).into();
        if let Some(rows) = free.rows {
            outputs[rows] = (outputs[rows].typed::<D, Float>()? * first_row.transpose()).into();
        }
        Ok(outputs)
    })
}
