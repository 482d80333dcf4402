//! A second, careful look at a block of the Jacobian that the step ladder resolved too little.

use super::{Sounding, Stop, Survey};
use crate::derivative::confirm::{self, Ruling};
use crate::derivative::site::{Extent, Mode, Projection};
use crate::derivative::{Scaling, locate, step_ladder};
use crate::outcome::COARSEST_RESOLUTION;
use crate::precision::{coarser, is_half, typical};
use crate::{Array, DType, Rng};

impl Survey<'_, '_> {
    /// Whether a careful look could tell more than this resolution does.
    pub(super) fn wants_more(
        &self,
        resolution: f64,
        sounding: &Sounding,
        output: Option<usize>,
        rng: &mut Rng,
    ) -> bool {
        let site = self.site;
        let first_order = site.judged.view.order() == 0;
        if resolution == 0.0 {
            // Flat at small steps: the input may only be too small for them, or rounded inside.
            return first_order && self.moves_further_out(sounding, output) && {
                site.measure_inner(rng);
                true
            };
        }
        // Ten times finer than the faults that are promised: 1.00001 in f64, 1.01 below.
        let goal = match coarser(site.claim_format(), site.demanded) {
            _ if !first_order => COARSEST_RESOLUTION,
            DType::F64 => 1e-6,
            _ => 1e-3,
        };
        resolution > goal
    }

    fn moves_further_out(&self, sounding: &Sounding, output: Option<usize>) -> bool {
        let site = self.site;
        let length = typical(&sounding.direction.concat());
        let far =
            site.values(&site.moved(&site.point(), &sounding.direction, 0.125 / length.min(1.0)));
        let differs = |(part, (far, near)): (usize, (&Array, &Array))| {
            output.is_none_or(|only| only == part) && !far.same_values(near)
        };
        far.is_none_or(|far| far.iter().zip(site.center()).enumerate().any(differs))
    }

    /// Judges a block with all care, where the ladder resolved too little. Signs are chosen so
    /// that the terms of the claim add up, which averages the noise of many elements away.
    pub(super) fn refine(
        &mut self,
        sounding: &Sounding,
        output: Option<usize>,
        rng: &mut Rng,
    ) -> Stop<f64> {
        let (site, mode) = (self.site, self.mode);
        let weight = |(part, y): (usize, &Array)| match output.is_none_or(|only| only == part) {
            true => y
                .values()
                .iter()
                .map(|y| {
                    if y.is_finite() {
                        DType::BF16.round(rng.signed())
                    } else {
                        0.0
                    }
                })
                .collect(),
            false => Vec::new(),
        };
        let weights = site.center().enumerate().map(weight).collect();
        let direction = site.random_direction(sounding.input, Scaling::Relative, rng);
        let mut projection = Projection { direction, weights };
        // The signs come from a point nearby, lest they line up the claim's own rounding errors.
        let nearby = site.nearby(4.0 * site.claim_format().epsilon(), rng);
        let Ok(got) = site.derivative(mode, &nearby, projection.seed_and_other(mode).0) else {
            return Ok(f64::INFINITY);
        };
        let random = projection.clone();
        let other = if mode == Mode::Reverse {
            &mut projection.direction
        } else {
            &mut projection.weights
        };
        for (part, array) in other.iter_mut().zip(&got) {
            let aligned = part
                .iter_mut()
                .zip(array.values().to_vec())
                .filter(|(_, got)| *got != 0.0);
            aligned.for_each(|(factor, got)| *factor = factor.copysign(got));
        }
        for (part, input) in projection.direction.iter_mut().zip(site.inputs()) {
            input.structure.project(&input.array, part);
        }
        // In half precision the ladder saw little, so a fault that aligned signs cancel needs the other.
        let tries = if is_half(site.value_format()) {
            vec![projection, random]
        } else {
            vec![projection]
        };
        let mut resolutions = Vec::new();
        for projection in tries {
            let Ruling::Holds(resolution) =
                confirm::judge(site, mode, &projection, Extent::AllTerms, rng)
            else {
                let slopes = step_ladder::climb(site, &projection.direction, site.slack());
                self.conclude(locate::pursue(site, mode, &projection, &slopes, rng))?;
                return self
                    .conclude(locate::settle(site, mode, &projection, rng))
                    .map(|_| f64::INFINITY);
            };
            resolutions.push(resolution);
        }
        // The block is zero only if every projection of it is.
        Ok(resolutions
            .into_iter()
            .filter(|&resolution| resolution > 0.0)
            .reduce(f64::min)
            .unwrap_or(0.0))
    }
}
