//! `check_model` on a module of `burn::nn`'s layers.

use burn::module::Module;
use burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig};
use burn::tensor::{DType, Device, Tensor};
use gradvet_burn::{Options, Verdict, assert_model, check_model};

#[derive(Module, Debug)]
struct Network {
    stem: Linear,
    norm: BatchNorm,
    head: Linear,
}

impl Network {
    fn new() -> Self {
        let device = Device::flex().autodiff();
        device.seed(0);
        Self {
            stem: LinearConfig::new(2, 4).init(&device),
            norm: BatchNormConfig::new(4).init(&device),
            head: LinearConfig::new(4, 3).init(&device),
        }
    }

    fn loss(&self, dtype: DType, between: fn(Tensor<2>) -> Tensor<2>) -> Tensor<1> {
        let x = [[0.3, -1.2], [0.9, 0.4], [-0.7, 0.1], [1.5, 2.0]];
        let x = Tensor::<2>::from_floats(x, &Device::flex().autodiff()).cast(dtype);
        let x = between(self.norm.forward(self.stem.forward(x).tanh()));
        self.head.forward(x).square().mean()
    }
}

#[test]
fn a_right_module_passes_and_keeps_its_running_statistics() {
    let network = Network::new();
    assert_model(&network, |it, dtype| it.loss(dtype, Tensor::sin));
    let means = network.norm.running_mean.value_sync().into_data();
    assert!(means.iter::<f32>().all(|it| it == 0.0));
}

#[test]
fn a_path_that_is_cut_is_located_between_parameters() {
    let loss = |it: &Network, dtype| it.loss(dtype, |x| x.clone() * x.detach());
    let report = check_model(&Network::new(), loss, &Options::new()).unwrap();
    let locations: Vec<_> = report.findings().map(|it| it.location.as_deref()).collect();
    assert_eq!(locations, [Some("norm.beta")], "{report}");
    for input in report.inputs() {
        assert_eq!(
            input.verdict == Verdict::Pass,
            input.name.starts_with("head."),
            "{report}"
        );
    }
}
