//! Determinants, and their derivatives of every order at every matrix, singular ones included.

use faer::{Mat, MatRef};

use crate::Matrix;
use crate::matrix::{Field, binade, by_rows, product};
use crate::solve::Lu;

fn parity<T: Field>(is_odd: bool) -> T {
    if is_odd { -T::one() } else { T::one() }
}

/// A product whose exponent is kept apart, so that only the result can overflow or vanish.
fn wide_product<T: Field>(factors: impl Iterator<Item = T>) -> T {
    const BIAS: i64 = f64::MAX_EXP as i64 - 1;
    let mut exponent = 0;
    let mut split = |value: T| {
        let scale = binade(value.modulus());
        exponent += (scale.to_bits() >> (f64::MANTISSA_DIGITS - 1)) as i64 - BIAS;
        value.over(scale)
    };
    let fraction = factors.fold(T::one(), |total, factor| {
        let factor = split(factor);
        split(total * factor)
    });
    let exponent = exponent.clamp(2 - 2 * BIAS, 2 * BIAS - 2) as i32;
    fraction
        .over(2f64.powi(-exponent / 2))
        .over(2f64.powi(exponent / 2 - exponent))
}

pub(crate) fn det<T: Field>(a: MatRef<'_, T>) -> T {
    let lu = Lu::new(a);
    if lu.is_singular() {
        return T::zero();
    }
    parity::<T>(lu.is_odd) * wide_product(lu.pivots().flat_map(|pivot| [pivot, lu.scale.into()]))
}

pub(crate) fn slogdet<T: Field>(a: MatRef<'_, T>) -> [T; 2] {
    let lu = Lu::new(a);
    if lu.is_singular() {
        return [T::zero(), f64::NEG_INFINITY.into()];
    }
    let sign = lu
        .pivots()
        .fold(parity(lu.is_odd), |sign: T, pivot| sign * pivot.phase());
    [
        sign,
        lu.pivots()
            .map(|pivot| (pivot.modulus() * lu.scale).ln())
            .fold(0.0, |sum, term| sum + term)
            .into(),
    ]
}

/// `left · A · right = diag(pivots)`, where `det left · det right = ±1`.
struct Diagonalised<T> {
    left: Mat<T>,
    right: Mat<T>,
    pivots: Vec<T>,
    is_odd: bool,
}

impl<T: Field> Diagonalised<T> {
    /// Eliminates with complete pivoting: no multiplier exceeds 1, and a zero pivot leaves only zeros.
    fn new(a: MatRef<'_, T>) -> Self {
        let size = a.nrows();
        // Transposed, `left` takes column operations as `right` does.
        let (mut a, mut left, mut right) = (
            a.to_owned(),
            Mat::identity(size, size),
            Mat::identity(size, size),
        );
        let mut is_odd = false;
        for step in 0..size {
            let rest = (step..size).flat_map(|j| (step..size).map(move |i| (i, j)));
            let sized = rest.map(|at| (a[at].modulus(), at));
            let (_, (row, column)) = sized
                .max_by(|x, y| x.0.total_cmp(&y.0))
                .unwrap_or((0.0, (step, step)));
            is_odd ^= (row != step) ^ (column != step);
            faer::perm::swap_rows_idx(a.as_mut(), step, row);
            faer::perm::swap_cols_idx(a.as_mut(), step, column);
            faer::perm::swap_cols_idx(left.as_mut(), step, row);
            faer::perm::swap_cols_idx(right.as_mut(), step, column);
            let pivot = a[(step, step)];
            if pivot.is_zero() {
                break;
            }
            let multiplier = |entry: T| entry.over(pivot.modulus()) * pivot.phase().conjugate();
            for other in step + 1..size {
                let (below, beside) = (multiplier(a[(other, step)]), multiplier(a[(step, other)]));
                subtract_column(&mut left, other, step, below, 0);
                subtract_column(&mut right, other, step, beside, 0);
                subtract_column(&mut a, other, step, beside, step + 1);
            }
        }
        Self {
            left: left.transpose().to_owned(),
            right,
            pivots: (0..size).map(|i| a[(i, i)]).collect(),
            is_odd,
        }
    }
}

/// Subtracts `factor` times column `source` from column `target`, from row `first` down.
fn subtract_column<T: Field>(
    a: &mut Mat<T>,
    target: usize,
    source: usize,
    factor: T,
    first: usize,
) {
    for row in first..a.nrows() {
        let term = factor * a[(row, source)];
        a[(row, target)] -= term;
    }
}

/// Every ordered choice of `count` distinct numbers below `size`.
fn arrangements(
    size: usize,
    count: usize,
    chosen: &mut Vec<usize>,
    visit: &mut dyn FnMut(&[usize]),
) {
    if chosen.len() == count {
        return visit(chosen);
    }
    for next in 0..size {
        if !chosen.contains(&next) {
            chosen.push(next);
            arrangements(size, count, chosen, visit);
            chosen.pop();
        }
    }
}

fn is_odd(permutation: &[usize]) -> bool {
    let inversions = |(at, &later): (usize, &usize)| {
        permutation[..at]
            .iter()
            .filter(|&&earlier| earlier > later)
            .count()
    };
    permutation
        .iter()
        .enumerate()
        .map(inversions)
        .sum::<usize>()
        % 2
        == 1
}

/// The matrix `C` with `Σ Cᵢⱼ Eᵢⱼ = dᵏ⁺¹ det(A)[E₁, …, Eₖ, E]`, for `k` directions.
///
/// At a diagonal matrix, Leibniz's formula leaves a term for each choice of one row from each
/// direction and each permutation of those rows: its sign, those entries, and the other pivots.
/// Nothing is divided by a pivot.
pub(crate) fn cofactors<T: Field>(a: MatRef<'_, T>, directions: &[Matrix<'_, T>]) -> Vec<T> {
    let Diagonalised {
        left,
        right,
        pivots,
        is_odd: swapped,
    } = Diagonalised::new(a);
    let (size, last) = (a.nrows(), directions.len());
    let sandwich =
        |x: MatRef<'_, T>, y: MatRef<'_, T>, z: MatRef<'_, T>| product(product(x, y).as_ref(), z);
    let directions: Vec<_> = directions
        .iter()
        .map(|e| sandwich(left.as_ref(), e.view(), right.as_ref()))
        .collect();
    let mut permutations = Vec::new();
    if last < size {
        arrangements(last + 1, last + 1, &mut Vec::new(), &mut |order| {
            permutations.push((order.to_vec(), parity::<T>(is_odd(order) ^ swapped)));
        });
    }
    let mut cofactors = Mat::<T>::zeros(size, size);
    arrangements(size, last + 1, &mut Vec::new(), &mut |rows| {
        let others = wide_product(
            (0..size)
                .filter(|row| !rows.contains(row))
                .map(|row| pivots[row]),
        );
        for (order, sign) in &permutations {
            let entries = directions
                .iter()
                .enumerate()
                .map(|(k, e)| e[(rows[k], rows[order[k]])]);
            cofactors[(rows[last], rows[order[last]])] +=
                entries.fold(*sign * others, |term, entry| term * entry);
        }
    });
    by_rows(sandwich(left.transpose(), cofactors.as_ref(), right.transpose()).as_ref())
}
