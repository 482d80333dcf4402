//! `einsum`: an equation becomes diagonals, sums and matrix products, from left to right.

use super::matrix::product;
use crate::ops::prelude::*;
use crate::ops::reduce::sum_over;
use crate::types::shape::{broadcast, numel};

/// The name of a dimension.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// One of the dimensions under `...`, counted from the last so that they broadcast.
    Hidden(std::cmp::Reverse<usize>),
    Letter(char),
}

/// The labels in `term`. `hidden` gives the number that an ellipsis stands for, from the number of letters.
fn parse(term: &str, hidden: impl FnOnce(usize) -> usize) -> Result<Vec<Label>> {
    let letters = |part: &str| -> Result<Vec<Label>> {
        if let Some(other) = part.chars().find(|letter| !letter.is_ascii_alphabetic()) {
            bail!(
                Argument,
                "`{other}` in `{term}` is neither a letter nor part of one ellipsis"
            );
        }
        Ok(part.chars().map(Label::Letter).collect())
    };
    let Some((before, after)) = term.split_once("...") else {
        return letters(term);
    };
    let (before, after) = (letters(before)?, letters(after)?);
    let middle = (0..hidden(before.len() + after.len()))
        .rev()
        .map(|back| Label::Hidden(std::cmp::Reverse(back)));
    Ok(before.into_iter().chain(middle).chain(after).collect())
}

/// The labels of the result: as written, or the hidden ones and then the letters that appear once.
fn output_labels(written: Option<&str>, inputs: &[Vec<Label>]) -> Result<Vec<Label>> {
    let mut all = inputs.concat();
    all.sort_unstable();
    let groups = || all.chunk_by(|a, b| a == b);
    let is_hidden = |group: &[Label]| matches!(group[0], Label::Hidden(_));
    let Some(written) = written else {
        return Ok(groups()
            .filter(|group| is_hidden(group) || group.len() == 1)
            .map(|group| group[0])
            .collect());
    };
    let labels = parse(written, |_| {
        groups().filter(|group| is_hidden(group)).count()
    })?;
    for (position, label) in labels.iter().enumerate() {
        let valid = all.contains(label) && !labels[..position].contains(label);
        ensure!(
            valid,
            Argument,
            "each letter of the output `{written}` must appear once there, and in an input"
        );
    }
    Ok(labels)
}

/// A tensor with a different label on each dimension.
struct Term {
    tensor: Tensor,
    labels: Vec<Label>,
}

impl Term {
    /// Takes the diagonal wherever a label repeats.
    fn new(mut tensor: Tensor, mut labels: Vec<Label>) -> Result<Self> {
        let repeat = |labels: &[Label]| {
            (0..labels.len()).find_map(|second| {
                Some((
                    labels[..second]
                        .iter()
                        .position(|&label| label == labels[second])?,
                    second,
                ))
            })
        };
        while let Some((first, second)) = repeat(&labels) {
            let (rows, columns) = (tensor.shape()[first], tensor.shape()[second]);
            ensure!(
                rows.guard_eq(columns),
                Shape,
                "a letter that repeats in one operand has sizes {rows} and {columns}"
            );
            tensor = tensor.diagonal(0, first as i64, second as i64)?;
            let label = labels.remove(second);
            labels.remove(first);
            labels.push(label);
        }
        Ok(Self { tensor, labels })
    }

    fn positions<'a>(&'a self, labels: &'a [Label]) -> impl Iterator<Item = usize> + 'a {
        labels
            .iter()
            .filter_map(|label| self.labels.iter().position(|own| own == label))
    }

    fn sizes(&self, labels: &[Label]) -> Shape {
        self.positions(labels)
            .map(|axis| self.tensor.shape()[axis])
            .collect()
    }

    fn arranged(&self, labels: &[Label]) -> Result<Tensor> {
        self.tensor.permuted(self.positions(labels).collect())
    }

    /// Sums over the labels that nothing later needs.
    fn keeping(mut self, needed: &[Label]) -> Result<Self> {
        let axes = (0..self.labels.len())
            .filter(|&axis| !needed.contains(&self.labels[axis]))
            .collect();
        self.labels.retain(|label| needed.contains(label));
        Ok(Self {
            tensor: sum_over(&self.tensor, axes, false)?,
            labels: self.labels,
        })
    }

    /// The product of two terms, summed over the labels that are not `needed`.
    fn contract(self, other: Self, needed: &[Label]) -> Result<Self> {
        let left = self.keeping(&[needed, &other.labels].concat())?;
        let right = other.keeping(&[needed, &left.labels].concat())?;
        let (shared, rows): (Vec<_>, Vec<_>) = left
            .labels
            .iter()
            .partition(|label| right.labels.contains(label));
        let (batch, summed): (Vec<_>, Vec<_>) =
            shared.iter().partition(|label| needed.contains(label));
        let columns: Vec<_> = right
            .labels
            .iter()
            .copied()
            .filter(|label| !shared.contains(label))
            .collect();
        let depth = broadcast(&left.sizes(&summed), &right.sizes(&summed))?;
        let matrices = |term: &Self, free: &[Label]| {
            let (outer, free_sizes) = (term.sizes(&batch), term.sizes(free));
            let whole = term
                .arranged(&[&batch, free, &summed].concat())?
                .expanded(&Shape::join(&[&outer, &free_sizes, &depth]))?;
            whole.reshaped(&Shape::join(&[
                &outer,
                &[numel(&free_sizes), numel(&depth)],
            ]))
        };
        let result = product(
            &matrices(&left, &rows)?,
            &matrices(&right, &columns)?.transpose(-1, -2)?,
        )?;
        let shape = Shape::join(&[
            &result.shape()[..batch.len()],
            &left.sizes(&rows),
            &right.sizes(&columns),
        ]);
        Ok(Self {
            tensor: result.reshaped(&shape)?,
            labels: [batch, rows, columns].concat(),
        })
    }
}

operators! {
    /// Sums of products in Einstein's notation, such as `"bij,bjk->bik"`. Operands are contracted
    /// from left to right.
    fn einsum(equation: &str, operands: &[Tensor]) -> Tensor [] {
        let equation: String = equation.split_whitespace().collect();
        let (terms, written) = equation.split_once("->").map_or((&*equation, None), |(terms, output)| (terms, Some(output)));
        let terms: Vec<&str> = terms.split(',').collect();
        ensure!(terms.len() == operands.len(), Argument, "`{equation}` names {} operands, got {}", terms.len(), operands.len());
        let mut inputs = Vec::new();
        for (term, operand) in terms.iter().zip(operands) {
            let labels = parse(term, |letters| operand.rank().saturating_sub(letters))?;
            ensure!(labels.len() == operand.rank(), Shape, "`{term}` does not match shape {:?}", operand.shape());
            inputs.push(labels);
        }
        let output = output_labels(written, &inputs)?;
        let dtype = operands.iter().map(Tensor::dtype).fold(DType::Bool, DType::promote);
        let term = |index: usize| Term::new(operands[index].cast(dtype.widened())?, inputs[index].clone());
        let mut result = term(0)?;
        for index in 1..operands.len() {
            result = result.contract(term(index)?, &[&output[..], &inputs[index + 1..].concat()].concat())?;
        }
        result.keeping(&output)?.arranged(&output)?.cast(dtype)
    }
}
