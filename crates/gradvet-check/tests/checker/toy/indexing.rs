//! Operations that move elements. All are a gather, or its transpose, a scatter that adds.

use super::{Tensor, mode};
use gradvet_check::{DType, Rng};
use std::rc::Rc;

fn parts(dtype: DType) -> usize {
    if dtype.is_complex() { 2 } else { 1 }
}

impl Tensor {
    /// The reals at `places`.
    pub(super) fn gather(self, dtype: DType, shape: Vec<usize>, places: Rc<[usize]>) -> Self {
        let (values, from, old, back) = (self.values(), self.dtype(), self.shape(), places.clone());
        Self::new(dtype, &shape, places.iter().map(|&at| values[at]).collect()).linear(
            self,
            move |g| g.scatter(from, old.clone(), back.clone()),
            move |t| t.gather(dtype, shape.clone(), places.clone()),
        )
    }

    /// Adds each real to its place. The sums are rounded once.
    pub(super) fn scatter(self, dtype: DType, shape: Vec<usize>, places: Rc<[usize]>) -> Self {
        let (values, from, old, back) = (self.values(), self.dtype(), self.shape(), places.clone());
        assert_eq!(values.len(), places.len(), "each element needs one place");
        let mut sums = vec![0.0; shape.iter().product::<usize>() * parts(dtype)];
        places
            .iter()
            .zip(values.iter())
            .for_each(|(&at, value)| sums[at] += value);
        Self::new(dtype, &shape, sums).linear(
            self,
            move |g| g.gather(from, old.clone(), back.clone()),
            move |t| t.scatter(dtype, shape.clone(), places.clone()),
        )
    }

    fn places(self, count: usize, element: &dyn Fn(usize) -> usize) -> Rc<[usize]> {
        let parts = parts(self.dtype());
        (0..count * parts)
            .map(|at| element(at / parts) * parts + at % parts)
            .collect()
    }

    /// Element `i` of the result is element `source(i)` of this tensor, both counted row-major.
    pub fn take(self, shape: &[usize], source: impl Fn(usize) -> usize) -> Self {
        self.gather(
            self.dtype(),
            shape.to_vec(),
            self.places(shape.iter().product(), &source),
        )
    }

    /// Adds element `i` to element `target(i)` of zeros.
    pub fn put(self, shape: &[usize], target: impl Fn(usize) -> usize) -> Self {
        self.scatter(
            self.dtype(),
            shape.to_vec(),
            self.places(self.len(), &target),
        )
    }

    pub fn len(self) -> usize {
        self.shape().iter().product()
    }

    /// The size of the last axis.
    pub fn width(self) -> usize {
        *self.shape().last().expect("at least one axis")
    }

    fn shape_with_width(self, width: usize) -> Vec<usize> {
        let mut shape = self.shape();
        *shape.last_mut().expect("at least one axis") = width;
        shape
    }

    /// Each element times `factor` of its row-major index.
    pub fn scale_by_index(self, factor: impl Fn(usize) -> f64) -> Self {
        self * Self::new(
            self.dtype(),
            &self.shape(),
            (0..self.len()).map(factor).collect(),
        )
    }

    pub fn reshape(self, shape: &[usize]) -> Self {
        assert_eq!(
            self.len(),
            shape.iter().product::<usize>(),
            "cannot reshape to {shape:?}"
        );
        self.take(shape, |i| i)
    }

    pub fn expand(self, shape: &[usize]) -> Self {
        let old = self.shape();
        if old == shape {
            return self;
        }
        let pairs = || old.iter().rev().zip(shape.iter().rev());
        let fits = old.len() <= shape.len() && pairs().all(|(from, to)| from == to || *from == 1);
        assert!(fits, "cannot broadcast {old:?} to {shape:?}");
        self.take(shape, |mut rest| {
            let (mut source, mut stride) = (0, 1);
            for (from, to) in pairs() {
                source += rest % to % from * stride;
                (rest, stride) = (rest / to, stride * from);
            }
            source
        })
    }

    /// The slice at `index` along `axis`, without that axis.
    pub fn slice(self, axis: usize, index: usize) -> Self {
        let mut shape = self.shape();
        let size = shape.remove(axis);
        let inner: usize = shape[axis..].iter().product();
        self.take(&shape, |i| (i / inner * size + index) * inner + i % inner)
    }

    /// Joins tensors along a new first axis.
    pub fn stack(slices: &[Self]) -> Self {
        let (shape, len) = (
            [vec![slices.len()], slices[0].shape()].concat(),
            slices[0].len(),
        );
        let placed = slices
            .iter()
            .enumerate()
            .map(|(k, slice)| slice.put(&shape, |i| k * len + i));
        placed.reduce(|a, b| a + b).expect("at least one slice")
    }

    /// Moves `axis` to the front.
    pub fn axis_first(self, axis: usize) -> Self {
        Self::stack(
            &(0..self.shape()[axis])
                .map(|i| self.slice(axis, i))
                .collect::<Vec<_>>(),
        )
    }

    fn matrix_sizes(self) -> [usize; 2] {
        self.shape().try_into().expect("a matrix")
    }

    pub fn t(self) -> Self {
        let [rows, columns] = self.matrix_sizes();
        self.take(&[columns, rows], |i| i % rows * columns + i / rows)
    }

    pub fn matmul(self, other: Self) -> Self {
        let ([rows, inner], [depth, columns]) = (self.matrix_sizes(), other.matrix_sizes());
        assert_eq!(inner, depth, "the inner sizes differ");
        let products = self.reshape(&[rows, 1, inner]) * other.t();
        products.sum_rows().reshape(&[rows, columns])
    }

    pub fn sum(self) -> Self {
        self.put(&[], |_| 0)
    }

    pub fn mean(self) -> Self {
        self.sum() * (1.0 / self.len() as f64)
    }

    /// Sums along the last axis, which stays with size 1.
    pub fn sum_rows(self) -> Self {
        let width = self.width();
        self.put(&self.shape_with_width(1), |i| i / width)
    }

    pub fn mean_rows(self) -> Self {
        self.sum_rows() * (1.0 / self.width() as f64)
    }

    /// The sum in a plain loop, rounded after each addition.
    pub fn running_sum(self) -> Self {
        self.sum_in_order(self.values().to_vec())
    }

    /// The sum by atomic additions: their order differs from call to call.
    pub fn atomic_sum(self) -> Self {
        let mut values = self.values().to_vec();
        Rng::new(mode().call, "threads").shuffle(&mut values);
        self.sum_in_order(values)
    }

    fn sum_in_order(self, values: Vec<f64>) -> Self {
        let (dtype, shape) = (self.dtype(), self.shape());
        let total = values
            .iter()
            .fold(0.0, |total, value| dtype.round(total + value));
        Self::new(dtype, &[], vec![total]).linear(self, move |g| g.expand(&shape), Self::sum)
    }

    /// From each row, the `count` elements at `column(0)`, `column(1)` and so on.
    pub fn columns(self, count: usize, column: impl Fn(usize) -> usize) -> Self {
        let width = self.width();
        assert!(
            (0..count).all(|i| column(i) < width),
            "a column is out of range"
        );
        self.take(&self.shape_with_width(count), |i| {
            i / count * width + column(i % count)
        })
    }

    /// Each row rotated to the left.
    pub fn roll(self, by: usize) -> Self {
        let width = self.width();
        self.columns(width, |i| (i + by) % width)
    }

    /// Each row reversed.
    pub fn flip(self) -> Self {
        let width = self.width();
        self.columns(width, |i| width - 1 - i)
    }

    /// Each row's running totals.
    pub fn cumsum(self) -> Self {
        let width = self.width();
        let ones = (0..width * width)
            .map(|i| f64::from(i / width <= i % width))
            .collect();
        let upper = Self::new(self.dtype(), &[width, width], ones);
        self.reshape(&[self.len() / width, width])
            .matmul(upper)
            .reshape(&self.shape())
    }

    /// The row-major indices that sort each row. Ties keep their order.
    pub fn sorting_order(self) -> Vec<usize> {
        let values = self.values();
        let mut order: Vec<usize> = (0..self.len()).collect();
        for row in order.chunks_mut(self.width()) {
            row.sort_by(|&a, &b| values[a].partial_cmp(&values[b]).expect("no NaN"));
        }
        order
    }

    pub fn sort(self) -> Self {
        let order = self.sorting_order();
        self.take(&self.shape(), |i| order[i])
    }

    /// Each row's greatest element, in an axis of size 1. The last one wins a tie.
    pub fn max_rows(self) -> Self {
        self.sort().columns(1, |_| self.width() - 1)
    }
}
