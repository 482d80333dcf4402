//! Run-time choice of the instruction set.

/// Defines a function whose body is compiled for each instruction set that `pulp` knows, and which
/// runs the best one. The body is plain loops, vectorised by the compiler. In it, the constant
/// `FUSED` says whether `mul_add` is one instruction.
macro_rules! vectorised {
    ($(#[$doc:meta])* $vis:vis fn $name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)? $body:block) => {
        $(#[$doc])*
        $vis fn $name($($arg: $type),*) $(-> $result)? {
            #[inline(always)]
            fn body<const FUSED: bool>($($arg: $type),*) $(-> $result)? $body

            match pulp::Arch::new() {
                pulp::Arch::Scalar => body::<false>($($arg),*),
                arch => arch.dispatch(#[inline(always)] || body::<true>($($arg),*)),
            }
        }
    };
}
pub(crate) use vectorised;
