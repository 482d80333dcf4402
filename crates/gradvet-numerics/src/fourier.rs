//! The discrete Fourier transform, through rustfft.

use std::cell::RefCell;
use std::collections::HashSet;

use num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

/// A planner keeps the tables of every length that it has met, so it is replaced after this many.
const MAX_LENGTHS: usize = 32;

thread_local! {
    static PLANNER: RefCell<(FftPlanner<f64>, HashSet<usize>)> = RefCell::new((FftPlanner::new(), HashSet::new()));
}

/// Transforms each row of `length` elements in place, with no scaling in either direction.
pub fn transform(rows: &mut [Complex64], length: usize, inverse: bool) {
    let direction = if inverse {
        FftDirection::Inverse
    } else {
        FftDirection::Forward
    };
    let plan = PLANNER.with_borrow_mut(|(planner, lengths)| {
        if lengths.insert(length) && lengths.len() > MAX_LENGTHS {
            (*planner, *lengths) = (FftPlanner::new(), HashSet::from([length]));
        }
        planner.plan_fft(length, direction)
    });
    plan.process(rows);
}
