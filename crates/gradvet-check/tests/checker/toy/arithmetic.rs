//! Elementwise operations, real and complex.

use super::Tensor;
use gradvet_check::DType;
use std::ops::{Add, Div, Mul, Neg, Sub};

impl Tensor {
    /// `f` of each value, with no derivative.
    pub fn map(self, f: impl Fn(f64) -> f64) -> Self {
        Self::new(
            self.dtype(),
            &self.shape(),
            self.values().iter().map(|&v| f(v)).collect(),
        )
    }

    /// Where `test` holds, as bool.
    pub fn is(self, test: fn(f64) -> bool) -> Self {
        let values = self.values().iter().map(|&v| f64::from(test(v))).collect();
        Self::new(DType::Bool, &self.shape(), values)
    }

    /// `f` of each value. `slope` gets the input and the result.
    fn pointwise(self, f: fn(f64) -> f64, slope: fn(Self, Self) -> Self) -> Self {
        assert!(
            self.dtype().is_float(),
            "expected real floats, got {}",
            self.dtype()
        );
        let y = self.map(f);
        y.diagonal(self, move |g| g * slope(self, y))
    }

    /// Records a dependence that is its own transpose.
    fn diagonal(self, parent: Self, rule: impl Fn(Self) -> Self + Copy + 'static) -> Self {
        self.linear(parent, rule, rule)
    }

    pub fn sin(self) -> Self {
        self.pointwise(f64::sin, |x, _| x.cos())
    }

    pub fn cos(self) -> Self {
        self.pointwise(f64::cos, |x, _| -x.sin())
    }

    pub fn tan(self) -> Self {
        self.pointwise(f64::tan, |_, y| y * y + 1.0)
    }

    pub fn asin(self) -> Self {
        self.pointwise(f64::asin, |x, _| ((1.0 - x) * (x + 1.0)).sqrt().powi(-1))
    }

    pub fn exp(self) -> Self {
        self.pointwise(f64::exp, |_, y| y)
    }

    pub fn ln(self) -> Self {
        self.pointwise(f64::ln, |x, _| x.powi(-1))
    }

    pub fn sqrt(self) -> Self {
        self.pointwise(f64::sqrt, |_, y| y.powi(-1) * 0.5)
    }

    pub fn tanh(self) -> Self {
        self.pointwise(f64::tanh, |_, y| 1.0 - y * y)
    }

    pub fn sigmoid(self) -> Self {
        self.pointwise(|x| 1.0 / (1.0 + (-x).exp()), |_, y| y * (1.0 - y))
    }

    pub fn softplus(self) -> Self {
        self.pointwise(
            |x| x.max(0.0) + (-x.abs()).exp().ln_1p(),
            |x, _| x.sigmoid(),
        )
    }

    /// Its slope at 0 is 0.
    pub fn abs(self) -> Self {
        self.pointwise(f64::abs, |x, _| {
            x.map(|x| f64::from(x > 0.0) - f64::from(x < 0.0))
        })
    }

    /// Its slope at 0 is 0.
    pub fn relu(self) -> Self {
        self.keep(self.is(|x| x > 0.0 || x.is_nan()))
    }

    pub fn powi(self, n: i32) -> Self {
        let y = self.map(|x| x.powi(n));
        if n == 0 {
            return y;
        }
        y.diagonal(self, move |g| g * (self.powi(n - 1) * f64::from(n)))
    }

    /// Zeros where `mask` is false, whatever stood there.
    pub fn keep(self, mask: Self) -> Self {
        let x = self.expand(&broadcast_shape(self, mask));
        let y = x.zip(
            mask.expand(&x.shape()),
            |x, keep| if keep == 0.0 { 0.0 } else { x },
        );
        y.diagonal(x, move |g| g.keep(mask))
    }

    pub fn cast(self, dtype: DType) -> Self {
        let from = self.dtype();
        match (from.is_complex(), dtype.is_complex()) {
            _ if from == dtype => self,
            (false, true) => complex(self, self.zeros_like()).cast(dtype),
            (true, false) => self.re().cast(dtype),
            _ => Self::new(dtype, &self.shape(), self.values().to_vec()).linear(
                self,
                move |g| g.cast(from),
                move |t| t.cast(dtype),
            ),
        }
    }

    /// Runs `kernel` in `dtype`, and casts its result back.
    pub fn inside(self, dtype: DType, kernel: impl FnOnce(Self) -> Self) -> Self {
        kernel(self.cast(dtype)).cast(self.dtype())
    }

    /// Runs `kernel` in f32 or wider, as half-precision kernels do.
    pub fn upcast(self, kernel: impl FnOnce(Self) -> Self) -> Self {
        self.inside(promote(self.dtype(), DType::F32), kernel)
    }

    pub fn re(self) -> Self {
        self.part(0)
    }

    pub fn im(self) -> Self {
        self.part(1)
    }

    fn part(self, part: usize) -> Self {
        assert!(
            self.dtype().is_complex(),
            "expected complex, got {}",
            self.dtype()
        );
        let places = (part..self.values().len()).step_by(2).collect();
        self.gather(self.dtype().real(), self.shape(), places)
    }

    pub fn conj(self) -> Self {
        complex(self.re(), -self.im())
    }

    /// The squared modulus of a complex tensor.
    pub fn norm_sqr(self) -> Self {
        self.re().powi(2) + self.im().powi(2)
    }

    /// `exp(i·self)` of a real tensor.
    pub fn cis(self) -> Self {
        complex(self.cos(), self.sin())
    }

    fn zip(self, other: Self, f: fn(f64, f64) -> f64) -> Self {
        let (left, right) = (self.values(), other.values());
        let values = left
            .iter()
            .zip(right.iter())
            .map(|(&a, &b)| f(a, b))
            .collect();
        Self::new(self.dtype(), &self.shape(), values)
    }
}

pub fn complex(re: Tensor, im: Tensor) -> Tensor {
    let (re, im) = aligned(re, im);
    let dtype = promote(re.dtype(), DType::C64);
    let place = |part: Tensor, first: usize| {
        let places = (0..part.len()).map(|i| 2 * i + first).collect();
        part.cast(dtype.real()).scatter(dtype, part.shape(), places)
    };
    place(re, 0) + place(im, 1)
}

/// `yes` where `mask` holds and `no` elsewhere. The branch not taken gets a cotangent of 0.
pub fn select(mask: Tensor, yes: Tensor, no: Tensor) -> Tensor {
    yes.keep(mask) + no.keep(mask.is(|v| v == 0.0))
}

fn promote(a: DType, b: DType) -> DType {
    let wide = a.real() == DType::F64 || b.real() == DType::F64;
    match (a.is_complex() || b.is_complex(), wide) {
        _ if a == b || !b.is_differentiable() => a,
        _ if !a.is_differentiable() => b,
        (true, true) => DType::C128,
        (true, false) => DType::C64,
        (false, true) => DType::F64,
        (false, false) => DType::F32,
    }
}

fn broadcast_shape(a: Tensor, b: Tensor) -> Vec<usize> {
    let (a, b) = (a.shape(), b.shape());
    let (mut long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    for (size, &other) in long.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        }
    }
    long
}

/// Both tensors in one dtype and shape.
fn aligned(a: Tensor, b: Tensor) -> (Tensor, Tensor) {
    let (dtype, shape) = (promote(a.dtype(), b.dtype()), broadcast_shape(a, b));
    (a.cast(dtype).expand(&shape), b.cast(dtype).expand(&shape))
}

impl Add for Tensor {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (a, b) = aligned(self, other);
        a.zip(b, f64::add).diagonal(a, |g| g).diagonal(b, |g| g)
    }
}

impl Sub for Tensor {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(-other)
    }
}

impl Mul for Tensor {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let (a, b) = aligned(self, other);
        if a.dtype().is_complex() {
            let (p, q, r, s) = (a.re(), a.im(), b.re(), b.im());
            return complex(p * r - q * s, p * s + q * r);
        }
        a.zip(b, f64::mul)
            .diagonal(a, move |g| g * b)
            .diagonal(b, move |g| g * a)
    }
}

impl Div for Tensor {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let (a, b) = aligned(self, other);
        assert!(
            a.dtype().is_float(),
            "expected real floats, got {}",
            a.dtype()
        );
        let y = a.zip(b, f64::div);
        y.diagonal(a, move |g| g / b)
            .diagonal(b, move |g| (y / b).mul(g).neg())
    }
}

impl Neg for Tensor {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}

impl Add<f64> for Tensor {
    type Output = Self;

    fn add(self, term: f64) -> Self {
        assert!(!self.dtype().is_complex(), "expected a real tensor");
        self.map(|x| x + term).diagonal(self, |g| g)
    }
}

impl Sub<f64> for Tensor {
    type Output = Self;

    fn sub(self, term: f64) -> Self {
        self.add(-term)
    }
}

impl Sub<Tensor> for f64 {
    type Output = Tensor;

    fn sub(self, tensor: Tensor) -> Tensor {
        (-tensor).add(self)
    }
}

impl Mul<f64> for Tensor {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        self.map(|x| x * factor).diagonal(self, move |g| g * factor)
    }
}
