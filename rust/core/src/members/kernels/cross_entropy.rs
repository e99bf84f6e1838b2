//! The largest excess of a cross-entropy over its entropy, among all pairs of members.

use super::COLUMNS_PER_TICK;
use crate::lanes::sums::{Product, against, table};
use crate::lanes::{BLOCK, Panel, Shape, block, copy_instance, highest, in_blocks};
use crate::members::tile::Tile;
use crate::runtime::{Outcome, Watch, filled};
use crate::simd::*;

/// Where a tile is one instance.
pub const MANY_MEMBERS: usize = 40;

/// Whether bounds that skip pairs repay their cost. Instances that share a tile wait for the one
/// with most pairs left, and the bounds weaken with the classes.
pub fn has_many_members<V: Vector>(shape: &Shape<V>) -> bool {
    shape.members >= if shape.across_classes { MANY_MEMBERS } else { 25 + 3 * shape.classes / 2 }
}

pub struct CrossEntropy<V> {
    /// A row of lowest logs, then a block of truths. Only for many members, like `bounds`.
    picked: Panel<V>,
    bounds: Vec<V>,
}

impl<V: Vector> CrossEntropy<V> {
    pub fn new() -> Self {
        Self { picked: Panel::empty(), bounds: Vec::new() }
    }

    /// max over i, j of θ_i · (ln θ_i − ln θ_j), with `ZERO_LOG` taken as a number.
    #[simd]
    pub fn largest_excess(&mut self, tile: &Tile<V>, watch: &Watch) -> Outcome<V> {
        let entropies = &tile.log_entropies[..];
        let shape = &tile.shape;
        if has_many_members(shape) {
            return self.search(tile, watch);
        }
        let mut largest = shape.all(0.0);
        in_blocks!(shape.members, |first, R| {
            let truths = (&tile.probabilities, first);
            largest = largest.max(excess::<V, R>(tile, truths, &entropies[first..], watch)?);
        });
        Ok(largest)
    }

    /// No member charges a truth more than each class's lowest log does. Only the truths for which
    /// that bound beats the best so far are tried, starting with the most promising.
    #[simd]
    fn search(&mut self, tile: &Tile<V>, watch: &Watch) -> Outcome<V> {
        let entropies = &tile.log_entropies[..];
        let (shape, members) = (&tile.shape, tile.shape.members);
        if self.bounds.len() != members {
            self.bounds = filled(shape.all(0.0), members, watch)?;
        }
        let picked = &mut self.picked;
        picked.reshape(shape.simd, 1 + BLOCK, shape.depth, watch)?;
        let bounds = &mut self.bounds[..];

        let lowest = picked.row_mut(0);
        lowest.fill(shape.all(0.0));
        for member in 0..members {
            for (lowest, &log) in lowest.iter_mut().zip(tile.logs.row(member)) {
                *lowest = lowest.min(log - tile.log_offsets[member]);
            }
            watch.tick(shape.depth)?;
        }
        against(shape, Product, &tile.probabilities, lowest, bounds, watch)?;
        for (bound, &entropy) in bounds.iter_mut().zip(entropies) {
            *bound = -*bound - entropy;
        }

        let mut next = [[0; MAX_LANES]; BLOCK];
        for slot in 0..BLOCK {
            next[slot] = highest(bounds, slot * members / BLOCK..(slot + 1) * members / BLOCK);
        }
        let mut counts = [BLOCK; MAX_LANES];
        let mut cursors = [0; MAX_LANES];
        let mut their_entropies = [shape.all(0.0); BLOCK];
        let mut largest = shape.all(0.0);
        loop {
            // An instance with fewer left keeps earlier truths in its other slots.
            for lane in 0..shape.instances() {
                for slot in 0..counts[lane] {
                    let member = next[slot][lane];
                    copy_instance(
                        shape,
                        lane,
                        tile.probabilities.row(member),
                        picked.row_mut(1 + slot),
                    );
                    copy_instance(
                        shape,
                        lane,
                        &entropies[member..=member],
                        &mut their_entropies[slot..=slot],
                    );
                    bounds[member][lane] = V::narrow(0.0);
                }
            }
            largest = largest.max(excess::<V, BLOCK>(tile, (picked, 1), &their_entropies, watch)?);

            counts = [0; MAX_LANES];
            for lane in 0..shape.instances() {
                while counts[lane] < BLOCK && cursors[lane] < members {
                    next[counts[lane]][lane] = cursors[lane];
                    counts[lane] += usize::from(bounds[cursors[lane]][lane] > largest[lane]);
                    cursors[lane] += 1;
                }
            }
            if counts == [0; MAX_LANES] {
                return Ok(largest);
            }
        }
    }
}

/// The largest excess of `R` truths, the rows from `first` on, against every member's prediction.
#[inline(always)]
fn excess<V: Vector, const R: usize>(
    tile: &Tile<V>,
    (truths, first): (&Panel<V>, usize),
    entropies: &[V],
    watch: &Watch,
) -> Outcome<V> {
    let mut largest = tile.shape.all(0.0);
    let mut start = 0;
    while start < tile.shape.members {
        let end = tile.shape.members.min(start + COLUMNS_PER_TICK);
        let shape = &tile.shape;
        largest = largest.max(inlined!(shape.leaf(|shape| {
            let (truths, entropies) = (block::<V, R>(truths, first, shape.depth), &entropies[..R]);
            let (pairs, odd) = tile.log_offsets[start..end].as_chunks::<2>();
            let mut largest = shape.all(0.0);
            for (pair, offsets) in pairs.iter().enumerate() {
                let sums = table::<V, Product, R, 2>(
                    &shape,
                    truths,
                    block(&tile.logs, start + 2 * pair, shape.depth),
                );
                for r in 0..R {
                    let highest = (offsets[0] - sums[r][0]).max(offsets[1] - sums[r][1]);
                    largest = largest.max(highest - entropies[r]);
                }
            }
            if let [offset] = *odd {
                let sums = table::<V, Product, R, 1>(
                    &shape,
                    truths,
                    block(&tile.logs, end - 1, shape.depth),
                );
                for r in 0..R {
                    largest = largest.max(offset - sums[r][0] - entropies[r]);
                }
            }
            largest
        },)));
        watch.tick(R * (end - start) * tile.shape.depth)?;
        start = end;
    }
    Ok(largest)
}
