//! The suite finds candle's faults from the catalog's general samples.

use gradvet_candle::{Candle, Cause, Check, Verdict};
use gradvet_catalog::{Catalog, Library};
use gradvet_check::DType;
use gradvet_suite::{Case, Fault, Suite, Test};

/// The first finding of `reverse` for which `wanted` holds. It is small, and its case file replays.
fn found(op: &str, dtype: DType, wanted: impl Fn(&Fault) -> bool) -> Fault {
    let (catalog, candle) = (Catalog::builtin(), Candle::default());
    let (suite, test) = (
        Suite::new(&catalog, &candle),
        Test::new(op, dtype, Check::Reverse),
    );
    let outcome = suite.run(&test).unwrap();
    let mut faults = outcome
        .findings
        .iter()
        .filter(|it| it.finding.verdict == Verdict::Fail);
    let fault = faults
        .find(|it| wanted(it))
        .unwrap_or_else(|| panic!("{outcome}"));

    let own = &fault.inputs()[..fault.sample.inputs().len()];
    assert!(
        own.iter().map(|input| input.array.len()).sum::<usize>() <= 16,
        "{outcome}"
    );
    let json = Case::new(suite.library_info(), test, fault.clone()).to_json();
    let replayed = suite
        .replay(&Case::from_json(json.as_bytes()).unwrap())
        .unwrap();
    assert_eq!(replayed.verdict, Verdict::Fail, "{replayed}");
    fault.clone()
}

fn values(fault: &Fault, input: usize) -> Vec<f64> {
    fault.inputs()[input].array.values().into_owned()
}

/// What the finding's one wrong number is, and should be.
fn got_and_expected(fault: &Fault) -> (f64, f64) {
    let entry = fault.finding.entry.as_ref().unwrap();
    (entry.got, entry.expected)
}

/// The indices in a label such as `d output[1,0] / d input[0,2]`.
fn indices(fault: &Fault) -> Vec<usize> {
    let label = &fault.finding.entry.as_ref().unwrap().label;
    label
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|it| it.parse().ok())
        .collect()
}

fn is_about(fault: &Fault, input: &str) -> bool {
    let entry = fault.finding.entry.as_ref();
    entry.is_some_and(|entry| entry.label.contains(&format!("/ d {input}[")))
}

#[test]
fn max_pool2d_divides_the_gradient_by_the_window() {
    let fault = found("max_pool2d", DType::F64, |it| {
        it.finding.cause == Some(Cause::ConstantFactor)
    });
    let window: [usize; 2] = fault.sample.get("kernel_size").unwrap();
    let (got, expected) = got_and_expected(&fault);
    assert_eq!(got, 1.0 / (window[0] * window[1]) as f64);
    assert!((expected - 1.0).abs() < 1e-8, "{expected}");
}

#[test]
fn conv1d_mixes_up_the_batch() {
    let fault = found("conv1d", DType::F64, |it| is_about(it, "input"));
    let [batch, channel, at, from_batch, from_channel, from] = indices(&fault)[..] else {
        panic!("{fault:?}");
    };
    let option = |name| fault.sample.uniform::<usize>(name).unwrap_or(0);
    let weight = &fault.inputs()[1].array;
    let (width, length) = (weight.shape()[1], weight.shape()[2]);
    let reaches =
        |tap: &usize| at * option("stride") + tap * option("dilation") == from + option("padding");
    let tap = (0..length).find(reaches).filter(|_| batch == from_batch);
    let right = tap.map_or(0.0, |tap| {
        weight.values()[(channel * width + from_channel % width) * length + tap]
    });

    let (got, expected) = got_and_expected(&fault);
    assert!(
        (expected - right).abs() < 1e-6 && (got - right).abs() > 0.1,
        "{fault:?}"
    );
}

#[test]
fn max_gives_each_tied_element_the_whole_gradient() {
    let fault = found("max", DType::F64, |it| {
        it.finding.cause == Some(Cause::InvalidSubgradient)
    });
    let input = values(&fault, 0);
    let largest = input.iter().copied().fold(f64::MIN, f64::max);
    assert!(
        input.iter().filter(|&&x| x == largest).count() > 1,
        "{fault:?}"
    );

    // Any valid gradient sums to the cotangent.
    let (catalog, candle) = (Catalog::builtin(), Candle::default());
    let function = candle
        .function(catalog.get("max").unwrap(), &fault.variant, &fault.sample)
        .unwrap();
    let arrays: Vec<_> = fault
        .inputs()
        .into_iter()
        .map(|input| input.array)
        .collect();
    let gradient = function.call(&fault.finding.transforms, &arrays).unwrap();
    let (total, cotangent): (f64, f64) = (
        gradient.arrays[0].values().iter().sum(),
        values(&fault, 1).iter().sum(),
    );
    assert!(total / cotangent >= 2.0, "{fault:?}");
}

#[test]
fn the_fused_rms_norm_cuts_the_graph() {
    let module = Some("candle_nn::RmsNorm");
    let fault = found("rms_norm", DType::F32, |it| {
        it.variant.implementation.as_deref() == module
    });
    assert_eq!(fault.finding.cause, Some(Cause::CutGraph));

    let width = *fault.inputs()[0].array.shape().last().unwrap();
    let (x, at) = (values(&fault, 0), indices(&fault));
    assert_eq!(x.len(), width, "one row is enough: {fault:?}");
    let eps: f64 = fault.sample.get("eps").unwrap();
    let rms = (x.iter().map(|x| x * x).sum::<f64>() / width as f64 + eps).sqrt();
    let (i, j) = (
        at[fault.inputs()[0].array.shape().len() - 1],
        at[at.len() - 1],
    );
    let weight = if fault.sample.is_none("weight") {
        1.0
    } else {
        values(&fault, 1)[i]
    };
    let right = match is_about(&fault, "input") {
        true => weight * (f64::from(i == j) / rms - x[i] * x[j] / (width as f64 * rms.powi(3))),
        false => x[i] / rms,
    };
    let (got, expected) = got_and_expected(&fault);
    assert!(
        got == 0.0 && (expected / right - 1.0).abs() < 1e-3,
        "{right}: {fault:?}"
    );
}

#[test]
fn right_operators_raise_no_alarm() {
    let (catalog, candle) = (Catalog::builtin(), Candle::default());
    let suite = Suite::new(&catalog, &candle);
    let ops = [
        "abs",
        "floor",
        "tanh",
        "mul",
        "clamp",
        "where",
        "sum",
        "mm",
        "index_select",
        "narrow",
        "group_norm",
    ];
    let chosen = |test: &Test| {
        ops.contains(&&*test.op) && test.dtype == DType::F64 && test.check != Check::ThirdOrder
    };
    let tests: Vec<_> = suite.tests().into_iter().filter(chosen).collect();
    assert!(tests.len() > 5 * ops.len());
    for test in tests {
        let outcome = suite.run(&test).unwrap();
        // Some samples of `floor` or `abs` lie on a jump or a kink, where nothing can be judged.
        let is_kinked = ["jumps", "has a kink"]
            .iter()
            .any(|it| outcome.to_string().contains(it));
        assert!(
            matches!(outcome.verdict, Verdict::Pass | Verdict::Unsupported)
                || (is_kinked && outcome.verdict == Verdict::Inconclusive),
            "{outcome}"
        );
    }
}

#[test]
fn most_of_what_candle_has_is_covered() {
    let (catalog, candle) = (Catalog::builtin(), Candle::default());
    let covered = catalog
        .ops()
        .iter()
        .filter(|op| candle.implementations(op).is_ok());
    assert!(covered.count() >= 100);
}
