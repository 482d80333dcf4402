//! Fills a NumPy array block by block, on every core and without the GIL.
//!
//! The threads end with the call. A pool's would be missing in a process that Python forks.

use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::{env, thread};

/// A block of this many elements stays in the cache.
const BLOCK: usize = 1 << 13;
/// A thread is worth starting for this many elements.
const LEAST_SHARE: usize = 1 << 16;
/// Signals are handled after each thread has done this many, so that Ctrl-C stops a long call.
const MOST_SHARE: usize = 1 << 19;

/// How many threads fill `count` elements. The engine's setting holds here too.
fn threads_for(count: usize) -> usize {
    let useful = count / LEAST_SHARE;
    if useful < 2 {
        return 1;
    }
    let chosen = env::var("RAYON_NUM_THREADS").ok();
    let chosen = chosen.and_then(|text| text.parse().ok()).filter(|&n| n > 0);
    let cores = || thread::available_parallelism().map_or(1, usize::from);
    useful.min(chosen.unwrap_or_else(cores))
}

/// Calls `write` with the places and the elements of each block of `out`.
pub fn fill<T: Element>(
    out: &Bound<'_, PyArray1<T>>,
    write: impl Fn(Range<usize>, &mut [T]) -> PyResult<()> + Sync,
) -> PyResult<()> {
    let mut elements = out.try_readwrite()?;
    let elements = elements.as_slice_mut()?;
    let threads = threads_for(elements.len());
    let length = threads * MOST_SHARE;
    for (round, elements) in elements.chunks_mut(length).enumerate() {
        let starts = (round * length..).step_by(BLOCK);
        let blocks = Mutex::new(starts.zip(elements.chunks_mut(BLOCK)));
        let next = || blocks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            std::iter::from_fn(next)
                .try_for_each(|(start, block)| write(start..start + block.len(), block))
        };
        out.py().detach(|| {
            thread::scope(|scope| {
                // If no thread can be started, this one does it all.
                let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
                let others: Vec<_> = (1..threads).map_while(start).collect();
                work()?;
                others.into_iter().try_for_each(|other| {
                    (other.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
            })
        })?;
        out.py().check_signals()?;
    }
    Ok(())
}
