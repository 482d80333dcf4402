//! Whatever a library does to its process, the run goes on and loses nothing.

use crate::folder::{Folder, printed};
use gradvet_check::{Check, Transform, Verdict};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

tests![
    each_death_is_an_error_with_its_case_and_no_other_result_is_lost,
    a_hang_is_an_error_with_its_case,
    calls_that_end_just_within_the_timeout_add_up_to_an_error,
    a_death_that_does_not_repeat_is_still_an_error,
    ctrl_c_writes_a_partial_report_and_leaves_no_worker,
    killing_the_run_leaves_no_worker,
];

const TESTS: &str = "--dtype f64 --check value,reverse,forward";

/// Runs `deaths` among two sound operators. Each is an operator and what its finding says.
fn survive(deaths: &[(&str, &str)], limits: &str) {
    let folder = Folder::moody();
    let ops: Vec<&str> = deaths.iter().map(|(op, _)| *op).collect();
    let tests = format!("--op neg,tanh,{} {TESTS} -j 2", ops.join(","));
    folder.run(
        1,
        &format!("suite moody {tests} {limits} --json moody.json"),
    );
    let report = folder.report("moody.json");
    assert_eq!(report.results.len(), 3 * (2 + deaths.len()));
    for outcome in &report.results {
        let death = deaths.iter().find(|(op, _)| *op == outcome.test.op);
        let Some((op, says)) = death.filter(|_| outcome.test.check == Check::Reverse) else {
            assert_eq!(outcome.verdict, Verdict::Pass, "{outcome}");
            continue;
        };
        assert_eq!(outcome.verdict, Verdict::Error);
        assert!(outcome.to_string().contains(says), "{outcome}");
        let fatal = &outcome.findings[0].finding;
        assert!(matches!(fatal.transforms[..], [Transform::Reverse { .. }]));
        assert_eq!(fatal.inputs.len(), 2);

        let case = format!("gradvet-cases/{op}-reverse-f64.json");
        folder.says(1, &format!("replay {case} {limits}"), says);
        let mended = folder.read(&case).replace("\"moody\"", "\"engine\"");
        folder.write("mended.json", &mended);
        folder.says(0, "replay mended.json", "is gone");
    }
    assert_eq!(live_workers(&folder), 0);
}

fn each_death_is_an_error_with_its_case_and_no_other_result_is_lost() {
    let deaths = [
        ("sin", "SIGSEGV"),
        ("cos", "It printed: giving up"),
        ("exp", "SIGKILL"),
        ("sqrt", "exit status: 0"),
        ("log", "more than 64 MiB"),
    ];
    survive(&deaths, "--memory-limit 64");
}

fn a_hang_is_an_error_with_its_case() {
    survive(&[("tan", "hung for 2s")], "--timeout 2");
}

fn calls_that_end_just_within_the_timeout_add_up_to_an_error() {
    let folder = Folder::moody();
    let line = format!("suite moody --op sinh {TESTS} --timeout 2");
    folder.says(1, &line, "spent 6s in calls that each took over 500ms");
    let replay = "replay gradvet-cases/sinh-reverse-f64.json --timeout 0.5";
    folder.says(1, replay, "hung for 500ms");
}

fn a_death_that_does_not_repeat_is_still_an_error() {
    let line = format!("suite moody --op abs {TESTS}");
    let folder = Folder::moody();
    folder.says(1, &line, "SIGKILL, though not when the test was run again");
    folder.run(0, "replay gradvet-cases/abs-reverse-f64.json");
}

fn live_workers(folder: &Folder) -> usize {
    let names = fs::read_dir(folder.path("")).unwrap();
    let names: Vec<_> = names
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect();
    let ids: Vec<_> = names
        .iter()
        .filter_map(|name| name.strip_prefix("worker-"))
        .collect();
    assert!(!ids.is_empty());
    let status = |id: &&str| fs::read_to_string(format!("/proc/{id}/status")).ok();
    ids.iter()
        .filter_map(status)
        .filter(|it| !it.contains("zombie"))
        .count()
}

fn wait_until(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60));
        thread::sleep(Duration::from_millis(10));
    }
}

fn hanging_run(folder: &Folder) -> Child {
    let line = format!("suite moody --op neg,tan {TESTS} -j 1 --timeout 1h --json partial.json");
    let run = folder
        .command(&line)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| folder.path("hanging").exists());
    run
}

fn ctrl_c_writes_a_partial_report_and_leaves_no_worker() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let folder = Folder::moody();
        let run = hanging_run(&folder);
        // SAFETY: the call touches no memory, and the process is this test's own child.
        unsafe { libc::kill(run.id() as i32, signal) };
        assert!(printed(130, run.wait_with_output().unwrap()).contains("partial"));
        let report = folder.report("partial.json");
        assert!(report.partial && !report.ok());
        assert_eq!((report.results.len(), report.count(Verdict::Pass)), (4, 4));
        assert_eq!(live_workers(&folder), 0);
    }
}

fn killing_the_run_leaves_no_worker() {
    let folder = Folder::moody();
    folder.write("partial.json", "the last report");
    let mut run = hanging_run(&folder);
    assert_eq!(live_workers(&folder), 1);
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until(|| live_workers(&folder) == 0);
    assert_eq!(folder.read("partial.json"), "the last report");
}
