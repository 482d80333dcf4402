//! The inputs of elementwise operators: every part of the domain, in several shapes.

use super::Draw;
use gradvet_check::Input;

/// Far enough to reach the tails and the asymptotic branches of special functions.
const FAR: f64 = 24.0;

#[derive(Clone, Copy)]
enum Region {
    Ordinary(&'static [usize]),
    /// Both sides of the ordinary values, on a geometric ladder.
    Far,
    /// Near bounds, poles and landmarks.
    Near,
    /// At 0, ±1 and the landmarks.
    Round,
}

impl Draw {
    /// A [`pick`](Self::pick) among inputs that between them visit the entry's whole domain:
    /// ordinary values in several shapes, far ones, those near its edges, and round ones.
    #[track_caller]
    pub fn elementwise(&mut self) -> Input {
        use Region::{Far, Near, Ordinary, Round};
        let regions = [
            Ordinary(&[]),
            Ordinary(&[2, 3]),
            Ordinary(&[3, 1, 5]),
            Ordinary(&[0, 2]),
            Far,
            Near,
            Round,
        ];
        let region = self.pick(&regions);
        self.in_region(region)
    }

    /// As [`elementwise`](Self::elementwise), with fewer shapes: for crossing with options.
    #[track_caller]
    pub(crate) fn across_domain(&mut self) -> Input {
        let region = self.pick(&[Region::Ordinary(&[2, 3]), Region::Far, Region::Near]);
        self.in_region(region)
    }

    fn in_region(&mut self, region: Region) -> Input {
        let domain = self.domain.clone();
        let mut points = match region {
            Region::Ordinary(shape) => return self.tensor(shape),
            _ if self.is_exact() => return self.spread(&[4], &domain, 6.0),
            Region::Far => self.far_points(),
            Region::Near => self.near_points(),
            Region::Round => [&[0.0, 1.0, -1.0], &domain.landmarks[..]].concat(),
        };
        points.retain(|&x| domain.contains(self.dtype.round(x)));
        points.sort_by(f64::total_cmp);
        points.dedup();
        if points.is_empty() {
            return self.tensor(&[4]);
        }
        let shape = [points.len()];
        let input = self.filled(&shape, |_| points.pop().unwrap_or(0.0));
        self.confined(input, &domain)
    }

    fn far_points(&mut self) -> Vec<f64> {
        // Exponentials of the farthest values must stay finite, in `f16` too.
        let top = FAR.min(self.dtype.max_value().ln() / 2.0);
        let mut points = Vec::new();
        for rung in [top / 8.0, top / 4.0, top / 2.0, top] {
            for side in [-rung, rung] {
                let candidates = [(); 4].map(|()| side * self.uniform(0.6, 1.0));
                let clearance = |x: &f64| self.domain.clearance(*x).min(0.2);
                let clearest = candidates
                    .into_iter()
                    .max_by(|a, b| clearance(a).total_cmp(&clearance(b)));
                points.extend(clearest);
            }
        }
        points
    }

    fn near_points(&mut self) -> Vec<f64> {
        let mut centres = [self.domain.edges(), self.domain.landmarks.clone()].concat();
        if centres.is_empty() {
            centres.push(0.0);
        }
        let sides = centres
            .into_iter()
            .flat_map(|centre| [(centre, -1.0), (centre, 1.0)]);
        sides
            .map(|(centre, side)| centre + side * self.uniform(0.02, 0.08))
            .collect()
    }
}
