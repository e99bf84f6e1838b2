//! The unbiased estimate from random orders of the classes.

use super::Hartley;
use crate::hartley::Estimate;
use crate::lanes::{Panel, Shape, block, in_blocks, largest, smallest};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;

/// The mean over the orders and its standard error. The orders depend on `seed` alone.
#[simd]
pub fn estimate<V: Vector>(
    simd: V::Simd,
    hartley: &mut Hartley<V>,
    orders: usize,
    seed: u64,
    watch: &Watch,
) -> Outcome<[[f64; MAX_LANES]; 2]> {
    let Hartley { centred, weights, scratch, orders: drawn, .. } = hartley;
    let (members, classes) = (centred.count(), centred.depth());
    let (shape, sizes) = (Shape::<V>::new(simd, members, classes, false), classes - 1);
    let (most, least) = scratch.vectors_mut().split_at_mut(sizes);
    let (least, weights) = (&mut least[..sizes], &weights[1..][..sizes]);
    drawn.restart(classes, seed);

    let mut estimate = Estimate::default();
    for _ in 0..orders {
        let order = drawn.draw();
        let mut both = shape.all(0.0);
        in_blocks!(members, |first, N| {
            let walk = Walk { order: &order[..sizes], weights, most, least };
            both = walk.over::<N>(&shape, centred, first);
            watch.tick(N * classes)?;
        });
        estimate.add((both * shape.all(0.5)).lanes());
    }
    Ok(estimate.with_error())
}

/// The leading classes of one order, by their number less 1.
struct Walk<'a, V: Vector> {
    order: &'a [u32],
    weights: &'a [V::Element],
    /// The extreme differences among the members so far.
    most: &'a mut [V],
    least: &'a mut [V],
}

impl<V: Vector> Walk<'_, V> {
    /// Takes in `N` members from `first` on. After the last, gives the sum of two estimates: from
    /// the leading classes, and from their complements.
    #[inline(always)]
    fn over<const N: usize>(self, shape: &Shape<V>, centred: &Panel<V>, first: usize) -> V {
        let Self { order, weights, most, least } = self;
        let last = first + N == shape.members;
        inlined!(shape.leaf(move |shape| {
            let (rows, sizes) = (block::<V, N>(centred, first, shape.depth), order.len());
            let (weights, most, least) =
                (&weights[..sizes], &mut most[..sizes], &mut least[..sizes]);
            let mut running = [shape.all(0.0); N];
            let [gains, losses] = inlined!(shape.sums::<2>(sizes, 2, |sums, size| {
                for n in 0..N {
                    running[n] += rows[n][order[size] as usize];
                }
                let (mut high, mut low) = (largest(&running), smallest(&running));
                if first > 0 {
                    (high, low) = (high.max(most[size]), low.min(least[size]));
                }
                if last {
                    sums[0] = high.mul_add(V::splat(shape.simd, weights[size]), sums[0]);
                    sums[1] = low.mul_add(V::splat(shape.simd, weights[sizes - 1 - size]), sums[1]);
                } else {
                    (most[size], least[size]) = (high, low);
                }
            }));
            (gains - losses).max(shape.all(0.0))
        }))
    }
}
