//! Asks for a check's memory before it starts, because a failed allocation aborts the process.

use crate::model::{Array, Error};

/// The most copies of a function's inputs and outputs that a check holds at once, each in f64.
const COPIES: usize = 8;

/// An error, unless the memory to check a call with these inputs and outputs can be reserved.
pub(crate) fn require_room<'a>(arrays: impl IntoIterator<Item = &'a Array>) -> Result<(), Error> {
    let numbers = arrays.into_iter().map(Array::reals);
    let numbers = numbers.fold(0, usize::saturating_add);
    let needed = numbers.saturating_mul(COPIES);
    let mut room = Vec::<f64>::new();
    let reserved = room.try_reserve_exact(needed);
    // An allocation that is never used may be optimised away, and would then always succeed.
    std::hint::black_box(&room);
    reserved.map_err(|_| {
        let gigabytes = needed as f64 * size_of::<f64>() as f64 / 1e9;
        Error::OutOfMemory(format!(
            "checking {numbers} numbers takes about {gigabytes:.1} GB of memory, which cannot be \
             had: give smaller inputs"
        ))
    })
}
