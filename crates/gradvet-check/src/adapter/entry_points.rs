//! The functions that every adapter's users call, so that they are alike in all of them.

/// Defines `check`, `assert_gradients` and `checker` for an [`Adapter`](crate::adapter::Adapter),
/// given its type and a closure that makes one from the user's tensors.
#[macro_export]
macro_rules! entry_points {
    ($adapter:ty, $adapter_for:expr) => {
        /// Checks the derivatives of `function`, at `inputs` and at other inputs like them.
        ///
        /// `inputs` is a tensor, or a tuple, array or `Vec` of tensors. The function is given the
        /// same structure by value, and may return any such structure. Every floating input is
        /// differentiated. A wrong derivative is a finding in the report; `Err` means that no
        /// check could start, as when the function fails on `inputs`.
        pub fn check<I, O>(
            function: impl Fn(I::Owned) -> <$adapter as $crate::adapter::Adapter>::Returned<O>,
            inputs: I,
        ) -> ::core::result::Result<$crate::Report, $crate::Error>
        where
            I: $crate::adapter::Tensors<$adapter>,
            O: $crate::adapter::Tensors<$adapter>,
        {
            checker::<I, O>(function, inputs).run()
        }

        /// [`check`] for a `#[test]`: panics with the report or the error unless all is well.
        #[track_caller]
        pub fn assert_gradients<I, O>(
            function: impl Fn(I::Owned) -> <$adapter as $crate::adapter::Adapter>::Returned<O>,
            inputs: I,
        ) where
            I: $crate::adapter::Tensors<$adapter>,
            O: $crate::adapter::Tensors<$adapter>,
        {
            checker::<I, O>(function, inputs).assert_ok();
        }

        /// A [`check`] that has not run yet, to be given options, names or a reference.
        pub fn checker<'a, I, O>(
            function: impl Fn(I::Owned) -> <$adapter as $crate::adapter::Adapter>::Returned<O> + 'a,
            inputs: I,
        ) -> $crate::adapter::Setup<'a, $adapter, I>
        where
            I: $crate::adapter::Tensors<$adapter> + 'a,
            O: $crate::adapter::Tensors<$adapter>,
        {
            $crate::adapter::Setup::<$adapter, I>::new::<O>($adapter_for, function, inputs)
        }
    };
}
