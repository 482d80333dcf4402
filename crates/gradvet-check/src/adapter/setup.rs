//! A user's closure and its inputs, ready to be checked.

use super::adapted::{Adapted, Adapter};
use super::tensors::Tensors;
use crate::checker::Checker;
use crate::eval::catch_panic;
use crate::model::{Error, Function, GradcheckOptions, Input, Options, Report, Structure};
use std::rc::Rc;

/// A check of a closure on the tensors of the library `A`, with inputs `I`, before it runs.
///
/// An index counts the tensors among the inputs from 0, in the order in which they are written.
#[must_use = "nothing is checked until `run` or `assert_ok` is called"]
pub struct Setup<'a, A: Adapter, I> {
    given: Rc<I>,
    inputs: Result<Vec<Input>, Error>,
    function: Adapted<'a, A>,
    reference: Option<Adapted<'a, A>>,
    gradient_reference: Option<Adapted<'a, A>>,
    options: Options,
}

impl<'a, A: Adapter + Clone, I: Tensors<A> + 'a> Setup<'a, A, I> {
    /// For an adapter's own `checker` function. `adapter_for` sees the given tensors, so that it
    /// can take their device.
    pub fn new<O: Tensors<A>>(
        adapter_for: impl FnOnce(&[A::Tensor]) -> A,
        function: impl Fn(I::Owned) -> A::Returned<O> + 'a,
        inputs: I,
    ) -> Self {
        let tensors = flattened(&inputs);
        let adapter = adapter_for(&tensors);
        let given = Rc::new(inputs);
        Self {
            inputs: read(&adapter, &tensors),
            function: adapt::<A, I, O>(adapter, Rc::clone(&given), function),
            given,
            reference: None,
            gradient_reference: None,
            options: Options::default(),
        }
    }

    /// Sets what is checked, and how hard.
    pub fn options(mut self, options: Options) -> Self {
        self.options = options;
        self
    }

    /// What findings call the first inputs, in place of `x0`, `x1` and so on.
    pub fn names(self, names: &[&str]) -> Self {
        names.iter().enumerate().fold(self, |setup, (index, name)| {
            setup.edit(index, |input| input.name = (*name).to_owned())
        })
    }

    /// Takes no derivative with respect to the input at `index`, and keeps its values.
    pub fn constant(self, index: usize) -> Self {
        self.edit(index, |input| input.differentiable = false)
    }

    /// Keeps every value that is tried for the input at `index` within `structure`.
    pub fn structured(self, index: usize, structure: Structure) -> Self {
        self.edit(index, |input| input.structure = structure)
    }

    /// A plain and trusted form of the function: see [`Checker::reference`].
    pub fn reference<O: Tensors<A>>(
        mut self,
        reference: impl Fn(I::Owned) -> A::Returned<O> + 'a,
    ) -> Self {
        let (adapter, given) = (self.function.adapter.clone(), Rc::clone(&self.given));
        self.reference = Some(adapt::<A, I, O>(adapter, given, reference));
        self
    }

    /// A function whose derivatives are the intended ones: see [`Checker::gradient_reference`].
    pub fn gradient_reference<O: Tensors<A>>(
        mut self,
        reference: impl Fn(I::Owned) -> A::Returned<O> + 'a,
    ) -> Self {
        let (adapter, given) = (self.function.adapter.clone(), Rc::clone(&self.given));
        self.gradient_reference = Some(adapt::<A, I, O>(adapter, given, reference));
        self
    }

    /// Runs the checks.
    pub fn run(&self) -> Result<Report, Error> {
        self.checker()?.run()
    }

    /// Runs the checks, and panics with the report or the error unless all is well.
    #[track_caller]
    pub fn assert_ok(&self) {
        match self.run() {
            Ok(report) => report.assert_ok(),
            Err(error) => panic!("{error}"),
        }
    }

    /// PyTorch's `gradcheck`: first derivatives, at the given point only.
    pub fn gradcheck(&self, options: &GradcheckOptions) -> Result<Report, Error> {
        self.checker()?.gradcheck(options)
    }

    /// PyTorch's `gradgradcheck`: second derivatives, at the given point only.
    pub fn gradgradcheck(&self, options: &GradcheckOptions) -> Result<Report, Error> {
        self.checker()?.gradgradcheck(options)
    }

    /// The closure as the checker sees it.
    pub fn function(&self) -> &dyn Function {
        &self.function
    }

    fn checker(&self) -> Result<Checker<'_>, Error> {
        let checker = Checker::new(&self.function, self.inputs.clone()?);
        let mut checker = checker.options(self.options.clone());
        if let Some(reference) = &self.reference {
            checker = checker.reference(reference);
        }
        if let Some(reference) = &self.gradient_reference {
            checker = checker.gradient_reference(reference);
        }
        Ok(checker)
    }

    fn edit(mut self, index: usize, change: impl FnOnce(&mut Input)) -> Self {
        self.inputs = self.inputs.and_then(|mut inputs| {
            let count = inputs.len();
            change(inputs.get_mut(index).ok_or_else(|| {
                Error::BadOption(format!("there is no input {index}: {count} were given"))
            })?);
            Ok(inputs)
        });
        self
    }
}

fn flattened<A: Adapter>(tensors: &impl Tensors<A>) -> Vec<A::Tensor> {
    let mut list = Vec::new();
    tensors.flatten(&mut list);
    list
}

fn read<A: Adapter>(adapter: &A, tensors: &[A::Tensor]) -> Result<Vec<Input>, Error> {
    let input = |(index, tensor)| {
        let name = match tensors.len() {
            1 => "x".to_owned(),
            _ => format!("x{index}"),
        };
        match catch_panic(|| adapter.array(tensor)) {
            Ok(array) => Ok(Input::new(name, array)),
            Err(error) => Err(Error::BadInput(format!(
                "cannot read input {index}: {error}"
            ))),
        }
    };
    tensors.iter().enumerate().map(input).collect()
}

fn adapt<'a, A: Adapter, I: Tensors<A> + 'a, O: Tensors<A>>(
    adapter: A,
    given: Rc<I>,
    function: impl Fn(I::Owned) -> A::Returned<O> + 'a,
) -> Adapted<'a, A> {
    let body = move |tensors: &[A::Tensor]| {
        let inputs = given.refill(&mut tensors.iter().cloned())?;
        Ok(flattened(&A::returned::<O>(function(inputs))?))
    };
    Adapted::new(adapter, Box::new(body))
}
