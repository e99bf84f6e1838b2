//! A few instances' predictions, checked and normalised, in vectors.
//!
//! Layout, number type, logits and smoothing end here.

mod normalise;
mod rows;
mod shape;

pub use rows::{Matrix, Rows};
pub use shape::Shape;

use crate::input::Sets;
use crate::runtime::{Outcome, Watch, filled};
use crate::simd::*;

pub struct Tile<V: Vector> {
    pub shape: Shape<V>,
    /// A row per member. Lanes past the last class hold 0.
    pub probabilities: Rows<V>,
    /// If asked for: ln θ = `logs` − the member's `log_offset`, or `logs` is `ZERO_LOG`. The two
    /// stay apart so that a probability near 1 keeps its tiny logarithm.
    pub logs: Rows<V>,
    pub log_offsets: Vec<V>,
    /// If not, no `logs` are `ZERO_LOG`.
    pub may_have_zeros: bool,
}

/// One instance in float64 with its classes in order, as the solvers take it.
pub type Instance<S> = Tile<Wide<S>>;

impl<V: Vector> Tile<V> {
    pub fn new(shape: Shape<V>, with_logs: bool, watch: &Watch) -> Outcome<Self> {
        let logged = if with_logs { shape.members } else { 0 };
        Ok(Self {
            shape,
            probabilities: Rows::new(shape.simd, shape.members, shape.depth, watch)?,
            logs: Rows::new(shape.simd, logged, shape.depth, watch)?,
            log_offsets: filled(shape.all(0.0), logged, watch)?,
            may_have_zeros: false,
        })
    }

    /// Reads up to `shape.instances()` instances, and gives a bit for each that is invalid.
    #[inline(always)]
    pub fn load(&mut self, sets: &Sets, instances: &[usize], watch: &Watch) -> Outcome<u64> {
        sets.gather(&self.shape, instances, &mut self.probabilities, watch)?;
        let invalid = normalise::normalise(self, &sets.options, watch)?;
        Ok(invalid & ((1 << instances.len()) - 1))
    }

    pub fn has_logs(&self) -> bool {
        !self.log_offsets.is_empty()
    }

    /// Brings the logs up to date with probabilities that were set by hand.
    pub fn refresh_logs(&mut self, watch: &Watch) -> Outcome {
        if self.has_logs() { normalise::refresh_logs(self, watch) } else { Ok(()) }
    }
}

impl<S: Simd> Instance<S> {
    pub fn for_instance(simd: S, sets: &Sets, with_logs: bool, watch: &Watch) -> Outcome<Self> {
        Self::new(Shape::new(simd, sets.members, sets.classes, true), with_logs, watch)
    }

    /// The probabilities, members by classes.
    pub fn matrix(&self) -> Matrix<'_> {
        self.probabilities.matrix(self.shape.classes)
    }

    /// ln θ for one member and class.
    pub fn log(&self, member: usize, class: usize) -> f64 {
        let log = self.logs.matrix(self.shape.classes).row(member)[class];
        if log == Wide::<S>::ZERO_LOG {
            f64::NEG_INFINITY
        } else {
            log - self.log_offsets[member][0]
        }
    }
}

impl<V: Vector> ExtractToken for Tile<V> {
    type S = V::Simd;

    #[inline(always)]
    fn token(&self) -> V::Simd {
        self.shape.simd
    }
}
