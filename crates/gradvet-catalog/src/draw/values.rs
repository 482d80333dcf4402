//! Tensors of random values, in whatever dtype the samples are drawn for.

use super::Draw;
use crate::{Arg, Domain};
use gradvet_check::{Array, DType, Input, Structure};

/// Ordinary values have magnitudes up to this, where the domain allows.
const ORDINARY: f64 = 2.0;
/// Integers spread wider, or they would have too few values.
const ORDINARY_INTEGER: f64 = 4.0;
/// Ordinary values keep this far from bounds and poles.
const MARGIN: f64 = 0.1;
/// Draws after which a value that misses the margin is taken anyway.
const ATTEMPTS: usize = 32;

impl Draw {
    /// A tensor of ordinary values in the entry's domain.
    pub fn tensor(&mut self, shape: &[usize]) -> Input {
        self.in_domain(shape, &self.domain.clone())
    }

    /// A [`tensor`](Self::tensor) in a [`pick`](Self::pick) of these shapes.
    #[track_caller]
    pub fn shaped(&mut self, shapes: &[&[usize]]) -> Input {
        let shape = self.pick(shapes);
        self.tensor(shape)
    }

    /// A tensor of ordinary values in `domain`, which exploring does not leave.
    pub fn in_domain(&mut self, shape: &[usize], domain: &Domain) -> Input {
        let reach = if self.is_exact() {
            ORDINARY_INTEGER
        } else {
            ORDINARY
        };
        self.spread(shape, domain, reach)
    }

    /// A tensor of positive values.
    pub fn positive(&mut self, shape: &[usize]) -> Input {
        self.in_domain(shape, &Domain::above(0.0))
    }

    /// A tensor of values that are not near zero, fit to divide by.
    pub fn nonzero(&mut self, shape: &[usize]) -> Input {
        self.filled(shape, |draw| {
            let magnitude = match draw.is_exact() {
                true => draw.any(&[1.0, 2.0, 3.0]),
                false => draw.uniform(0.4, ORDINARY),
            };
            magnitude * draw.sign()
        })
    }

    /// A tensor of values between `low` and `high`. Exploring may leave that range.
    pub fn between(&mut self, shape: &[usize], low: f64, high: f64) -> Input {
        self.filled(shape, |draw| draw.uniform(low, high))
    }

    /// A tensor whose values all differ, as far as the dtype has enough of them.
    pub fn distinct(&mut self, shape: &[usize]) -> Input {
        let count = shape.iter().product::<usize>();
        let gap = if self.is_exact() {
            1.0
        } else {
            2.0 * ORDINARY / count as f64
        };
        let first = if self.is_signed() {
            -((count / 2) as f64)
        } else {
            0.0
        };
        let mut places: Vec<_> = (0..count).map(|at| first + at as f64).collect();
        self.shuffle(&mut places);
        self.filled(shape, |draw| {
            let jitter = if draw.is_exact() {
                0.0
            } else {
                draw.uniform(0.25, 0.75)
            };
            (places.pop().unwrap_or(0.0) + jitter) * gap
        })
    }

    /// A tensor of 0, 1 and 2 in equal numbers: full of ties and zeros.
    pub fn tied(&mut self, shape: &[usize]) -> Input {
        let count = shape.iter().product();
        let mut values: Vec<_> = [2.0, 0.0, 1.0].into_iter().cycle().take(count).collect();
        self.shuffle(&mut values);
        self.exactly(shape, &values)
    }

    /// A tensor of these real values, repeated as often as the shape needs.
    pub fn exactly(&mut self, shape: &[usize], values: &[f64]) -> Input {
        let values = values.iter().copied().cycle().take(shape.iter().product());
        Input::new(
            "",
            array(DType::F64, shape, values.collect()).cast(self.dtype),
        )
    }

    /// An `i64` tensor of positions below `bound`, with a duplicate if there are several.
    pub fn indices(&mut self, shape: &[usize], bound: usize) -> Input {
        let count = shape.iter().product();
        let mut values: Vec<_> = (0..count).map(|_| self.below(bound) as i64).collect();
        if let [first, .., last] = &mut values[..] {
            *last = *first;
        }
        self.integers(shape, &values)
    }

    /// An `i64` tensor of positions below `bound`, which repeat along `axis` only after all of
    /// them have appeared.
    pub fn distinct_indices(&mut self, shape: &[usize], axis: usize, bound: usize) -> Input {
        let length = shape.get(axis).copied().unwrap_or(1);
        let inner: usize = shape.iter().skip(axis + 1).product();
        let mut values = vec![0; shape.iter().product()];
        let mut order: Vec<_> = (0..bound as i64).collect();
        for start in (0..values.len()).filter(|at| (at / inner).is_multiple_of(length)) {
            self.shuffle(&mut order);
            for (step, &position) in order.iter().cycle().take(length).enumerate() {
                values[start + step * inner] = position;
            }
        }
        self.integers(shape, &values)
    }

    /// An `i64` tensor of these values, repeated as often as the shape needs.
    pub fn integers(&self, shape: &[usize], values: &[i64]) -> Input {
        let values = values.iter().cycle().take(shape.iter().product());
        let array = array(
            DType::I64,
            shape,
            values.map(|&value| value as f64).collect(),
        );
        Input::new("", array).structured(Structure::Fixed)
    }

    /// A `bool` tensor that is half true along its last axis, rounded up.
    pub fn mask(&mut self, shape: &[usize]) -> Input {
        let mut values = Vec::new();
        let mut row: Vec<_> = (0..shape.last().map_or(1, |&size| size))
            .map(|at| f64::from(at % 2 == 0))
            .collect();
        while values.len() < shape.iter().product() {
            self.shuffle(&mut row);
            values.extend(&row);
        }
        Input::new("", array(DType::Bool, shape, values)).structured(Structure::Fixed)
    }

    /// `value` as a Python number that suits the dtype: rounded away from zero for integers.
    pub fn number(&self, value: f64) -> Arg {
        let value = if self.is_signed() { value } else { value.abs() };
        match self.dtype {
            DType::Bool => Arg::Bool(value != 0.0),
            _ if self.is_exact() => Arg::Int(value.abs().ceil().copysign(value) as i64),
            _ => Arg::Float(value),
        }
    }

    /// Whether the dtype is an integer or bool.
    pub(crate) fn is_exact(&self) -> bool {
        !self.dtype.is_differentiable()
    }

    pub(crate) fn is_signed(&self) -> bool {
        !matches!(self.dtype, DType::U32 | DType::U8 | DType::Bool)
    }

    /// Values in `domain`, no further than `reach` from zero or from the nearer bound.
    pub(super) fn spread(&mut self, shape: &[usize], domain: &Domain, reach: f64) -> Input {
        let floor = if self.is_signed() {
            domain.low
        } else {
            domain.low.max(-0.5)
        };
        let high = domain.high.min(floor.max(0.0) + reach);
        let low = floor.max(high.min(0.0) - reach);
        let margin = MARGIN.min((high - low) / 10.0);
        let input = self.filled(shape, |draw| {
            let mut value = high;
            for _ in 0..ATTEMPTS {
                value = draw.uniform(low, high);
                value = match draw.dtype {
                    DType::Bool => draw.any(&[0.0, 1.0]),
                    _ if draw.is_exact() => value.round(),
                    dtype => dtype.round(value),
                };
                if domain.clearance(value) >= margin || draw.rng.is_none() {
                    break;
                }
            }
            value
        });
        self.confined(input, domain)
    }

    /// Keeps exploring within `domain`, which says nothing of complex values.
    pub(super) fn confined(&self, input: Input, domain: &Domain) -> Input {
        match self.dtype.is_float() {
            true => input.structured(domain.structure()),
            false => input,
        }
    }

    /// A tensor with these real parts. Imaginary parts keep off the real axis and its branch cuts.
    pub(super) fn filled(
        &mut self,
        shape: &[usize],
        mut real: impl FnMut(&mut Self) -> f64,
    ) -> Input {
        if self.rng.is_none() {
            return Input::new("", Array::zeros(self.dtype, shape));
        }
        let mut values = Vec::new();
        for _ in 0..shape.iter().product() {
            values.push(real(self));
            if self.dtype.is_complex() {
                values.push(self.uniform(0.2, 1.5) * self.sign());
            }
        }
        Input::new("", array(self.dtype, shape, values))
    }

    pub(super) fn sign(&mut self) -> f64 {
        if self.is_signed() {
            self.any(&[1.0, -1.0])
        } else {
            1.0
        }
    }
}

/// An array from a count of values that is known to be right.
pub(super) fn array(dtype: DType, shape: &[usize], values: Vec<f64>) -> Array {
    Array::from_f64(dtype, shape, values).expect("a generator gives a value for every element")
}
