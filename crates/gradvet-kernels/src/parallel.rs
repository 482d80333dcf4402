//! Splitting one kernel's output among threads.

use rayon::prelude::*;

/// Cheap elementwise work is worth a second thread from this many elements.
pub const MIN_ELEMENTS: usize = 1 << 17;

/// Whether a kernel may use the thread pool.
///
/// Not from a thread of the pool: while it waited, it would run someone else's task under this
/// task's thread-local state, such as `no_grad`.
pub fn available() -> bool {
    rayon::current_thread_index().is_none() && rayon::current_num_threads() > 1
}

fn run(tasks: usize, task: &(dyn Fn(usize) + Sync)) {
    (0..tasks).into_par_iter().for_each(task);
}

/// Calls `fill(start, part)` on parts that tile `out`. Each starts at a multiple of `unit`. `cost`
/// is the work for one element of `out`, in cheap operations.
pub fn fill<T: Send>(
    out: &mut [T],
    unit: usize,
    cost: usize,
    fill: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    let length = out.len();
    if length == 0 {
        return;
    }
    if length.saturating_mul(cost) < MIN_ELEMENTS || length <= unit || !available() {
        return fill(0, out);
    }
    let part = (MIN_ELEMENTS / 4).div_ceil(cost).next_multiple_of(unit);
    // Going through an address keeps rayon from being instantiated for every `T`.
    let address = out.as_mut_ptr().expose_provenance();
    run(length.div_ceil(part), &|task| {
        let start = task * part;
        let base = std::ptr::with_exposed_provenance_mut::<T>(address);
        // SAFETY: each task runs once, and their ranges are disjoint parts of `out`, which stays
        // mutably borrowed until `run` returns.
        let part =
            unsafe { std::slice::from_raw_parts_mut(base.add(start), part.min(length - start)) };
        fill(start, part);
    });
}
