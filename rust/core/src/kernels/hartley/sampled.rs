//! The unbiased estimate from random orders of the classes.

use super::Hartley;
use crate::kernels::in_blocks;
use crate::kernels::members::{block, largest, smallest};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::tile::{Rows, Shape};

/// The mean over the orders and its standard error. The orders depend on `seed` alone.
#[simd]
pub fn estimate<V: Vector>(
    simd: V::Simd,
    hartley: &mut Hartley<V>,
    orders: usize,
    seed: u64,
    watch: &Watch,
) -> Outcome<[[f64; MAX_LANES]; 2]> {
    let Hartley { centred, weights, scratch, order, .. } = hartley;
    let (members, classes) = (centred.count(), centred.depth());
    let (shape, sizes) = (Shape::<V>::new(simd, members, classes, false), classes - 1);
    let (most, least) = scratch.vectors_mut().split_at_mut(sizes);
    let (least, weights) = (&mut least[..sizes], &weights[1..][..sizes]);
    let mut random = fastrand::Rng::with_seed(seed);
    order.clear();
    order.extend(0..classes as u32);

    let (mut mean, mut squares) = ([0.0; MAX_LANES], [0.0; MAX_LANES]);
    for drawn in 1..=orders {
        for position in 1..classes {
            // The bias of scaling 64 random bits is below 1e-13.
            let other = (u128::from(random.u64(..)) * (position as u128 + 1)) >> 64;
            order.swap(position, other as usize);
        }
        let mut both = shape.all(0.0);
        in_blocks!(members, |first, N| {
            let walk = Walk { order: &order[..sizes], weights, most, least };
            both = walk.over::<N>(&shape, centred, first);
            watch.tick(N * classes)?;
        });
        let share = 1.0 / drawn as f64;
        for lane in 0..V::LEN {
            let value = 0.5 * both.lane(lane);
            let surprise = value - mean[lane];
            mean[lane] += surprise * share;
            squares[lane] += surprise * (value - mean[lane]);
        }
    }
    Ok([mean, squares.map(|squares| (squares / (orders as f64 * (orders - 1) as f64)).sqrt())])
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
    fn over<const N: usize>(self, shape: &Shape<V>, centred: &Rows<V>, first: usize) -> V {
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
