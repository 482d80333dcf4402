//! Resizing an image, and sampling it at given points.

use crate::{Arg, Draw, Op, args};

/// A mode, the number of resized axes, and `align_corners`.
type Mode = (&'static str, usize, Option<bool>);

const COMMON: &[Mode] = &[
    ("nearest", 1, None),
    ("nearest", 2, None),
    ("bilinear", 2, Some(false)),
    ("bilinear", 2, Some(true)),
];
const OTHERS: &[Mode] = &[
    ("nearest-exact", 2, None),
    ("area", 2, None),
    ("linear", 1, Some(false)),
    ("linear", 1, Some(true)),
    ("bicubic", 2, Some(false)),
    ("bicubic", 2, Some(true)),
    ("trilinear", 3, Some(false)),
];

/// No output pixel of these lies where rounding would choose its nearest neighbour.
#[derive(Clone, Copy)]
enum Target {
    Size([usize; 3]),
    Scale(f64),
}

pub(super) fn ops() -> Vec<Op> {
    vec![interpolate(), grid_sample()]
}

fn resizing(d: &mut Draw, modes: &[Mode], targets: &[Target]) -> Vec<Arg> {
    let (mode, rank, align_corners) = d.pick(modes);
    let (size, scale) = match d.pick(targets) {
        Target::Size(size) => (Some(size[..rank].to_vec()), None),
        Target::Scale(scale) => (None, Some(scale)),
    };
    let leading = if rank < 3 {
        d.shape(&[&[1, 1], &[2, 2]])
    } else {
        vec![1, 1]
    };
    args![
        d.tensor(&[&leading, &[3, 5, 3][..rank]].concat()),
        size,
        scale,
        mode,
        align_corners
    ]
}

fn interpolate() -> Op {
    use Target::{Scale, Size};
    Op::new("interpolate(input, size, scale_factor, mode, align_corners)")
        .finite_only()
        .calls(|d| {
            resizing(
                d,
                COMMON,
                &[
                    Size([6, 10, 6]),
                    Size([7, 8, 4]),
                    Size([2, 3, 1]),
                    Scale(2.0),
                    Scale(1.7),
                ],
            )
        })
        .calls(|d| resizing(d, OTHERS, &[Size([5, 3, 2]), Scale(1.7)]))
        .refuses("neither a size nor a scale", |d| {
            args![
                d.tensor(&[1, 1, 2, 2]),
                Arg::None,
                Arg::None,
                "nearest",
                Arg::None
            ]
        })
        .refuses("an unknown mode", |d| {
            args![
                d.tensor(&[1, 1, 2, 2]),
                [3, 3],
                Arg::None,
                "quadratic",
                Arg::None
            ]
        })
}

fn grid_sample() -> Op {
    const PADDINGS: &[&str] = &["zeros", "border", "reflection"];
    // The image spans −1 to 1, so some points fall outside it.
    let grid = |d: &mut Draw, shape: &[usize]| d.between(shape, -1.4, 1.4);
    Op::new("grid_sample(input, grid, mode, padding_mode, align_corners)")
        .finite_only()
        .calls(move |d| {
            let (batch, mode) = (d.pick(&[1, 2]), d.pick(&["bilinear", "nearest", "bicubic"]));
            args![
                d.tensor(&[batch, batch, 3, 4]),
                grid(d, &[batch, 2, 3, 2]),
                mode,
                d.pick(PADDINGS),
                d.flag()
            ]
        })
        .calls(move |d| {
            args![
                d.tensor(&[1, 2, 2, 3, 2]),
                grid(d, &[1, 1, 2, 2, 3]),
                "bilinear",
                d.pick(PADDINGS),
                false
            ]
        })
        .refuses("a grid of another batch", move |d| {
            args![
                d.tensor(&[1, 1, 2, 2]),
                grid(d, &[2, 1, 1, 2]),
                "bilinear",
                "zeros",
                false
            ]
        })
}
