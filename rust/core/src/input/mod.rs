//! Describes predictions where they lie in memory, and reads them into vectors.

mod block;
mod element;
mod gather;

use std::ops::Range;

pub use block::Block;
pub use element::{Element, Kind};

/// What the numbers mean.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub logits: bool,
    /// Each prediction is one number, for class 1 of two.
    pub binary: bool,
    /// The credal set is the members' convex hull, not the members alone.
    pub convex: bool,
    pub smoothing: f64,
    /// How far from 1 a row of probabilities may sum.
    pub tolerance: f64,
    /// An invalid instance is counted and skipped, not an error.
    pub skip_invalid: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            logits: false,
            binary: false,
            convex: true,
            smoothing: 0.0,
            tolerance: 0.01,
            skip_invalid: false,
        }
    }
}

/// A batch of credal sets.
#[derive(Clone)]
pub struct Sets<'a> {
    blocks: Vec<Block<'a>>,
    mask: Option<&'a [u8]>,
    pub(crate) options: Options,
    pub(crate) instances: usize,
    pub(crate) members: usize,
    pub(crate) classes: usize,
}

impl<'a> Sets<'a> {
    /// The members of all `blocks`, in order. Instances where `mask` is 0 are never read.
    ///
    /// # Panics
    /// If there is no member or no class, or the blocks and the mask disagree on their shape.
    pub fn new(mut blocks: Vec<Block<'a>>, mask: Option<&'a [u8]>, options: Options) -> Self {
        if options.binary {
            blocks.iter_mut().for_each(Block::repeat_only_class);
        }
        let (instances, classes) = (blocks[0].instances(), blocks[0].classes.length);
        let members = blocks.iter().map(|block| block.members.length).sum();
        assert!(members > 0 && classes > 0);
        // Reading relies on this for memory safety.
        assert!(blocks.iter().all(|b| (b.instances(), b.classes.length) == (instances, classes)));
        assert!(mask.is_none_or(|mask| mask.len() == instances));
        Self { blocks, mask, options, instances, members, classes }
    }

    pub fn members(&self) -> usize {
        self.members
    }

    pub fn classes(&self) -> usize {
        self.classes
    }

    pub(crate) fn is_masked(&self) -> bool {
        self.mask.is_some()
    }

    #[inline(always)]
    pub(crate) fn includes(&self, instance: usize) -> bool {
        self.mask.is_none_or(|mask| mask[instance] != 0)
    }

    /// Moves the first instances that are not masked from `remaining` into `batch`; counts them.
    #[inline(always)]
    pub(crate) fn take_included(&self, remaining: &mut Range<usize>, batch: &mut [usize]) -> usize {
        if self.mask.is_none() && remaining.len() >= batch.len() {
            for (lane, instance) in batch.iter_mut().enumerate() {
                *instance = remaining.start + lane;
            }
            remaining.start += batch.len();
            return batch.len();
        }
        let included = remaining.filter(|&instance| self.includes(instance));
        batch.iter_mut().zip(included).map(|(slot, instance)| *slot = instance).count()
    }

    /// Whether float32 arithmetic keeps the accuracy promised for this input. Counts and minute
    /// smoothing can leave its range.
    pub(crate) fn suits_float32(&self) -> bool {
        let Options { logits, tolerance, smoothing, .. } = self.options;
        self.blocks.iter().all(|block| block.element.kind.is_narrow_float())
            && (logits || tolerance <= 0.5)
            && (smoothing == 0.0 || smoothing > 1e-25)
    }
}
