//! Real faults of the pinned candle, from sample to printed finding to replay.

use crate::folder::Folder;
use gradvet_check::Cause;
use gradvet_suite::Case;

tests![
    known_faults_are_found_small_and_replayable,
    one_fault_is_printed_once
];

fn known_faults_are_found_small_and_replayable() {
    let folder = Folder::new();
    let ops = "max_pool2d,conv1d,max,rms_norm";
    let text = folder.run(
        1,
        &format!("suite candle --op {ops} --dtype f64,f32 --check reverse"),
    );
    let replays = text
        .lines()
        .filter_map(|it| it.strip_prefix("  Replay: gradvet replay "));
    let replayed = |path: &str| {
        folder.says(1, &format!("replay {path}"), "is still there");
        Case::read(folder.path(path)).unwrap()
    };
    let cases: Vec<Case> = replays.map(replayed).collect();
    for (op, cause) in [
        ("max_pool2d", Some(Cause::ConstantFactor)),
        ("conv1d", None),
        ("max", Some(Cause::InvalidSubgradient)),
        ("rms_norm", Some(Cause::CutGraph)),
    ] {
        let found = cases.iter().filter(|it| it.test.op == op).any(|case| {
            let (fault, finding) = (&case.finding, &case.finding.finding);
            let own = &fault.inputs()[..fault.sample.inputs().len()];
            let elements: usize = own.iter().map(|input| input.array.len()).sum();
            elements <= 16 && finding.entry.is_some() && (cause.is_none() || finding.cause == cause)
        });
        assert!(found, "{op}:\n{text}");
    }
}

fn one_fault_is_printed_once() {
    let text = Folder::new().run(1, "suite candle --op amax --check reverse,second-order");
    assert_eq!(text.matches("FAIL").count(), 1, "{text}");
    assert!(text.starts_with("FAIL  amax  f64  reverse  "), "{text}");
    assert!(text.contains("Also in: reverse (f32"), "{text}");
    assert!(
        text.ends_with("not ok: 1 distinct fault in 1 operator\n"),
        "{text}"
    );
}
