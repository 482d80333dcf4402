//! Functions that read one triangle of a matrix, as `cholesky` and `eigh` do.
//!
//! Their derivative is defined for symmetric or triangular matrices only, so differences in any
//! other direction would contradict it. A user says so by passing such a matrix.

use crate::eval::Call;
use crate::model::{Array, Input, Structure, arrays};

/// `array`, with what `structure` leaves no freedom for made to fit it.
fn projected(array: &Array, structure: Structure) -> Vec<f64> {
    let mut values = array.values().into_owned();
    structure.project(array, &mut values);
    values
}

/// Whether no output changes when the entries outside `triangle` of one input do.
fn reads_only(given: &Call<'_>, at: usize, triangle: Structure) -> bool {
    let input = &given.inputs[at];
    let inside = projected(
        &input.array.with_values(vec![1.0; input.array.reals()]),
        triangle,
    );
    let mut point = arrays(&given.inputs);
    point[at] = input
        .mapped(|place, x| {
            if inside[place] == 0.0 {
                1.5 * x + 0.25
            } else {
                x
            }
        })
        .array;
    let same = |outputs: Vec<Array>| {
        outputs
            .iter()
            .zip(&given.outputs)
            .all(|(a, b)| a.same_values(b))
    };
    given.view.eval(&point).is_ok_and(same)
}

fn structure_of(given: &Call<'_>, at: usize) -> Option<Structure> {
    let Input {
        array, structure, ..
    } = &given.inputs[at];
    let square = matches!(*array.shape(), [.., rows, columns] if rows == columns && rows > 1);
    let has = |structure| square && projected(array, structure) == *array.values();
    let reads = |triangle| reads_only(given, at, triangle);
    let shapes = [Structure::Hermitian, Structure::Lower, Structure::Upper];
    let shape = shapes
        .into_iter()
        .find(|&shape| *structure == Structure::Free && has(shape))?;
    // A function that reads neither triangle is only flat here, or looks at the diagonal.
    match (reads(Structure::Lower), reads(Structure::Upper)) {
        (true, false) if shape != Structure::Upper => Some(shape),
        (false, true) if shape != Structure::Lower => Some(shape),
        _ => None,
    }
}

/// Gives each symmetric or triangular input of which the function reads one triangle that structure.
pub(crate) fn recognise_triangles(given: &mut Call<'_>) {
    for at in given.wrt.clone() {
        if let Some(structure) = structure_of(given, at) {
            given.inputs[at].structure = structure;
        }
    }
}
