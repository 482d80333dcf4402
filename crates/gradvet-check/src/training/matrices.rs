//! The few operations on large tensors that a step needs, for any Rust library that has matrices.

use super::gradient::{SIDE, Summary};
use super::step::{Form, Run};
use crate::model::{CallError, Rng};

/// A library's matrices in f64, or in the widest dtype that their device has.
pub trait Algebra {
    /// A matrix on the model's device.
    type Matrix: Clone;

    /// The matrix with these `values`, row by row.
    fn matrix(&self, values: Vec<f64>, shape: [usize; 2]) -> Result<Self::Matrix, CallError>;

    /// The values of a small matrix, row by row.
    fn values(&self, matrix: &Self::Matrix) -> Result<Vec<f64>, CallError>;

    /// `a b`.
    fn product(&self, a: &Self::Matrix, b: &Self::Matrix) -> Result<Self::Matrix, CallError>;

    /// `a + factor · b`.
    fn sum(&self, a: &Self::Matrix, factor: f64, b: &Self::Matrix) -> Result<Self::Matrix, CallError>;

    /// The sum of the products of their elements.
    fn dot(&self, a: &Self::Matrix, b: &Self::Matrix) -> Result<f64, CallError>;
}

/// Sketches and moves of parameters, each folded to the [`shape`](Self::shape) for its size.
pub struct Matrices<A>(pub A);

impl<A: Algebra> Matrices<A> {
    /// The most nearly square shape with `count` elements.
    pub fn shape(count: usize) -> [usize; 2] {
        let columns = (1..=count.isqrt()).rfind(|it| count.is_multiple_of(*it));
        [count / columns.unwrap_or(1), columns.unwrap_or(1)]
    }

    /// `A` or `B`, which has this many `rows`, or its transpose.
    fn factor(&self, name: &str, rows: usize, transposed: bool) -> Result<A::Matrix, CallError> {
        let (rng, edge) = (&mut Rng::new(0, name), 3f64.sqrt());
        let values: Vec<f64> = (0..rows * SIDE).map(|_| rng.uniform(-edge, edge)).collect();
        if !transposed {
            return self.0.matrix(values, [rows, SIDE]);
        }
        let turned = (0..rows * SIDE).map(|at| values[at % rows * SIDE + at / rows]);
        self.0.matrix(turned.collect(), [SIDE, rows])
    }

    /// The summary of parameter `target`, which has `count` elements.
    pub fn summary(
        &self,
        target: usize,
        count: usize,
        values: &A::Matrix,
        gradient: Option<&A::Matrix>,
    ) -> Result<Summary, CallError> {
        let [rows, columns] = Self::shape(count);
        let mut summary = Summary {
            target,
            magnitude: (self.0.dot(values, values)? / count as f64).sqrt(),
            ..Summary::default()
        };
        if let Some(gradient) = gradient {
            let half = self.0.product(gradient, &self.factor("B", columns, false)?)?;
            let sketch = self.0.product(&self.factor("A", rows, true)?, &half)?;
            summary.sketch = self.0.values(&sketch)?;
        }
        Ok(summary)
    }

    /// Parameter `target` in `run`, and its product with the `gradient` if it moved along that.
    /// `round` rounds to the parameter's own dtype.
    pub fn moved(
        &self,
        run: &Run,
        (target, count): (usize, usize),
        values: &A::Matrix,
        gradient: Option<&A::Matrix>,
        round: impl Fn(&A::Matrix) -> Result<A::Matrix, CallError>,
    ) -> Result<(A::Matrix, Option<f64>), CallError> {
        let ([rows, columns], algebra) = (Self::shape(count), &self.0);
        let (mut moved, mut followed) = (values.clone(), None);
        for step in &run.moves {
            let Some(&(_, length)) = step.lengths.iter().find(|it| it.0 == target) else {
                continue;
            };
            if !step.mix.is_empty() {
                let mix = algebra.matrix(step.mix.clone(), [SIDE; 2])?;
                let left = algebra.product(&self.factor("A", rows, false)?, &mix)?;
                let direction = algebra.product(&left, &self.factor("B", columns, true)?)?;
                moved = algebra.sum(&moved, length / SIDE as f64, &direction)?;
            } else if let Some(gradient) = gradient {
                let norm = algebra.dot(gradient, gradient)?.sqrt();
                (moved, followed) = (algebra.sum(&moved, length / norm, gradient)?, Some(gradient));
            }
        }
        if run.form != Form::Wide || run.follows {
            moved = round(&moved)?;
        }
        let taken = followed.map(|it| algebra.dot(it, &algebra.sum(&moved, -1.0, values)?));
        Ok((moved.clone(), taken.transpose()?))
    }
}
