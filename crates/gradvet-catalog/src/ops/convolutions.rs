//! Convolutions. Their faults hide where options combine, so related options are picked together
//! and the pairs of picks reach three and four options at once.

use crate::{Arg, DTypes, Draw, Op, args};

/// Groups, and the input and output channels of each group.
const CHANNELS: &[[usize; 3]] = &[[1, 1, 1], [1, 2, 3], [2, 1, 2], [2, 2, 1], [3, 1, 1]];
/// A stride, and how many elements are left over after the last window.
const STRIDES: &[(usize, usize)] = &[(1, 0), (2, 0), (2, 1), (3, 2)];
/// The kernel's size along each axis, and its dilation.
const KERNELS: &[([usize; 3], usize)] = &[
    ([1, 1, 1], 1),
    ([2, 2, 2], 1),
    ([3, 2, 1], 1),
    ([2, 3, 1], 2),
];
/// The number of windows along each axis.
const WINDOWS: [usize; 3] = [3, 2, 1];

pub(super) fn ops() -> Vec<Op> {
    let ops = [
        convolution(1),
        convolution(2),
        convolution(3),
        transposed(1),
        transposed(2),
    ];
    // Whether an infinity meets the zeros of padding or dilation depends on the algorithm.
    ops.map(|op| op.dtypes(DTypes::INEXACT).finite_only())
        .into()
}

/// The least input size with at least `windows` windows of this span, and `slack` left over.
pub(super) fn input_size(
    windows: usize,
    span: usize,
    (stride, slack): (usize, usize),
    padding: usize,
) -> usize {
    let mut padded = (windows - 1) * stride + span + slack;
    while padded <= 2 * padding {
        padded += stride;
    }
    padded - 2 * padding
}

/// `input, weight, bias`.
fn tensors(
    d: &mut Draw,
    input: [&[usize]; 2],
    weight: [&[usize]; 2],
    bias: Option<usize>,
) -> Vec<Arg> {
    args![
        d.tensor(&input.concat()),
        d.tensor(&weight.concat()),
        bias.map(|size| d.tensor(&[size]))
    ]
}

fn convolution(rank: usize) -> Op {
    let (sizes, kernel) = (&[5, 4, 3][..rank], &[3, 2, 2][..rank]);
    let simple = move |d: &mut Draw, leading: &[usize], channels: [usize; 2]| {
        tensors(d, [leading, sizes], [&channels, kernel], Some(channels[0]))
    };
    Op::new(&format!(
        "conv{rank}d(input, weight, bias, stride, padding, dilation, groups)"
    ))
    .calls(move |d| {
        let (batch, [groups, inputs, outputs]) = (d.pick(&[1, 2]), d.pick(CHANNELS));
        let (stride, (kernel, dilation)) = (d.pick(STRIDES), d.pick(KERNELS));
        // Three axes multiply the elements and meet no new kind of stride or padding.
        d.require(rank < 3 || (stride.0 < 3 && groups < 3));
        let padding = d.pick(&[0, 1, 2][..if rank < 3 { 3 } else { 2 }]);
        let size = |at: usize| {
            input_size(
                WINDOWS[at],
                dilation * (kernel[at] - 1) + 1,
                stride,
                padding,
            )
        };
        let sizes: Vec<_> = (0..rank).map(size).collect();
        let bias = d.flag().then_some(groups * outputs);
        let tensors = tensors(
            d,
            [&[batch, groups * inputs], &sizes],
            [&[groups * outputs, inputs], &kernel[..rank]],
            bias,
        );
        [tensors, args![stride.0, padding, dilation, groups]].concat()
    })
    .calls(move |d| {
        let (stride, padding, dilation) = d.pick(&[
            (
                Arg::from(&[2, 1, 1][..rank]),
                Arg::from(&[0, 2, 1][..rank]),
                Arg::from(&[1, 2, 1][..rank]),
            ),
            (1.into(), "same".into(), 1.into()),
            (1.into(), "same".into(), 2.into()),
            (2.into(), "valid".into(), 1.into()),
        ]);
        [
            simple(d, &[2, 1], [2, 1]),
            args![stride, padding, dilation, 1],
        ]
        .concat()
    })
    .calls(move |d| {
        let leading = d.shape(&[&[2], &[0, 2]]);
        [simple(d, &leading, [1, 2]), args![1, 0, 1, 1]].concat()
    })
    .refuses("channels that differ", move |d| {
        [simple(d, &[1, 3], [2, 2]), args![1, 0, 1, 1]].concat()
    })
    .refuses("outputs that groups do not divide", move |d| {
        [simple(d, &[1, 2], [3, 1]), args![1, 0, 1, 2]].concat()
    })
    .refuses("a stride of zero", move |d| {
        [simple(d, &[1, 1], [1, 1]), args![0, 0, 1, 1]].concat()
    })
}

fn transposed(rank: usize) -> Op {
    let (sizes, kernel) = (&WINDOWS[..rank], &[2, 3][..rank]);
    let simple = move |d: &mut Draw, leading: &[usize], channels: [usize; 2]| {
        tensors(d, [leading, sizes], [&channels, kernel], Some(channels[1]))
    };
    let parameters = "input, weight, bias, stride, padding, output_padding, groups, dilation";
    Op::new(&format!("conv_transpose{rank}d({parameters})"))
        .calls(move |d| {
            let (batch, [groups, inputs, outputs]) = (d.pick(&[1, 2]), d.pick(CHANNELS));
            let ((stride, extra), (kernel, dilation)) = (d.pick(STRIDES), d.pick(KERNELS));
            let padding = d.pick(&[0, 1, 2]);
            let is_left = |at: usize| {
                (sizes[at] - 1) * stride + dilation * (kernel[at] - 1) + 1 + extra > 2 * padding
            };
            d.require((0..rank).all(is_left));
            let bias = d.flag().then_some(groups * outputs);
            let tensors = tensors(
                d,
                [&[batch, groups * inputs], sizes],
                [&[groups * inputs, outputs], &kernel[..rank]],
                bias,
            );
            [tensors, args![stride, padding, extra, groups, dilation]].concat()
        })
        .calls(move |d| {
            let leading = d.shape(&[&[2, 2], &[2]]);
            let [stride, padding, extra, dilation] =
                [[2, 1], [0, 1], [1, 1], [1, 2]].map(|list| list[..rank].to_vec());
            [
                simple(d, &leading, [2, 1]),
                args![stride, padding, extra, 1, dilation],
            ]
            .concat()
        })
        .refuses("channels that differ", move |d| {
            [simple(d, &[1, 3], [2, 2]), args![1, 0, 0, 1, 1]].concat()
        })
        .refuses("a stride of zero", move |d| {
            [simple(d, &[1, 1], [1, 1]), args![0, 0, 0, 1, 1]].concat()
        })
}
