//! The unbiased estimate from random orders of the classes.

use super::Hartley;
use crate::kernels::in_blocks;
use crate::kernels::members::block;
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::tile::Shape;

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
        in_blocks!(members, |first, N| {
            let rows = block::<V, N>(centred, first, classes);
            let mut running = [shape.all(0.0); N];
            for (size, &class) in order[..sizes].iter().enumerate() {
                let (mut high, mut low) = match first {
                    0 => (shape.all(0.0), shape.all(0.0)),
                    _ => (most[size], least[size]),
                };
                for n in 0..N {
                    running[n] += rows[n][class as usize];
                    (high, low) = (high.max(running[n]), low.min(running[n]));
                }
                (most[size], least[size]) = (high, low);
            }
            watch.tick(N * classes)?;
        });
        // The first classes give one estimate, and their complements another.
        let [gains, losses] = shape.sums::<2>(
            sizes,
            2,
            #[inline(always)]
            |sums, size| {
                sums[0] = most[size].mul_add(V::splat(simd, weights[size]), sums[0]);
                sums[1] = least[size].mul_add(V::splat(simd, weights[sizes - 1 - size]), sums[1]);
            },
        );
        let (both, share) = (gains - losses, 1.0 / drawn as f64);
        for lane in 0..V::LEN {
            let value = 0.5 * both.lane(lane);
            let surprise = value - mean[lane];
            mean[lane] += surprise * share;
            squares[lane] += surprise * (value - mean[lane]);
        }
    }
    Ok([mean, squares.map(|squares| (squares / (orders as f64 * (orders - 1) as f64)).sqrt())])
}
