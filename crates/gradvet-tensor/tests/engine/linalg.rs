//! Linear algebra at singular, huge and empty matrices.

use gradvet_tensor::linalg::{self, QrMode, Triangle};
use gradvet_tensor::{DType, Result, Tensor, cdist, grad, hessian, zeros};

use crate::{assert_close, message, values};

#[test]
fn a_singular_determinant_has_its_cofactors_as_gradient() -> Result<()> {
    let gradient = grad(Tensor::det)(&Tensor::new([[1.0, 2.0], [2.0, 4.0]])?)?;
    assert_eq!(values(&gradient), [4.0, -2.0, -2.0, 1.0]);
    let curvature = hessian(Tensor::det)(&zeros([2, 2], DType::F64)?)?.reshape([4, 4])?;
    let expected = Tensor::new([1.0, -1.0, -1.0, 1.0])?
        .diag_embed(0, 0, 1)?
        .flip(1)?;
    assert_eq!(values(&curvature), values(&expected));
    Ok(())
}

#[test]
fn only_the_result_of_a_determinant_or_a_norm_can_overflow() -> Result<()> {
    let spread = Tensor::new([1e200, 1e200, 1e-150, 1e-150])?.diag_embed(0, 0, 1)?;
    assert_close(&spread.det()?, &[1e100], 1e-15);
    for scale in [2f64.powi(-1000), 1.0, 2f64.powi(1000)] {
        let (x, norm) = (Tensor::new([5.0, 12.0])?.mul(scale)?, |x: &Tensor| {
            linalg::vector_norm(x, 2.0, .., false)
        });
        assert_eq!(values(&norm(&x)?), [13.0 * scale]);
        assert_close(&grad(norm)(&x)?, &[5.0 / 13.0, 12.0 / 13.0], 1e-15);
        assert_close(
            &linalg::svd(&x.unsqueeze(0)?, false)?.1,
            &[13.0 * scale],
            1e-15,
        );
    }
    Ok(())
}

#[test]
fn a_distance_of_zero_adds_nothing_to_the_gradient() -> Result<()> {
    let points = Tensor::new([[0.0, 0.0], [3.0, 0.0]])?;
    for p in [0.5, 1.0, 2.0, 3.0, f64::INFINITY] {
        let gradient = grad(|x: &Tensor| cdist(x, x, p)?.sum_all())(&points)?;
        assert_close(&gradient, &[-2.0, 0.0, 2.0, 0.0], 1e-15);
    }
    Ok(())
}

#[test]
fn repeated_values_keep_the_gradient_of_their_sum() -> Result<()> {
    let identity = gradvet_tensor::eye(2, 2, DType::F64)?;
    let of_eigenvalues =
        grad(|a: &Tensor| linalg::eigh(a, Triangle::Lower)?.0.sum_all())(&identity)?;
    let of_singular_values = grad(|a: &Tensor| linalg::svd(a, true)?.1.sum_all())(&identity)?;
    assert_eq!(
        [values(&of_eigenvalues), values(&of_singular_values)],
        [[1.0, 0.0, 0.0, 1.0]; 2]
    );
    Ok(())
}

#[test]
fn empty_matrices_have_factors() -> Result<()> {
    assert_eq!(values(&zeros([2, 0, 0], DType::F32)?.det()?), [1.0, 1.0]);
    let empty = zeros([2, 0], DType::F64)?;
    assert_eq!(
        values(&linalg::qr(&empty, QrMode::Complete)?.0),
        [1.0, 0.0, 0.0, 1.0]
    );
    let gradient = grad(|a: &Tensor| linalg::svd(a, true)?.0.sum_all())(&empty)?;
    assert_eq!(gradient.sizes()?, [2, 0]);
    Ok(())
}

#[test]
fn a_matrix_with_no_result_is_named() -> Result<()> {
    let batch = Tensor::new([[[2.0, 1.0], [1.0, 2.0]], [[1.0, 1.0], [1.0, 1.0]]])?;
    assert_eq!(
        message(batch.inverse()),
        "linalg.inv: matrix 1 of the batch is singular"
    );
    assert!(message(linalg::cholesky(&batch, false)).contains("leading minor of order 2"));
    assert!(message(linalg::svd(&batch.div(0)?, false)).contains("not finite"));
    assert_eq!(
        values(&batch.slogdet()?.1.narrow(0, 1, 1)?),
        [f64::NEG_INFINITY]
    );
    Ok(())
}
