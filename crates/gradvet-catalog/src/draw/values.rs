//! Tensors of random values.

use super::Draw;
use gradvet_check::{Array, Input};

impl Draw {
    /// A tensor of ordinary values in the entry's domain.
    pub fn tensor(&mut self, shape: &[usize]) -> Input {
        let (low, high) = (self.domain.low.max(-2.0), self.domain.high.min(2.0));
        let count = shape.iter().product::<usize>() * (1 + usize::from(self.dtype.is_complex()));
        let values = (0..count).map(|_| self.uniform(low, high)).collect();
        let array = Array::from_f64(self.dtype, shape, values).expect("one value for each element");
        Input::new("", array).structured(self.domain.structure())
    }

    /// The input of an elementwise operator, in several shapes.
    pub fn elementwise(&mut self) -> Input {
        let shape = self.pick::<&[usize]>(&[&[], &[5], &[2, 3], &[0]]);
        self.tensor(shape)
    }
}
