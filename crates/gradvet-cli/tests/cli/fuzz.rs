//! Random programs: a fault that no single operator shows is found, shrunk and stored.

use crate::folder::Folder;
use gradvet::Engine;
use gradvet_catalog::{Catalog, Implementation, Library, Op, Program, Sample, Validator, Variant};
use gradvet_check::{
    Array, CallError, DType, Function, Input, Outputs, Structure, Transform, Verdict,
};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

tests![
    a_rule_that_is_wrong_for_a_value_used_twice_is_shrunk_and_replays,
    a_death_is_not_blamed_on_a_program_that_lives_alone,
    equal_seeds_give_equal_reports,
    a_step_without_one_right_answer_is_not_drawn,
    right_programs_that_are_hard_on_differences_pass,
    a_right_program_that_rounding_hides_does_not_fail,
];

/// The engine, whose `tanh` has the derivative of `atan` if another step reads its operand too.
/// If it `wears`, its process also dies at the fifth program, as one with a damaged heap may.
struct Forgetful {
    wears: bool,
    programs: AtomicUsize,
}

pub fn load(wears: bool) -> Result<Box<dyn Library>, String> {
    let programs = AtomicUsize::new(0);
    Ok(Box::new(Forgetful { wears, programs }))
}

impl Library for Forgetful {
    fn name(&self) -> String {
        ["forgetful", "worn"][usize::from(self.wears)].into()
    }

    fn version(&self) -> String {
        "1".into()
    }

    fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String> {
        Engine.implementations(op)
    }

    fn function<'a>(
        &'a self,
        op: &Op,
        variant: &Variant,
        sample: &Sample,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        Engine.function(op, variant, sample)
    }

    fn program<'a>(
        &'a self,
        catalog: &Catalog,
        program: &Program,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        if self.wears && program.steps.len() > 1 && self.programs.fetch_add(1, Relaxed) == 4 {
            std::process::abort();
        }
        let operands = || program.steps.iter().flat_map(|it| &it.operands);
        let mut derived = program.clone();
        for step in derived.steps.iter_mut().filter(|it| it.op == "tanh") {
            if operands().filter(|&&it| it == step.operands[0]).count() > 1 {
                (step.op, step.variant) = ("atan".into(), Variant::default());
            }
        }
        let functions = [program, &derived].map(|it| Engine.program(catalog, it));
        let [values, derivatives] = functions;
        Ok(Box::new(Split(values?, derivatives?)))
    }
}

/// One function for the values, and another under every transform.
struct Split<'a>(Box<dyn Function + 'a>, Box<dyn Function + 'a>);

impl Function for Split<'_> {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        let function = if transforms.is_empty() {
            &self.0
        } else {
            &self.1
        };
        function.call(transforms, inputs)
    }
}

fn a_rule_that_is_wrong_for_a_value_used_twice_is_shrunk_and_replays() {
    let folder = Folder::moody();
    folder.run(
        1,
        "fuzz forgetful --programs 1000 --check reverse -j 1 --json out.json",
    );
    let report = folder.report("out.json");
    let distinct = report.distinct();
    for fault in report.results.iter().flat_map(|it| &it.findings) {
        let steps = &fault.variant.program.as_ref().unwrap().steps;
        assert!(matches!(steps.len(), 2 | 3) && steps.iter().any(|it| it.op == "tanh"));
    }
    let case = format!(
        "gradvet-cases/{}.json",
        distinct[0].case(&report).file_stem()
    );
    folder.says(1, &format!("replay {case}"), "is still there");
    folder.write(
        "mended.json",
        &folder.read(&case).replace("\"forgetful\"", "\"engine\""),
    );
    folder.says(0, "replay mended.json", "is gone");
}

fn a_death_is_not_blamed_on_a_program_that_lives_alone() {
    let folder = Folder::moody();
    let command = "fuzz worn --programs 8 --check value -j 1 --json out.json";
    folder.says(1, command, "no program of its last batch does that alone");
    let report = folder.report("out.json");
    assert!(report.results.iter().all(|it| it.findings.is_empty()));
    assert_eq!(report.programs, [(Verdict::Pass, 8)].into());
}

fn equal_seeds_give_equal_reports() {
    let folder = Folder::new();
    for jobs in [1, 2] {
        folder.run(
            0,
            &format!("fuzz engine --programs 200 --seed 3 -j {jobs} --json {jobs}.json"),
        );
    }
    assert_eq!(folder.read("1.json"), folder.read("2.json"));
    assert!(folder.report("1.json").programs[&Verdict::Pass] > 150);
}

fn a_step_without_one_right_answer_is_not_drawn() {
    let catalog = Catalog::builtin();
    let is_fair = |op: &str, sample: Sample| {
        let program = Program::of(catalog.get(op).unwrap(), &Variant::default(), &sample);
        let validator = Validator::new(&catalog, &Engine);
        validator.results(&program, &sample.arrays()).is_some()
    };
    let tensor = |dtype, shape: &[usize], values: &[f64]| {
        Input::new("x", Array::from_f64(dtype, shape, values.to_vec()).unwrap())
    };
    let of = |x: f64| Sample::new().with("input", tensor(DType::F64, &[1], &[x]));
    assert!(is_fair("tanh", of(3.0)) && !is_fair("tanh", of(9.0)));
    assert!(is_fair("reciprocal", of(0.3)) && !is_fair("reciprocal", of(0.05)));
    assert!(!is_fair("floor", of(0.3)));

    let beside = |other: f64| of(0.3).with("other", tensor(DType::F32, &[1], &[other]));
    assert!(is_fair("mul", beside(0.4)) && !is_fair("mul", beside(0.3)));

    let wide = Sample::new().with("input", tensor(DType::F64, &[1, 2], &[0.6, 0.7]));
    let svd = |full: bool| is_fair("linalg.svd", wide.clone().with("full_matrices", full));
    assert!(svd(false) && !svd(true));

    let qr = |second: f64| {
        let wide = tensor(DType::F64, &[2, 3], &[1.0, second, 0.3, 0.5, 0.5, 0.9]);
        let wide = wide.structured(Structure::Scalable);
        is_fair(
            "linalg.qr",
            Sample::new().with("input", wide).with("mode", "reduced"),
        )
    };
    assert!(qr(-0.7) && !qr(1.0));
    assert!(is_fair("exp", of(-5.0)) && !is_fair("exp", of(-50.0)));
}

/// A case that claims nothing in particular is searched anew, from its seed.
fn right_programs_that_are_hard_on_differences_pass() {
    let folder = Folder::new();
    for case in [
        include_str!("right-programs/branch-in-f32.json"),
        include_str!("right-programs/faint-steps-at-a-tiny-input.json"),
        include_str!("right-programs/parts-that-cancel.json"),
        include_str!("right-programs/sawtooth.json"),
        include_str!("right-programs/sawtooth-beside-a-cast.json"),
        include_str!("right-programs/residue-of-an-fft.json"),
        include_str!("right-programs/residue-at-zero.json"),
        include_str!("right-programs/rows-of-noise.json"),
    ] {
        folder.write("case.json", case);
        folder.says(0, "replay case.json", "is gone");
    }
}

fn a_right_program_that_rounding_hides_does_not_fail() {
    let folder = Folder::new();
    let case = include_str!("right-programs/residue-of-a-constant.json");
    folder.write("case.json", case);
    folder.says(1, "replay case.json", "could not be judged");
}
