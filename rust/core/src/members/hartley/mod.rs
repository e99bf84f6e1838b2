//! Generalized Hartley: the sum over subsets B of w(|B|) · max_m (θ̄(B) − θ_m(B)).
//!
//! The work per instance dwarfs reading it, so instances are collected into lanes whatever the tile.

mod exact;
mod sampled;

use super::tile::Tile;
use crate::hartley::HartleyMethod;
use crate::lanes::sums::mean;
use crate::lanes::{Panel, Shape};
use crate::runtime::{Outcome, Watch, filled};
use crate::simd::*;

pub struct Hartley<V: Vector> {
    method: HartleyMethod,
    /// θ̄ − θ_m: a row per class, a vector per member.
    centred: Panel<V>,
    mean: Vec<V>,
    weights: Vec<V::Element>,
    /// The exact sum's scratch, and the sampled one's.
    table: Panel<V>,
    sampler: sampled::Sampler<V>,
}

impl<V: Vector> Hartley<V> {
    pub fn new(shape: &Shape<V>, method: HartleyMethod, watch: &Watch) -> Outcome<Self> {
        let Shape { simd, members, classes, .. } = *shape;
        let weights = method.weights::<V>(classes, watch)?;
        Ok(Self {
            method,
            centred: Panel::new(simd, classes, members, watch)?,
            mean: filled(shape.all(0.0), shape.depth, watch)?,
            table: Panel::empty(),
            sampler: sampled::Sampler::new(shape, &weights),
            weights,
        })
    }

    /// Takes in a tile's instances, from `lane` on.
    #[simd]
    pub fn collect(&mut self, tile: &Tile<V>, lane: usize, watch: &Watch) -> Outcome {
        let (shape, vectors) = (&tile.shape, tile.probabilities.vectors());
        mean(shape, &tile.probabilities, &mut self.mean, watch)?;
        for class in 0..shape.classes {
            let (d, within) = shape.locate(class, 0);
            for (member, out) in self.centred.row_mut(class).iter_mut().enumerate() {
                let difference = self.mean[d] - vectors[member * shape.depth + d];
                match shape.across_classes {
                    true => out[lane] = difference[within],
                    false => *out = difference,
                }
            }
            watch.tick(shape.members)?;
        }
        Ok(())
    }

    /// The value and its standard error in each of the first `count` lanes.
    pub fn evaluate(
        &mut self,
        simd: V::Simd,
        count: usize,
        watch: &Watch,
    ) -> Outcome<[[f64; MAX_LANES]; 2]> {
        match self.method {
            HartleyMethod::Exact => Ok([exact::sum(simd, self, watch)?, [0.0; MAX_LANES]]),
            HartleyMethod::Sampled { orders, seed } => {
                self.sampler.estimate(&self.centred, count, orders, seed, watch)
            }
        }
    }
}
