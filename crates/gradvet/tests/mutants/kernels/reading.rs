//! How a kernel reads its input.

use super::flaw::Identity;
use gradvet::{DType, ErrorKind, Result, Tensor};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Plain,
    /// The rows that some indices name.
    Rows,
    /// The elements where a mask is true.
    Masked,
    /// Of each row, as many elements as its length says.
    Lengths,
}

impl Reading {
    /// What the program gets. Each element that is read passes through `identity`, if there is one.
    pub fn read(
        self,
        inputs: &[Tensor],
        only: Option<DType>,
        identity: Option<&Identity>,
    ) -> Result<Tensor> {
        let x = &inputs[0];
        if let Some(only) = only.filter(|&it| it != x.dtype()) {
            return Err(ErrorKind::DType(format!("the kernel takes only {only}")).into());
        }
        let passed = |x: Tensor, guide: &Tensor| match identity {
            Some(identity) => identity(&x, guide),
            None => Ok(x),
        };
        let masked = |mask: Tensor| {
            let mask = mask.to(x.dtype())?.mul(x.detach()?.ones_like()?)?;
            passed(x.mul(mask.ones_like()?)?, &mask)?.mul(&mask)
        };
        match self {
            Self::Plain => passed(x.clone(), x),
            Self::Rows => passed(x.index_select(0, &inputs[1])?, &inputs[1]),
            Self::Masked => masked(inputs[1].clone()),
            Self::Lengths => {
                let columns: Vec<_> = (0..x.size(-1)?.concrete()? as i64).collect();
                let columns = Tensor::from_slice(&columns, [columns.len()])?;
                masked(columns.lt(inputs[1].unsqueeze(-1)?)?)
            }
        }
    }
}
