//! The bytes behind a tensor. They never change once a tensor holds them, so they need no lock.

use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;

use crate::{ErrorKind, Result};

const INLINE_WORDS: usize = 4;
/// A buffer starts on a cache line, so that no vector load straddles two.
const ALIGNMENT_WORDS: usize = 8;

/// Small data sits in the tensor itself, which saves two allocations an operation.
#[derive(Clone)]
pub(crate) enum Storage {
    Inline([u64; INLINE_WORDS]),
    Shared(Arc<Buffer>),
}

pub(crate) struct Buffer {
    words: Vec<u64>,
    start: usize,
}

impl Storage {
    /// Storage for `count` elements. `fill` must write all of them: it gets arbitrary values.
    #[inline]
    pub(crate) fn build<T: Pod>(
        count: usize,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Self> {
        let bytes = count.saturating_mul(size_of::<T>());
        let mut inline = [0; INLINE_WORDS];
        let mut buffer = if bytes > size_of_val(&inline) {
            Some(Buffer::new(bytes)?)
        } else {
            None
        };
        let words = match &mut buffer {
            Some(buffer) => &mut buffer.words[buffer.start..],
            None => &mut inline,
        };
        fill(&mut bytemuck::cast_slice_mut(words)[..count])?;
        Ok(buffer.map_or(Self::Inline(inline), |buffer| {
            Self::Shared(Arc::new(buffer))
        }))
    }

    /// The elements, and possibly some padding after them.
    #[inline]
    pub(crate) fn as_slice<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(match self {
            Self::Inline(words) => words,
            Self::Shared(buffer) => &buffer.words[buffer.start..],
        })
    }
}

impl Buffer {
    fn new(bytes: usize) -> Result<Self> {
        let length = bytes.div_ceil(8).next_multiple_of(2) + ALIGNMENT_WORDS;
        let words = match Recycled::take(length) {
            Some(words) => words,
            None => {
                let mut words = Vec::new();
                words
                    .try_reserve_exact(length)
                    .map_err(|_| ErrorKind::OutOfMemory { bytes })?;
                words.resize(length, 0);
                words
            }
        };
        // An even start leaves a whole number of the widest element.
        let start = (words.as_ptr().addr() / 8).wrapping_neg() % ALIGNMENT_WORDS / 2 * 2;
        Ok(Self { words, start })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        Recycled::give(std::mem::take(&mut self.words));
    }
}

/// Large buffers that were freed lately, oldest first. The system allocator would hand their pages
/// back, and faulting them in again costs more than most kernels.
struct Recycled(Vec<Vec<u64>>);

static RECYCLED: Mutex<Recycled> = Mutex::new(Recycled(Vec::new()));

impl Recycled {
    const MIN_WORDS: usize = (32 << 10) / 8;
    const MAX_TOTAL_WORDS: usize = (64 << 20) / 8;
    const MAX_BUFFERS: usize = 32;

    fn take(length: usize) -> Option<Vec<u64>> {
        if length < Self::MIN_WORDS {
            return None;
        }
        let buffers = &mut RECYCLED.lock().unwrap_or_else(PoisonError::into_inner).0;
        let position = buffers.iter().rposition(|words| words.len() == length)?;
        Some(buffers.remove(position))
    }

    fn give(words: Vec<u64>) {
        if !(Self::MIN_WORDS..=Self::MAX_TOTAL_WORDS).contains(&words.len()) {
            return;
        }
        let buffers = &mut RECYCLED.lock().unwrap_or_else(PoisonError::into_inner).0;
        buffers.push(words);
        while buffers.len() > Self::MAX_BUFFERS
            || buffers.iter().map(Vec::len).sum::<usize>() > Self::MAX_TOTAL_WORDS
        {
            buffers.remove(0);
        }
    }
}

/// An empty vector with room for `count` items, or an error if there is no such room.
pub(crate) fn try_vec<T>(count: usize) -> Result<Vec<T>> {
    let bytes = count.saturating_mul(size_of::<T>());
    let mut items = Vec::new();
    items
        .try_reserve_exact(count)
        .map_err(|_| ErrorKind::OutOfMemory { bytes })?;
    Ok(items)
}
