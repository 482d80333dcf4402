//! Layer and RMS normalisation of rows, and their gradients, with each row read from memory once.

/// How to normalise a row.
#[derive(Clone, Copy, Debug)]
pub struct RowNorm {
    /// Whether to subtract the mean.
    pub center: bool,
    /// What is added to the mean square.
    pub eps: f64,
}

macro_rules! norm_kernels {
    ($float:ident) => {
        /// The means of the two values that `terms` gives for each position of three rows. Runs
        /// are summed in lanes and then in `f64`, so that long rows lose no accuracy.
        #[inline(always)]
        fn two_means(rows: [&[$float]; 3], terms: impl Fn($float, $float, $float) -> [$float; 2]) -> [$float; 2] {
            let [(a, a_rest), (b, b_rest), (c, c_rest)] = rows.map(|row| row.as_chunks::<LANES>());
            let mut totals = [0.0f64; 2];
            for ((a, b), c) in a.chunks(RUN).zip(b.chunks(RUN)).zip(c.chunks(RUN)) {
                let (mut first, mut second) = ([0.0; LANES], [0.0; LANES]);
                for ((a, b), c) in a.iter().zip(b).zip(c) {
                    for lane in 0..LANES {
                        let [x, y] = terms(a[lane], b[lane], c[lane]);
                        first[lane] += x;
                        second[lane] += y;
                    }
                }
                totals[0] += f64::from(combine_lanes(first, &|x, y| x + y));
                totals[1] += f64::from(combine_lanes(second, &|x, y| x + y));
            }
            for ((&a, &b), &c) in a_rest.iter().zip(b_rest).zip(c_rest) {
                let [x, y] = terms(a, b, c);
                totals = [totals[0] + f64::from(x), totals[1] + f64::from(y)];
            }
            totals.map(|total| (total / rows[0].len() as f64) as $float)
        }

        /// An element `x` is standardised to `(x · scale - mean - correction) · gain`.
        #[derive(Clone, Copy)]
        struct Moments {
            scale: $float,
            mean: $float,
            /// What rounding left in the mean.
            correction: $float,
            gain: $float,
        }

        impl Moments {
            /// If the squares are out of range, tries again with the row scaled by a power of two.
            #[inline(always)]
            fn of(row: &[$float], norm: crate::RowNorm) -> Self {
                const LARGEST_GAIN_SQUARED: $float = $float::EPSILON / $float::MIN_POSITIVE;
                const RESCUE: i32 = $float::MAX_EXP * 5 / 8;
                let plain = Self::scaled(row, norm, 1.0);
                if plain.gain > 0.0 && plain.gain * plain.gain < LARGEST_GAIN_SQUARED {
                    return plain;
                }
                Self::scaled(row, norm, $float::powi(2.0, if plain.gain > 1.0 { RESCUE } else { -RESCUE }))
            }

            #[inline(always)]
            fn scaled(row: &[$float], norm: crate::RowNorm, scale: $float) -> Self {
                let mean = if norm.center { two_means([row; 3], |x, _, _| [x * scale, 0.0])[0] } else { 0.0 };
                let [drift, square] = two_means([row; 3], |x, _, _| {
                    let deviation = x * scale - mean;
                    [deviation, deviation * deviation]
                });
                let correction = if norm.center { drift } else { 0.0 };
                let variance = f64::from((square - correction * correction).abs());
                let gain = (variance + norm.eps * f64::from(scale) * f64::from(scale)).sqrt().recip();
                Self { scale, mean, correction, gain: gain as $float }
            }

            #[inline(always)]
            fn standardise(self, x: $float) -> $float {
                (x * self.scale - self.mean - self.correction) * self.gain
            }
        }

        vectorised! {
            /// Standardises each row of `weight.len()` elements, then applies `weight` and `bias`.
            pub fn row_norm(norm: crate::RowNorm, rows: &[$float], affine: [&[$float]; 2], out: &mut [$float]) {
                let [weight, bias] = affine;
                for (row, out) in rows.chunks_exact(weight.len()).zip(out.chunks_exact_mut(weight.len())) {
                    let moments = Moments::of(row, norm);
                    for (((y, &x), &weight), &bias) in out.iter_mut().zip(row).zip(weight).zip(bias) {
                        *y = moments.standardise(x) * weight + bias;
                    }
                }
            }
        }

        vectorised! {
            /// Writes the gradient of these rows to `out`, and adds those of the weight and the
            /// bias to the two halves of `affine`.
            fn row_norm_block(norm: crate::RowNorm, given: [&[$float]; 3], out: &mut [$float], affine: &mut [$float]) {
                let ([cotangent, rows, weight], width) = (given, given[2].len());
                let (of_weight, of_bias) = affine.split_at_mut(width);
                let rows = cotangent.chunks_exact(width).zip(rows.chunks_exact(width));
                for ((cotangent, row), out) in rows.zip(out.chunks_exact_mut(width)) {
                    let moments = Moments::of(row, norm);
                    let [mean, along] = two_means([cotangent, row, weight], |g, x, w| [g * w, g * w * moments.standardise(x)]);
                    let (mean, gain) = (if norm.center { mean } else { 0.0 }, moments.gain * moments.scale);
                    for (((dx, &g), &x), &w) in out.iter_mut().zip(cotangent).zip(row).zip(weight) {
                        *dx = (g * w - mean - moments.standardise(x) * along) * gain;
                    }
                    for (((dw, db), &g), &x) in of_weight.iter_mut().zip(&mut *of_bias).zip(cotangent).zip(row) {
                        *dw += g * moments.standardise(x);
                        *db += g;
                    }
                }
            }
        }

        /// The gradients of [`row_norm`], given `[cotangent, rows, weight]`. That of the rows goes
        /// to `out`, and those of the weight and the bias go to the two halves of `affine`.
        pub fn row_norm_gradients(norm: crate::RowNorm, given: [&[$float]; 3], out: &mut [$float], affine: &mut [$float]) {
            use rayon::prelude::*;
            let [cotangent, rows, weight] = given;
            let block = RUN * weight.len();
            let mut partial = vec![0.0; out.len().div_ceil(block) * affine.len()];
            let task = |(number, (out, affine)): (usize, (&mut [$float], &mut [$float]))| {
                let range = number * block..number * block + out.len();
                row_norm_block(norm, [&cotangent[range.clone()], &rows[range], weight], out, affine);
            };
            if out.len() >= crate::parallel::MIN_ELEMENTS && crate::parallel::available() {
                out.par_chunks_mut(block).zip(partial.par_chunks_mut(affine.len())).enumerate().for_each(task);
            } else {
                out.chunks_mut(block).zip(partial.chunks_mut(affine.len())).enumerate().for_each(task);
            }
            sum_rows(&partial, affine);
        }
    };
}
pub(crate) use norm_kernels;
