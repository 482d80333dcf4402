//! A result depends on its test and seed alone, so runs can be split, joined and compared.

use crate::folder::Folder;
use gradvet_check::Verdict;

tests![
    three_shards_merged_equal_one_whole_run,
    filters_change_no_result_and_the_seed_does,
    merge_refuses_what_is_not_one_run,
    diff_tells_what_broke_and_what_was_fixed,
    thorough_goes_on_with_new_seeds_and_loses_nothing,
];

const RUN: &str = "suite candle --op sin,exp,amax,max_pool2d,softmax --dtype f64,f32";

fn three_shards_merged_equal_one_whole_run() {
    let folder = Folder::new();
    folder.write(
        "known.toml",
        "[[skip]]\nop = 'exp'\ncheck = 'layout'\nreason = 'why not'",
    );
    let run = format!("{RUN} --expect known.toml --seed 7");
    folder.run(1, &format!("{run} --jobs 3 --json whole.json"));
    for index in 1..=3 {
        let line = format!("{run} --jobs 1 --shard {index}/3 --json {index}.json");
        folder.command(&line).output().unwrap();
        assert!(!folder.report(&format!("{index}.json")).results.is_empty());
    }
    folder.run(1, "merge 3.json 1.json 2.json --json merged.json");
    assert_eq!(folder.read("merged.json"), folder.read("whole.json"));
}

fn filters_change_no_result_and_the_seed_does() {
    let folder = Folder::new();
    folder.run(
        1,
        &format!("{RUN} --check value,reverse,second-order --json whole.json"),
    );
    let part = "suite candle --op softmax,amax --dtype f32 --check reverse,second-order";
    folder.run(1, &format!("{part} --json part.json"));
    folder.run(1, &format!("{part} --seed 1 --json other.json"));
    let (whole, part) = (folder.report("whole.json"), folder.report("part.json"));
    assert_eq!(part.results.len(), 4);
    assert!(part.results.iter().all(|it| whole.results.contains(it)));
    assert_ne!(part.results, folder.report("other.json").results);
}

fn merge_refuses_what_is_not_one_run() {
    let folder = Folder::new();
    let run = "suite candle --op sin,cos --dtype f64 --check reverse";
    for index in 1..=3 {
        folder.run(0, &format!("{run} --shard {index}/3 --json {index}.json"));
    }
    folder.run(0, "merge 1.json 2.json 3.json");
    folder.says(
        2,
        "merge 1.json 3.json --json out.json",
        "shard 2/3 is missing",
    );
    folder.says(
        2,
        "merge 1.json 2.json 3.json 2.json",
        "shard 2/3 is repeated",
    );
    folder.says(
        2,
        "merge 1.json 2.json 3.json --html ./1.json",
        "would overwrite",
    );
    for (from, to, cause) in [
        (
            "\"seed\": 0",
            "\"seed\": 1",
            "1.json has seed 0, but odd.json has seed 1",
        ),
        ("0.11.1", "0.12.0", "odd.json has candle 0.12.0"),
        ("3/3", "3/4", "mixed shard counts"),
        ("\"cos\"", "\"tan\"", "mixed filters"),
    ] {
        folder.write("odd.json", &folder.read("3.json").replace(from, to));
        folder.says(2, "merge 1.json 2.json odd.json --json out.json", cause);
    }
    assert!(!folder.path("out.json").exists());
}

fn diff_tells_what_broke_and_what_was_fixed() {
    let folder = Folder::new();
    let tests = "--dtype f64 --check reverse,forward --op sin,amax";
    folder.run(1, &format!("suite candle {tests} --json candle.json"));
    folder.run(0, &format!("suite engine {tests},cos --json engine.json"));
    folder.says(
        0,
        "diff candle.json candle.json",
        "0 broke, 0 fixed, 0 changed",
    );
    let text = folder.run(0, "diff candle.json engine.json");
    assert!(
        text.contains("Fixed\n  amax  f64  reverse   fail -> pass"),
        "{text}"
    );
    assert!(
        text.contains("sin  f64  forward   unsupported -> pass"),
        "{text}"
    );
    assert!(
        text.contains("Only in the new report: 2 tests, of cos"),
        "{text}"
    );
    folder.says(
        1,
        "diff engine.json candle.json",
        "Broke\n  amax  f64  reverse   pass -> fail",
    );
}

fn thorough_goes_on_with_new_seeds_and_loses_nothing() {
    let folder = Folder::new();
    let run = "suite engine --op neg --dtype f64 --check reverse";
    folder.run(0, &format!("{run} --thorough=1ms --json short.json"));
    let short = folder.report("short.json");
    assert_eq!(
        (short.rounds, short.partial, short.count(Verdict::Pass)),
        (1, false, 1)
    );
    folder.run(0, &format!("{run} --thorough 3s --json long.json"));
    assert!(folder.report("long.json").rounds > 1);
}
