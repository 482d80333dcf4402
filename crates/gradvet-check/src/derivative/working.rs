//! A function that works in a narrower format than it takes, as a kernel that casts its inputs does.
//!
//! Steps, ties and kinks are all measured in ulps, and those of its dtype mean nothing to it. So it
//! is judged as a function of narrow numbers, which reach it in its own dtype.

use super::direction::Scaling;
use super::site::Site;
use crate::call::{Call, Request};
use crate::precision::{is_half, narrowed};
use crate::session::{Cast, View};
use crate::{DType, Input, Rng, Transform};

/// A step that f32 cannot see, and one that spans dozens of its ulps.
const STEPS: [f64; 2] = [1.0 / (1u64 << 34) as f64, 1.0 / (1u64 << 18) as f64];
/// The steps start this far from the point, off its zeros and kinks.
const SHIFT: f64 = 1.0 / 1000.0;
/// How many elements are searched for treads. Each may reach the result without being rounded.
const TRIES: usize = 8;
/// The magnitudes at which they are searched, in turn: a function may be flat up to 1.
const MAGNITUDES: [f64; 2] = [1.0, 4.0];

/// Whether `call` passes through f16 somewhere, and so has only that range.
pub(crate) fn passes_through_f16(call: &Call<'_>) -> bool {
    let site = Site::of(call.clone());
    let cast = site.given_format().and_then(|given| site.half_cast(given));
    let inner = call.view.session.inner.borrow();
    let found = inner.values().map(|inner| inner.format);
    (found.chain(cast).chain([call.format()])).any(|format| format == DType::F16)
}

impl Site<'_> {
    /// The site in the format that the function casts to, if it does.
    pub(super) fn in_working_precision(self, rng: &Rng) -> Self {
        let given = self.given_format();
        let working = given.and_then(|given| self.working_format(given, &mut rng.clone()));
        (working.and_then(|working| self.narrowed(working))).unwrap_or(self)
    }

    /// The site in half precision, if that has been found inside the function.
    pub(super) fn in_half_precision(&self) -> Option<Self> {
        let format = self.judged.format();
        if is_half(format) || self.valued.format() != format {
            return None;
        }
        let session = self.judged.view.session;
        let plain = session.inner.borrow().get(&(Vec::new(), format)).copied();
        let mut found = plain.into_iter().chain(self.inner());
        self.narrowed(found.find(|inner| is_half(inner.format))?.format)
    }

    /// The one format of all inputs and outputs, if there is a narrower one to cast to.
    fn given_format(&self) -> Option<DType> {
        self.input_format().filter(|&given| {
            !is_half(given) && given == self.judged.format() && given == self.valued.format()
        })
    }

    /// The format of the floating inputs, if they share one.
    fn input_format(&self) -> Option<DType> {
        let dtypes = self.judged.inputs.iter().map(|input| input.array.dtype());
        let mut formats = dtypes
            .filter(|dtype| dtype.is_differentiable())
            .map(DType::real);
        formats
            .next()
            .filter(|&first| formats.all(|format| format == first))
    }

    /// The site at the nearest point in `working`, unless that lies outside the format's range.
    fn narrowed(&self, working: DType) -> Option<Self> {
        let call = &self.judged;
        let given = call
            .view
            .cast
            .map_or(self.input_format()?, |cast| cast.given);
        if is_half(working) && self.inputs().any(|x| x.array.dtype().is_complex()) {
            return None;
        }
        // A cast to half precision loses tiny numbers, but it does not matter which.
        let least = if is_half(working) {
            0.0
        } else {
            working.min_positive()
        };
        let range = least..working.max_value();
        let fits = |x: &f64| *x == 0.0 || !x.is_finite() || range.contains(&x.abs());
        let narrow = |input: &Input| {
            let array = &input.array;
            (array.values().iter().all(fits)).then(|| input.holding(narrowed(array, working)))
        };
        let request = Request {
            view: View {
                cast: Some(Cast { working, given }),
                ..call.view.clone()
            },
            inputs: call.inputs.iter().map(narrow).collect::<Option<_>>()?,
        };
        let made = request.call().ok()?;
        (made.non_finite_share() == call.non_finite_share()).then(|| {
            Self::of(Call {
                wrt: call.wrt.clone(),
                varying: call.varying.clone(),
                ..made
            })
        })
    }

    fn working_format(&self, given: DType, rng: &mut Rng) -> Option<DType> {
        let View {
            session,
            transforms,
            ..
        } = &self.judged.view;
        if let Some(&Some(half)) = session.half.borrow().get(&given) {
            return Some(half);
        }
        // The derivatives of a function that rounds are no more precise than it is.
        let known = |transforms: &[Transform]| session.single.borrow().get(transforms).copied();
        let known = match given {
            DType::F64 => known(&[]).filter(|&single| single).or(known(transforms)),
            _ => None,
        };
        if let Some(single) = known {
            return single.then_some(DType::F32);
        }
        let suspect = (given == DType::F64)
            .then(|| self.slope_changes_with_step(rng))
            .flatten();
        if let Some(half) = (suspect != Some(false))
            .then(|| self.half_cast(given))
            .flatten()
        {
            return Some(half);
        }
        let mut magnitudes = MAGNITUDES.into_iter().cycle().take(TRIES);
        let single = suspect? && magnitudes.any(|size| self.rounds_to(DType::F32, size, rng));
        (session.single.borrow_mut()).insert(transforms.clone(), single);
        single.then_some(DType::F32)
    }

    /// The cheap sign of rounding: many outputs have another slope at a tiny step than at a small
    /// one. `None` if no output moves.
    fn slope_changes_with_step(&self, rng: &mut Rng) -> Option<bool> {
        /// Slopes differ if they do so by this share, and by more than this many roundings in f64.
        const SHARE: f64 = 0.01;
        const ROUNDINGS: f64 = 64.0;
        let direction = self.random_direction(None, Scaling::Blended, rng);
        let at = |step: f64| self.values(&self.moved(&self.point(), &direction, SHIFT + step));
        let (start, near, far) = (at(0.0)?, at(STEPS[0])?, at(STEPS[1])?);
        let mut changes = None;
        for ((start, near), far) in start.iter().zip(&near).zip(&far) {
            let (start, near, far) = (start.values(), near.values(), far.values());
            let (mut moving, mut differing) = (0, 0);
            for ((&y, near), far) in start.iter().zip(near.iter()).zip(far.iter()) {
                let expected = (far - y) * (STEPS[0] / STEPS[1]);
                let allowed = SHARE * expected.abs() + ROUNDINGS * f64::EPSILON * y.abs();
                moving += usize::from(expected.abs() > 0.0);
                differing += usize::from((near - y - expected).abs() > allowed);
            }
            if moving > 0 {
                changes = Some(changes == Some(true) || 4 * differing > moving);
            }
        }
        changes
    }
}
