//! Factorisations, through faer.

use faer::diag::Diag;
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
};
use faer::linalg::qr::no_pivoting::factor::{
    qr_in_place, qr_in_place_scratch, recommended_block_size,
};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::{Conj, Mat, MatRef, Par};

use crate::Failure;
use crate::matrix::{Field, balanced, by_rows, product, tabulate, with_scratch};

/// The lower triangle of `a`, with a real diagonal, and zeros above it.
fn hermitian_lower<T: Field>(a: MatRef<'_, T>) -> Mat<T> {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Less => T::zero(),
        std::cmp::Ordering::Equal => T::real_part_impl(&a[(i, j)]).into(),
        std::cmp::Ordering::Greater => a[(i, j)],
    })
}

fn require_finite<T: Field>(a: MatRef<'_, T>) -> Result<(), Failure> {
    if by_rows(a).iter().all(T::is_finite_impl) {
        Ok(())
    } else {
        Err(Failure::NotFinite)
    }
}

pub(crate) fn cholesky<T: Field>(a: MatRef<'_, T>) -> Result<Vec<T>, Failure> {
    let mut factor = hermitian_lower(a);
    let space = cholesky_in_place_scratch::<T>(a.nrows(), Par::Seq, Default::default());
    with_scratch(space, |stack| {
        cholesky_in_place(
            factor.as_mut(),
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        )
    })
    .map_err(|LltError::NonPositivePivot { index }| Failure::NotPositiveDefinite(index + 1))?;
    Ok(by_rows(hermitian_lower(factor.as_ref()).as_ref()))
}

pub(crate) fn qr<T: Field>(a: MatRef<'_, T>, full: bool) -> [Vec<T>; 2] {
    let (rows, columns) = a.shape();
    let rank = rows.min(columns);
    let width = if full { rows } else { rank };
    let (mut packed, scale) = balanced(a);
    let mut q = Mat::<T>::identity(rows, width);
    if rank > 0 {
        let block = recommended_block_size::<T>(rows, columns);
        let mut coefficients = Mat::zeros(block, rank);
        with_scratch(
            qr_in_place_scratch::<T>(rows, columns, block, Par::Seq, Default::default()),
            |stack| {
                qr_in_place(
                    packed.as_mut(),
                    coefficients.as_mut(),
                    Par::Seq,
                    stack,
                    Default::default(),
                )
            },
        );
        with_scratch(reflect_scratch::<T>(rows, block, width), |stack| {
            reflect(
                packed.as_ref().subcols(0, rank),
                coefficients.as_ref(),
                Conj::No,
                q.as_mut(),
                Par::Seq,
                stack,
            );
        });
    }
    let phase = |k: usize| {
        if k < rank {
            packed[(k, k)].phase()
        } else {
            T::one()
        }
    };
    let r = tabulate((width, columns), |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Less => packed[(i, j)] * phase(i).conjugate() * T::from(scale),
        std::cmp::Ordering::Equal => (packed[(i, j)].modulus() * scale).into(),
        std::cmp::Ordering::Greater => T::zero(),
    });
    [tabulate(q.shape(), |i, j| q[(i, j)] * phase(j)), r]
}

/// `A = U diag(values) Vᴴ`.
struct Singular<T> {
    u: Mat<T>,
    values: Vec<f64>,
    v: Mat<T>,
}

impl<T: Field> Singular<T> {
    fn new(a: MatRef<'_, T>, full: bool) -> Result<Self, Failure> {
        require_finite(a)?;
        let (rows, columns) = a.shape();
        let rank = rows.min(columns);
        let basis = |size| Mat::<T>::identity(size, if full { size } else { rank });
        let (mut u, mut values, mut v) = (basis(rows), Diag::<T>::zeros(rank), basis(columns));
        let (a, scale) = balanced(a);
        if rank > 0 {
            let vectors = if full {
                ComputeSvdVectors::Full
            } else {
                ComputeSvdVectors::Thin
            };
            let space = svd::svd_scratch::<T>(
                rows,
                columns,
                vectors,
                vectors,
                Par::Seq,
                Default::default(),
            );
            with_scratch(space, |stack| {
                svd::svd(
                    a.as_ref(),
                    values.as_mut(),
                    Some(u.as_mut()),
                    Some(v.as_mut()),
                    Par::Seq,
                    stack,
                    Default::default(),
                )
            })
            .map_err(|_| Failure::NoConvergence)?;
        }
        Ok(Self {
            u,
            values: (0..rank).map(|k| values[k].modulus() * scale).collect(),
            v,
        })
    }
}

pub(crate) fn svd<T: Field>(a: MatRef<'_, T>, full: bool) -> Result<[Vec<T>; 3], Failure> {
    let Singular { u, values, v } = Singular::new(a, full)?;
    let adjoint = tabulate((v.ncols(), v.nrows()), |i, j| v[(j, i)].conjugate());
    Ok([
        by_rows(u.as_ref()),
        values.into_iter().map(T::from).collect(),
        adjoint,
    ])
}

pub(crate) fn pinv<T: Field>(a: MatRef<'_, T>, atol: f64, rtol: f64) -> Result<Vec<T>, Failure> {
    let Singular { u, values, v } = Singular::new(a, false)?;
    let cutoff = atol.max(rtol * values.first().unwrap_or(&0.0));
    let rank = values.iter().take_while(|&&value| value > cutoff).count();
    let scaled = Mat::from_fn(rank, u.nrows(), |k, i| {
        u[(i, k)].conjugate().over(values[k])
    });
    Ok(by_rows(
        product(v.as_ref().subcols(0, rank), scaled.as_ref()).as_ref(),
    ))
}

pub(crate) fn eigh<T: Field>(a: MatRef<'_, T>) -> Result<[Vec<T>; 2], Failure> {
    let size = a.nrows();
    let (a, scale) = balanced(hermitian_lower(a).as_ref());
    require_finite(a.as_ref())?;
    let (mut values, mut vectors) = (Diag::<T>::zeros(size), Mat::<T>::zeros(size, size));
    if size > 0 {
        with_scratch(
            self_adjoint_evd_scratch::<T>(
                size,
                ComputeEigenvectors::Yes,
                Par::Seq,
                Default::default(),
            ),
            |stack| {
                self_adjoint_evd(
                    a.as_ref(),
                    values.as_mut(),
                    Some(vectors.as_mut()),
                    Par::Seq,
                    stack,
                    Default::default(),
                )
            },
        )
        .map_err(|_| Failure::NoConvergence)?;
    }
    Ok([
        (0..size).map(|k| values[k] * T::from(scale)).collect(),
        by_rows(vectors.as_ref()),
    ])
}
