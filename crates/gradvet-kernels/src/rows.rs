//! Sums and softmax. The order of additions depends only on the sizes, never on the instruction
//! set or the number of threads.

macro_rules! row_kernels {
    ($float:ident) => {
        /// Independent accumulators: two AVX-512 registers.
        const LANES: usize = 128 / size_of::<$float>();
        /// Terms that one accumulator takes before sums are combined in pairs.
        const RUN: usize = 64;

        /// Folds `values` in `LANES` interleaved strands, then combines the strands in pairs.
        #[inline(always)]
        fn fold_lanes(
            values: &[$float],
            start: $float,
            combine: impl Fn($float, $float) -> $float,
        ) -> $float {
            let (chunks, rest) = values.as_chunks::<LANES>();
            let mut total = start;
            if !chunks.is_empty() {
                let mut lanes = [start; LANES];
                for chunk in chunks {
                    for lane in 0..LANES {
                        lanes[lane] = combine(lanes[lane], chunk[lane]);
                    }
                }
                total = combine_lanes(lanes, &combine);
            }
            rest.iter().fold(total, |total, &x| combine(total, x))
        }

        // Inlined, this tail makes the compiler choose narrow vectors for the loop before it.
        #[inline(never)]
        fn combine_lanes(
            mut lanes: [$float; LANES],
            combine: &impl Fn($float, $float) -> $float,
        ) -> $float {
            let mut width = LANES / 2;
            while width > 0 {
                for lane in 0..width {
                    lanes[lane] = combine(lanes[lane], lanes[lane + width]);
                }
                width /= 2;
            }
            lanes[0]
        }

        vectorised! {
            fn sum_block(values: &[$float]) -> $float {
                fold_lanes(values, 0.0, |a, b| a + b)
            }
        }

        /// The sum of `values`, taken in pairs of blocks so that the error grows as `log n`.
        pub fn sum(values: &[$float]) -> $float {
            if values.len() < LANES {
                return values.iter().fold(0.0, |total, x| total + x);
            }
            if values.len() <= LANES * RUN {
                return sum_block(values);
            }
            let (left, right) = values.split_at((values.len() / 2).next_multiple_of(LANES));
            sum(left) + sum(right)
        }

        vectorised! {
            fn add_rows(rows: &[$float], out: &mut [$float]) {
                for row in rows.chunks_exact(out.len()) {
                    for (total, &x) in out.iter_mut().zip(row) {
                        *total += x;
                    }
                }
            }
        }

        /// Writes the sum of the rows of a matrix with `out.len()` columns, of which there is at
        /// least one.
        pub fn sum_rows(rows: &[$float], out: &mut [$float]) {
            if let [total] = out {
                *total = sum(rows);
                return;
            }
            let count = rows.len() / out.len();
            if count <= RUN {
                out.fill(0.0);
                return add_rows(rows, out);
            }
            let (upper, lower) = rows.split_at(count / 2 * out.len());
            let mut partial = vec![0.0; out.len()];
            sum_rows(upper, out);
            sum_rows(lower, &mut partial);
            add_rows(&partial, out);
        }

        /// Writes `exp(row - max)` and returns the maximum. A NaN reaches the result through `exp`.
        #[inline(always)]
        fn shifted_exp<const FUSED: bool>(row: &[$float], out: &mut [$float]) -> $float {
            let max = fold_lanes(row, $float::NEG_INFINITY, |a, b| if b > a { b } else { a });
            for (y, &x) in out.iter_mut().zip(row) {
                *y = exp_one::<FUSED>(x - max);
            }
            max
        }

        vectorised! {
            /// The softmax of each row of `width` elements.
            pub fn softmax(rows: &[$float], width: usize, out: &mut [$float]) {
                for (row, out) in rows.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
                    shifted_exp::<FUSED>(row, out);
                    let total = sum(out);
                    for y in out {
                        *y /= total;
                    }
                }
            }
        }

        vectorised! {
            /// The logarithm of the softmax of each row of `width` elements.
            pub fn log_softmax(rows: &[$float], width: usize, out: &mut [$float]) {
                for (row, out) in rows.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
                    let max = shifted_exp::<FUSED>(row, out);
                    // Leaving out the largest term, 1, keeps the digits of a result near 0.
                    if let Some(largest) = out.iter_mut().find(|y| **y == 1.0) {
                        *largest = 0.0;
                    }
                    let log_total = sum(out).ln_1p();
                    for (y, &x) in out.iter_mut().zip(row) {
                        *y = (x - max) - log_total;
                    }
                }
            }
        }

        vectorised! {
            /// `y (t - Σ t y)` for each row: the derivative of a softmax with result `y` along `t`.
            pub fn softmax_derivative(t: &[$float], y: &[$float], width: usize, out: &mut [$float]) {
                let rows = t.chunks_exact(width).zip(y.chunks_exact(width));
                for ((t, y), out) in rows.zip(out.chunks_exact_mut(width)) {
                    for ((out, &t), &y) in out.iter_mut().zip(t).zip(y) {
                        *out = t * y;
                    }
                    let mean = sum(out);
                    for ((out, &t), &y) in out.iter_mut().zip(t).zip(y) {
                        *out = y * (t - mean);
                    }
                }
            }
        }
    };
}
pub(crate) use row_kernels;
