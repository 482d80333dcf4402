//! Arrays and numbers as findings show them.

use super::array::Array;
use super::dtype::DType;
use std::fmt;

/// Larger arrays are shown by their shape and first values.
const MOST_SHOWN: usize = 64;
/// So are those that take more characters than this.
const LONGEST_SHOWN: usize = 400;

/// A number with no more digits than tell it apart in its dtype.
pub(crate) struct Number(pub f64, pub DType);

impl Number {
    /// `value` to at most `digits` significant digits.
    pub fn short(value: f64, digits: usize) -> Self {
        Self(to_digits(value, digits), DType::F64)
    }
}

fn to_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits.max(1) - 1)
        .parse()
        .unwrap_or(value)
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value, dtype) = *self;
        let shortest = (1..17)
            .map(|digits| to_digits(value, digits))
            .find(|&short| dtype.round(short) == value)
            .unwrap_or(value);
        if shortest == 0.0 || (1e-4..1e9).contains(&shortest.abs()) {
            write!(f, "{shortest}")
        } else {
            write!(f, "{shortest:e}")
        }
    }
}

/// The index in `shape` of the element that is `flat` in row-major order.
pub(crate) fn unravel(mut flat: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (place, &size) in index.iter_mut().zip(shape).rev() {
        *place = flat % size.max(1);
        flat /= size.max(1);
    }
    index
}

/// `name[i,j]` for the real number at `flat` in `array`.
pub(crate) fn entry_name(name: &str, array: &Array, flat: usize) -> String {
    let parts = array.dtype().parts();
    let index = unravel(flat / parts, array.shape());
    let index: Vec<String> = index.iter().map(usize::to_string).collect();
    let part = if parts == 1 {
        ""
    } else {
        [".re", ".im"][flat % 2]
    };
    match index.is_empty() {
        true => format!("{name}{part}"),
        false => format!("{name}[{}]{part}", index.join(",")),
    }
}

impl Array {
    /// The first `count` elements as text.
    fn texts(&self, count: usize) -> Vec<String> {
        let number = |value| Number(value, self.dtype);
        if !self.dtype.is_differentiable() {
            let text = |&value: &i64| match self.dtype {
                DType::Bool => (value != 0).to_string(),
                _ => value.to_string(),
            };
            return self.integers().iter().take(count).map(text).collect();
        }
        let text = |element: &[f64]| match *element {
            [re, im] if im.is_sign_negative() => format!("{}{}i", number(re), number(im)),
            [re, im] => format!("{}+{}i", number(re), number(im)),
            _ => number(element[0]).to_string(),
        };
        self.values()
            .chunks(self.dtype.parts())
            .take(count)
            .map(text)
            .collect()
    }

    /// All elements, in brackets for each axis.
    fn nested(&self) -> String {
        let mut texts = self.texts(self.len());
        for &size in self.shape.iter().rev() {
            let rows = texts.chunks(size);
            texts = rows.map(|row| format!("[{}]", row.join(", "))).collect();
        }
        texts.swap_remove(0)
    }
}

impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return write!(f, "[] of shape {:?}", self.shape);
        }
        let whole = (self.len() <= MOST_SHOWN).then(|| self.nested());
        match whole.filter(|it| it.len() <= LONGEST_SHOWN) {
            Some(text) => f.write_str(&text)?,
            None => {
                let first = self.texts(4).join(", ");
                write!(f, "[{first}, …] of shape {:?}", self.shape)?;
            }
        }
        if !self.is_contiguous() {
            write!(
                f,
                " with strides {:?}, offset {}",
                self.strides, self.offset
            )?;
        }
        Ok(())
    }
}
