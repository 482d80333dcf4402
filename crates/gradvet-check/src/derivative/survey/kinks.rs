//! The search for a wrong subgradient, at points where a kink is likely.

use super::{Sounding, Stop, Survey};
use crate::derivative::confirm::resolution;
use crate::derivative::site::{Mode, Parts, Projection, Site};
use crate::derivative::{Scaling, screen, step_ladder, subgradient};
use crate::outcome::COARSEST_RESOLUTION;
use crate::precision::typical;
use crate::{Array, DType, Rng};

/// Whether some elements are round numbers or equal, which is where kinks are.
pub(super) fn has_special_values(site: &Site<'_>) -> bool {
    const LOOKED_AT: usize = 4096;
    let first = |input: &crate::Input| {
        input
            .array
            .values()
            .iter()
            .take(LOOKED_AT)
            .map(|x| x.abs())
            .collect::<Vec<_>>()
    };
    let mut values: Vec<f64> = site.inputs().flat_map(first).collect();
    values.sort_by(f64::total_cmp);
    values.iter().any(|x| (x * 4.0).fract() == 0.0)
        || values.windows(2).any(|pair| pair[0] == pair[1])
}

impl Survey<'_, '_> {
    /// Whether the slopes on either side along the sounding differ, and are both well measured.
    pub(super) fn is_at_kink(
        &self,
        sounding: &Sounding,
        output: Option<usize>,
        rng: &mut Rng,
    ) -> bool {
        let projection = Projection {
            direction: sounding.direction.clone(),
            weights: screen::weights(self.site, &sounding.slopes, output, rng),
        };
        has_special_values(self.site)
            && subgradient::slope(self.site, &projection, rng).is_some_and(|(window, _)| {
                resolution(window.error, window.kink) <= COARSEST_RESOLUTION
            })
    }

    /// At a kink the ladder's bars are too wide to show a wrong subgradient. The library's own
    /// derivative on either side shows it: looks into the entry that lies furthest outside them.
    pub(super) fn discontinuity(&mut self, rng: &mut Rng) -> Stop {
        /// An entry is suspect if it lies outside by this share of the three values.
        const OUTSIDE: f64 = 0.02;
        let (site, mode) = (self.site, self.mode);
        let random = |y: &Array| {
            (0..y.reals())
                .map(|_| DType::BF16.round(rng.signed()))
                .collect()
        };
        let weights: Parts = site.center().map(random).collect();
        let across = site.random_direction(None, Scaling::Relative, rng);
        let seed = if mode == Mode::Reverse {
            &weights
        } else {
            &across
        };
        let step = 4.0 * site.claim_format().epsilon();
        let at = |step| {
            site.derivative(mode, &site.moved(&site.point(), &across, step), seed)
                .ok()
        };
        let (Some(here), Some(above), Some(below)) = (at(0.0), at(step), at(-step)) else {
            return Ok(());
        };
        let mut worst = (OUTSIDE.max(site.slack()), None);
        for (part, here) in here.iter().enumerate() {
            let (here, above, below) = (here.values(), above[part].values(), below[part].values());
            let size = typical(&here) * site.slack().sqrt();
            for (at, ((&here, &above), &below)) in
                here.iter().zip(above.iter()).zip(below.iter()).enumerate()
            {
                let outside = (here - above.max(below)).max(above.min(below) - here);
                let share = outside / (here.abs() + above.abs() + below.abs() + size);
                if share > worst.0 {
                    worst = (share, Some((part, at, outside)));
                }
            }
        }
        let Some((part, at, gap)) = worst.1 else {
            return Ok(());
        };
        let suspect = match mode {
            Mode::Reverse => Projection {
                direction: site.axis_direction(part, at),
                weights,
            },
            Mode::Forward => Projection {
                direction: across,
                weights: site.unit_weights(part, at),
            },
        };
        let gap = gap * crate::precision::largest(suspect.seed_and_other(mode).1.iter().flatten());
        let slopes = step_ladder::climb(site, &suspect.direction, site.slack());
        self.pursue(&suspect, gap, &slopes, rng).map(drop)
    }
}
