//! Graphs, symbolic sizes, decompositions, and the checks on them.

mod enforcement;
mod graphs;
mod lowering;
mod planted;
mod sizes;
mod standard;

use gradvet::{DType, Generator, Graph, Node, Shape, Tensor};

fn random(shape: impl Into<Shape>, seed: u64) -> Tensor {
    Generator::new(seed).randn(shape, DType::F64).unwrap()
}

fn names<A, B>(graph: &Graph<A, B>) -> Vec<String> {
    graph.nodes().iter().map(Node::name).collect()
}

#[track_caller]
fn assert_close(got: &Tensor, expected: &Tensor) {
    assert_eq!(got.spec(), expected.spec());
    let values = |tensor: &Tensor| tensor.to_vec::<f64>().unwrap();
    for (a, b) in values(got).into_iter().zip(values(expected)) {
        assert!(
            (a - b).abs() <= 1e-12 * (1.0 + b.abs()) || a.is_nan() && b.is_nan(),
            "{got} is not {expected}"
        );
    }
}
