//! The mistakes of kernels' authors. Each scales some elements of a gradient, and changes no value.

use gradvet::{CustomOp, DType, Result, Tensor};
use std::sync::{Arc, Mutex};

/// Takes a tensor and its indices or mask, and gives the tensor with a flaw in its gradient.
pub type Identity = dyn Fn(&Tensor, &Tensor) -> Result<Tensor>;

#[derive(Clone, Copy, Debug)]
pub struct Flaw {
    pub place: Place,
    pub factor: f64,
}

/// Where the gradient is wrong. Those with two numbers have the axis first.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// In a last block of this size that is not full, unless it is the only one.
    LastBlock(usize, usize),
    /// Past the first block of this size.
    PastBlock(usize, usize),
    /// Everywhere, if the axis has just this size.
    AtSize(usize, usize),
    /// So many elements up to this flat position, in half precision.
    Few { count: usize, end: usize },
    /// Further from zero than this threshold, on its side.
    Beyond(f64),
    /// Where all along this axis is zero.
    ZeroLine(usize),
    /// In a row whose index comes again later.
    Repeated,
    /// In a row that has the index 0.
    FirstIndex,
    /// In a row of which the mask keeps so many elements.
    Keeping(usize),
    /// Everywhere, if the mask keeps all.
    AllKept,
    /// Where the latest call had another value.
    Stale,
}

/// What the backward pass sees.
struct Seen<'s> {
    shape: &'s [usize],
    values: &'s [f64],
    /// The indices, or the mask.
    guide: &'s [f64],
    /// The values of the latest forward pass.
    latest: &'s [f64],
}

impl Seen<'_> {
    fn stride(&self, axis: usize) -> usize {
        self.shape[axis + 1..].iter().product()
    }

    fn index(&self, at: usize, axis: usize) -> usize {
        at / self.stride(axis) % self.shape[axis]
    }

    /// Whether `is_wrong` holds for the line along `axis` that each element is in.
    fn by_line(&self, axis: usize, of: &[f64], is_wrong: impl Fn(usize) -> bool) -> Vec<bool> {
        let first = |at| at - self.index(at, axis) * self.stride(axis);
        let mut nonzero = vec![0; of.len()];
        (0..of.len()).for_each(|at| nonzero[first(at)] += usize::from(of[at] != 0.0));
        self.by_place(|at| is_wrong(nonzero[first(at)]))
    }

    fn by_place(&self, is_wrong: impl Fn(usize) -> bool) -> Vec<bool> {
        (0..self.values.len()).map(is_wrong).collect()
    }
}

impl Place {
    fn wrong(self, it: &Seen<'_>) -> Vec<bool> {
        match self {
            Self::LastBlock(axis, block) => {
                let covered = block.max(it.shape[axis] / block * block);
                it.by_place(|at| it.index(at, axis) >= covered)
            }
            Self::PastBlock(axis, block) => it.by_place(|at| it.index(at, axis) >= block),
            Self::AtSize(axis, size) => it.by_place(|_| it.shape[axis] == size),
            Self::Few { count, end } => it.by_place(|at| (end - count..end).contains(&at)),
            Self::Beyond(threshold) => it.by_place(|at| it.values[at] / threshold > 1.0),
            Self::ZeroLine(axis) => it.by_line(axis, it.values, |nonzero| nonzero == 0),
            Self::Repeated => it.by_place(|at| {
                let row = it.index(at, 0);
                it.guide[row + 1..].contains(&it.guide[row])
            }),
            Self::FirstIndex => it.by_place(|at| it.guide[it.index(at, 0)] == 0.0),
            Self::Keeping(count) => it.by_line(it.shape.len() - 1, it.guide, |kept| kept == count),
            Self::AllKept => vec![!it.guide.contains(&0.0); it.values.len()],
            Self::Stale => it.by_place(|at| it.latest.get(at) != Some(&it.values[at])),
        }
    }
}

impl Flaw {
    pub fn kind(self) -> &'static str {
        match self.place {
            Place::LastBlock(..) => "last block",
            Place::PastBlock(..) => "past the first block",
            Place::AtSize(..) => "one size",
            Place::Few { .. } => "few in half precision",
            Place::Beyond(_) => "beyond a threshold",
            Place::ZeroLine(_) => "line of zeros",
            Place::Repeated => "repeated index",
            Place::FirstIndex => "first index",
            Place::Keeping(_) => "short row",
            Place::AllKept => "nothing masked",
            Place::Stale => "shared state",
        }
    }

    pub fn identity(self) -> Box<Identity> {
        let shared = Arc::new(Mutex::new(Vec::new()));
        Box::new(move |x, guide| {
            let (written, read) = (Arc::clone(&shared), Arc::clone(&shared));
            let forward = CustomOp::new("flawed", move |x| {
                *written.lock().unwrap() = x[0].to_vec()?;
                Ok(x[0].clone())
            });
            let op = forward.backward(move |c| {
                let (x, guide) = (c.inputs()[0], c.inputs()[1]);
                let wrong = self.place.wrong(&Seen {
                    shape: &x.sizes()?,
                    values: &x.to_vec()?,
                    guide: &guide.to_vec()?,
                    latest: &read.lock().unwrap(),
                });
                let factor = |is_wrong| if is_wrong { self.factor } else { 1.0 };
                let factors: Vec<_> = wrong.into_iter().map(factor).collect();
                let factors = Tensor::from_slice(&factors, x.shape())?;
                let gradient = c.cotangent(0)?.to(DType::F64)?.mul(factors)?;
                Ok([Some(gradient.to(x.dtype())?), None])
            });
            op.call(&[x, &guide.detach()?])
        })
    }
}
