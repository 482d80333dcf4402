//! A finding's comparison as two tables of shaded numbers.

use gradvet_check::{Array, Comparison};

/// A larger comparison shows the rows and columns around its worst entry.
const MOST_ROWS: usize = 12;
const MOST_COLUMNS: usize = 12;

/// An entry is marked if it is off by at least this share of what the worst one is.
const MARKED_SHARE: f64 = 0.01;

/// The stylesheet has this many shades for each sign.
const SHADES: f64 = 5.0;

pub(super) struct HeatMap {
    pub label: String,
    /// Which part is shown, if not all is.
    pub window: Option<String>,
    pub columns: Vec<usize>,
    /// `got`, then `expected`.
    pub tables: [Table; 2],
}

pub(super) struct Table {
    pub caption: &'static str,
    pub rows: Vec<(usize, Vec<Tile>)>,
}

pub(super) struct Tile {
    pub text: String,
    /// All its digits.
    pub exact: String,
    pub shade: String,
    pub wrong: bool,
}

impl HeatMap {
    pub fn new(comparison: &Comparison) -> Option<Self> {
        let (got, expected) = (&comparison.got, &comparison.expected);
        if got.shape() != expected.shape() || got.is_empty() {
            return None;
        }
        let width = got.shape().last().copied().unwrap_or(1);
        let height = got.len() / width;
        let reals = |array: &Array| array.cast(gradvet_check::DType::F64).values().into_owned();
        let (got, expected) = (reals(got), reals(expected));
        let pairs = || got.iter().zip(&expected);
        let mut gaps: Vec<f64> = pairs().map(|(&a, &b)| gap(a, b)).collect();
        if gaps.iter().all(|&gap| gap == 0.0) {
            // With nothing else wrong, the fault is that a NaN is missing.
            let is_missing = |(a, b): (&f64, &f64)| f64::from(b.is_nan() && !a.is_nan());
            gaps = pairs().map(|pair| is_missing(pair) * f64::MAX).collect();
        }
        let worst = (0..gaps.len())
            .rev()
            .max_by(|&a, &b| gaps[a].total_cmp(&gaps[b]))?;
        let finite = got.iter().chain(&expected).filter(|it| it.is_finite());
        let scale = finite.fold(f64::MIN_POSITIVE, |scale, it| scale.max(it.abs()));
        let digits = ((scale / gaps[worst]).log10() + 2.0).clamp(3.0, 12.0) as usize;

        let rows = around(worst / width, height, MOST_ROWS);
        let columns = around(worst % width, width, MOST_COLUMNS);
        let table = |caption, values: &[f64]| {
            let tile = |at: usize| Tile {
                text: short(values[at], digits),
                exact: format!("{:?}", values[at]),
                shade: shade(values[at], scale),
                wrong: gaps[at] > 0.0 && gaps[at] >= MARKED_SHARE * gaps[worst],
            };
            let row = |row| {
                (
                    row,
                    columns.iter().map(|at| tile(row * width + at)).collect(),
                )
            };
            let rows = rows.iter().copied().map(row).collect();
            Table { caption, rows }
        };
        let is_whole = rows.len() == height && columns.len() == width;
        Some(Self {
            label: comparison.label.clone(),
            window: (!is_whole)
                .then(|| format!("the part of {height} × {width} around the worst entry")),
            tables: [table("Got", &got), table("Expected", &expected)],
            columns,
        })
    }
}

/// How far off `got` is. An expected NaN could not be measured, and blames nothing.
fn gap(got: f64, expected: f64) -> f64 {
    match (got - expected).abs() {
        _ if expected.is_nan() || got == expected => 0.0,
        gap if gap.is_nan() => f64::INFINITY,
        gap => gap,
    }
}

/// At most `most` of `0..count`, with `centre` among them.
fn around(centre: usize, count: usize, most: usize) -> Vec<usize> {
    let start = centre
        .saturating_sub(most / 2)
        .min(count.saturating_sub(most));
    (start..count).take(most).collect()
}

fn shade(value: f64, scale: f64) -> String {
    if !value.is_finite() {
        return "void".to_owned();
    }
    let sign = if value < 0.0 { "minus" } else { "plus" };
    format!("{sign}{}", (value.abs() / scale * SHADES).round())
}

fn short(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        0.0 => "0".to_owned(),
        1e-3..1e5 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}
