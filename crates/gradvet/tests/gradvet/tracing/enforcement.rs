//! The rule against reading sizes, and its scope.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;

use super::random;
use gradvet::{
    Decomposition, Decompositions, ErrorKind, Result, Tensor, allow_concrete_sizes,
    forbid_concrete_sizes, trace, trace_symbolic,
};

/// Runs `body` on a tensor whose sizes are symbolic.
fn with_symbolic(body: impl FnOnce(&Tensor)) {
    let function = |x: &Tensor| {
        body(x);
        Ok(x.clone())
    };
    trace_symbolic(function, &random([2, 3], 0)).unwrap();
}

fn blamed(result: Result<impl std::fmt::Debug>) -> String {
    match result.unwrap_err().kind() {
        ErrorKind::ConcreteSize { decomposition, .. } => decomposition.clone(),
        other => panic!("{other}"),
    }
}

#[test]
fn the_error_names_the_decomposition_the_dimension_and_the_line() -> Result<()> {
    let line = line!() + 1;
    let last = |x: &Tensor| (x.size(-1)? + 1).concrete();
    let table = Decompositions::new().with(Decomposition::new("sin", move |args| {
        args.tensor("input")?.mul(last(args.tensor("input")?)?)
    })?);
    let error = trace_symbolic(|x: &Tensor| x.transpose(0, 1)?.sin(), &random([2, 3], 0))?
        .lower(&table)
        .unwrap_err();
    let expected = format!(
        "lower: the decomposition of `sin` depends on the concrete size of dimension 1 of `input`, at {}:{line}",
        file!()
    );
    assert_eq!(error.to_string(), expected);
    assert!(
        trace(|x: &Tensor| x.sin(), &random(3, 0))?
            .lower(&table)
            .is_ok(),
        "a concrete graph has nothing to bake"
    );
    Ok(())
}

#[test]
fn arithmetic_the_rank_and_stated_guards_are_allowed() {
    with_symbolic(|x| {
        let body = || {
            Ok((
                x.rank(),
                x.div(x.numel() / 2 + 1)?.rank(),
                x.size(0)?.guard_lt(9),
                (x.numel() - x.numel()).concrete()?,
            ))
        };
        assert_eq!(forbid_concrete_sizes("f", body).unwrap(), (2, 2, true, 0));
    });
}

#[test]
fn an_ignored_error_and_a_branch_still_count() {
    with_symbolic(|x| {
        assert_eq!(
            blamed(forbid_concrete_sizes("f", || Ok(x
                .sizes()
                .unwrap_or_default()))),
            "f"
        );
        assert_eq!(
            blamed(forbid_concrete_sizes("f", || Ok(x.size(0)? == 2))),
            "f"
        );
        assert_eq!(blamed(forbid_concrete_sizes("f", || x.unbind(0))), "f");
    });
}

#[test]
fn scopes_nest() {
    with_symbolic(|x| {
        let outer = || {
            assert_eq!(
                blamed(forbid_concrete_sizes("inner", || x.sizes())),
                "inner"
            );
            assert_eq!(allow_concrete_sizes(|| x.sizes())?, [2, 3]);
            x.sizes()
        };
        assert_eq!(blamed(forbid_concrete_sizes("outer", outer)), "outer");
    });
}

#[test]
fn a_scope_ends_on_an_error_and_on_a_panic() {
    with_symbolic(|x| {
        assert!(forbid_concrete_sizes("f", || x.size(9)).is_err());
        assert_eq!(x.sizes().unwrap(), [2, 3]);
        assert!(
            catch_unwind(AssertUnwindSafe(|| forbid_concrete_sizes("f", || Ok(x
                .sizes()
                .unwrap()))))
            .is_err()
        );
        assert_eq!(x.sizes().unwrap(), [2, 3]);
    });
}

#[test]
fn a_trace_ends_on_a_panic() -> Result<()> {
    let x = Tensor::new(0.0)?;
    assert!(
        catch_unwind(AssertUnwindSafe(|| trace_symbolic(
            |x: &Tensor| Ok(x.select(3, 0).unwrap()),
            &x
        )))
        .is_err()
    );
    assert_eq!(x.cos()?.item::<f64>()?, 1.0);
    Ok(())
}

#[test]
fn another_thread_is_not_bound() {
    let both_inside = Barrier::new(2);
    let read = |x: &Tensor| {
        both_inside.wait();
        let sizes = x.sizes();
        both_inside.wait();
        sizes
    };
    std::thread::scope(|scope| {
        scope.spawn(|| with_symbolic(|x| assert_eq!(read(x).unwrap(), [2, 3])));
        with_symbolic(|x| assert_eq!(blamed(forbid_concrete_sizes("f", || read(x))), "f"));
    });
}
