//! The builder with which an entry is written.

use super::{DTypes, Domain, Family, Form, FormKind, FreePhase, Op, Parameter};
use crate::{Arg, Draw, Sample, args, draw::Reach};
use gradvet_check::{Array, DType};
use std::sync::Arc;

impl Op {
    /// An operator on floats, from its signature: `add(input, other, *, alpha)`.
    pub fn new(signature: &str) -> Self {
        let (name, list) = signature.split_once('(').unwrap_or((signature, ""));
        let (positional, keywords) = list.split_once('*').unwrap_or((list, ""));
        let parameters = [(positional, false), (keywords, true)].map(|(list, keyword_only)| {
            let names = list.split([',', ')', ' ']).filter(|name| !name.is_empty());
            names.map(move |name| Parameter {
                name: name.to_owned(),
                keyword_only,
            })
        });
        Self {
            name: name.trim().to_owned(),
            family: Family::Custom,
            parameters: parameters.into_iter().flatten().collect(),
            aliases: Vec::new(),
            forms: Vec::new(),
            domain: Domain::real(),
            dtypes: DTypes::FLOAT,
            promotes_integers: false,
            differentiable: true,
            constant_outputs: Vec::new(),
            data_dependent_shape: false,
            free_phase: None,
            random: false,
            no_batched_grad: None,
            no_batched_gradgrad: None,
            admits: None,
            determined: None,
            law: None,
            generators: Vec::new(),
            supplier: None,
            refusals: None,
            rationed: false,
            extremes: Vec::new(),
            reach: Reach::NonFinite,
            errors: Vec::new(),
        }
    }

    /// An elementwise `name(input)`, whose samples follow from its [`domain`](Self::domain).
    pub fn unary(name: &str) -> Self {
        Self::new(&format!("{name}(input)"))
            .elementwise()
            .calls(|draw| args![draw.elementwise()])
    }

    /// Puts it in a family. The default is [`Family::Custom`].
    pub fn in_family(mut self, family: Family) -> Self {
        self.family = family;
        self
    }

    /// Other names of the function. Forms that are declared after them apply to them too.
    pub fn aliases<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        for name in names {
            self = self.alias(Form::new(FormKind::Function, name));
        }
        self
    }

    /// Another name whose arguments differ, in order or in number.
    pub fn alias(mut self, form: Form) -> Self {
        self.aliases.push(form.name.clone());
        self.form(form)
    }

    /// One more way to call it.
    pub fn form(mut self, form: Form) -> Self {
        self.forms.push(form);
        self
    }

    /// Each name outside a namespace is also a method of the parameter `input`.
    pub fn method(self) -> Self {
        self.on_each_name(FormKind::Method, "")
    }

    /// Each name outside a namespace, with `_` after it, is a method that overwrites `input`.
    pub fn in_place(self) -> Self {
        self.on_each_name(FormKind::InPlace, "_")
    }

    /// Each name also takes `out`.
    pub fn out(self) -> Self {
        self.on_each_name(FormKind::Out, "")
    }

    /// [`method`](Self::method), [`in_place`](Self::in_place) and [`out`](Self::out).
    pub fn every_form(self) -> Self {
        self.method().in_place().out()
    }

    /// It is also written with this sign, such as `+`.
    pub fn operator(self, sign: &str) -> Self {
        self.form(Form::new(FormKind::Operator, sign))
    }

    /// The values that [`Draw::elementwise`] and [`Draw::tensor`] give.
    pub fn domain(mut self, domain: Domain) -> Self {
        self.domain = domain;
        self
    }

    /// The dtypes in which it has a meaning.
    pub fn dtypes(mut self, dtypes: DTypes) -> Self {
        self.dtypes = dtypes;
        self
    }

    /// It takes integers and bools too, and gives floats for them.
    pub fn promotes_integers(mut self) -> Self {
        self.promotes_integers = true;
        self.dtypes = self.dtypes | DTypes::INTEGER | DTypes::BOOL;
        self
    }

    /// No output carries a derivative.
    pub fn not_differentiable(mut self) -> Self {
        self.differentiable = false;
        self
    }

    /// The floating output at `index` carries no derivative.
    pub fn constant_output(mut self, index: usize) -> Self {
        self.constant_outputs.push(index);
        self
    }

    /// An output's shape depends on the values.
    pub fn data_dependent_shape(mut self) -> Self {
        self.data_dependent_shape = true;
        self
    }

    /// The vectors in these outputs are unique only up to a phase: see [`FreePhase`].
    pub fn up_to_phase(mut self, columns: usize, rows: Option<usize>) -> Self {
        self.free_phase = Some(FreePhase { columns, rows });
        self
    }

    /// It draws random numbers, so no call is determined unless
    /// [`determined_if`](Self::determined_if) follows.
    pub fn random(mut self) -> Self {
        self.random = true;
        self.determined_if(|_| false)
    }

    /// Turns `check_batched_grad` off.
    pub fn without_batched_grad(mut self, reason: &str) -> Self {
        self.no_batched_grad = Some(reason.to_owned());
        self
    }

    /// Turns `check_batched_gradgrad` off.
    pub fn without_batched_gradgrad(mut self, reason: &str) -> Self {
        self.no_batched_gradgrad = Some(reason.to_owned());
        self
    }

    /// Other calls are documented as undefined, and no check makes them.
    pub fn defined_if(mut self, holds: impl Fn(&Sample) -> bool + Send + Sync + 'static) -> Self {
        self.admits = Some(Arc::new(holds));
        self
    }

    /// Other calls have several right results, so their values meet no reference.
    pub fn determined_if(
        mut self,
        holds: impl Fn(&Sample) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.determined = Some(Arc::new(holds));
        self
    }

    /// What every right result satisfies. The error says how the outputs break it.
    pub fn law(
        mut self,
        law: impl Fn(&Sample, &[Array]) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.law = Some(Arc::new(law));
        self
    }

    /// Valid calls. The samples cover every pair of the options that `generator` picks from.
    pub fn calls(
        mut self,
        generator: impl Fn(&mut Draw) -> Vec<Arg> + Send + Sync + 'static,
    ) -> Self {
        self.generators.push(Arc::new(generator));
        self
    }

    /// Takes every sample from `supplier`, which is given the dtype and the seed.
    #[doc(hidden)]
    pub fn supplied_by(
        mut self,
        supplier: impl Fn(DType, u64) -> Result<Vec<Sample>, String> + Send + Sync + 'static,
    ) -> Self {
        self.supplier = Some(Arc::new(supplier));
        self
    }

    /// Takes the invalid calls from `supplier`, each after what is wrong with it.
    #[doc(hidden)]
    pub fn refusals_supplied_by(
        mut self,
        supplier: impl Fn(DType, u64) -> Result<Vec<(String, Sample)>, String> + Send + Sync + 'static,
    ) -> Self {
        self.refusals = Some(Arc::new(supplier));
        self
    }

    /// It has more samples than a test can take.
    #[doc(hidden)]
    pub fn rationed(mut self) -> Self {
        self.rationed = true;
        self
    }

    /// Valid calls for `value` alone, besides those that follow from the samples and the domain.
    pub fn extreme_calls(
        mut self,
        generator: impl Fn(&mut Draw) -> Vec<Arg> + Send + Sync + 'static,
    ) -> Self {
        self.extremes.push(Arc::new(generator));
        self
    }

    /// Its result on infinities and NaN depends on the algorithm, so `value` tries none.
    pub fn finite_only(mut self) -> Self {
        self.reach = Reach::Finite;
        self
    }

    /// It maps each element alone, so `value` tries the dtype's whole range and the edges of the
    /// domain, for one tensor or for every pair from two.
    pub fn elementwise(mut self) -> Self {
        self.reach = Reach::WholeRange;
        self
    }

    /// Invalid calls, which a library must refuse. `what` is wrong with them: "dim out of range".
    pub fn refuses(
        mut self,
        what: &str,
        generator: impl Fn(&mut Draw) -> Vec<Arg> + Send + Sync + 'static,
    ) -> Self {
        self.errors.push((what.to_owned(), Arc::new(generator)));
        self
    }

    fn on_each_name(mut self, kind: FormKind, suffix: &str) -> Self {
        let is_method = kind != FormKind::Out;
        let input_is_later = self.parameters.iter().skip(1).any(|p| p.name == "input");
        let aliases = self
            .forms
            .iter()
            .filter(|form| form.kind == FormKind::Function);
        let plain = Form::new(kind, &self.name);
        let mut functions: Vec<_> = [&plain].into_iter().chain(aliases).cloned().collect();
        functions.retain(|function| !(is_method && function.name.contains('.')));
        for mut form in functions {
            form.kind = kind;
            form.name.push_str(suffix);
            self.forms.push(match is_method && input_is_later {
                true => form.leading(["input"]),
                false => form,
            });
        }
        self
    }
}
