//! What `check` says about right and faulty closures.

use burn::tensor::{DType, Device, Int, Tensor, activation};
use gradvet_burn::{Burn, Cause, Check, Error, Verdict, assert_gradients, check, checker};
use gradvet_check::adapter::Adapter;
use gradvet_check::{Array, Backward, Layout, Transform};

const LAYOUTS: [Layout; 5] = [
    Layout::Transposed,
    Layout::ChannelsLast,
    Layout::Offset,
    Layout::Spaced,
    Layout::Broadcast(1),
];

fn x() -> Tensor<2> {
    Tensor::from_floats([[0.5, -1.5, 2.0], [0.25, 1.25, -0.75]], &Device::flex())
}

fn counting(dtype: gradvet_check::DType) -> Array {
    Array::from_f64(dtype, &[2, 3, 4], (0..24).map(f64::from).collect()).unwrap()
}

#[test]
fn a_right_function_passes_what_burn_has() {
    let report = check(|x| x.clone().sin() * x, x()).unwrap();
    for check in [Check::Reverse, Check::Layout, Check::Purity] {
        assert_eq!(
            report.verdict(check),
            Some(Verdict::Pass),
            "{check}: {report}"
        );
    }
    for check in [
        Check::Forward,
        Check::SecondOrder,
        Check::Batched,
        Check::Vmap,
    ] {
        assert_eq!(
            report.verdict(check),
            Some(Verdict::Unsupported),
            "{check}: {report}"
        );
    }
}

#[test]
fn inputs_and_outputs_may_differ_in_rank_and_kind() {
    let rows = Tensor::<1, Int>::from_ints([1, 0, 1], &Device::flex());
    let bias = Tensor::<1>::from_floats([0.5, -0.25, 1.0], &Device::flex());
    assert_gradients(
        |(x, rows, bias)| {
            let y = x.select(0, rows) + bias.unsqueeze();
            (y.clone().tanh(), y.clone().argmax(1), y.square().sum())
        },
        (x(), rows, bias),
    );
}

#[test]
fn a_device_with_checkpointing_is_kept() {
    let device = Device::flex().autodiff().gradient_checkpointing();
    let strategy = device.gradient_checkpointing_strategy();
    let x = Tensor::<1>::from_data([0.5, -1.5], (&device, DType::F64));
    let function = |x: Tensor<1>| {
        assert_eq!(x.gradient_checkpointing_strategy(), strategy);
        activation::sigmoid(x.sin())
    };
    assert_gradients(function, x);
}

#[test]
fn a_cut_graph_is_caught() {
    let report = check(|x| x.detach().set_require_grad(false).sin(), x()).unwrap();
    let finding = &report.result(Check::Reverse).unwrap().findings[0];
    assert_eq!(finding.cause, Some(Cause::CutGraph), "{report}");
}

#[test]
fn a_panic_on_the_given_input_is_an_error() {
    let error = check(|x| x.clone().matmul(x), x()).unwrap_err();
    assert!(
        matches!(error, Error::Call(_)) && error.to_string().contains("Matmul"),
        "{error}"
    );
}

#[test]
fn every_layout_and_dtype_keeps_its_values() {
    let burn = Burn::default();
    for dtype in gradvet_check::DType::all().filter(|dtype| !dtype.is_complex()) {
        for layout in LAYOUTS {
            let array = counting(dtype).arranged(layout).unwrap();
            let back = burn.array(&burn.tensor(&array).unwrap()).unwrap();
            assert_eq!(back, array.contiguous(), "{dtype} {layout:?}");
        }
    }
}

#[test]
fn a_cotangent_of_any_layout_arrives_whole() {
    let x = counting(gradvet_check::DType::F32);
    let setup = checker(|x| x, Tensor::<3>::zeros([2, 3, 4], &Device::flex()));
    let reverse = [Transform::Reverse {
        wrt: vec![0],
        outputs: vec![0],
        backward: Backward::Once,
    }];
    for layout in LAYOUTS {
        let cotangent = x.arranged(layout).unwrap();
        let gradient = setup
            .function()
            .call(&reverse, &[x.clone(), cotangent.clone()])
            .unwrap();
        assert_eq!(gradient.arrays, [cotangent.contiguous()], "{layout:?}");
    }
}
