//! The built-in entries, a file for each family.

mod activations;
mod attention;
mod backward;
mod binary;
mod comparisons;
mod convolutions;
mod creation;
mod fft;
mod indexing;
mod layers;
mod linalg;
mod losses;
mod norms;
mod pooling;
mod products;
mod reductions;
mod resampling;
mod selection;
mod shape;
mod sizes;
mod sorting;
mod special;
mod unary;
mod views;

use crate::{Family, Op};

pub(crate) fn all() -> Vec<Op> {
    let families = [
        (Family::Unary, unary::ops()),
        (Family::Binary, binary::ops()),
        (Family::Comparison, comparisons::ops()),
        (Family::Reduction, reductions::ops()),
        (Family::Sorting, sorting::ops()),
        (Family::Shape, views::ops()),
        (Family::Shape, shape::ops()),
        (Family::Indexing, indexing::ops()),
        (Family::Creation, creation::ops()),
        (Family::Product, products::ops()),
        (Family::Linalg, linalg::ops()),
        (Family::Activation, activations::ops()),
        (Family::Layer, layers::ops()),
        (Family::Layer, convolutions::ops()),
        (Family::Layer, pooling::ops()),
        (Family::Layer, norms::ops()),
        (Family::Layer, attention::ops()),
        (Family::Layer, resampling::ops()),
        (Family::Loss, losses::ops()),
        (Family::Special, special::ops()),
        (Family::Fft, fft::ops()),
        (Family::Backward, backward::ops()),
    ];
    let labelled =
        |(family, ops): (Family, Vec<Op>)| ops.into_iter().map(move |op| op.in_family(family));
    families.into_iter().flat_map(labelled).collect()
}
