//! The checker on the engine's layers and linear algebra, at points that samples do not reach.

use gradvet::linalg::{self, QrMode, Triangle};
use gradvet::{
    Check, Complex, DType, Generator, GridMode, GridPadding, Options, Result, Tensor, Verdict,
    checker,
};

fn random(shape: &[usize], dtype: DType) -> Tensor {
    Generator::new(7).randn(shape, dtype).unwrap()
}

/// Asserts that every derivative of `function` through third order passes at exactly `input`.
#[track_caller]
fn assert_smooth(function: &dyn Fn(Tensor) -> Result<Tensor>, input: &Tensor) {
    let checks = [
        Check::Reverse,
        Check::Forward,
        Check::SecondOrder,
        Check::ThirdOrder,
        Check::Batched,
    ];
    let options = Options::new().checks(checks).explore(false);
    let report = checker(function, input.clone())
        .options(options)
        .run()
        .unwrap();
    for check in checks {
        assert_eq!(
            report.verdict(check),
            Some(Verdict::Pass),
            "{check}: {report}"
        );
    }
}

#[test]
fn determinants_are_smooth_at_every_rank() -> Result<()> {
    for dtype in [DType::F64, DType::Complex128] {
        for rank in 1..4 {
            let factor = random(&[4, rank], dtype)
                .mul(2)?
                .real()?
                .round()?
                .to(dtype)?;
            // The sum keeps each derivative away from zero, where it would have no scale.
            let function = |a: Tensor| a.det()?.add(a.sum_all()?.mul(0.1)?.exp()?);
            assert_smooth(
                &function,
                &factor.matmul(&factor.flip(0)?.transpose(0, 1)?)?,
            );
        }
    }
    Ok(())
}

#[test]
fn singular_vectors_and_eigenvectors_are_smooth_with_their_phases() {
    for dtype in [DType::F64, DType::Complex128] {
        assert_smooth(&|a| Ok(linalg::svd(&a, false)?.0), &random(&[3, 2], dtype));
        assert_smooth(&|a| Ok(linalg::svd(&a, false)?.2), &random(&[2, 3], dtype));
        let vectors =
            |a: Tensor| Ok(linalg::eigh(&a.add(a.conj()?.transpose(0, 1)?)?, Triangle::Lower)?.1);
        assert_smooth(&vectors, &random(&[3, 3], dtype));
    }
}

#[test]
fn the_columns_that_complete_a_basis_have_derivatives_as_a_subspace() {
    let projector = |basis: Tensor| {
        let rest = basis.narrow(1, 2, 2)?;
        rest.matmul(&rest.conj()?.transpose(0, 1)?)
    };
    let a = random(&[4, 2], DType::Complex128);
    assert_smooth(&|a| projector(linalg::qr(&a, QrMode::Complete)?.0), &a);
    assert_smooth(&|a| projector(linalg::svd(&a, true)?.0), &a);
}

#[test]
fn matrix_functions_are_smooth_at_the_identity() -> Result<()> {
    let identity = gradvet::eye(3, 3, DType::F64)?;
    assert_smooth(&|a| a.pinverse(), &identity);
    assert_smooth(&|a| a.matrix_exp(), &identity);
    assert_smooth(&|a| a.matrix_exp(), &identity.zeros_like()?);
    assert_smooth(
        &|a| linalg::qr(&a, QrMode::Reduced).and_then(|(q, r)| q.add(r)),
        &identity,
    );
    Ok(())
}

#[test]
fn the_pseudoinverse_is_smooth_among_matrices_of_one_rank() {
    let low_rank = |x: Tensor| x.outer(&x.narrow(0, 0, 2)?.cos()?)?.pinverse();
    assert_smooth(&low_rank, &random(&[3], DType::F64));
}

#[test]
fn even_norms_are_smooth_where_an_element_is_zero() -> Result<()> {
    for ord in [2.0, 4.0] {
        let norm = |x: Tensor| linalg::vector_norm(&x, ord, .., false);
        assert_smooth(&norm, &Tensor::new([0.0, 1.5, -0.5])?);
        assert_smooth(
            &norm,
            &Tensor::new([Complex::new(0.0, 0.0), Complex::new(1.0, -2.0)])?,
        );
    }
    Ok(())
}

#[test]
fn attention_is_smooth_with_a_row_masked_whole() -> Result<()> {
    let visible = Tensor::new([[true, false, true], [false; 3], [true; 3]])?;
    for mask in [visible.to(DType::F64)?.log()?, visible] {
        let attend = |x: Tensor| {
            gradvet::scaled_dot_product_attention(
                &x,
                &x,
                &x,
                Some(&mask),
                0.0,
                false,
                None,
                false,
                None,
            )
        };
        assert_smooth(&attend, &random(&[3, 2], DType::F64));
    }
    Ok(())
}

#[test]
fn norms_are_smooth_at_constant_rows() -> Result<()> {
    let rows = Tensor::new([[0.0; 3], [0.1; 3], [1.0, 2.0, 4.0]])?;
    assert_smooth(&|x| x.layer_norm(3, None, None, 0.1), &rows);
    assert_smooth(&|x| x.rms_norm(3, None, 0.1), &rows);
    Ok(())
}

#[test]
fn bicubic_sampling_is_smooth_outside_the_image() -> Result<()> {
    let (image, grid) = (
        random(&[1, 1, 3, 3], DType::F64),
        Tensor::new([[[[1.1, -1.2], [0.3, 0.9]]]])?,
    );
    for padding in [
        GridPadding::Zeros,
        GridPadding::Border,
        GridPadding::Reflection,
    ] {
        assert_smooth(
            &|grid| image.grid_sample(&grid, GridMode::Bicubic, padding, false),
            &grid,
        );
    }
    Ok(())
}
