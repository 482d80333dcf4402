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

            // Consuming this makes the closure `FnOnce`. Any other kind is called through a shim,
            // which may stay out of line and so be compiled without the instruction set.
            struct Once;
            let once = Once;
            match pulp::Arch::new() {
                pulp::Arch::Scalar => body::<false>($($arg),*),
                arch => arch.dispatch(#[inline(always)] move || {
                    let _consumed = once;
                    body::<true>($($arg),*)
                }),
            }
        }
    };
}
pub(crate) use vectorised;
