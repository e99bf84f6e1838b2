//! Members written out, as the solvers for smooth losses take them.

use crate::lanes::Shape;
use crate::runtime::{Outcome, Watch};
use crate::simd::*;

/// A row of vectors for each member, with 0 in the lanes past the last class.
#[derive(Clone, Copy)]
pub struct Hull<'a, S: Simd> {
    pub shape: Shape<Wide<S>>,
    pub vectors: &'a [Wide<S>],
}

impl<'a, S: Simd> Hull<'a, S> {
    pub fn new(simd: S, classes: usize, vectors: &'a [Wide<S>]) -> Self {
        let members = vectors.len() / classes.div_ceil(4);
        Self { shape: Shape::new(simd, members, classes, true), vectors }
    }

    #[inline(always)]
    pub fn row(&self, member: usize) -> &'a [Wide<S>] {
        &self.vectors[member * self.shape.depth..][..self.shape.depth]
    }

    /// Sets `out` to Σ_m `weights[m]` θ_m.
    #[inline(always)]
    pub fn mix(&self, weights: &[f64], out: &mut [Wide<S>], watch: &Watch) -> Outcome {
        out.fill(self.shape.all(0.0));
        for (member, &weight) in weights.iter().enumerate() {
            if weight != 0.0 {
                for (out, value) in out.iter_mut().zip(self.row(member)) {
                    *out = value.mul_add(weight, *out);
                }
                watch.tick(self.shape.depth)?;
            }
        }
        Ok(())
    }

    /// Sets `out[m]` to −θ_m · `row`.
    #[inline(always)]
    pub fn negated_products(&self, row: &[Wide<S>], out: &mut [f64], watch: &Watch) -> Outcome {
        for (member, out) in out.iter_mut().enumerate() {
            let mut sum = self.shape.all(0.0);
            for (value, &other) in self.row(member).iter().zip(row) {
                sum = value.mul_add(other, sum);
            }
            *out = -sum.total();
            watch.tick(row.len())?;
        }
        Ok(())
    }
}

impl<S: Simd> ExtractToken for Hull<'_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.shape.simd
    }
}
