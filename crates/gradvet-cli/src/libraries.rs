//! The libraries that this build can audit, and how to get the others.

use gradvet_catalog::Library;

pub(crate) type Load = dyn Fn() -> Result<Box<dyn Library>, String>;
pub(crate) type Locate = dyn Fn(&str) -> Result<Box<dyn Library>, String>;

pub(crate) enum Source {
    Loaded(Box<Load>),
    /// Not in this program. The text says where it is.
    Elsewhere(String),
}

pub(crate) fn builtin() -> Vec<(String, Source)> {
    let all = [
        ("engine", linked::<gradvet::Engine>()),
        #[cfg(feature = "candle")]
        ("candle", linked::<gradvet_candle::Candle>()),
        #[cfg(not(feature = "candle"))]
        ("candle", behind_feature("candle")),
        #[cfg(feature = "burn")]
        ("burn", linked::<gradvet_burn::Burn>()),
        #[cfg(not(feature = "burn"))]
        ("burn", behind_feature("burn")),
        ("torch", in_python("torch")),
        ("jax", in_python("jax")),
        ("mlx", in_python("mlx")),
    ];
    all.map(|(name, source)| (name.to_owned(), source)).into()
}

fn linked<L: Library + Default + 'static>() -> Source {
    Source::Loaded(Box::new(|| Ok(Box::new(L::default()))))
}

#[cfg(not(all(feature = "candle", feature = "burn")))]
fn behind_feature(name: &str) -> Source {
    Source::Elsewhere(format!(
        "this gradvet was built without {name}. In a checkout of gradvet, run:\n\n    \
         cargo run --release --features {name} -- suite {name}"
    ))
}

fn in_python(name: &str) -> Source {
    Source::Elsewhere(format!(
        "{name} is audited by gradvet's Python package, which installs the same command. \
         In a checkout of gradvet, run:\n\n    \
         pip install . {name}\n    \
         python -m gradvet suite {name}"
    ))
}
