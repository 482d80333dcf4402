//! Runs a function with the widest SIMD at hand.
//!
//! A function's usual range is scalar code without branches. It is inlined into a loop that `pulp`
//! compiles once for each instruction set, and the compiler vectorises that loop. Scalars take the
//! same code, so a result does not depend on the processor or on its place in a slice.

/// Elements that are evaluated together: few enough to stay in the first-level cache.
const BLOCK: usize = 256;

/// A function of one `f64`.
pub trait Kernel: Copy {
    /// Whether `vectorised` is right at `x`.
    #[inline(always)]
    fn covers(&self, _x: f64) -> bool {
        true
    }

    /// The function, without branches or calls. It must not panic at any `x`.
    fn vectorised(&self, x: f64) -> f64;

    /// The function where `covers` is false.
    fn elsewhere(&self, _x: f64) -> f64 {
        f64::NAN
    }

    /// The function at any `x`.
    fn at(&self, x: f64) -> f64 {
        if !self.covers(x) {
            return self.elsewhere(x);
        }
        with_simd(
            #[inline(always)]
            || self.vectorised(x),
        )
    }

    /// Replaces each value by the function of it.
    fn update(&self, values: &mut [f64]) {
        let mut inputs = [0.0; BLOCK];
        for block in values.chunks_mut(BLOCK) {
            let all_covered = with_simd(
                #[inline(always)]
                || update_covered(*self, block, &mut inputs),
            );
            if !all_covered {
                for (value, &x) in block.iter_mut().zip(&inputs) {
                    if !self.covers(x) {
                        *value = self.elsewhere(x);
                    }
                }
            }
        }
    }
}

/// Applies `vectorised` to the block, keeps its old values in `inputs`, and says if that was all.
/// The kernel is a copy, so the compiler knows that writing the block does not change it.
#[inline(always)]
fn update_covered(kernel: impl Kernel, block: &mut [f64], inputs: &mut [f64]) -> bool {
    let mut all_covered = true;
    for (value, input) in block.iter_mut().zip(inputs) {
        *input = *value;
        all_covered &= kernel.covers(*value);
        *value = kernel.vectorised(*value);
    }
    all_covered
}

/// Runs `work` with the processor's SIMD and fused multiply-add, as far as it is inlined.
#[inline(always)]
pub fn with_simd<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// A choice between values that are both computed, which vectorises where a branch does not.
#[inline(always)]
pub fn select(condition: bool, if_true: f64, if_false: f64) -> f64 {
    std::hint::select_unpredictable(condition, if_true, if_false)
}

/// The smaller of the two. Unlike `f64::min`, it keeps a NaN in `x`.
#[inline(always)]
pub fn at_most(x: f64, limit: f64) -> f64 {
    select(x > limit, limit, x)
}
