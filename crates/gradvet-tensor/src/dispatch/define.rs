//! The macro that makes every form of an operator from one definition.

/// Defines public operators, and a list `OPERATORS` of them.
///
/// ```text
/// operators! {
///     namespace "linalg.";                                  // optional
///
///     /// Documentation.
///     fn name(input: &Tensor, dim as Axes = None, keepdim: bool = false) -> Tensor
///         [method, in_place, out] aliases [other_name] overloads pytorch_name
///     { body that returns Result<Tensor> }
/// }
/// ```
///
/// - `x as T` takes `impl Into<T>`. Each type implements `Param`. A default, anything that converts
///   to an `Arg`, applies to calls by name.
/// - The parameter called `input`, wherever it stands, is `self` in the method and in-place forms.
/// - `out_pair` is `out` for an operator with two results.
/// - Each alias gets every form. `overloads` names the operator that is the same in PyTorch.
macro_rules! operators {
    (namespace $namespace:literal; $(
        $(#[$meta:meta])*
        fn $name:ident $params:tt -> $result:ty [$($form:ident),*]
        $(aliases [$($alias:ident),+])? $(overloads $base:ident)? $body:block
    )*) => {
        $($crate::dispatch::define::operator! {
            $namespace [$(#[$meta])*] $name $params ($result) [$($form)*] [$($($alias)+)?] [$($base)?] $body
        })*

        pastey::paste! {
            pub(crate) static OPERATORS: &[&$crate::dispatch::Operator] = &[$(&[<$name:upper _OPERATOR>]),*];
        }
    };
    ($(#[$meta:meta])* fn $($rest:tt)*) => {
        $crate::dispatch::define::operators! { namespace ""; $(#[$meta])* fn $($rest)* }
    };
}

/// One operator: its function, its entry in the table, and its other forms.
macro_rules! operator {
    (
        $namespace:literal [$($meta:tt)*] $name:ident
        ($($arg:ident $(: $plain:ty)? $(as $into:ty)? $(= $default:expr)?),* $(,)?)
        ($result:ty) $forms:tt $aliases:tt [$($base:ident)?] $body:block
    ) => {
        $crate::dispatch::define::operator! {
            @typed $namespace [$($meta)*] $name
            [$({ $arg $arg ($($plain)? $(impl Into<$into>)?) ($($plain)? $($into)?) })*]
            [$(($($default)?))*] [$(($arg $(.into() as $into)?))*] ($result) $forms $aliases [$($base)?] $body
        }
    };
    (
        @typed $namespace:literal [$($meta:tt)*] $name:ident $params:tt $defaults:tt $conversions:tt
        ($result:ty) $forms:tt [$($alias:ident)*] $base:tt $body:block
    ) => {
        $crate::dispatch::define::operator! { @function [$($meta)*] $name $params $conversions ($result) $body }
        $crate::dispatch::define::operator! {
            @entry $namespace $name $params $defaults $base [
                $crate::dispatch::define::operator!(@spelling $name $forms $params),
                $($crate::dispatch::define::operator!(@spelling $alias $forms $params)),*
            ]
        }
        $crate::dispatch::define::operator! { @forms $name $name $forms $params ($result) }
        $(
            pub use $name as $alias;
            $crate::dispatch::define::operator! { @forms $name $alias $forms $params ($result) }
        )*
    };
    (
        @function [$($meta:tt)*] $name:ident [$({ $_:ident $arg:ident ($($given:tt)+) ($type:ty) })*]
        [$(($value:ident $(.$convert:ident() as $into:ty)?))*] ($result:ty) $body:block
    ) => {
        $($meta)*
        #[inline]
        #[allow(clippy::too_many_arguments)]
        pub fn $name($($arg: $($given)+),*) -> $crate::Result<$result> {
            fn body($($arg: $type),*) -> $crate::Result<$result> $body

            fn hooked($($arg: $type),*) -> $crate::Result<$result> {
                use $crate::dispatch::{forms, intercept};
                let operator = pastey::paste!(&[<$name:upper _OPERATOR>]);
                if intercept::is_active()
                    && let Some(result) = intercept::offer_operator(operator, &[$(&$arg),*])?
                {
                    return Ok(result);
                }
                match body($($arg),*) {
                    Ok(result) => Ok(result),
                    Err(error) => Err(forms::blame(operator, error)),
                }
            }

            hooked($($value $(.$convert())?),*)
        }
    };
    (
        @entry $namespace:literal $name:ident [$({ $_:ident $arg:ident $given:tt ($type:ty) })*]
        [$(($($default:expr)?))*] [$($base:ident)?] $spellings:expr
    ) => {
        pastey::paste! {
            static [<$name:upper _OPERATOR>]: $crate::dispatch::Operator = $crate::dispatch::Operator {
                namespace: $namespace,
                spellings: &$spellings,
                overloads: $crate::dispatch::define::operator!(@optional $(stringify!($base))?),
                parameters: &[$($crate::dispatch::Parameter {
                    name: stringify!($arg),
                    default: $crate::dispatch::define::operator!(@optional $(|| $crate::dispatch::Arg::from($default))?),
                    accepts: <$type as $crate::dispatch::Param>::accepts,
                }),*],
            };
        }
    };
    (@optional) => { None };
    (@optional $value:expr) => { Some($value) };
    (@spelling $name:ident [$($form:ident)*] $params:tt) => {
        $crate::dispatch::Spelling {
            name: stringify!($name),
            forms: &[
                $crate::dispatch::define::form!(@call function $name $params),
                $($crate::dispatch::define::form!(@call $form $name $params)),*
            ],
        }
    };
    (@forms $canonical:ident $name:ident [$($form:ident)*] $params:tt $result:tt) => {
        $($crate::dispatch::define::form! { @item $form ($canonical $name $result) $params })*
    };
}

/// One form of one name: its `@item`, or its `@call` with arguments known at run time.
macro_rules! form {
    (@call function $name:ident [$({ $_:ident $arg:ident $given:tt ($type:ty) })*]) => {
        ($crate::dispatch::Form::Function, |args| $crate::dispatch::Returned::listed($name($(args.next::<$type>()?),*)))
    };
    (@call out $name:ident [$({ $_:ident $arg:ident $given:tt ($type:ty) })*]) => {
        ($crate::dispatch::Form::Out, |args| {
            $(let $arg = args.next::<$type>()?;)*
            let mut out = args.next::<&$crate::Tensor>()?.clone();
            let outcome = pastey::paste!([<$name _out>])($($arg,)* &mut out);
            $crate::dispatch::forms::changed(out, outcome)
        })
    };
    (@item out ($canonical:ident $name:ident $result:tt) [$({ $_:ident $arg:ident ($($given:tt)+) $type:tt })*]) => {
        pastey::paste! {
            #[doc = concat!("[`", stringify!($canonical), "()`], stored in `out`, which must be empty or of the result's shape.")]
            #[inline]
            #[allow(clippy::too_many_arguments)]
            pub fn [<$name _out>]($($arg: $($given)+,)* out: &mut $crate::Tensor) -> $crate::Result<()> {
                $crate::dispatch::forms::store(stringify!([<$name _out>]), out, $canonical($($arg),*), true)
            }
        }
    };

    (@call out_pair $name:ident [$({ $_:ident $arg:ident $given:tt ($type:ty) })*]) => {
        ($crate::dispatch::Form::Out, |args| {
            $(let $arg = args.next::<$type>()?;)*
            let mut out = $crate::dispatch::forms::pair(args.next::<&[$crate::Tensor]>()?)?;
            pastey::paste!([<$name _out>])($($arg,)* &mut out)?;
            Ok(vec![out.0, out.1])
        })
    };
    (@item out_pair ($canonical:ident $name:ident $result:tt) [$({ $_:ident $arg:ident ($($given:tt)+) $type:tt })*]) => {
        pastey::paste! {
            #[doc = concat!("[`", stringify!($canonical), "()`], stored in `out`. Each tensor must be empty or of its result's shape.")]
            pub fn [<$name _out>]($($arg: $($given)+,)* out: &mut ($crate::Tensor, $crate::Tensor)) -> $crate::Result<()> {
                $crate::dispatch::forms::store_pair(stringify!([<$name _out>]), out, $canonical($($arg),*))
            }
        }
    };

    // The other forms split the parameters into those before `input` and those after it.
    (@$what:ident $form:ident $names:tt [$($params:tt)*]) => {
        $crate::dispatch::define::form! { @split $what $form $names [] $($params)* }
    };
    (@split $what:ident $form:ident $names:tt $before:tt { input $($receiver:tt)* } $($after:tt)*) => {
        $crate::dispatch::define::form! { @with $what $form $names $before [$($after)*] }
    };
    (@split $what:ident $form:ident $names:tt [$($before:tt)*] $param:tt $($after:tt)*) => {
        $crate::dispatch::define::form! { @split $what $form $names [$($before)* $param] $($after)* }
    };

    (
        @with call method $name:ident
        [$({ $_:ident $before:ident $given:tt ($type:ty) })*] [$({ $__:ident $after:ident $given_after:tt ($type_after:ty) })*]
    ) => {
        ($crate::dispatch::Form::Method, |args| {
            $(let $before = args.next::<$type>()?;)*
            let input = args.next::<&$crate::Tensor>()?;
            $crate::dispatch::Returned::listed($crate::Tensor::$name(input, $($before,)* $(args.next::<$type_after>()?),*))
        })
    };
    (
        @with call in_place $name:ident
        [$({ $_:ident $before:ident $given:tt ($type:ty) })*] [$({ $__:ident $after:ident $given_after:tt ($type_after:ty) })*]
    ) => {
        ($crate::dispatch::Form::InPlace, |args| {
            $(let $before = args.next::<$type>()?;)*
            let mut input = args.next::<&$crate::Tensor>()?.clone();
            let outcome = pastey::paste!($crate::Tensor::[<$name _>])(&mut input, $($before,)* $(args.next::<$type_after>()?),*).map(|_| ());
            $crate::dispatch::forms::changed(input, outcome)
        })
    };
    (
        @with item method ($canonical:ident $name:ident ($result:ty))
        [$({ $_:ident $before:ident ($($given:tt)+) $type:tt })*] [$({ $__:ident $after:ident ($($given_after:tt)+) $type_after:tt })*]
    ) => {
        impl $crate::Tensor {
            #[doc = concat!("[`", stringify!($canonical), "()`] with this tensor as `input`.")]
            #[inline]
            #[allow(clippy::too_many_arguments)]
            pub fn $name(&self, $($before: $($given)+,)* $($after: $($given_after)+),*) -> $crate::Result<$result> {
                self::$canonical($($before,)* self, $($after),*)
            }
        }
    };
    (
        @with item in_place ($canonical:ident $name:ident $result:tt)
        [$({ $_:ident $before:ident ($($given:tt)+) $type:tt })*] [$({ $__:ident $after:ident ($($given_after:tt)+) $type_after:tt })*]
    ) => {
        pastey::paste! {
            impl $crate::Tensor {
                #[doc = concat!("[`", stringify!($canonical), "()`] in place. The shape and dtype stay, and no other tensor changes.")]
                #[inline]
                #[allow(clippy::too_many_arguments)]
                pub fn [<$name _>](&mut self, $($before: $($given)+,)* $($after: $($given_after)+),*) -> $crate::Result<&mut Self> {
                    let result = $canonical($($before,)* &*self, $($after),*);
                    $crate::dispatch::forms::store(stringify!([<$name _>]), self, result, false)?;
                    Ok(self)
                }
            }
        }
    };
}
pub(crate) use {form, operator, operators};
