//! With expectations, a run goes red only on something new.

use crate::folder::Folder;
use gradvet_catalog::Catalog;
use gradvet_suite::Expectations;
use std::path::Path;

tests![
    a_written_file_excuses_its_run_and_nothing_else,
    entries_that_no_longer_hold_are_reported,
    a_wrong_file_stops_the_run_and_is_left_alone,
    the_shipped_files_open,
];

const RUN: &str = "suite candle --dtype f64 --check reverse --op sin,amax";

fn a_written_file_excuses_its_run_and_nothing_else() {
    let folder = Folder::new();
    folder.run(1, RUN);
    folder.run(0, &format!("{RUN} --write-expect known.toml"));
    let text = folder.run(0, &format!("{RUN} --expect known.toml"));
    assert!(
        text.contains("1 known failure") && !text.contains("FAIL"),
        "{text}"
    );
    let text = folder.run(1, &format!("{RUN},amin --expect known.toml"));
    assert!(
        text.contains("FAIL  amin") && !text.contains("FAIL  amax"),
        "{text}"
    );

    let edited = folder.read("known.toml") + "# Reported upstream.\n";
    folder.write("known.toml", &edited);
    folder.run(0, &format!("{RUN},amin --write-expect known.toml"));
    assert!(folder.read("known.toml").starts_with(&edited));
    folder.says(
        0,
        &format!("{RUN},amin --expect known.toml"),
        "2 known failures",
    );
}

fn entries_that_no_longer_hold_are_reported() {
    let folder = Folder::new();
    let entries = [
        "[[fail]]\nop = ['sin', 'amax']\ndtype = 'f64'\ncheck = 'reverse'\nreason = 'ties'",
        "[[skip]]\nop = 'polygamma'\nreason = 'candle has none'",
        "[[fail]]\nop = 'sin'\nreason = 'in some test that this run leaves out'",
        "[[skip]]\nop = 'amin'\nreason = 'slow'",
    ];
    folder.write("known.toml", &entries.join("\n"));
    let text = folder.run(
        0,
        &format!("{RUN},amin --expect known.toml --json out.json"),
    );
    assert!(
        text.contains("line 1: sin f64 reverse was expected to fail, but now passes"),
        "{text}"
    );
    assert!(
        text.contains("line 6: this entry matches no test"),
        "{text}"
    );
    let report = folder.report("out.json");
    assert_eq!((report.stale.len(), report.results.len()), (2, 2));
    assert_eq!(report.skipped[0].reason, "slow");
}

fn a_wrong_file_stops_the_run_and_is_left_alone() {
    let folder = Folder::new();
    let mistyped = "\n[[skip]]\nop = 'max_pol2d'\nreason = 'slow'";
    folder.write("known.toml", mistyped);
    let cause = "known.toml: line 3: unknown operator `max_pol2d`; did you mean `max_pool2d`?";
    folder.says(2, &format!("{RUN} --expect known.toml"), cause);
    folder.says(2, &format!("{RUN} --write-expect known.toml"), cause);
    assert_eq!(folder.read("known.toml"), mistyped);
    folder.write("known.toml", "library = 'burn'");
    folder.says(2, &format!("{RUN} --expect known.toml"), "are for burn");
    folder.says(
        2,
        &format!("{RUN} --write-expect known.toml"),
        "are for burn",
    );
    folder.says(
        2,
        &format!("{RUN} --expect known.toml --json known.toml"),
        "overwrite",
    );
}

fn the_shipped_files_open() {
    let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../expectations");
    for library in ["candle", "burn", "torch", "jax"] {
        let path = shipped.join(format!("{library}.toml"));
        let read = Expectations::read(path, &Catalog::builtin()).unwrap();
        assert!(read.check_library(library).is_ok() && read.check_library("engine").is_err());
    }
}
