//! `exp` and the functions made from it, without branches so that they vectorise.

macro_rules! exponential_kernels {
    ($float:ident) => {
        const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
        /// Adding this rounds to an integer, and leaves the integer in the low bits.
        const ROUNDER: $float = 1.5 * (1u64 << FRACTION_BITS) as $float;
        /// `tanh(x / 2)` rounds to 1 beyond this.
        const TANH_SATURATION: $float = 40.0;

        const INVERSE_FACTORIALS: [$float; EXP_DEGREE + 1] = {
            let mut table = [1.0; EXP_DEGREE + 1];
            let (mut k, mut factorial) = (1, 1.0f64);
            while k <= EXP_DEGREE {
                factorial *= k as f64;
                table[k] = (1.0 / factorial) as $float;
                k += 1;
            }
            table
        };

        #[inline(always)]
        fn power_of_two(n: Bits) -> $float {
            let biased = n.wrapping_add($float::MAX_EXP as Bits - 1);
            $float::from_bits((biased << FRACTION_BITS).cast_unsigned())
        }

        /// Returns `(n, p)` with `exp(x) = 2ⁿ (1 + p)`.
        #[inline(always)]
        fn exp_parts(x: $float) -> (Bits, $float) {
            let shifted = x.mul_add(std::$float::consts::LOG2_E, ROUNDER);
            let n = shifted - ROUNDER;
            let r = n.mul_add(-LN_2_TAIL, n.mul_add(-std::$float::consts::LN_2, x));
            let mut series = INVERSE_FACTORIALS[EXP_DEGREE];
            for k in (2..EXP_DEGREE).rev() {
                series = series.mul_add(r, INVERSE_FACTORIALS[k]);
            }
            let exponent = shifted.to_bits().wrapping_sub(ROUNDER.to_bits());
            (exponent.cast_signed(), (r * r).mul_add(series, r))
        }

        #[inline(always)]
        fn exp_one<const FUSED: bool>(x: $float) -> $float {
            if !FUSED {
                return x.exp();
            }
            let (n, p) = exp_parts(x.clamp(EXP_RANGE.0, EXP_RANGE.1));
            // 2ⁿ itself may be out of range where the result is not.
            let half = n >> 1;
            (1.0 + p) * power_of_two(half) * power_of_two(n.wrapping_sub(half))
        }

        #[inline(always)]
        fn tanh_one<const FUSED: bool>(x: $float) -> $float {
            if !FUSED {
                return x.tanh();
            }
            let (n, p) = exp_parts((2.0 * x.abs()).clamp(0.0, TANH_SATURATION));
            let scale = power_of_two(n);
            let expm1 = scale.mul_add(p, scale - 1.0);
            (expm1 / (expm1 + 2.0)).copysign(x)
        }

        #[inline(always)]
        fn sech_squared_one<const FUSED: bool>(x: $float) -> $float {
            let decay = exp_one::<FUSED>(-2.0 * x.abs());
            4.0 * decay / ((1.0 + decay) * (1.0 + decay))
        }

        vectorised! {
            /// `out = exp(input)`.
            pub fn exp(input: &[$float], out: &mut [$float]) {
                for (y, &x) in out.iter_mut().zip(input) {
                    *y = exp_one::<FUSED>(x);
                }
            }
        }

        vectorised! {
            /// `out = tanh(input)`.
            pub fn tanh(input: &[$float], out: &mut [$float]) {
                for (y, &x) in out.iter_mut().zip(input) {
                    *y = tanh_one::<FUSED>(x);
                }
            }
        }

        vectorised! {
            /// `out = scale / cosh²(input)`, which keeps its digits where `1 - tanh²` has none left.
            pub fn scaled_sech_squared(scale: &[$float], input: &[$float], out: &mut [$float]) {
                for ((y, &x), &scale) in out.iter_mut().zip(input).zip(scale) {
                    *y = scale * sech_squared_one::<FUSED>(x);
                }
            }
        }

        vectorised! {
            /// `out = 1 / (1 + exp(-input))`.
            pub fn sigmoid(input: &[$float], out: &mut [$float]) {
                for (y, &x) in out.iter_mut().zip(input) {
                    let decay = exp_one::<FUSED>(-x.abs());
                    *y = if x >= 0.0 { 1.0 } else { decay } / (1.0 + decay);
                }
            }
        }
    };
}
pub(crate) use exponential_kernels;
