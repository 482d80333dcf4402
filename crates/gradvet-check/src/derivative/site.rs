//! A site: one function at one point, with the two things that are compared there. Differences
//! come from its values nearby; the claim comes from its library.

use super::InnerPrecision;
use crate::call::{Call, Request, arrays};
use crate::outcome::{Fault, Outcome};
use crate::precision::{Sum, coarser, slack};
use crate::{Array, Backward, Claim, DType, Input, Transform, Verdict};

/// A mode of differentiation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Reverse,
    Forward,
}

impl Mode {
    /// The modes of the derivatives among `transforms`, innermost first.
    pub fn of_each(transforms: &[Transform]) -> Vec<Self> {
        let mode = |transform: &Transform| match transform {
            Transform::Reverse { .. } => Some(Self::Reverse),
            Transform::Forward { .. } => Some(Self::Forward),
            _ => None,
        };
        transforms.iter().filter_map(mode).collect()
    }
}

/// Real numbers for each differentiated input, or each differentiated output, of a site.
/// An empty part stands for zeros.
pub(super) type Parts = Vec<Vec<f64>>;

/// A derivative reduced to one number: `weights · J · direction`.
#[derive(Clone)]
pub(super) struct Projection {
    pub direction: Parts,
    pub weights: Parts,
}

/// How much of a projection a relative error is taken of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// Its largest term. One wrong entry among many then stands out.
    OneTerm,
    /// All of it. An error that every term shares then passes.
    AllTerms,
}

#[derive(Clone)]
pub(super) struct Site<'a> {
    /// The call whose values are differenced.
    pub valued: Call<'a>,
    /// The call whose derivative is judged: the same one, unless a reference gives the values.
    pub judged: Call<'a>,
    /// The finest format that the user's own call can ask of the derivative.
    pub demanded: DType,
}

impl<'a> Site<'a> {
    pub fn of(call: Call<'a>) -> Self {
        Self {
            valued: call.clone(),
            demanded: call.format(),
            judged: call,
        }
    }

    /// The differentiated inputs, in the order of a direction's parts.
    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.judged.wrt.iter().map(|&at| &self.valued.inputs[at])
    }

    /// The differentiated outputs at the point, in the order of the weights' parts.
    pub fn center(&self) -> impl Iterator<Item = &Array> {
        self.judged
            .varying
            .iter()
            .map(|&at| &self.valued.outputs[at])
    }

    pub fn point(&self) -> Vec<Array> {
        arrays(&self.valued.inputs)
    }

    /// The point plus `step · direction`, rounded to its dtypes.
    pub fn moved(&self, from: &[Array], direction: &Parts, step: f64) -> Vec<Array> {
        let mut point = from.to_vec();
        for (&at, part) in self
            .judged
            .wrt
            .iter()
            .zip(direction)
            .filter(|(_, part)| !part.is_empty())
        {
            let values = from[at].values();
            let moved = values
                .iter()
                .zip(part)
                .map(|(&x, &u)| if u == 0.0 { x } else { x + step * u });
            point[at] = from[at].with_values(moved.collect());
        }
        point
    }

    /// The same site at another point, if the function has the same outputs there.
    pub fn at(&self, point: &[Array]) -> Option<Self> {
        let again = |call: &Call<'a>| {
            let inputs = call.inputs.iter().zip(point);
            let inputs =
                inputs.map(|(input, array)| input.holding(array.cast(input.array.dtype())));
            let made = Request {
                view: call.view.clone(),
                inputs: inputs.collect(),
            }
            .call()
            .ok()?;
            let shapes = |call: &Call<'_>| {
                call.outputs
                    .iter()
                    .map(|y| y.shape().to_vec())
                    .collect::<Vec<_>>()
            };
            (shapes(&made) == shapes(call)).then(|| Call {
                wrt: call.wrt.clone(),
                varying: call.varying.clone(),
                ..made
            })
        };
        Some(Self {
            valued: again(&self.valued)?,
            judged: again(&self.judged)?,
            demanded: self.demanded,
        })
    }

    /// The differentiated outputs at `point`, unless the function refuses or changes shape there.
    pub fn values(&self, point: &[Array]) -> Option<Vec<Array>> {
        let outputs = self.valued.view.eval(point).ok()?;
        let pick = |(&at, center): (&usize, &Array)| {
            outputs
                .get(at)
                .filter(|y| y.shape() == center.shape() && y.reals() == center.reals())
                .cloned()
        };
        self.judged
            .varying
            .iter()
            .zip(self.center())
            .map(pick)
            .collect()
    }

    pub fn transform(&self, mode: Mode) -> Transform {
        let (wrt, outputs) = (self.judged.wrt.clone(), self.judged.varying.clone());
        match mode {
            Mode::Reverse => Transform::Reverse {
                wrt,
                outputs,
                backward: Backward::Once,
            },
            Mode::Forward => Transform::Forward { wrt, outputs },
        }
    }

    /// The request for the derivative at `point`, with `seed` as its cotangents or tangents.
    pub fn request(&self, mode: Mode, point: &[Array], seed: &Parts) -> Request<'a> {
        let judged = &self.judged;
        let inputs = judged.inputs.iter().zip(point);
        let inputs = inputs.map(|(input, array)| input.holding(array.cast(input.array.dtype())));
        let mut parts = seed.iter();
        let seeds = seeds(judged, mode, |like| {
            array_like(like, parts.next().map_or(&[], |part| part))
        });
        Request {
            view: judged.view.then(self.transform(mode)),
            inputs: inputs.chain(seeds).collect(),
        }
    }

    /// The library's gradients or tangents at `point`.
    pub fn derivative(
        &self,
        mode: Mode,
        point: &[Array],
        seed: &Parts,
    ) -> Result<Vec<Array>, Outcome> {
        let request = self.request(mode, point, seed);
        let got = request.view.eval(&arrays(&request.inputs));
        let got = got.map_err(|error| Outcome::of_error(&request, Claim::Differences, error))?;
        match signature_fault(&self.judged, mode, &request, &got) {
            Some(fault) => Err(Outcome::Fault(fault)),
            None => Ok(got),
        }
    }

    /// What the library says the projection is at `point`.
    pub fn claim(&self, mode: Mode, point: &[Array], projection: &Projection) -> Option<Sum> {
        let (seed, other) = projection.seed_and_other(mode);
        Some(dot(other, &self.derivative(mode, point, seed).ok()?))
    }

    /// The precision found inside this derivative, if it has been looked for.
    pub fn inner(&self) -> Option<InnerPrecision> {
        self.judged
            .view
            .session
            .inner
            .borrow()
            .get(&self.inner_key())
            .copied()
    }

    pub fn inner_key(&self) -> (Vec<Transform>, DType) {
        (self.valued.view.transforms.clone(), self.valued.format())
    }

    /// The format whose rounding the values carry.
    pub fn value_format(&self) -> DType {
        coarser(
            self.valued.format(),
            self.inner().map_or(DType::F64, |inner| inner.format),
        )
    }

    /// The format whose rounding the claim carries.
    pub fn claim_format(&self) -> DType {
        coarser(self.judged.format(), self.value_format())
    }

    /// The relative error that the claim may have.
    pub fn slack(&self) -> f64 {
        let allowed = self.judged.view.session.allowance.relative;
        slack(coarser(self.claim_format(), self.demanded)).max(allowed)
    }

    /// How far the claim may be off through the library's own rounding.
    pub fn rounding(&self, claim: &Sum, expected: f64, extent: Extent) -> f64 {
        /// Each term has been through a few roundings.
        const ROUNDINGS: f64 = 4.0;
        let size = match extent {
            Extent::OneTerm => claim.largest,
            Extent::AllTerms => claim.norm().max(expected.abs()),
        };
        let allowed = self.judged.view.session.allowance.relative * expected.abs();
        allowed.max(self.slack() * size) + ROUNDINGS * self.claim_format().epsilon() * claim.norm()
    }
}

impl Projection {
    /// The half that the library is given, and the half that its answer is multiplied by.
    pub fn seed_and_other(&self, mode: Mode) -> (&Parts, &Parts) {
        match mode {
            Mode::Reverse => (&self.weights, &self.direction),
            Mode::Forward => (&self.direction, &self.weights),
        }
    }
}

/// The cotangents or tangents for a derivative of `call`, each made by `make` from the array
/// whose dtype and shape it has.
pub(crate) fn seeds(
    call: &Call<'_>,
    mode: Mode,
    mut make: impl FnMut(&Array) -> Array,
) -> Vec<Input> {
    let fresh_name = |kind: &str, of: String, alone: bool| {
        let taken = |name: &str| call.inputs.iter().any(|input| input.name == name);
        let mut name = if alone && !taken(kind) {
            kind.to_owned()
        } else {
            format!("{kind}({of})")
        };
        while taken(&name) {
            name.push('\'');
        }
        name
    };
    let cotangent = |&at: &usize| {
        let name = fresh_name("cotangent", call.output_name(at), call.varying.len() == 1);
        (name, &call.outputs[at], crate::Structure::Free)
    };
    let tangent = |&at: &usize| {
        let Input {
            name,
            array,
            structure,
            ..
        } = &call.inputs[at];
        (
            fresh_name("tangent", name.clone(), call.wrt.len() == 1),
            array,
            structure.of_directions(),
        )
    };
    let wanted: Vec<_> = match mode {
        Mode::Reverse => call.varying.iter().map(cotangent).collect(),
        Mode::Forward => call.wrt.iter().map(tangent).collect(),
    };
    let input = |(name, like, structure): (String, _, _)| {
        Input::new(name, make(like)).structured(structure)
    };
    wanted.into_iter().map(input).collect()
}

/// A fault, unless `got` has the count, shapes and dtypes that a derivative of `call` must have.
pub(super) fn signature_fault(
    call: &Call<'_>,
    mode: Mode,
    request: &Request<'_>,
    got: &[Array],
) -> Option<Box<Fault>> {
    let owners = if mode == Mode::Reverse {
        &call.wrt
    } else {
        &call.varying
    };
    let kind = if mode == Mode::Reverse {
        "gradient"
    } else {
        "tangent"
    };
    let any_dtype = call.view.session.allowance.any_gradient_dtype;
    let mismatch = |(&at, got): (&usize, &Array)| {
        let owner = if mode == Mode::Reverse {
            &call.inputs[at].array
        } else {
            &call.outputs[at]
        };
        let dtype_fits =
            got.dtype() == owner.dtype() || (any_dtype && got.reals() == owner.reals());
        let (has, should) = if got.shape() != owner.shape() {
            (
                format!("shape {:?}", got.shape()),
                format!("shape {:?}", owner.shape()),
            )
        } else if !dtype_fits {
            (
                format!("dtype {}", got.dtype()),
                format!("dtype {}", owner.dtype()),
            )
        } else {
            return None;
        };
        let name = if mode == Mode::Reverse {
            call.inputs[at].name.clone()
        } else {
            call.output_name(at)
        };
        Some(format!(
            "The {kind} of {name} has {has}, but {name} has {should}."
        ))
    };
    let message = if got.len() == owners.len() {
        owners.iter().zip(got).find_map(mismatch)?
    } else {
        format!(
            "{} {kind}s came back, and {} were asked for.",
            got.len(),
            owners.len()
        )
    };
    Some(Fault::new(
        request,
        Claim::Differences,
        Verdict::Fail,
        message,
    ))
}

pub(super) fn array_like(like: &Array, part: &[f64]) -> Array {
    match part {
        [] => Array::zeros(like.dtype(), like.shape()),
        _ => Array::dense(like.dtype(), like.shape(), part.to_vec()),
    }
}

/// `Σ parts · arrays`, where a zero factor cancels even a NaN.
pub(super) fn dot(parts: &Parts, arrays: &[Array]) -> Sum {
    let mut sum = Sum::default();
    for (part, array) in parts
        .iter()
        .zip(arrays)
        .filter(|(_, part)| !part.is_empty())
    {
        for (&factor, &value) in part.iter().zip(array.values().iter()) {
            if factor != 0.0 {
                sum.add(factor * value);
            }
        }
    }
    sum
}

/// The part and the place of every number that is not zero.
pub(super) fn support(parts: &Parts) -> Vec<(usize, usize)> {
    let of_part = |(part, values): (usize, &Vec<f64>)| {
        let places = values
            .iter()
            .enumerate()
            .filter(|(_, value)| **value != 0.0);
        places.map(|(at, _)| (part, at)).collect::<Vec<_>>()
    };
    parts.iter().enumerate().flat_map(of_part).collect()
}

/// `parts`, with zeros everywhere but at `places`.
pub(super) fn restricted(parts: &Parts, places: &[(usize, usize)]) -> Parts {
    let mut kept = vec![Vec::new(); parts.len()];
    for &(part, at) in places {
        kept[part].resize(parts[part].len(), 0.0);
        kept[part][at] = parts[part][at];
    }
    kept
}
