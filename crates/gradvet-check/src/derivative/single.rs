//! A function that takes f64 and works in f32, as a kernel that casts its inputs does.
//!
//! Steps, ties and kinks are all measured in ulps, and those of f64 mean nothing to it. So it is
//! judged as a function of f32 numbers, which reach it as f64.

use super::direction::Scaling;
use super::site::Site;
use crate::call::{Call, Request};
use crate::precision::single;
use crate::session::View;
use crate::{DType, Input, Rng};

/// A step that f32 cannot see, and one that spans dozens of its ulps.
const STEPS: [f64; 2] = [1.0 / (1u64 << 34) as f64, 1.0 / (1u64 << 18) as f64];
/// The steps start this far from the point, off its zeros and kinks.
const SHIFT: f64 = 1.0 / 1000.0;
/// How many elements are searched for treads. Each may reach the result without being rounded.
const TRIES: usize = 8;
/// The magnitudes at which they are searched, in turn: a function may be flat up to 1.
const MAGNITUDES: [f64; 2] = [1.0, 4.0];

impl Site<'_> {
    /// The site in f32, if it is in f64 and the function is no more precise than that.
    pub(super) fn in_working_precision(self, rng: &Rng) -> Self {
        let is_wide = |input: &Input| input.array.dtype().epsilon() <= DType::F64.epsilon();
        let applies = self.judged.format() == DType::F64 && self.judged.inputs.iter().all(is_wide);
        let single = applies && self.works_in_single(&mut rng.clone());
        match single.then(|| narrowed(&self.judged)).flatten() {
            Some(call) => Self::of(call),
            None => self,
        }
    }

    fn works_in_single(&self, rng: &mut Rng) -> bool {
        let View {
            session,
            transforms,
            ..
        } = &self.judged.view;
        // The derivatives of a function that rounds are no more precise than it is.
        if session.single.borrow().get(&[][..]) == Some(&true) {
            return true;
        }
        if let Some(&known) = session.single.borrow().get(transforms) {
            return known;
        }
        let Some(suspect) = self.slope_changes_with_step(rng) else {
            return false;
        };
        let mut magnitudes = MAGNITUDES.into_iter().cycle().take(TRIES);
        let single = suspect && magnitudes.any(|size| self.rounds_to(DType::F32, size, rng));
        session
            .single
            .borrow_mut()
            .insert(transforms.clone(), single);
        single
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

/// `call` at the nearest point in f32, unless that lies outside f32's range.
fn narrowed<'a>(call: &Call<'a>) -> Option<Call<'a>> {
    let range = DType::F32.min_positive()..DType::F32.max_value();
    let fits = |x: &f64| *x == 0.0 || !x.is_finite() || range.contains(&x.abs());
    let narrow = |input: &Input| {
        let array = &input.array;
        (array.values().iter().all(fits)).then(|| input.holding(single(array)))
    };
    let request = Request {
        view: View {
            through_f64: true,
            ..call.view.clone()
        },
        inputs: call.inputs.iter().map(narrow).collect::<Option<_>>()?,
    };
    let made = request.call().ok()?;
    (made.non_finite_share() == call.non_finite_share()).then(|| Call {
        wrt: call.wrt.clone(),
        varying: call.varying.clone(),
        ..made
    })
}
