//! Generalized Hartley: the sum over subsets B of w(|B|) · max_m (θ̄(B) − θ_m(B)).
//!
//! The work per instance dwarfs reading it, so instances always take the lanes here.

mod exact;
mod sampled;
mod weights;

use super::members::mean;
use crate::runtime::{Outcome, Watch, filled};
use crate::simd::*;
use crate::tile::{Rows, Shape, Tile};

#[derive(Clone, Copy, Debug)]
pub enum HartleyMethod {
    /// Every subset: for at most 30 classes.
    Exact,
    /// The first b classes, for each b, of at least two random orders.
    Sampled { orders: usize, seed: u64 },
}

impl HartleyMethod {
    /// Arithmetic steps per instance, roughly.
    pub(crate) fn cost(self, members: usize, classes: usize) -> usize {
        match self {
            Self::Exact => members << (classes - 1),
            Self::Sampled { orders, .. } => orders.saturating_mul(members * classes),
        }
    }
}

pub struct Hartley<V: Vector> {
    method: HartleyMethod,
    /// θ̄ − θ_m: a row per member, a vector per class.
    centred: Rows<V>,
    mean: Vec<V>,
    /// By a subset's size: the weight of one subset if exact, of all of that size if sampled.
    weights: Vec<V::Element>,
    scratch: Rows<V>,
    order: Vec<u32>,
}

impl<V: Vector> Hartley<V> {
    pub fn new(shape: &Shape<V>, method: HartleyMethod, watch: &Watch) -> Outcome<Self> {
        let Shape { simd, members, classes, .. } = *shape;
        let (mut weights, mut subsets) = (vec![V::narrow(0.0); classes + 1], 1.0);
        for size in 1..classes {
            if let HartleyMethod::Exact = method {
                subsets *= (classes + 1 - size) as f64 / size as f64;
            }
            weights[size] = V::narrow(weights::of_all_subsets(classes, size) / subsets);
            watch.tick(1000)?;
        }
        let (count, depth) = match method {
            HartleyMethod::Exact => exact::scratch_shape(members, classes),
            HartleyMethod::Sampled { .. } => (2, classes - 1),
        };
        Ok(Self {
            method,
            centred: Rows::new(simd, members, classes, watch)?,
            mean: filled(shape.all(0.0), shape.depth, watch)?,
            weights,
            scratch: Rows::new(simd, count, depth, watch)?,
            order: Vec::new(),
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
