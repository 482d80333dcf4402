//! Samples for `value`, made from ordinary ones: small, large, non-finite, outside the domain.

use super::values::array;
use crate::{Domain, Sample};
use gradvet_check::{DType, Input, Rng, Structure};

const NON_FINITE: [f64; 3] = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// How far from ordinary values an operator's result is the same in every right library.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Small and large values, with room left for the squares that algorithms take.
    Finite,
    /// Also an infinity or a NaN among ordinary values.
    NonFinite,
    /// Every value of the dtype.
    WholeRange,
}

pub(crate) fn extremes(
    ordinary: &[Sample],
    domain: &Domain,
    reach: Reach,
    rng: &mut Rng,
) -> Vec<Sample> {
    let has_values = |sample: &&Sample| sample.tensors().all(|input| !input.array.is_empty());
    let usable = ordinary.iter().filter(has_values);
    let usable: Vec<_> = usable
        .filter(|sample| sample.tensors().any(is_varied))
        .collect();
    let is_real = |sample: &&Sample| {
        sample
            .tensors()
            .all(|input| !input.array.dtype().is_complex())
    };
    // Libraries differ on complex infinities, and on which side of a cut a signed zero lies.
    let reach = if usable.iter().all(is_real) {
        reach
    } else {
        Reach::Finite
    };
    let mut samples = Vec::new();
    let mut seen = Vec::new();
    for (index, sample) in usable.into_iter().enumerate() {
        let count = sample.tensors().count();
        if reach == Reach::WholeRange && count <= 2 && sample.tensors().all(is_varied) {
            if !seen.contains(&(count, sample.options())) {
                seen.push((count, sample.options()));
                samples.extend(over_whole_range(sample, domain, rng));
            }
            continue;
        }
        samples.push(rescaled(sample, index % 2 == 0));
        if reach != Reach::Finite {
            samples.extend(poisoned(sample, NON_FINITE[index % NON_FINITE.len()], rng));
        }
    }
    samples
}

fn is_varied(input: &Input) -> bool {
    input.array.dtype().is_differentiable() && input.structure != Structure::Fixed
}

fn is_unbounded(input: &Input) -> bool {
    is_varied(input) && !matches!(input.structure, Structure::Within { .. })
}

/// Scaled by a power of two, which keeps every structure exactly.
fn rescaled(sample: &Sample, enlarge: bool) -> Sample {
    let mut sample = sample.clone();
    for input in sample.tensors_mut().filter(|input| is_unbounded(input)) {
        let dtype = input.array.dtype();
        // The products of three or four values must fit `f16`.
        let factor: f64 = if dtype == DType::F16 { 4.0 } else { 128.0 };
        let factor = if enlarge { factor } else { factor.powi(-2) };
        let values = input
            .array
            .values()
            .iter()
            .map(|value| value * factor)
            .collect();
        input.array = array(dtype, input.array.shape(), values);
    }
    sample
}

/// With `poison` in place of one element of the first tensor that may hold anything.
fn poisoned(sample: &Sample, poison: f64, rng: &mut Rng) -> Option<Sample> {
    let mut sample = sample.clone();
    let is_free = |input: &&mut Input| is_varied(input) && input.structure == Structure::Free;
    let input = sample.tensors_mut().find(is_free)?;
    let mut values = input.array.values().into_owned();
    values[rng.below(input.array.len())] = poison;
    input.array = array(input.array.dtype(), input.array.shape(), values);
    Some(sample)
}

/// A sample for each band of values, so that a fault in one band does not hide the others.
fn over_whole_range(sample: &Sample, domain: &Domain, rng: &mut Rng) -> Vec<Sample> {
    let inputs = sample.inputs();
    let dtype = inputs[0].array.dtype();
    let ordinary = [0.75, -1.25, 2.0];
    let mut samples = Vec::new();
    for band in bands(dtype, domain, rng) {
        let columns = match inputs.len() {
            1 => vec![band],
            _ => {
                let values = [&band[..], &ordinary].concat();
                let firsts = values.iter().flat_map(|&value| vec![value; values.len()]);
                vec![firsts.collect(), values.repeat(values.len())]
            }
        };
        let mut sample = sample.clone();
        for (input, values) in sample.tensors_mut().zip(columns) {
            input.array = array(dtype, &[values.len()], values);
            input.structure = Structure::Free;
        }
        samples.push(sample);
    }
    samples
}

fn bands(dtype: DType, domain: &Domain, rng: &mut Rng) -> Vec<Vec<f64>> {
    let (least, most) = (dtype.min_positive(), dtype.max_value());
    let mut both_signs = |magnitudes: &[f64]| {
        let signed = magnitudes.iter().flat_map(|&value| [value, -value]);
        signed
            .map(|value| value * rng.uniform(0.8, 1.0))
            .collect::<Vec<_>>()
    };
    let mut bands = vec![
        both_signs(&[
            1e-2,
            dtype.epsilon().sqrt(),
            dtype.epsilon(),
            least.sqrt(),
            8.0 * least,
        ]),
        both_signs(&[5.0, 12.0, 30.0, most.ln(), 1.5 * most.ln(), 3000.0]),
        both_signs(&[4.0 / dtype.epsilon(), 4.0 * most.sqrt(), most / 2.0]),
        [&[0.0, -0.0, 1.0, -1.0][..], &NON_FINITE].concat(),
    ];
    let points = [domain.edges(), domain.landmarks.clone()].concat();
    let close = dtype.epsilon().sqrt();
    let around = |&x: &f64| [x - 0.5, x - close, x, x + close, x + 0.5];
    bands.extend((!points.is_empty()).then(|| points.iter().flat_map(around).collect()));
    bands
}
