//! Tests of the harness itself, on errors whose size is known.

use crate::case::{Case, Twin};
use crate::draw;
use crate::mutation::{Fault, Mutation};
use crate::operators::{ALONG, BINARY, KINKED, LOSSES, SMOOTH};
use crate::program::{Program, Source, Step, Takes};
use crate::score::{SHARED_NOTE, Score, score_pass};
use crate::truth::{BlockError, errors};
use crate::validity::is_valid;
use gradvet::{Check, CheckResult, DType, Result, Tensor, Verdict};

const X: Source = Source::Input(0);

fn program(steps: &[(&str, &[Source])]) -> Program {
    let operators = [SMOOTH, KINKED, BINARY, ALONG, LOSSES].concat();
    let step = |&(formula, operands): &(&str, &[Source])| Step {
        operator: *operators.iter().find(|op| op.formula == formula).unwrap(),
        operands: operands.to_vec(),
        axis: 0,
    };
    Program {
        steps: steps.iter().map(step).collect(),
    }
}

/// The errors in f32 of a program whose first step has `fault` in its first operand.
fn measure(
    program: &Program,
    inputs: &[&[f32]],
    fault: Fault,
    mode: Check,
) -> Result<Vec<BlockError>> {
    let inputs = inputs.iter().map(|x| Tensor::from_slice(x, [x.len()]));
    let case = Case {
        seed: 0,
        program: program.clone(),
        inputs: inputs.collect::<Result<_>>()?,
        working: DType::F32,
        takes: Takes::Only,
        mode,
        explore: false,
        mutation: Mutation::new(0, 0, fault, None),
    };
    errors(&case, Twin::Mutant, &case.inputs)
}

#[test]
fn a_known_error_has_its_size_in_both_modes() -> Result<()> {
    // The derivative in the first input is diag(3, 4), so ‖J‖ is 5.
    let product = program(&[("A*B", &[X, Source::Input(1)])]);
    let inputs: [&[f32]; 2] = [&[1.0, 2.0], &[3.0, 4.0]];
    let faults = [
        (Fault::Factor(1.01), 0.01, 0.01),
        (Fault::Factor(-1.0), 2.0, 2.0),
        (Fault::DroppedTerm, 1.0, 1.0),
        (
            Fault::Slice {
                start: 0,
                end: 1,
                factor: 0.0,
            },
            3.0 / 5.0,
            9.0 / 25.0,
        ),
        (
            Fault::Band {
                low: 1.5,
                high: 2.5,
                factor: 2.0,
            },
            4.0 / 5.0,
            16.0 / 25.0,
        ),
    ];
    for mode in [Check::Reverse, Check::Forward] {
        for (fault, size, shared) in faults {
            let errors = measure(&product, &inputs, fault, mode)?;
            assert!(
                (errors[0].size - size).abs() < 1e-6,
                "{fault:?}: {errors:?}"
            );
            assert!(
                (errors[0].shared - shared).abs() < 1e-6,
                "{fault:?}: {errors:?}"
            );
            assert!(!errors[0].negligible);
            assert_eq!(errors[1].size, 0.0);
        }
        let cube = program(&[("A^3", &[X])]);
        let errors = measure(&cube, &inputs[..1], Fault::DroppedTerm, mode)?;
        assert!((errors[0].size - 1.0 / 3.0).abs() < 1e-6, "{errors:?}");
    }
    Ok(())
}

#[test]
fn a_block_is_negligible_only_if_both_jacobians_are_lost_in_rounding() -> Result<()> {
    let negligible = |formula, x: &[f32], fault| -> Result<bool> {
        Ok(measure(&program(&[(formula, &[X])]), &[x], fault, Check::Reverse)?[0].negligible)
    };
    assert!(negligible("tanh(A)", &[12.0], Fault::Zeroed)?);
    assert!(!negligible("tanh(A)", &[12.0], Fault::Factor(1e6))?);
    assert!(!negligible("1/A", &[600.0], Fault::Zeroed)?);
    assert!(!negligible("normalize(A,D)", &[3.0, 4.0], Fault::Zeroed)?);
    Ok(())
}

#[test]
fn a_pass_is_held_to_its_resolution() {
    let score = |resolution, note: &str, size, shared, negligible| {
        let mut result = CheckResult::new(Check::Reverse, Verdict::Pass);
        result.resolution = resolution;
        result.note(note);
        score_pass(
            &result,
            &[BlockError {
                size,
                shared,
                negligible,
            }],
        )
    };
    assert_eq!(score(Some(0.01), "", 0.009, 0.0, false), Score::Passed);
    assert_eq!(score(Some(0.01), "", 0.011, 0.0, false), Score::Miss);
    assert_eq!(
        score(Some(0.01), "", 1.0, 1.0, true),
        Score::PassedNegligible
    );
    assert_eq!(
        score(Some(0.01), SHARED_NOTE, 1.0, 0.009, false),
        Score::PassedShared
    );
    assert_eq!(
        score(Some(0.01), SHARED_NOTE, 1.0, 0.011, false),
        Score::Miss
    );
    assert_eq!(score(None, "", 0.2, 0.2, false), Score::Passed);
    assert_eq!(score(None, "", 0.3, 0.3, false), Score::Miss);
}

#[test]
fn a_program_is_redrawn_out_of_range_or_where_kinks_meet() -> Result<()> {
    let valid = |program: &Program, x: f64| {
        is_valid(program, &[Tensor::new([x])?], DType::F16, Check::Reverse)
    };
    let reciprocal = program(&[("1/A", &[X])]);
    assert!(valid(&reciprocal, 6.0)?);
    assert!(!valid(&reciprocal, 600.0)?, "the derivative is subnormal");
    let identity = program(&[
        ("relu(A)", &[X]),
        ("-A", &[X]),
        ("relu(A)", &[Source::Step(1)]),
        ("A-B", &[Source::Step(0), Source::Step(2)]),
    ]);
    assert!(valid(&identity, 1.0)?);
    assert!(!valid(&identity, 0.0)?);
    Ok(())
}

#[test]
fn a_mutant_has_the_values_of_its_twin() -> Result<()> {
    for seed in 0..200 {
        let case = draw::case(seed)?;
        let values = |twin| -> Result<Vec<Vec<f64>>> {
            case.call(twin, &case.inputs)?
                .iter()
                .map(Tensor::to_vec)
                .collect()
        };
        assert_eq!(values(Twin::Mutant)?, values(Twin::Unmutated)?, "{case}");
    }
    Ok(())
}
