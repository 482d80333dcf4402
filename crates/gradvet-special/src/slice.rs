//! The functions on slices. Those of one argument work in place.
//!
//! They use the widest SIMD that the processor has, on the calling thread. Each element gets
//! exactly the result of the scalar function.

use crate::function::{self, Polygamma};
use crate::numeric::Kernel;
use crate::scalar::{for_binary_functions, for_unary_functions};
use crate::{Error, Float};

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident => $function:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Float>(values: &mut [T]) {
            // Not generic, so that it is compiled and optimised once, in this crate.
            #[inline(never)]
            fn wide(values: &mut [f64]) {
                function::$function.update(values);
            }
            T::update_wide(values, &wide);
        }
    )*};
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident($first:ident, $second:ident),)*) => {$(
        $(#[$doc])*
        ///
        /// # Errors
        /// If the three slices differ in length. `out` is then unchanged.
        pub fn $name<T: Float>($first: &[T], $second: &[T], out: &mut [T]) -> Result<(), Error> {
            zip_into(stringify!($name), crate::$name, [$first, $second], out)
        }
    )*};
}

for_unary_functions!(unary);
for_binary_functions!(binary);

/// ψₙ(x), the `n`-th derivative of digamma. See [`crate::polygamma`].
///
/// # Errors
/// If `n` is negative. The values are then unchanged.
pub fn polygamma<T: Float>(n: i64, values: &mut [T]) -> Result<(), Error> {
    let polygamma = Polygamma::new(n)?;
    T::update_wide(values, &|wide| polygamma.update(wide));
    Ok(())
}

/// The logarithm of the multivariate gamma function of dimension `p`. See [`crate::mvlgamma`].
///
/// # Errors
/// If `p` is less than 1. The values are then unchanged.
pub fn mvlgamma<T: Float>(values: &mut [T], p: i64) -> Result<(), Error> {
    if p < 1 {
        return Err(Error::NonPositiveDimension(p));
    }
    T::update_wide(values, &|wide| {
        for x in wide {
            *x = function::mvlgamma(*x, p);
        }
    });
    Ok(())
}

fn zip_into<T: Float>(
    name: &'static str,
    function: fn(T, T) -> T,
    [first, second]: [&[T]; 2],
    out: &mut [T],
) -> Result<(), Error> {
    if first.len() != out.len() || second.len() != out.len() {
        return Err(Error::LengthMismatch {
            function: name,
            lengths: [first.len(), second.len(), out.len()],
        });
    }
    for ((out, &first), &second) in out.iter_mut().zip(first).zip(second) {
        *out = function(first, second);
    }
    Ok(())
}
