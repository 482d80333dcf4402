//! Linear systems.

use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place,
};
use faer::{Mat, MatMut, MatRef, Par};

use crate::Failure;
use crate::matrix::{Field, balanced, by_rows, tabulate, with_scratch};

/// `P A = scale · L U`.
pub(crate) struct Lu<T> {
    /// `L` below the diagonal, and `U` on and above it. What follows a zero pivot is NaN.
    factors: Mat<T>,
    /// The row of `A` that each row of `P A` is.
    rows: Vec<usize>,
    pub(crate) is_odd: bool,
    pub(crate) scale: f64,
}

impl<T: Field> Lu<T> {
    pub(crate) fn new(a: MatRef<'_, T>) -> Self {
        let size = a.nrows();
        // A complex reciprocal squares its argument. Real matrices keep the whole range of exponents.
        let (mut factors, scale) = if T::IS_REAL {
            (a.to_owned(), 1.0)
        } else {
            balanced(a)
        };
        let (mut rows, mut inverse) = (vec![0usize; size], vec![0; size]);
        let space = lu_in_place_scratch::<usize, T>(size, size, Par::Seq, Default::default());
        let swaps = with_scratch(space, |stack| {
            let (info, _) = lu_in_place(
                factors.as_mut(),
                &mut rows,
                &mut inverse,
                Par::Seq,
                stack,
                Default::default(),
            );
            info.transposition_count
        });
        Self {
            factors,
            rows,
            is_odd: swaps % 2 == 1,
            scale,
        }
    }

    /// The diagonal of `U`.
    pub(crate) fn pivots(&self) -> impl Iterator<Item = T> {
        (0..self.rows.len()).map(|i| self.factors[(i, i)])
    }

    pub(crate) fn is_singular(&self) -> bool {
        self.pivots().any(|pivot| pivot.is_zero())
    }
}

/// Overwrites `b` with `a⁻¹ b`.
fn substitute<T: Field>(a: MatRef<'_, T>, b: MatMut<'_, T>, upper: bool, unit: bool) {
    let (a, b) = if upper {
        (a.reverse_rows_and_cols(), b.reverse_rows_mut())
    } else {
        (a, b)
    };
    match unit {
        true => solve_unit_lower_triangular_in_place(a, b, Par::Seq),
        false => solve_lower_triangular_in_place(a, b, Par::Seq),
    }
}

pub(crate) fn triangular<T: Field>(
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    upper: bool,
    unit: bool,
) -> Vec<T> {
    let mut x = b.to_owned();
    substitute(a, x.as_mut(), upper, unit);
    by_rows(x.as_ref())
}

pub(crate) fn general<T: Field>(
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    strict: bool,
) -> Result<Vec<T>, Failure> {
    let lu = Lu::new(a);
    if strict && lu.is_singular() {
        return Err(Failure::Singular);
    }
    let mut x = Mat::from_fn(b.nrows(), b.ncols(), |i, j| b[(lu.rows[i], j)]);
    substitute(lu.factors.as_ref(), x.as_mut(), false, true);
    substitute(lu.factors.as_ref(), x.as_mut(), true, false);
    Ok(tabulate(x.shape(), |i, j| x[(i, j)].over(lu.scale)))
}
