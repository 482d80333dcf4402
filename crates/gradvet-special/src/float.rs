//! The element types. Everything is computed in `f64`, and rounded once.

/// `f32` or `f64`.
pub trait Float: Widen {}

impl Float for f32 {}
impl Float for f64 {}

/// The conversions behind [`Float`]. It is not exported, which seals that trait.
pub trait Widen: Copy {
    fn widen(self) -> f64;
    fn narrow(value: f64) -> Self;
    /// Lets `update` rewrite the values as `f64`, in one piece or several.
    fn update_wide(values: &mut [Self], update: &dyn Fn(&mut [f64]));
}

impl Widen for f64 {
    #[inline]
    fn widen(self) -> f64 {
        self
    }

    #[inline]
    fn narrow(value: f64) -> Self {
        value
    }

    fn update_wide(values: &mut [Self], update: &dyn Fn(&mut [f64])) {
        update(values);
    }
}

impl Widen for f32 {
    #[inline]
    fn widen(self) -> f64 {
        self.into()
    }

    #[inline]
    fn narrow(value: f64) -> Self {
        value as f32
    }

    fn update_wide(values: &mut [Self], update: &dyn Fn(&mut [f64])) {
        let mut buffer = [0.0; 256];
        for piece in values.chunks_mut(buffer.len()) {
            let wide = &mut buffer[..piece.len()];
            for (wide, value) in wide.iter_mut().zip(&*piece) {
                *wide = value.widen();
            }
            update(wide);
            for (value, wide) in piece.iter_mut().zip(&*wide) {
                *value = Self::narrow(*wide);
            }
        }
    }
}
