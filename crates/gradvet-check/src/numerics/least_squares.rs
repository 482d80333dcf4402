//! Least squares on a handful of points.

use super::statistics::largest;

/// One term of a model, as a function of a position in `[-1, 1]`.
pub(crate) type Term = fn(f64) -> f64;

/// The powers 0 to 6.
pub(crate) const POWERS: [Term; 7] = [
    |_| 1.0,
    |t| t,
    |t| t * t,
    |t| t.powi(3),
    |t| t.powi(4),
    |t| t.powi(5),
    |t| t.powi(6),
];

pub(crate) struct Fit {
    pub coefficients: Vec<f64>,
    /// The standard error of each coefficient, if the values have unit noise.
    pub gains: Vec<f64>,
    /// The noise that the residuals show.
    pub scatter: f64,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn subtract(from: &mut [f64], factor: f64, other: &[f64]) {
    from.iter_mut()
        .zip(other)
        .for_each(|(a, b)| *a -= factor * b);
}

/// Fits `terms` to `(position, value)` samples, by modified Gram–Schmidt. `None` if the positions
/// do not tell the terms apart, or leave too few residuals.
pub(crate) fn fit(terms: &[Term], samples: &[(f64, f64)]) -> Option<Fit> {
    let freedom = samples
        .len()
        .checked_sub(terms.len())
        .filter(|&freedom| freedom >= 2)?;
    let scale = largest(samples.iter().map(|(_, value)| value)).max(f64::MIN_POSITIVE);
    let mut residual: Vec<f64> = samples.iter().map(|(_, value)| value / scale).collect();
    let (mut coefficients, mut variances) = (vec![0.0; terms.len()], vec![0.0; terms.len()]);
    // Each orthonormal column, with its recipe in the original terms.
    let mut basis: Vec<(Vec<f64>, Vec<f64>)> = Vec::with_capacity(terms.len());
    for (index, term) in terms.iter().enumerate() {
        let mut column: Vec<f64> = samples
            .iter()
            .map(|&(position, _)| term(position))
            .collect();
        let mut recipe = vec![0.0; terms.len()];
        recipe[index] = 1.0;
        for (earlier, its_recipe) in &basis {
            let overlap = dot(&column, earlier);
            subtract(&mut column, overlap, earlier);
            subtract(&mut recipe, overlap, its_recipe);
        }
        let length = Some(dot(&column, &column).sqrt()).filter(|&length| length > 1e-6)?;
        column
            .iter_mut()
            .chain(&mut recipe)
            .for_each(|value| *value /= length);
        let share = dot(&residual, &column);
        subtract(&mut residual, share, &column);
        subtract(&mut coefficients, -share * scale, &recipe);
        variances
            .iter_mut()
            .zip(&recipe)
            .for_each(|(variance, part)| *variance += part * part);
        basis.push((column, recipe));
    }
    let scatter = scale * (dot(&residual, &residual) / freedom as f64).sqrt();
    Some(Fit {
        coefficients,
        gains: variances.into_iter().map(f64::sqrt).collect(),
        scatter,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovers_a_polynomial_and_its_standard_errors() {
        let samples: Vec<_> = [-1.0, -0.5, 0.0, 0.5, 1.0]
            .map(|t| (t, 2.0 - 3.0 * t))
            .into();
        let line = fit(&POWERS[..2], &samples).unwrap();
        assert!(
            (line.coefficients[0] - 2.0).abs() < 1e-14
                && (line.coefficients[1] + 3.0).abs() < 1e-14
        );
        assert!((line.gains[1] - 2.5f64.sqrt().recip()).abs() < 1e-14);
        assert!(line.scatter < 1e-14);
        assert!(fit(&POWERS[..2], &[(1.0, 1.0); 5]).is_none());
    }
}
