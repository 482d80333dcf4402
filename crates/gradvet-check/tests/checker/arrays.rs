//! Host arrays: layouts keep values, and stored arrays come back exactly or are refused.

use gradvet_check::{Array, Buffer, DType, Layout};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const LAYOUTS: [Layout; 7] = [
    Layout::Contiguous,
    Layout::Transposed,
    Layout::ChannelsLast,
    Layout::Offset,
    Layout::Spaced,
    Layout::Broadcast(0),
    Layout::Broadcast(1),
];

fn arrays() -> impl Strategy<Value = Array> {
    let dtypes = prop::sample::select(DType::all().collect::<Vec<_>>());
    (dtypes, prop::collection::vec(0..4usize, 0..5)).prop_flat_map(|(dtype, shape)| {
        let count = shape.iter().product::<usize>() * if dtype.is_complex() { 2 } else { 1 };
        let values = prop::collection::vec(prop_oneof![prop::num::f64::ANY, -9.0..9.0], count);
        values.prop_map(move |values| Array::from_f64(dtype, &shape, values).unwrap())
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_layout_is_stored_exactly(array in arrays()) {
        for arranged in LAYOUTS.iter().filter_map(|&layout| array.arranged(layout)) {
            let text = serde_json::to_string(&arranged).unwrap();
            prop_assert_eq!(serde_json::from_str::<Array>(&text).unwrap(), arranged);
        }
    }

    #[test]
    fn layouts_keep_values_and_can_be_built_from_views(array in arrays()) {
        for (layout, arranged) in LAYOUTS.iter().filter_map(|&layout| Some((layout, array.arranged(layout)?))) {
            if !matches!(layout, Layout::Broadcast(_)) {
                prop_assert_eq!(&arranged.contiguous(), &array);
            }
            let Some(steps) = arranged.view_steps() else {
                prop_assert!(array.is_empty());
                continue;
            };
            let stride = |axis: usize| if steps.base[axis] == 1 { 0 } else { steps.base[axis + 1..].iter().product() };
            let strides: Vec<usize> = steps.order.iter().map(|&axis| stride(axis)).collect();
            let rebuilt = Array::strided(array.dtype(), array.shape(), &strides, steps.offset, arranged.buffer().clone());
            prop_assert_eq!(rebuilt.unwrap().contiguous(), arranged.contiguous());
        }
    }
}

#[test]
fn arrays_that_do_not_fit_their_data_are_refused() {
    let cases = [
        (
            r#"{"dtype":"f32","shape":[2,2],"data":[1,2,3]}"#,
            "needs 4 values, but 3",
        ),
        (
            r#"{"dtype":"f32","shape":[2],"strides":[3],"data":[1,2,3]}"#,
            "reaches past the 3 elements",
        ),
        (
            r#"{"dtype":"f32","shape":[2],"strides":[1,1],"data":[1,2]}"#,
            "differ in rank",
        ),
        (
            r#"{"dtype":"f32","shape":[99999,99999],"strides":[0,0],"data":[1]}"#,
            "at most",
        ),
        (
            r#"{"dtype":"u8","shape":[1],"data":[256]}"#,
            "256 does not fit dtype u8",
        ),
        (
            r#"{"dtype":"flaot32","shape":[],"data":[1]}"#,
            "did you mean `float32`",
        ),
    ];
    for (text, cause) in cases {
        let message = serde_json::from_str::<Array>(text).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(Array::strided(DType::F32, &[1], &[1], 0, Buffer::Integers(vec![1].into())).is_err());
}

#[test]
fn arrays_print_with_the_digits_of_their_dtype() {
    let array = Array::from_f64(DType::F32, &[2, 2], vec![0.1, -0.0, 1e-7, f64::INFINITY]).unwrap();
    assert_eq!(array.to_string(), "[[0.1, -0], [1e-7, inf]]");
    let complex = Array::from_f64(DType::C64, &[], vec![1.0, -2.5]).unwrap();
    assert_eq!(complex.to_string(), "1-2.5i");
}
