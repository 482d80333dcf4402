//! A [`Step`] for any Rust library that can multiply matrices. It has no taps.

use super::checker::check;
use super::gradient::{Gradient, SIDE, Summary};
use super::step::{Form, Loss, Run, Step};
use crate::eval::catch_panic;
use crate::model::{CallError, DType, Error, Options, Report, Rng};
use std::cell::RefCell;

/// A model whose parameters are seen as matrices in f64, or in the widest dtype that their device
/// has. Each is [`folded`].
pub trait Matrices {
    /// A matrix on the model's device.
    type Matrix: Clone;

    /// The trainable parameters, in the order of their first use if that is known.
    fn parameters(&self) -> Result<Vec<Parameter<Self::Matrix>>, CallError>;

    /// Runs the model with these `values` for its parameters, in their own dtypes or `wide`.
    fn evaluate(
        &self,
        values: &[Self::Matrix],
        wide: bool,
        backward: Option<f64>,
    ) -> Result<Evaluation<Self::Matrix>, CallError>;

    /// The matrix with these `values`, row by row.
    fn matrix(&self, values: Vec<f64>, shape: [usize; 2]) -> Result<Self::Matrix, CallError>;

    /// The values of a small matrix, row by row.
    fn values(&self, matrix: &Self::Matrix) -> Result<Vec<f64>, CallError>;

    /// `a b`.
    fn product(&self, a: &Self::Matrix, b: &Self::Matrix) -> Result<Self::Matrix, CallError>;

    /// `a + factor · b`.
    fn sum(
        &self,
        a: &Self::Matrix,
        factor: f64,
        b: &Self::Matrix,
    ) -> Result<Self::Matrix, CallError>;

    /// The sum of the products of their elements.
    fn dot(&self, a: &Self::Matrix, b: &Self::Matrix) -> Result<f64, CallError>;

    /// `matrix`, with each element rounded to `dtype`.
    fn rounded(&self, matrix: &Self::Matrix, dtype: DType) -> Result<Self::Matrix, CallError>;
}

/// One trainable tensor.
pub struct Parameter<M> {
    /// Its path in the model.
    pub name: String,
    /// Its own dtype.
    pub dtype: DType,
    /// How many elements it has.
    pub count: usize,
    /// Its elements.
    pub values: M,
}

/// The loss, and after a backward pass each parameter's gradient if it got one.
pub type Evaluation<M> = (f64, Vec<Option<M>>);

/// The most nearly square shape with `count` elements.
pub fn folded(count: usize) -> [usize; 2] {
    let columns = (1..=count.isqrt()).rfind(|it| count.is_multiple_of(*it));
    [count / columns.unwrap_or(1), columns.unwrap_or(1)]
}

/// Judges the training step of `model`.
pub fn check_matrices(model: &impl Matrices, options: &Options) -> Result<Report, Error> {
    let step = MatrixStep {
        model,
        parameters: catch_panic(|| model.parameters()).map_err(Error::Call)?,
        gradients: RefCell::default(),
    };
    check(&step, options, &|_, _| {})
}

struct MatrixStep<'m, M: Matrices> {
    model: &'m M,
    parameters: Vec<Parameter<M::Matrix>>,
    /// Those of the first run, for moves along them.
    gradients: RefCell<Vec<Option<M::Matrix>>>,
}

impl<M: Matrices> MatrixStep<'_, M> {
    /// `A` or `B`, which has this many `rows`, or its transpose.
    fn factor(&self, name: &str, rows: usize, transposed: bool) -> Result<M::Matrix, CallError> {
        let (rng, edge) = (&mut Rng::new(0, name), 3f64.sqrt());
        let values: Vec<f64> = (0..rows * SIDE).map(|_| rng.uniform(-edge, edge)).collect();
        if !transposed {
            return self.model.matrix(values, [rows, SIDE]);
        }
        let turned = (0..rows * SIDE).map(|at| values[at % rows * SIDE + at / rows]);
        self.model.matrix(turned.collect(), [SIDE, rows])
    }

    fn summary(
        &self,
        target: usize,
        gradient: Option<&M::Matrix>,
        scale: f64,
    ) -> Result<Summary, CallError> {
        let (Parameter { count, values, .. }, model) = (&self.parameters[target], self.model);
        let [rows, columns] = folded(*count);
        let mut summary = Summary {
            target,
            magnitude: (model.dot(values, values)? / *count as f64).sqrt(),
            ..Summary::default()
        };
        if let Some(gradient) = gradient {
            let half = model.product(gradient, &self.factor("B", columns, false)?)?;
            let sketch = model.product(&self.factor("A", rows, true)?, &half)?;
            summary.sketch = model.values(&sketch)?.iter().map(|it| it / scale).collect();
        }
        Ok(summary)
    }

    /// One parameter in `run`. If it moved along its gradient, their product is added to `taken`.
    fn moved(
        &self,
        run: &Run,
        target: usize,
        taken: &mut Vec<f64>,
    ) -> Result<M::Matrix, CallError> {
        let (parameter, model, gradients) = (
            &self.parameters[target],
            self.model,
            self.gradients.borrow(),
        );
        let ([rows, columns], mut moved, mut followed) =
            (folded(parameter.count), parameter.values.clone(), None);
        for step in &run.moves {
            let Some(&(_, length)) = step.lengths.iter().find(|it| it.0 == target) else {
                continue;
            };
            if !step.mix.is_empty() {
                let mix = model.matrix(step.mix.clone(), [SIDE; 2])?;
                let left = model.product(&self.factor("A", rows, false)?, &mix)?;
                let direction = model.product(&left, &self.factor("B", columns, true)?)?;
                moved = model.sum(&moved, length / SIDE as f64, &direction)?;
            } else if let Some(gradient) = &gradients[target] {
                let norm = model.dot(gradient, gradient)?.sqrt();
                (moved, followed) = (model.sum(&moved, length / norm, gradient)?, Some(gradient));
            }
        }
        if run.form != Form::Wide || run.follows {
            moved = model.rounded(&moved, parameter.dtype)?;
        }
        if let Some(gradient) = followed {
            taken.push(model.dot(gradient, &model.sum(&moved, -1.0, &parameter.values)?)?);
        }
        Ok(moved)
    }

    fn evaluate(
        &self,
        run: &Run,
        backward: Option<f64>,
        taken: &mut Vec<f64>,
    ) -> Result<Evaluation<M::Matrix>, CallError> {
        if run.tapped || run.rounding.is_some() {
            return Err(CallError::Unsupported(
                "its operators cannot be watched".to_owned(),
            ));
        }
        let values = (0..self.parameters.len()).map(|it| self.moved(run, it, taken));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        self.model
            .evaluate(&values, run.form == Form::Wide, backward)
    }
}

impl<M: Matrices> Step for MatrixStep<'_, M> {
    fn names(&self) -> Vec<String> {
        self.parameters.iter().map(|it| it.name.clone()).collect()
    }

    fn gradient(&self, run: &Run) -> Result<Gradient, CallError> {
        let scale = run.scale.unwrap_or(1.0);
        let (loss, gradients) = self.evaluate(run, Some(scale), &mut Vec::new())?;
        let parts = gradients.iter().enumerate();
        let parts = parts.map(|(target, it)| self.summary(target, it.as_ref(), scale));
        let gradient = Gradient {
            loss,
            format: self
                .parameters
                .iter()
                .map(|it| it.dtype)
                .fold(DType::F64, DType::coarser),
            parts: parts.collect::<Result<_, _>>()?,
        };
        if self.gradients.borrow().is_empty() {
            self.gradients.replace(gradients);
        }
        Ok(gradient)
    }

    fn loss(&self, run: &Run) -> Result<Loss, CallError> {
        let mut taken = Vec::new();
        let value = self.evaluate(run, None, &mut taken)?.0;
        Ok(Loss { value, taken })
    }
}
