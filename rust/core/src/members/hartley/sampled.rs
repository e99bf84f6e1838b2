//! The unbiased estimate from random orders of the classes.
//!
//! A lane walks along one order for one instance. Instances share each order, unless they are few
//! or large: then each spreads its orders over the lanes. A lane's arithmetic is the same either
//! way, and so are the bits.

use crate::hartley::{Estimate, Orders};
use crate::lanes::{Panel, Shape};
use crate::runtime::{Outcome, Watch, filled};
use crate::simd::*;

/// Classes that a walk takes at once.
const STRIDE: usize = 4;
/// More vectors than this are too far from the processor to be read in a random order.
const NEAR: usize = 1 << 16;

pub struct Sampler<V: Vector> {
    shape: Shape<V>,
    /// By the number of leading classes less 1: their weight and their complement's. Then zeros.
    weights: Vec<[[V::Element; 2]; STRIDE]>,
    orders: Orders,
    /// By stride and lane: the classes of that lane's order, padded like the weights.
    drawn: Vec<[[u32; STRIDE]; MAX_LANES]>,
    /// Each member's sum over the leading classes.
    running: Vec<V>,
}

/// Over the members, at each class of a stride.
struct Extremes<V> {
    most: [V; STRIDE],
    least: [V; STRIDE],
}

impl<V: Vector> Extremes<V> {
    #[inline(always)]
    fn take(&mut self, step: usize, sum: &mut V, difference: V) {
        *sum += difference;
        (self.most[step], self.least[step]) =
            (self.most[step].max(*sum), self.least[step].min(*sum));
    }
}

impl<V: Vector> Sampler<V> {
    pub fn new(tile: &Shape<V>, by_size: &[V::Element]) -> Self {
        let Shape { simd, members, classes, .. } = *tile;
        let mut weights = vec![[[V::narrow(0.0); 2]; STRIDE]; classes.div_ceil(STRIDE)];
        for size in 1..classes {
            weights.as_flattened_mut()[size - 1] = [by_size[size], by_size[classes - size]];
        }
        let (orders, drawn) = Default::default();
        let running = vec![tile.all(0.0); members.next_multiple_of(4)];
        Self { shape: Shape::new(simd, members, classes, false), weights, orders, drawn, running }
    }

    /// The mean over the orders and its standard error, in the first `count` lanes of `centred`.
    pub fn estimate(
        &mut self,
        centred: &Panel<V>,
        count: usize,
        orders: usize,
        seed: u64,
        watch: &Watch,
    ) -> Outcome<[[f64; MAX_LANES]; 2]> {
        self.orders.restart(self.shape.classes, seed);
        let estimate = match 4 * count <= V::LEN || centred.vectors().len() > NEAR {
            true => self.one_by_one(centred, count, orders, watch)?,
            false => self.together(centred, orders, watch)?,
        };
        Ok(estimate.with_error())
    }

    /// Draws the next orders for `count` lanes.
    fn draw(&mut self, count: usize) {
        self.drawn.resize(self.weights.len(), Default::default());
        for lane in 0..count {
            let (strides, rest) = self.orders.draw().as_chunks();
            self.drawn.iter_mut().zip(strides).for_each(|(out, &stride)| out[lane] = stride);
            if let Some(out) = self.drawn.get_mut(strides.len()) {
                out[lane][..rest.len()].copy_from_slice(rest);
            }
        }
    }

    fn together(&mut self, centred: &Panel<V>, orders: usize, watch: &Watch) -> Outcome<Estimate> {
        let mut estimate = Estimate::default();
        for _ in 0..orders {
            self.draw(1);
            let Self { shape, weights, drawn, running, .. } = self;
            let running = &mut running[..shape.members];
            let value = walk(
                shape,
                weights,
                running,
                watch,
                #[inline(always)]
                |stride, running, extremes| {
                    let row = |step: usize| {
                        &centred.row(drawn[stride][0][step] as usize)[..running.len()]
                    };
                    let rows = [row(0), row(1), row(2), row(3)];
                    for (member, kept) in running.iter_mut().enumerate() {
                        let mut sum = *kept;
                        for step in 0..STRIDE {
                            extremes.take(step, &mut sum, rows[step][member]);
                        }
                        *kept = sum;
                    }
                },
            )?;
            estimate.add(value);
        }
        Ok(estimate)
    }

    fn one_by_one(
        &mut self,
        centred: &Panel<V>,
        count: usize,
        orders: usize,
        watch: &Watch,
    ) -> Outcome<Estimate> {
        let Shape { simd, members, classes, .. } = self.shape;
        // By instance, class and four members. The last member repeats, which moves no extreme.
        let (quads, last) = (members.div_ceil(4), self.weights.len() - 1);
        let mut own = filled([V::narrow(0.0); 4], count * classes * quads, watch)?;
        for (at, row) in own.chunks_exact_mut(quads).enumerate() {
            for (member, out) in row.as_flattened_mut().iter_mut().enumerate() {
                *out = centred.row(at % classes)[member.min(members - 1)][at / classes];
            }
        }
        let mut estimate = Estimate::default();
        for first in (0..orders).step_by(V::LEN) {
            let lanes = V::LEN.min(orders - first);
            self.draw(lanes);
            let Self { shape, weights, drawn, running, .. } = self;
            let mut values = [[0.0; MAX_LANES]; MAX_LANES];
            for (own, values) in own.chunks_exact(classes * quads).zip(&mut values) {
                *values = walk(
                    shape,
                    weights,
                    running,
                    watch,
                    #[inline(always)]
                    |stride, running, extremes| {
                        for step in 0..STRIDE {
                            let mut rows = [&own[..0]; MAX_LANES];
                            for lane in 0..V::LEN {
                                let (now, later) =
                                    (drawn[stride][lane], drawn[last.min(stride + 2)][lane]);
                                prefetch(
                                    own.as_ptr().wrapping_add(later[step] as usize * quads).cast(),
                                );
                                rows[lane] = &own[now[step] as usize * quads..][..quads];
                            }
                            for (quad, sums) in
                                running.as_chunks_mut::<4>().0[..quads].iter_mut().enumerate()
                            {
                                let vectors = V::transpose(
                                    simd,
                                    #[inline(always)]
                                    |lane| rows[lane][quad],
                                );
                                for n in 0..4 {
                                    extremes.take(step, &mut sums[n], vectors[n]);
                                }
                            }
                        }
                    },
                )?;
            }
            (0..lanes).for_each(|lane| estimate.add(values.map(|instance| instance[lane])));
        }
        Ok(estimate)
    }
}

/// The mean of two estimates: from the leading classes, and from their complements. `advance`
/// takes every member along one stride.
#[simd]
fn walk<V: Vector>(
    shape: &Shape<V>,
    weights: &[[[V::Element; 2]; STRIDE]],
    running: &mut [V],
    watch: &Watch,
    advance: impl Fn(usize, &mut [V], &mut Extremes<V>),
) -> Outcome<[f64; MAX_LANES]> {
    let zero = shape.all(0.0);
    running.fill(zero);
    let [gains, losses] = inlined!(shape.sums::<2>(weights.len(), 2, |sums, stride| {
        // The differences sum to 0 over the members, so 0 lies between their extremes.
        let mut extremes = Extremes { most: [zero; STRIDE], least: [zero; STRIDE] };
        advance(stride, running, &mut extremes);
        let (mut gain, mut loss) = (zero, zero);
        for (step, &[own, opposite]) in weights[stride].iter().enumerate() {
            gain = extremes.most[step].mul_add(V::splat(shape.simd, own), gain);
            loss = extremes.least[step].mul_add(V::splat(shape.simd, opposite), loss);
        }
        *sums = [sums[0] + gain, sums[1] + loss];
    }));
    watch.tick(shape.members * shape.classes)?;
    Ok(((gains - losses) * shape.all(0.5)).lanes())
}
