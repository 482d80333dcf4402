//! The bulk of a [`Library`](crate::Library) over a Rust tensor library: a table of its calls.

use crate::{Args, Catalog, Form, Implementation, Op, Sample, Variant};
use gradvet_check::adapter::{Adapted, Adapter};
use gradvet_check::{CallError, DType, Function, UnknownName};

/// One implementation of an operator, which `C` calls.
pub struct Entry<C> {
    op: &'static str,
    implementation: Implementation,
    /// The plain call, then one for each form.
    calls: Vec<C>,
}

impl<C> Entry<C> {
    /// What the library calls `name`: the catalog's operator `op`, in `dtypes`.
    pub fn new(op: &'static str, name: &str, dtypes: &[DType], call: C) -> Self {
        Self {
            op,
            implementation: Implementation::new(name, dtypes.iter().copied()),
            calls: vec![call],
        }
    }

    /// Claims a gradient in exactly these dtypes, in place of every floating one.
    pub fn backward(mut self, dtypes: &[DType]) -> Self {
        self.implementation = self.implementation.backward(dtypes.iter().copied());
        self
    }

    /// Adds another way to call this implementation.
    pub fn form(mut self, form: Form, call: C) -> Self {
        self.implementation.forms.push(form);
        self.calls.push(call);
        self
    }
}

/// A library's implementations. The first entry for an operator is its main one.
pub struct Table<C> {
    library: &'static str,
    entries: Vec<Entry<C>>,
    reasons: &'static [(&'static [&'static str], &'static str)],
}

impl<C> Table<C> {
    /// `reasons` says why operators are not covered, where the library's having nothing like them
    /// is not the whole story.
    pub fn new(
        library: &'static str,
        entries: impl IntoIterator<Item = Entry<C>>,
        reasons: &'static [(&'static [&'static str], &'static str)],
    ) -> Self {
        Self {
            library,
            entries: entries.into_iter().collect(),
            reasons,
        }
    }

    /// Answers [`Library::implementations`](crate::Library::implementations).
    pub fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String> {
        let entries = self.entries(op)?.into_iter();
        Ok(entries.map(|entry| entry.implementation.clone()).collect())
    }

    /// The call that `variant` of `op` means.
    pub fn call(&self, op: &Op, variant: &Variant) -> Result<&C, CallError> {
        let entries = self.entries(op).map_err(CallError::Unsupported)?;
        let names = || entries.iter().map(|e| e.implementation.name.as_str());
        let entry = match &variant.implementation {
            None => entries[0],
            Some(name) => match names().position(|known| known == name) {
                Some(index) => entries[index],
                None => {
                    let unknown = UnknownName::new("implementation", name, names());
                    return Err(CallError::Unsupported(unknown.to_string()));
                }
            },
        };
        let Some(form) = &variant.form else {
            return Ok(&entry.calls[0]);
        };
        let Implementation { name, forms, .. } = &entry.implementation;
        let index = forms.iter().position(|known| known == form);
        let call = index.map(|index| &entry.calls[index + 1]);
        call.ok_or_else(|| CallError::Unsupported(format!("{name} has no {form}")))
    }

    /// The names in this table that are not canonical names in `catalog`, and so never match.
    pub fn strays(&self, catalog: &Catalog) -> Vec<&'static str> {
        let excused = self.reasons.iter().flat_map(|(ops, _)| ops.iter().copied());
        let names = self.entries.iter().map(|entry| entry.op).chain(excused);
        names
            .filter(|&name| catalog.get(name).map(Op::name) != Ok(name))
            .collect()
    }

    fn entries(&self, op: &Op) -> Result<Vec<&Entry<C>>, String> {
        let name = op.name();
        let entries: Vec<_> = self.entries.iter().filter(|e| e.op == name).collect();
        if !entries.is_empty() {
            return Ok(entries);
        }
        Err(
            match self.reasons.iter().find(|(ops, _)| ops.contains(&name)) {
                Some((_, reason)) => (*reason).to_owned(),
                None => format!("{} has no such operator", self.library),
            },
        )
    }
}

impl Op {
    /// Answers [`Library::function`](crate::Library::function): `call` is given `sample` with the
    /// adapter's tensors in it.
    pub fn adapted<'a, A: Adapter + 'a>(
        &self,
        adapter: A,
        sample: &Sample,
        call: impl Fn(Args<A::Tensor>) -> Result<Vec<A::Tensor>, CallError> + 'a,
    ) -> Box<dyn Function + 'a> {
        let (op, sample) = (self.clone(), sample.clone());
        let body = move |tensors: &[A::Tensor]| call(sample.bind(tensors));
        let function = Adapted::new(adapter, Box::new(body));
        Box::new(function.constant_outputs(move |index| op.is_constant_output(index)))
    }
}
