//! The arguments of a decomposition, by the names of its operator's parameters.

use crate::dispatch::{Arg, Operator, Param};
use crate::error::bail;
use crate::{Axes, Dim, Operand, Result, Scalar, Shape, Tensor};

/// The arguments of one call of an operator, with its defaults filled in.
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    operator: Option<&'static Operator>,
    args: &'a [Arg],
}

macro_rules! readers {
    ($($(#[$doc:meta])* $method:ident: $param:ty => $result:ty, $what:literal;)*) => {$(
        $(#[$doc])*
        pub fn $method(&self, name: &str) -> Result<$result> {
            self.read::<$param>(name, $what)
        }
    )*};
}

impl<'a> Arguments<'a> {
    pub(super) fn new(operator: Option<&'static Operator>, args: &'a [Arg]) -> Self {
        Self { operator, args }
    }

    /// Every argument, in the order of the parameters.
    pub fn all(&self) -> &'a [Arg] {
        self.args
    }

    fn names(&self) -> Vec<&'static str> {
        self.operator
            .into_iter()
            .flat_map(Operator::parameters)
            .collect()
    }

    /// The argument called `name`, of whatever type.
    pub fn get(&self, name: &str) -> Result<&'a Arg> {
        let names = self.names();
        match names.iter().zip(self.args).find(|(own, _)| **own == name) {
            Some((_, arg)) => Ok(arg),
            None => bail!(
                Argument,
                "there is no argument `{name}`, only {}",
                names.join(", ")
            ),
        }
    }

    pub(super) fn read<T: Param>(&self, name: &str, what: &str) -> Result<T::Read<'a>> {
        let arg = self.get(name)?;
        match T::read(arg) {
            Some(value) => Ok(value),
            None => bail!(Argument, "argument `{name}` is {arg}, not {what}"),
        }
    }

    readers! {
        /// A tensor.
        tensor: &Tensor => &'a Tensor, "a tensor";
        /// A tensor that may be left out.
        optional: Option<&Tensor> => Option<&'a Tensor>, "a tensor or None";
        /// A list of tensors.
        tensors: &[Tensor] => &'a [Tensor], "a list of tensors";
        /// A tensor or a number.
        operand: Operand => Operand, "a tensor or a number";
        /// A number of any kind.
        scalar: Scalar => Scalar, "a number";
        /// A real number.
        float: f64 => f64, "a real number";
        /// An integer, such as one dimension.
        int: i64 => i64, "an integer";
        /// A truth value.
        flag: bool => bool, "a truth value";
        /// A string, or a choice such as a loss's reduction under PyTorch's name for it.
        text: &str => &'a str, "a string";
        /// A list of dimensions. It is empty for all of them.
        axes: Axes => Axes, "a list of dimensions";
        /// A size.
        size: Dim => Dim, "a size";
        /// A list of sizes.
        shape: Shape => Shape, "a list of sizes";
    }

    /// What to call each symbolic size of the tensors.
    pub(super) fn size_labels(&self) -> Vec<(Dim, String)> {
        let (names, mut labels) = (self.names(), Vec::new());
        for (position, arg) in self.args.iter().enumerate() {
            for tensor in Arg::tensors(std::slice::from_ref(arg)) {
                for (axis, &size) in tensor
                    .shape()
                    .iter()
                    .enumerate()
                    .filter(|(_, size)| size.is_symbolic())
                {
                    let name = names
                        .get(position)
                        .map_or_else(|| format!("input {position}"), |name| format!("`{name}`"));
                    labels.push((size, format!("dimension {axis} of {name}")));
                }
            }
        }
        labels
    }
}
