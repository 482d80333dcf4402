//! Sets `LIBRARY_VERSION`, for reports: neither candle nor burn exports its version.
//! `gradvet-burn` has a link to this file.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    let (package, series) = match env!("CARGO_PKG_NAME") {
        "gradvet-candle" => ("candle-core", "0.11"),
        _ => ("burn", "0.22"),
    };
    let entry = format!("name = \"{package}\"\nversion = \"{series}.");
    // The lock file of the workspace that is being built lies above its output, unless that is moved.
    let starts =
        ["OUT_DIR", "CARGO_MANIFEST_DIR"].map(|it| PathBuf::from(env::var_os(it).unwrap()));
    let mut folders = starts.iter().flat_map(|it| it.ancestors());
    let patch = folders.find_map(|folder| {
        let path = folder.join("Cargo.lock");
        let lock = fs::read_to_string(&path).ok()?.replace('\r', "");
        let (patch, _) = lock.split_once(&entry)?.1.split_once('"')?;
        println!("cargo::rerun-if-changed={}", path.display());
        Some(patch.to_owned())
    });
    let patch = patch.as_deref().unwrap_or("x");
    println!("cargo::rustc-env=LIBRARY_VERSION={series}.{patch}");
}
