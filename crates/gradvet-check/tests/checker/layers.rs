//! The source is in layers, and no module is in an import circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each layer may use only those before it.
const LAYERS: [&str; 12] = [
    "model", "eval", "numerics", "oracle", "explore", "checks", "minimize", "diagnose", "report",
    "checker", "training", "adapter",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let within = |path: PathBuf| match path.is_dir() {
        true => sources(&path),
        false => vec![path],
    };
    paths.flat_map(within).collect()
}

/// The file that `path` names from `folder`, as far as its names are modules.
fn resolve(folder: &Path, path: &str) -> Option<PathBuf> {
    let (name, rest) = path.split_once("::").unwrap_or((path, ""));
    let (file, inner) = (folder.join(format!("{name}.rs")), folder.join(name));
    match (file.is_file(), !name.is_empty() && inner.is_dir()) {
        (true, _) => Some(file),
        (_, true) => resolve(&inner, rest).or(Some(inner.join("mod.rs"))),
        _ => None,
    }
}

/// The files that `file` declares or refers to, outside its comments, macros and tests.
fn imports(root: &Path, file: &Path) -> BTreeSet<PathBuf> {
    let (text, folder) = (fs::read_to_string(file).unwrap(), file.parent().unwrap());
    let code = text
        .split("#[cfg(test)]\nmod tests")
        .next()
        .unwrap()
        .lines();
    let mut found = BTreeSet::new();
    // An inline module, and what it takes from `super`, stay in their file.
    let is_inline =
        |it: &str| it.contains(" use super::") || (it.contains("mod ") && it.ends_with('{'));
    let is_code = |it: &&str| !it.trim_start().starts_with("//") && !is_inline(it);
    for line in code.filter(is_code).filter(|it| !it.contains("$crate")) {
        for (prefix, from) in [("crate::", root), ("super::", folder), ("mod ", folder)] {
            for rest in line.split(prefix).skip(1) {
                let paths = rest
                    .trim_start_matches('{')
                    .split([',', ';', '}', ' ', '(']);
                let count = if rest.starts_with('{') { usize::MAX } else { 1 };
                let parent = from.join(if from == root { "lib.rs" } else { "mod.rs" });
                let paths = paths.filter(|it| !it.is_empty()).take(count);
                found.extend(paths.map(|it| resolve(from, it).unwrap_or(parent.clone())));
            }
        }
    }
    found.remove(file);
    found
}

#[test]
fn modules_depend_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let with_imports = |file: PathBuf| (file.clone(), imports(&root, &file));
    let mut left: BTreeMap<_, _> = sources(&root).into_iter().map(with_imports).collect();
    let layer = |file: &Path| {
        let top = file.strip_prefix(&root).unwrap().iter().next().unwrap();
        let name = top.to_str().unwrap().trim_end_matches(".rs");
        LAYERS
            .iter()
            .position(|it| *it == name)
            .unwrap_or(LAYERS.len())
    };
    for (file, imports) in &left {
        let above: Vec<_> = imports
            .iter()
            .filter(|it| layer(it) > layer(file))
            .collect();
        assert!(above.is_empty(), "{file:?} uses {above:?}");
    }
    while let Some(leaf) = left
        .keys()
        .find(|it| left[*it].iter().all(|it| !left.contains_key(it)))
        .cloned()
    {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "a circle is among {:?}", left.keys());
}
