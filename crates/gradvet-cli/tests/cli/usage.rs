//! Wrong calls, and the manners of a command-line tool.

use crate::folder::{Folder, printed};
use serde_json::Value;
use std::io;

tests![
    a_wrong_call_exits_2_and_names_the_cause,
    names_are_read_as_people_type_them,
    a_run_that_judges_nothing_is_not_ok,
    colour_follows_the_environment,
    a_closed_pipe_changes_neither_files_nor_exit_code,
    list_shows_what_is_covered_and_why_not_the_rest,
    completions_know_the_names,
];

const FAULTY: &str = "suite candle --op amax --dtype f64 --check reverse";

fn a_wrong_call_exits_2_and_names_the_cause() {
    let folder = Folder::new();
    folder.write("cut.json", "{\"format\": 1, \"resu");
    for (line, cause) in [
        ("suite candel", "did you mean `candle`?"),
        ("suite candle --op max_pol2d", "did you mean `max_pool2d`?"),
        ("suite candle --dtype flaot32", "did you mean `float32`?"),
        ("suite candle --check revers", "did you mean `reverse`?"),
        ("suite candle --op polygamma", "has no test of polygamma"),
        ("suite candle --shard 0/3", "I from 1 to N"),
        ("suite candle --shard 4/3", "I from 1 to N"),
        ("suite candle --jobs 0", "--jobs"),
        ("suite candle --thorough=soon", "such as 90s"),
        ("suite candle --json .", "this is a folder"),
        ("suite candle --json cut.json/report.json", "cannot write"),
        ("suite candle --expect absent.toml", "absent.toml: "),
        ("suite torch", "pip install . torch"),
        ("list jax", "pip install . jax"),
        ("replay cut.json", "cut.json: the file is truncated"),
        ("diff cut.json cut.json", "cut.json: the file is truncated"),
    ] {
        folder.says(2, line, cause);
    }
}

fn names_are_read_as_people_type_them() {
    let line =
        "suite Candle --op torch.ABS --op Absolute --dtype Float32 --check Second_Order --json -";
    let output = Folder::new().command(line).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["format"], 1);
    assert_eq!(report["library"]["name"], "candle");
    let [result] = &report["results"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    let fields = ["op", "dtype", "check", "verdict"].map(|key| &result[key]);
    assert_eq!(fields, ["abs", "f32", "second-order", "pass"]);
    assert_eq!(result["findings"], Value::Array(Vec::new()));
}

fn a_run_that_judges_nothing_is_not_ok() {
    Folder::new().says(
        1,
        "suite candle --op sin --check forward",
        "nothing could be judged",
    );
}

fn colour_follows_the_environment() {
    let folder = Folder::new();
    let is_coloured = |names: &[&str]| {
        let mut command = folder.command(FAULTY);
        let output = command.envs(names.iter().map(|name| (name, "1"))).output();
        printed(1, output.unwrap()).contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

fn a_closed_pipe_changes_neither_files_nor_exit_code() {
    let folder = Folder::new();
    let suite = format!("{FAULTY} --json out.json");
    for (code, line) in [
        (0, "list"),
        (0, "--help"),
        (0, "completions zsh"),
        (1, &suite),
    ] {
        let (_, closed) = io::pipe().unwrap();
        assert_eq!(
            printed(code, folder.command(line).stdout(closed).output().unwrap()),
            ""
        );
    }
    assert_eq!(folder.report("out.json").results.len(), 1);
    assert!(folder.path("gradvet-cases/amax-reverse-f64.json").exists());
}

fn list_shows_what_is_covered_and_why_not_the_rest() {
    let folder = Folder::new();
    folder.says(0, "list", "also special.digamma");
    let text = folder.run(0, "list candle");
    let (covered, rest) = text.split_once("Not covered:").unwrap();
    assert!(covered.contains("\nmax_pool2d ") && !covered.contains("\npolygamma "));
    let why = rest
        .lines()
        .find_map(|line| line.strip_prefix("polygamma "));
    assert!(why.unwrap().contains("candle has no"));
}

fn completions_know_the_names() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Folder::new().run(0, &format!("completions {shell}"));
        for name in ["write-expect", "max_pool2d", "second-order", "bf16"] {
            assert!(script.contains(name), "{shell}: {name}");
        }
    }
}
