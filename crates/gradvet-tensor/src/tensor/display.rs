//! Printing tensors.

use std::fmt;

use super::Repr;
use crate::kernel::scalar_at;
use crate::{DType, Device, Scalar, Tensor};

/// A tensor with more elements than this shows only the ends of each dimension.
const MAX_ELEMENTS: usize = 1000;
const EDGE_ITEMS: usize = 3;
const DEFAULT_PRECISION: usize = 4;

/// The indices to show of a dimension; `None` stands for those left out.
fn shown(size: usize, abridged: bool) -> Vec<Option<usize>> {
    if abridged && size > 2 * EDGE_ITEMS {
        let (head, tail) = (0..EDGE_ITEMS, size - EDGE_ITEMS..size);
        head.map(Some).chain([None]).chain(tail.map(Some)).collect()
    } else {
        (0..size).map(Some).collect()
    }
}

fn real(value: f64, precision: usize) -> String {
    if value != 0.0 && !(1e-3..1e8).contains(&value.abs()) {
        return format!("{value:.precision$e}");
    }
    format!("{value:.precision$}")
}

fn number(value: Scalar, precision: usize) -> String {
    match value {
        Scalar::Float(value) => real(value, precision),
        Scalar::Complex(value) => {
            let sign = if value.im.is_sign_negative() {
                '-'
            } else {
                '+'
            };
            format!(
                "{}{sign}{}i",
                real(value.re, precision),
                real(value.im.abs(), precision)
            )
        }
        other => other.to_string(),
    }
}

/// Punctuation, and numbers that are padded to a common width.
enum Piece {
    Text(String),
    Number(String),
}

struct Printer<'a> {
    tensor: &'a Tensor,
    dense: crate::kernel::Dense<'a>,
    precision: usize,
    pieces: Vec<Piece>,
}

impl Printer<'_> {
    fn block(&mut self, axis: usize, position: usize) {
        let sizes = self.dense.sizes;
        if axis == sizes.len() {
            let value = scalar_at(self.dense.storage, self.tensor.dtype(), position);
            return self
                .pieces
                .push(Piece::Number(number(value, self.precision)));
        }
        let separator = match sizes.len() - axis - 1 {
            0 => ", ".to_owned(),
            depth => format!(
                ",{}{}",
                "\n".repeat(depth),
                " ".repeat("tensor([".len() + axis)
            ),
        };
        let abridged = sizes.iter().product::<usize>() > MAX_ELEMENTS;
        for (count, index) in shown(sizes[axis], abridged).into_iter().enumerate() {
            self.pieces.push(Piece::Text(if count == 0 {
                "[".into()
            } else {
                separator.clone()
            }));
            match index {
                Some(index) => {
                    let step = index as isize * self.dense.layout.strides[axis];
                    self.block(axis + 1, position.wrapping_add_signed(step));
                }
                None => self.pieces.push(Piece::Text("...".into())),
            }
        }
        self.pieces.push(Piece::Text("]".into()));
    }

    fn write(mut self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.block(0, self.dense.layout.offset);
        let widths = self.pieces.iter().map(|piece| match piece {
            Piece::Number(number) if self.dense.sizes.len() > 1 => number.len(),
            _ => 0,
        });
        let width = widths.max().unwrap_or(0);
        self.pieces.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(text),
            Piece::Number(number) => write!(f, "{number:>width$}"),
        })
    }
}

/// Prints as PyTorch does. A precision, as in `{:.8}`, sets the digits after the point.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tensor(")?;
        match self.primal().and_then(Tensor::dense) {
            Ok(dense) if !dense.sizes.contains(&0) => {
                let precision = f.precision().unwrap_or(DEFAULT_PRECISION);
                Printer {
                    tensor: self,
                    dense,
                    precision,
                    pieces: Vec::new(),
                }
                .write(f)?;
            }
            Ok(_) => write!(f, "[], shape={:?}", self.shape())?,
            Err(_) => write!(f, "..., shape={:?}", self.shape())?,
        }
        if self.dtype() != DType::Bool {
            write!(f, ", dtype={}", self.dtype())?;
        }
        if self.device() != Device::CPU {
            write!(f, ", device={}", self.device())?;
        }
        f.write_str(match self.repr() {
            Repr::Dense(..) | Repr::Abstract => ")",
            Repr::Reverse(..) => ", requires_grad)",
            Repr::Forward(..) => ", has_tangent)",
            Repr::Batched(..) => ", batched)",
            Repr::Traced(..) => ", traced)",
        })
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
