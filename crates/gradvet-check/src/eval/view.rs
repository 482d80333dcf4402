//! A function under a stack of transforms, which is a function too.

use super::session::Session;
use crate::model::{Array, CallError, Function, Input, Transform};

#[derive(Clone)]
pub(crate) struct View<'a> {
    pub session: &'a Session<'a>,
    function: &'a dyn Function,
    pub transforms: Vec<Transform>,
}

impl<'a> View<'a> {
    /// The function under check, under `transforms`.
    pub fn new(session: &'a Session<'a>, transforms: Vec<Transform>) -> Self {
        Self {
            session,
            function: session.function,
            transforms,
        }
    }

    /// This view under one more transform.
    pub fn then(&self, transform: Transform) -> Self {
        let mut view = self.clone();
        view.transforms.push(transform);
        view
    }

    /// This view without its last transform.
    pub fn inner(&self) -> Self {
        let mut view = self.clone();
        view.transforms.pop();
        view
    }

    /// This view, with nothing compiled.
    pub fn uncompiled(&self) -> Self {
        Self {
            transforms: self.transforms.iter().map(Transform::uncompiled).collect(),
            ..self.clone()
        }
    }

    /// The same transforms over the reference.
    pub fn of_reference(&self) -> Option<Self> {
        Some(Self {
            function: self.session.reference?,
            ..self.clone()
        })
    }

    /// How many times the function is differentiated.
    pub fn order(&self) -> usize {
        let transforms = self.transforms.iter();
        transforms.filter(|it| it.differentiates()).count()
    }

    /// How many of the last inputs are the cotangents or tangents of the outermost derivative.
    pub fn seed_count(&self) -> usize {
        let outermost = self.transforms.iter().rfind(|it| it.differentiates());
        outermost.map_or(0, Transform::added_inputs)
    }

    pub fn eval(&self, inputs: &[Array]) -> Result<Vec<Array>, CallError> {
        self.session.call(self.function, &self.transforms, inputs)
    }

    /// What findings call the output at `index`.
    pub fn output_name(&self, inputs: &[Input], index: usize) -> String {
        let own = self.session.output_count.get();
        match self.transforms.last() {
            None => self
                .function
                .output_name(index)
                .unwrap_or_else(|| match own {
                    1 => "output".to_owned(),
                    _ => format!("output.{index}"),
                }),
            Some(Transform::Reverse { wrt, .. }) if index < wrt.len() => {
                format!("grad({})", inputs[wrt[index]].name)
            }
            Some(Transform::Forward { outputs, .. }) if index < outputs.len() => {
                format!("jvp({})", self.inner().output_name(inputs, outputs[index]))
            }
            Some(&Transform::Reused { input }) if index >= own => {
                let when = if index == own { "before" } else { "after" };
                format!("({0}*{0} {when})", inputs[input].name)
            }
            Some(Transform::Again { .. }) if index >= own => {
                format!("({} again)", self.inner().output_name(inputs, index - own))
            }
            Some(_) => self.inner().output_name(inputs, index),
        }
    }
}
