//! One loss's statistics for a batch of instances: first in vector lanes, then by the solvers.

use super::measure::Statistic::{self, *};
use crate::kernels::members::{highest, largest, mean, smallest};
use crate::losses::{Loss, LossSpec};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::solvers::Solvers;
use crate::tile::{Instance, Shape, Tile};

/// A value for each instance of a batch.
pub type Lanes = [f64; MAX_LANES];

/// A loss, and what is wanted of it.
#[derive(Clone)]
pub struct Request {
    pub loss: LossSpec,
    pub wanted: [bool; Statistic::OF_A_LOSS],
}

pub struct Scorer<V: Vector> {
    pub values: [Lanes; Statistic::OF_A_LOSS],
    /// The last tile's instances of infinite divergence, a bit each.
    pub infinite: u64,
    loss: Box<dyn Loss<V>>,
    wanted: [bool; Statistic::OF_A_LOSS],
    convex: bool,
    needs_entropies: bool,
    /// What entropy cannot lie below, whatever rounding says.
    least_entropy: f64,
    entropies: Vec<V>,
    /// A tile whose one member is the mean.
    mean: Option<Tile<V>>,
    /// The last tile's instances that need a solver, a bit each, and where to start it.
    open_divergence: u64,
    open_peak: u64,
    starts: [usize; MAX_LANES],
}

impl<V: Vector> Scorer<V> {
    pub fn new(
        loss: Box<dyn Loss<V>>,
        request: &Request,
        shape: &Shape<V>,
        convex: bool,
        watch: &Watch,
    ) -> Outcome<Self> {
        let wanted = request.wanted;
        let one_member = Shape::new(shape.simd, 1, shape.classes, shape.across_classes);
        let mean = || Tile::new(one_member, request.loss.needs_logs(), watch);
        Ok(Self {
            values: Default::default(),
            infinite: 0,
            needs_entropies: loss.epistemic_needs_entropies() || wanted[1..].contains(&true),
            loss,
            wanted,
            convex,
            least_entropy: request.loss.least_entropy(),
            entropies: vec![shape.all(0.0); shape.members],
            mean: wanted[EntropyOfMean as usize].then(mean).transpose()?,
            open_divergence: 0,
            open_peak: 0,
            starts: [0; MAX_LANES],
        })
    }

    fn wants(&self, statistic: Statistic) -> bool {
        self.wanted[statistic as usize]
    }

    /// Scores a tile whose instances take the batch's lanes from `first` on. Gives those that
    /// still need [`Self::solve`], counted from the tile's first.
    #[simd]
    pub fn scan(&mut self, tile: &Tile<V>, first: usize, watch: &Watch) -> Outcome<u64> {
        let shape = &tile.shape;
        if self.needs_entropies {
            self.loss.entropies(tile, &mut self.entropies, watch)?;
        }
        if self.wants(Divergence) {
            let (value, open) = self.loss.epistemic(tile, &self.entropies, self.convex, watch)?;
            self.store(shape, Divergence, first, value);
            self.open_divergence = open;
            self.infinite = value.simd_eq(shape.all(f64::INFINITY)).to_bitmask();
        }
        let floor = shape.all(self.least_entropy);
        if self.wants(LowestEntropy) {
            self.store(shape, LowestEntropy, first, smallest(&self.entropies).max(floor));
        }
        for statistic in [HighestMemberEntropy, HighestHullEntropy] {
            if self.wants(statistic) {
                self.store(shape, statistic, first, largest(&self.entropies).max(floor));
            }
        }
        if self.wants(HighestHullEntropy) {
            self.open_peak = self.loss.peaks_between_members(tile, &self.entropies, watch)?;
            self.starts = highest(&self.entropies, 0..shape.members);
        }
        if self.wants(MeanEntropy) || self.wants(EntropyOfMean) {
            self.scan_means(tile, first, watch)?;
        }
        Ok(self.open_divergence | self.open_peak)
    }

    #[simd]
    fn scan_means(&mut self, tile: &Tile<V>, first: usize, watch: &Watch) -> Outcome {
        let shape = &tile.shape;
        let base = self.entropies[0];
        let [excess] = inlined!(shape.sums::<1>(shape.members, 1, |sum, member| {
            sum[0] += self.entropies[member] - base;
        }));
        let average =
            (base + excess / shape.all(shape.members as f64)).max(shape.all(self.least_entropy));
        self.store(shape, MeanEntropy, first, average);
        if let Some(mean_tile) = &mut self.mean {
            let differ =
                mean(shape, &tile.probabilities, mean_tile.probabilities.row_mut(0), watch)?;
            mean_tile.refresh_logs(watch)?;
            let mut entropy = [base];
            self.loss.entropies(mean_tile, &mut entropy, watch)?;
            self.store(
                shape,
                EntropyOfMean,
                first,
                differ.select(entropy[0].max(average), average),
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn store(&mut self, shape: &Shape<V>, statistic: Statistic, first: usize, value: V) {
        let lanes = &mut self.values[statistic as usize];
        if shape.across_classes {
            lanes[first] = value.lane(0);
        } else {
            *lanes = value.lanes();
        }
    }

    /// Settles the instance in `lane` of the tile that began at `first`, and gives any open gap.
    pub fn solve(
        &mut self,
        instance: &Instance<V::Simd>,
        (first, lane): (usize, usize),
        solvers: &mut Solvers<V::Simd>,
        watch: &Watch,
    ) -> Outcome<f64> {
        let mut gap = 0.0;
        if self.open_divergence >> lane & 1 == 1 {
            let farthest = self.loss.farthest(instance, self.convex, solvers, watch)?;
            self.values[Divergence as usize][first + lane] = farthest.value;
            gap = farthest.gap;
        }
        if self.open_peak >> lane & 1 == 1 {
            let peak = self.loss.peak(instance, self.starts[lane], solvers, watch)?;
            let value = &mut self.values[HighestHullEntropy as usize][first + lane];
            *value = value.max(peak.value);
            gap = gap.max(peak.open_gap());
        }
        Ok(gap)
    }
}
