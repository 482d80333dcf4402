//! Samples for `value`, made from ordinary ones.

use crate::{Domain, Sample};
use gradvet_check::{Array, Rng};

pub(crate) fn extremes(ordinary: &[Sample], _: &Domain, _: bool, _: &mut Rng) -> Vec<Sample> {
    let mut samples = ordinary.to_vec();
    for input in samples
        .iter_mut()
        .flat_map(Sample::tensors_mut)
        .filter(|i| i.differentiable)
    {
        let values = input
            .array
            .values()
            .iter()
            .map(|value| value * 100.0)
            .collect();
        input.array =
            Array::from_f64(input.array.dtype(), input.array.shape(), values).expect("same count");
    }
    samples
}
