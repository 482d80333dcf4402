//! The examples of the manual, as they are printed there.

use crate::folder::Folder;
use gradvet_catalog::Catalog;
use gradvet_suite::{Expectations, Report};

tests![
    the_commands_of_the_guide_print_what_it_shows,
    the_example_files_open
];

const GUIDE: &str = include_str!("../../../../docs/suite.md");
const FORMATS: &str = include_str!("../../../../docs/formats.md");

fn blocks<'a>(page: &'a str, language: &'a str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    let blocks: Vec<_> = fenced.filter_map(|it| it.strip_prefix(language)).collect();
    assert!(!blocks.is_empty(), "no {language} block");
    blocks
}

/// Each line shown under a command starts a line of its output. `…` stands for the rest.
fn the_commands_of_the_guide_print_what_it_shows() {
    let folder = Folder::new();
    let sessions = blocks(GUIDE, "console").concat();
    for example in sessions.split("\n$ gradvet ").skip(1) {
        let mut lines = example.lines();
        let command = lines.next().unwrap();
        let output = folder.command(command).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{command}");
        let text = String::from_utf8(output.stdout).unwrap();
        for shown in lines.filter_map(|line| line.split('…').next()) {
            let is_printed = text.lines().any(|line| line.starts_with(shown));
            assert!(is_printed, "`{command}` does not print {shown:?}:\n{text}");
        }
    }
}

fn the_example_files_open() {
    for text in blocks(FORMATS, "toml") {
        Expectations::from_toml(text.as_bytes(), &Catalog::builtin()).unwrap();
    }
    let [report, case] = blocks(FORMATS, "json")[..] else {
        panic!("expected a report and a case")
    };
    assert!(Report::from_json(report.as_bytes()).unwrap().ok());
    let folder = Folder::new();
    folder.write("case.json", case);
    folder.says(1, "replay case.json", "got 0.25   expected 1");
}
