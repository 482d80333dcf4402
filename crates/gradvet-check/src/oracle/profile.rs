//! The precision profile of a function. It is measured once, when it is first needed, and then
//! holds for every point and every derivative.

use super::ordinary::scale;
use super::staircase::working_format;
use crate::eval::Call;
use crate::model::DType;
use std::cell::OnceCell;

pub(crate) struct Profile<'a> {
    given: Call<'a>,
    working: OnceCell<DType>,
    wide: OnceCell<Option<Widening>>,
}

/// A wider dtype in which the function runs more precisely.
#[derive(Clone, Copy)]
pub(crate) struct Widening {
    pub dtype: DType,
    /// The format that it works in then.
    pub working: DType,
}

impl<'a> Profile<'a> {
    pub fn of(given: &Call<'a>) -> Self {
        Self {
            given: given.clone(),
            working: OnceCell::new(),
            wide: OnceCell::new(),
        }
    }

    /// The same profile, for calls that are never to be made in a wider dtype.
    pub fn unwidened(&self) -> Self {
        Self {
            given: self.given.clone(),
            working: self.working.clone(),
            wide: OnceCell::from(None),
        }
    }

    /// The coarsest format that the function's values pass through, in the dtypes that it is given.
    pub fn working(&self) -> DType {
        *self.working.get_or_init(|| working_format(&self.given))
    }

    pub fn widening(&self) -> Option<Widening> {
        let measure = || {
            let request = self.given.request();
            let wide = request.call_wider()?;
            let widening = Widening {
                dtype: wide.request().input_format(),
                working: working_format(&wide),
            };
            (widening.working.epsilon() < self.working().epsilon()).then_some(widening)
        };
        *self.wide.get_or_init(measure)
    }

    /// The typical magnitude of the largest given input.
    pub(super) fn magnitude(&self) -> f64 {
        self.given.moving().map(scale).fold(0.0, f64::max)
    }
}
