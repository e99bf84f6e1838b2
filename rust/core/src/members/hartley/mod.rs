//! Generalized Hartley: the sum over subsets B of w(|B|) · max_m (θ̄(B) − θ_m(B)).
//!
//! The work per instance dwarfs reading it, so instances always take the lanes here.

mod exact;
mod sampled;

use super::tile::Tile;
use crate::hartley::{HartleyMethod, Orders};
use crate::lanes::sums::mean;
use crate::lanes::{Panel, Shape};
use crate::runtime::{Outcome, Watch, filled};
use crate::simd::*;

pub struct Hartley<V: Vector> {
    method: HartleyMethod,
    /// θ̄ − θ_m: a row per member, a vector per class.
    centred: Panel<V>,
    mean: Vec<V>,
    weights: Vec<V::Element>,
    scratch: Panel<V>,
    orders: Orders,
}

impl<V: Vector> Hartley<V> {
    pub fn new(shape: &Shape<V>, method: HartleyMethod, watch: &Watch) -> Outcome<Self> {
        let Shape { simd, members, classes, .. } = *shape;
        let (count, depth) = match method {
            HartleyMethod::Exact => exact::scratch_shape(members, classes),
            HartleyMethod::Sampled { .. } => (2, classes - 1),
        };
        Ok(Self {
            method,
            centred: Panel::new(simd, members, classes, watch)?,
            mean: filled(shape.all(0.0), shape.depth, watch)?,
            weights: method.weights::<V>(classes, watch)?,
            scratch: Panel::new(simd, count, depth, watch)?,
            orders: Orders::default(),
        })
    }

    /// Takes in a tile's instances, from `lane` on.
    #[simd]
    pub fn collect(&mut self, tile: &Tile<V>, lane: usize, watch: &Watch) -> Outcome {
        let shape = &tile.shape;
        mean(shape, &tile.probabilities, &mut self.mean, watch)?;
        for member in 0..shape.members {
            let (row, centred) = (tile.probabilities.row(member), self.centred.row_mut(member));
            if shape.across_classes {
                for (d, classes) in centred.chunks_mut(V::LEN).enumerate() {
                    let difference = self.mean[d] - row[d];
                    for (class, out) in classes.iter_mut().enumerate() {
                        out[lane] = difference[class];
                    }
                }
            } else {
                for d in 0..shape.depth {
                    centred[d] = self.mean[d] - row[d];
                }
            }
            watch.tick(shape.classes)?;
        }
        Ok(())
    }

    /// The value and its standard error in each lane.
    pub fn evaluate(&mut self, simd: V::Simd, watch: &Watch) -> Outcome<[[f64; MAX_LANES]; 2]> {
        match self.method {
            HartleyMethod::Exact => Ok([exact::sum(simd, self, watch)?, [0.0; MAX_LANES]]),
            HartleyMethod::Sampled { orders, seed } => {
                sampled::estimate(simd, self, orders, seed, watch)
            }
        }
    }
}
