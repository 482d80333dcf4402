//! Prints the public items in the rustdoc JSON files that it is given, one on a line.
//!
//! A line is what `public-api` renders, less what can change without breaking a program. So a
//! compatible crate prints every line that an earlier version printed.

use public_api::tokens::Token;
use public_api::{Builder, PublicItem};
use rustdoc_types::{Crate, FORMAT_VERSION, ItemEnum};
use std::error::Error;

/// The compiler implements these, and a stable program cannot name them.
const UNSTABLE_TRAITS: [&str; 4] = [
    "Freeze",
    "StructuralPartialEq",
    "TrivialClone",
    "UnsafeUnpin",
];

fn main() -> Result<(), Box<dyn Error>> {
    for path in std::env::args().skip(1) {
        let docs: Crate = serde_json::from_slice(&std::fs::read(&path)?).map_err(|error| {
            format!("{path} is not in format {FORMAT_VERSION}; update public-api: {error}")
        })?;
        let api = Builder::from_rustdoc_json(&path)
            .omit_blanket_impls(true)
            .sorted(false)
            .build()?;
        for line in api.items().flat_map(|item| lines(item, &docs)) {
            println!("{line}");
        }
    }
    Ok(())
}

/// What a program may rely on in `item`.
fn lines(item: &PublicItem, docs: &Crate) -> Vec<String> {
    let kind = &docs.index[&item.id()].inner;
    let parent = item.parent_id().map(|id| &docs.index[&id].inner);
    // An impl and its members are named after a type, which may have several public paths.
    let has_own_path = !matches!(
        (kind, parent),
        (ItemEnum::Impl(_), _) | (_, Some(ItemEnum::Impl(_)))
    );
    let line = render(item, has_own_path);
    match (kind, parent) {
        (ItemEnum::Impl(block), _) => {
            let is_unstable = (block.trait_.as_ref())
                .and_then(|it| it.path.rsplit("::").next())
                .is_some_and(|name| UNSTABLE_TRAITS.contains(&name));
            if block.is_negative || is_unstable {
                return vec![];
            }
            vec![line]
        }
        // The trait fixes these signatures.
        (ItemEnum::Function(_), Some(ItemEnum::Impl(block))) if block.trait_.is_some() => vec![],
        // Gaining a default body, or `const`, adds a line. Losing it removes one.
        (ItemEnum::Function(function), Some(ItemEnum::Trait(_))) if function.has_body => {
            vec![format!("{line} {{ .. }}"), line]
        }
        (ItemEnum::Function(function), _) if function.header.is_const => {
            vec![line.replacen("const ", "", 1), line]
        }
        // Private fields are free to change.
        (ItemEnum::Struct(_), _) if line.ends_with("_)") && line.matches("pub ").count() == 1 => {
            vec![line.trim_end_matches(['(', '_', ',', ' ', ')']).to_owned()]
        }
        // public-api does not say what a re-export from another crate stands for.
        (ItemEnum::Use(export), _) => match export.id.and_then(|id| docs.paths.get(&id)) {
            Some(target) => vec![format!("{line} = {}", without_modules(&target.path))],
            None => vec![line],
        },
        _ => vec![line],
    }
}

/// The item's text, without the modules of the types that it mentions: those may be private.
fn render(item: &PublicItem, has_own_path: bool) -> String {
    let mut tokens = item.tokens().peekable();
    let (mut line, mut keep_modules) = (String::new(), has_own_path);
    while let Some(token) = tokens.next() {
        let Token::Identifier(root) = token else {
            line += token.text();
            continue;
        };
        let mut path = vec![root.clone()];
        while tokens.next_if(|next| next.text() == "::").is_some() {
            let segment = tokens.next().expect("a name follows `::`");
            path.push(segment.text().to_owned());
            if !matches!(segment, Token::Identifier(_)) {
                break;
            }
        }
        if std::mem::take(&mut keep_modules) {
            line += &path.join("::");
        } else {
            line += &without_modules(&path);
        }
    }
    line
}

fn without_modules(path: &[String]) -> String {
    match path {
        // Types also move between these three crates.
        [root, .., name] if matches!(&**root, "std" | "core" | "alloc") => name.clone(),
        [root, .., name] => format!("{root}::{name}"),
        _ => path.concat(),
    }
}
