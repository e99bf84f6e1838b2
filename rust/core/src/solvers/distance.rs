//! The total-variation distance from a distribution p to a credal set.
//!
//! It is 1 minus the largest overlap Σ_k min(p_k, q_k). For q = Σ_m x_m θ_m the overlap is Σ x
//! less what exceeds p: a packing problem whose soft rows are the classes.

use super::simplex::{Problem, Simplex};
use super::{Bracket, Optimum, TIE, dot, normalise};
use crate::lanes::Matrix;
use crate::runtime::{Outcome, Watch};

#[derive(Default)]
pub struct Distance {
    simplex: Simplex,
    mixture: Vec<f64>,
}

fn total_variation(p: &[f64], q: &[f64]) -> f64 {
    let distance = 0.5 * p.iter().zip(q).map(|(p, q)| (p - q).abs()).sum::<f64>();
    if distance > TIE { distance.min(1.0) } else { 0.0 }
}

impl Distance {
    pub fn over_members(members: Matrix, p: &[f64], watch: &Watch) -> Outcome<f64> {
        (0..members.rows).try_fold(1.0, |least: f64, member| {
            watch.tick(members.columns)?;
            Ok(least.min(total_variation(p, members.row(member))))
        })
    }

    /// The distance, and the gap if it stayed open.
    #[inline(always)]
    pub fn over_hull(&mut self, members: Matrix, p: &[f64], watch: &Watch) -> Outcome<(f64, f64)> {
        let classes = members.columns;
        let problem = Problem {
            variables: members.rows,
            rows: classes + 1,
            soft_rows: classes,
            entry: |member, row| if row < classes { members.at(member, row) } else { 1.0 },
            limit: |row| if row < classes { p[row] } else { 1.0 },
        };
        let mut bracket = Bracket { lower: 0.0, upper: 1.0 };
        for precisely in [false, true] {
            self.simplex.solve(&problem, precisely, watch)?;
            let Simplex { x: weights, prices, .. } = &mut self.simplex;
            normalise(weights);
            members.mix(weights, &mut self.mixture, watch)?;
            bracket.upper = bracket.upper.min(total_variation(p, &self.mixture));

            // Any prices in [0, 1] bound the distance from below.
            prices.iter_mut().for_each(|price| *price = price.clamp(0.0, 1.0));
            let mut least = f64::MAX;
            for member in 0..members.rows {
                least = least.min(dot(members.row(member), prices));
                watch.tick(classes)?;
            }
            bracket.lower = bracket.lower.max(least - dot(p, prices));
            // Near 0 the bounds must also agree on whether p is inside.
            if bracket.width() <= 1e-11 && (bracket.upper == 0.0 || bracket.lower > TIE) {
                break;
            }
        }
        Ok((bracket.upper, Optimum::new(bracket.upper, bracket.width(), &[]).open_gap()))
    }
}
