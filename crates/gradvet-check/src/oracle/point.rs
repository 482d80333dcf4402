//! An evaluation point: one function at one input, with the two things that are compared there.
//! Differences come from its values nearby, and the analytic derivative from its library.

use super::comparison::{Pair, relative_gap};
use super::ordinary::{ordinary, scale};
use super::profile::{Profile, Widening};
use super::tolerance;
use crate::eval::{Call, Request};
use crate::model::DType::{F32, F64};
use crate::model::{Array, Backward, CallError, DType, Mode, Rng, arrays, binade, same_shapes};
use crate::numerics::{Sum, largest, typical};
use std::borrow::Cow;

/// Real numbers for each differentiated input, or for each differentiated output.
/// An empty part stands for zeros.
pub(crate) type Parts = Vec<Vec<f64>>;

/// A derivative reduced to one number: `weights · J · direction`.
#[derive(Clone, Copy)]
pub(crate) struct Projection<'p> {
    pub mode: Mode,
    pub direction: &'p Parts,
    pub weights: &'p Parts,
}

impl<'p> Projection<'p> {
    pub fn new(mode: Mode, direction: &'p Parts, weights: &'p Parts) -> Self {
        Self {
            mode,
            direction,
            weights,
        }
    }

    /// The half that the library is given.
    pub fn seed(&self) -> &'p Parts {
        self.mode.pick(self.weights, self.direction)
    }

    /// The half that the library's answer is multiplied by.
    pub fn other(&self) -> &'p Parts {
        self.mode.pick(self.direction, self.weights)
    }
}

/// Why the library gave no derivative.
pub(crate) enum Failure {
    Call(CallError),
    /// It has the wrong count, shape or dtype.
    Signature(String),
}

#[derive(Clone)]
pub(crate) struct Point<'a> {
    /// The call whose values are differenced.
    pub valued: Call<'a>,
    /// The call whose derivative is judged: the same one, unless a reference gives the values.
    pub judged: Call<'a>,
    /// The formats whose rounding the values and the derivative carry.
    pub value_format: DType,
    pub format: DType,
    /// The finest format that the user's own call can ask of the derivative.
    pub demanded: DType,
    /// The format that the function rounds its inputs to. Other points are rounded to it too.
    pub(super) grid: DType,
    /// The typical magnitude of the largest input that the user gave.
    pub(super) given_magnitude: f64,
    /// For each output, the size of the terms that may have cancelled in it, if that was measured.
    pub(super) terms: Vec<f64>,
    /// A wider dtype that the function takes, but in which it cannot stand in for itself.
    widening: Option<Widening>,
}

impl<'a> Point<'a> {
    fn new(profile: &Profile<'_>, call: Call<'a>, working: DType) -> Self {
        let format = call.format().coarser(working);
        let snapped = (format != call.format()).then(|| snapped(&call, format));
        let (grid, call) = snapped.flatten().map_or((F64, call), |it| (format, it));
        Self {
            valued: call.clone(),
            judged: call,
            value_format: format,
            format,
            demanded: format,
            grid,
            given_magnitude: profile.magnitude(),
            terms: Vec::new(),
            widening: None,
        }
    }

    /// The point of `call`, exactly as it is.
    pub fn as_given(profile: &Profile<'_>, call: &Call<'a>) -> Self {
        Self::new(profile, call.clone(), call.format())
    }

    /// This point's derivative beside the values of `other`, which is more precise.
    pub fn with_values_of(self, other: &Self) -> Self {
        let format = self.format.coarser(other.format);
        Self {
            judged: self.judged,
            format,
            demanded: format,
            ..other.clone()
        }
    }

    /// The point of `call` itself, with values from the reference if those are more precise.
    pub fn own(profile: &Profile<'_>, call: &Call<'a>, rng: &mut Rng) -> Self {
        let mut point = Self::new(profile, call.clone(), profile.working());
        // A solver's own values are no more exact than its derivative.
        let is_solver = call.view.session.rtol > 0.0;
        if (point.format != F64 || is_solver)
            && let Ok(other) = point.judged.request().call_reference()
            && (is_solver || other.format().epsilon() < point.format.epsilon())
            && let Some((valued, _)) = stand_in(profile, &point.judged, other, rng)
        {
            (point.value_format, point.grid, point.valued) = (valued.format(), F64, valued);
        } else if !is_solver {
            point.widening = profile.widening();
        }
        point
    }

    /// The point of `call` in a wider dtype, if it gives the same values there, and the largest
    /// relative gap between them. Its derivative is judged no more finely than f32 could tell:
    /// constants that are right in f32 are right for its user.
    pub fn wide(profile: &Profile<'_>, call: &Call<'a>, rng: &mut Rng) -> Option<(Self, f64)> {
        let session = call.view.session;
        let widening = profile
            .widening()
            .filter(|_| session.rtol == 0.0 || session.reference.is_none())?;
        let wide = call.request().widened(widening.dtype).call().ok()?;
        let (wide, gap) = stand_in(profile, call, wide, rng)?;
        let mut point = Self::new(profile, wide, widening.working);
        point.demanded = point.format.coarser(F32);
        Some((point, gap))
    }

    /// This point with the values of that wider dtype.
    pub(super) fn widened(&self) -> Option<Self> {
        let Widening { dtype, working } = self.widening?;
        let mut valued = self.valued.request().widened(dtype).call().ok()?;
        (valued.wrt, valued.varying) = (self.valued.wrt.clone(), self.valued.varying.clone());
        same_shapes(&valued.outputs, &self.valued.outputs).then(|| Self {
            valued,
            value_format: working,
            grid: F64,
            ..self.clone()
        })
    }

    /// The most precise point at which the derivative of `call` can be judged.
    pub fn precise(profile: &Profile<'_>, call: &Call<'a>, mode: Mode, rng: &mut Rng) -> Self {
        let wide = Self::wide(profile, call, rng).map(|(point, _)| point);
        let wide = wide.filter(|it| it.derivative(mode, &it.zeros(mode)).is_ok());
        wide.unwrap_or_else(|| Self::own(profile, call, rng))
    }

    /// Measures the terms of values that are a derivative in f64. Where `1 − y²` saturates, it keeps
    /// the noise that it has at small inputs, as a staircase that a tableau does not see.
    /// The careful test does, but takes thousands of calls.
    pub fn measure_terms(&mut self, rng: &mut Rng) {
        let Call { view, inputs, .. } = &self.valued;
        if view.order() == 0 || self.value_format != F64 {
            return;
        }
        let (own, seeds) = inputs.split_at(view.session.arity);
        // Sums of one sign saturate even at the given magnitude, so that is halved twice.
        let magnitude = |at: usize| scale(&own[at]).min(self.given_magnitude / 4.0);
        let there = self.values(&[ordinary(own, magnitude, rng), arrays(seeds)].concat());
        let finite = there.filter(|it| it.iter().all(Array::is_finite));
        self.terms = finite.iter().flatten().map(Array::largest).collect();
    }

    /// The same function at another point, if its outputs have the same shapes there.
    pub(super) fn at(&self, point: &[Array]) -> Option<Self> {
        Some(Self {
            valued: self.valued.at(point)?,
            judged: self.judged.at(point)?,
            ..self.clone()
        })
    }

    pub fn origin(&self) -> Vec<Array> {
        arrays(&self.valued.inputs)
    }

    /// The real numbers of each differentiated output.
    pub(super) fn center(&self) -> Vec<Cow<'_, [f64]>> {
        self.valued.results().map(Array::values).collect()
    }

    /// `from + step · direction`, rounded as the function rounds it.
    pub(super) fn moved(&self, from: &[Array], direction: &Parts, step: f64) -> Vec<Array> {
        let mut point = from.to_vec();
        let parts = self.judged.wrt.iter().zip(direction);
        for (&at, part) in parts.filter(|(_, part)| !part.is_empty()) {
            let mut along = part.iter();
            point[at] = from[at].map(|x| match along.next() {
                Some(&u) if u != 0.0 => self.grid.round(x + step * u),
                _ => x,
            });
        }
        point
    }

    /// The differentiated outputs at `point`, unless the function refuses or changes shape there.
    pub(super) fn values(&self, point: &[Array]) -> Option<Vec<Array>> {
        let outputs = self.valued.view.eval(point).ok()?;
        let picked = self.valued.varying.iter().map(|&at| outputs[at].clone());
        same_shapes(&outputs, &self.valued.outputs).then(|| picked.collect())
    }

    /// The plain central difference of a projection, with no error bar.
    pub fn central_difference(&self, of: Projection<'_>, step: f64) -> Option<f64> {
        let at = |step| self.values(&self.moved(&self.origin(), of.direction, step));
        let rise = |(above, below): (&Array, Array)| {
            let pairs = std::iter::zip(above.values().to_vec(), below.values().to_vec());
            above.with_values(pairs.map(|(a, b)| a - b).collect())
        };
        let rises: Vec<Array> = at(step)?.iter().zip(at(-step)?).map(rise).collect();
        Some(dot(of.weights, &rises).total / (2.0 * step))
    }

    /// A seed of zeros.
    pub fn zeros(&self, mode: Mode) -> Parts {
        vec![Vec::new(); mode.pick(&self.judged.varying, &self.judged.wrt).len()]
    }

    /// A random weight on each output element that is finite.
    pub fn random_weights(&self, rng: &mut Rng) -> Parts {
        let mut weight = |y: &f64| f64::from(y.is_finite()) * rng.signed();
        let of_output = |y: &Array| y.values().iter().map(&mut weight).collect();
        self.valued.results().map(of_output).collect()
    }

    /// A weight of 1 on one real number of one output.
    pub fn unit_weights(&self, part: usize, place: usize) -> Parts {
        let of_output = |(other, output): (usize, &Array)| {
            let count = if other == part { output.reals() } else { 0 };
            (0..count).map(|at| f64::from(at == place)).collect()
        };
        self.valued.results().enumerate().map(of_output).collect()
    }

    fn seed_arrays(&self, mode: Mode, seed: &Parts) -> Vec<Array> {
        let array = |(like, part): (&Array, &Vec<f64>)| match part.is_empty() {
            true => Array::zeros(like.dtype(), like.shape()),
            false => Array::dense(like.dtype(), like.shape(), part.clone()),
        };
        let like = self.judged.seed_templates(mode);
        like.into_iter().zip(seed).map(array).collect()
    }

    /// The request for the derivative here, with `seed` as its cotangents or tangents.
    pub fn request(&self, mode: Mode, seed: &Parts) -> Request<'a> {
        let (judged, mut request) = (&self.judged, self.judged.request());
        let seeds = judged.seeds(mode, self.seed_arrays(mode, seed));
        request.view = judged.view.then(judged.transform(mode, Backward::Once));
        request.inputs.extend(seeds);
        request
    }

    /// The library's gradients or tangents here.
    pub fn derivative(&self, mode: Mode, seed: &Parts) -> Result<Vec<Array>, Failure> {
        self.derivative_at(mode, &arrays(&self.judged.inputs), seed)
    }

    pub(super) fn derivative_at(
        &self,
        mode: Mode,
        point: &[Array],
        seed: &Parts,
    ) -> Result<Vec<Array>, Failure> {
        let judged = &self.judged;
        let view = judged.view.then(judged.transform(mode, Backward::Once));
        let inputs = [judged.in_own_dtypes(point), self.seed_arrays(mode, seed)].concat();
        let got = view.eval(&inputs).map_err(Failure::Call)?;
        let mismatch = judged.signature_mismatch(mode, &got);
        mismatch.map_or(Ok(got), |it| Err(Failure::Signature(it)))
    }

    /// What the library says the projection is at `point`; NaN if it gives nothing.
    pub(super) fn analytic_at(&self, of: Projection<'_>, point: &[Array]) -> f64 {
        let got = self.derivative_at(of.mode, point, of.seed());
        got.map_or(f64::NAN, |got| dot(of.other(), &got).total)
    }

    /// The error of a projection that the reference itself makes in the judged dtypes, if a wider
    /// call of it gives the values. Each entry counts with no less than the usual error, since one
    /// may be right by luck.
    pub(super) fn error_of_reference(&self, of: Projection<'_>) -> Option<f64> {
        let (mut narrow, mut wide) = (self.clone(), self.clone());
        let reference = self.judged.view.of_reference();
        narrow.judged.view = reference.filter(|_| self.value_format != self.format)?;
        wide.judged = self.valued.clone();
        let [narrow, wide] = [narrow, wide].map(|it| it.derivative(of.mode, of.seed()).ok());
        let mut sum = Sum::default();
        for ((narrow, wide), part) in narrow?.iter().zip(&wide?).zip(of.other()) {
            let (narrow, wide) = (narrow.values(), wide.values());
            let errors: Vec<f64> = narrow.iter().zip(&*wide).map(|(a, b)| a - b).collect();
            let usual = typical(&errors);
            let terms = part.iter().zip(errors).filter(|it| *it.0 != 0.0);
            terms.for_each(|(u, error)| sum.add(u * error.abs().max(usual)));
        }
        Some(sum.norm()).filter(|it| it.is_finite())
    }

    /// The absolute error of a projection whose factors underflow.
    pub(super) fn underflow(&self, projection: Projection<'_>) -> f64 {
        self.format.min_positive() * norm(projection.other())
    }

    /// The relative error that the analytic derivative may have.
    pub fn relative_tolerance(&self) -> f64 {
        tolerance::relative(self.demanded).max(self.judged.view.session.rtol)
    }
}

/// The call at the nearest numbers of `format`, if the function casts its inputs to those anyway.
fn snapped<'a>(call: &Call<'a>, format: DType) -> Option<Call<'a>> {
    let snapped = call.at(&call.mapped(|_, x| format.round(x)));
    snapped.filter(|it| {
        it.results()
            .zip(call.results())
            .all(|(a, b)| a.same_values(b))
    })
}

/// `other`, differentiated as `call` is, if it computes what `call` does. Also gives the largest
/// relative gap between their values.
fn stand_in<'a>(
    profile: &Profile<'_>,
    call: &Call<'a>,
    mut other: Call<'a>,
    rng: &mut Rng,
) -> Option<(Call<'a>, f64)> {
    let (got, expected) = (&call.outputs, &other.outputs);
    if !same_shapes(got, expected) || call.non_finite_share() != other.non_finite_share() {
        return None;
    }
    let trusted = |point: &[Array]| other.view.eval(&other.in_own_dtypes(point));
    let (request, gap) = (call.request(), relative_gap(got, expected));
    let agreement = Pair::new(profile, &request, &trusted).compare(got, expected, rng);
    (other.wrt, other.varying) = (call.wrt.clone(), call.varying.clone());
    agreement.is_ok().then_some((other, gap))
}

/// `Σ parts · arrays`, where a zero factor cancels even a NaN.
pub(crate) fn dot(parts: &[Vec<f64>], arrays: &[Array]) -> Sum {
    let mut sum = Sum::default();
    for (part, array) in parts.iter().zip(arrays).filter(|it| !it.0.is_empty()) {
        for (factor, value) in part.iter().zip(&*array.values()).filter(|it| *it.0 != 0.0) {
            sum.add(factor * value);
        }
    }
    sum
}

pub(super) fn norm(parts: &Parts) -> f64 {
    parts.iter().flatten().copied().collect::<Sum>().norm()
}

/// The part and the place of every number that is not zero.
pub(crate) fn support(parts: &Parts) -> impl Iterator<Item = (usize, usize)> {
    parts.iter().enumerate().flat_map(|(part, values)| {
        let places = (0..values.len()).filter(|&at| values[at] != 0.0);
        places.map(move |at| (part, at))
    })
}

/// A tangent, scaled down to what a user would pass. One as long as a large input may overflow.
pub(super) fn at_most_one(mut tangent: Parts) -> Parts {
    let factor = 1.0 / binade(largest(tangent.iter().flatten()).max(1.0));
    tangent.iter_mut().flatten().for_each(|it| *it *= factor);
    tangent
}

/// `parts`, with zeros everywhere but at `places`.
pub(crate) fn restricted(parts: &Parts, places: impl IntoIterator<Item = (usize, usize)>) -> Parts {
    let mut kept = vec![Vec::new(); parts.len()];
    for (part, at) in places {
        kept[part].resize(parts[part].len(), 0.0);
        kept[part][at] = parts[part][at];
    }
    kept
}
