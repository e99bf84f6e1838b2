//! One loss's statistics for a group of instances: first in vector lanes, then by the solvers.

use super::case::Case;
use super::kernels::sums::{lead, mean};
use super::losses::{Entropies, LossKernels};
use super::tile::Tile;
use crate::lanes::{Shape, highest, largest, smallest};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::tasks::Statistic::{self, *};
use crate::tasks::{Need, Plan, Statistics};

/// What the lanes found in a tile, with a bit for each of its instances.
#[derive(Clone, Copy, Default)]
pub struct Scan {
    pub infinite: u64,
    /// These need a solver.
    pub open_divergence: u64,
    pub open_peak: u64,
    /// The members of highest entropy.
    starts: [usize; MAX_LANES],
}

pub struct Evaluator<V: Vector> {
    kernels: Box<dyn LossKernels<V>>,
    need: Need,
    /// The need's position in the plan.
    position: usize,
    convex: bool,
    needs_entropies: bool,
    entropies: Entropies<V>,
    /// A tile whose one member is the mean, and its entropy.
    mean: Option<(Tile<V>, Entropies<V>)>,
}

impl<V: Vector> Evaluator<V> {
    pub fn new(
        kernels: Box<dyn LossKernels<V>>,
        plan: &Plan,
        position: usize,
        shape: &Shape<V>,
        watch: &Watch,
    ) -> Outcome<Self> {
        let need = plan.needs[position].clone();
        let wants_any = |statistics: &[Statistic]| statistics.iter().any(|&s| need.wants(s));
        let single = Shape::new(shape.simd, 1, shape.classes, shape.across_classes);
        let mean =
            || Ok((Tile::new(single, need.loss.needs_logs(), watch)?, Entropies::new(&single)));
        let of_entropies =
            [LowestEntropy, HighestMemberEntropy, HighestHullEntropy, MeanEntropy, EntropyOfMean];
        Ok(Self {
            needs_entropies: kernels.epistemic_needs_entropies() || wants_any(&of_entropies),
            kernels,
            position,
            convex: plan.batch.settings.convex,
            entropies: Entropies::new(shape),
            mean: wants_any(&[EntropyOfMean, Margin]).then(mean).transpose()?,
            need,
        })
    }

    /// Scores a tile whose instances take the slots from `first` on.
    #[simd]
    pub fn scan(
        &mut self,
        tile: &Tile<V>,
        first: usize,
        statistics: &mut Statistics,
        watch: &Watch,
    ) -> Outcome<Scan> {
        let Self { kernels, need, entropies, .. } = self;
        let (shape, mut scan) = (&tile.shape, Scan::default());
        let mut out = Sink { statistics, need: self.position, first, shape };
        if self.needs_entropies {
            kernels.entropies(tile, entropies, watch)?;
        }
        if need.wants(Divergence) {
            let (value, open) = kernels.epistemic(tile, entropies, self.convex, watch)?;
            out.store(Divergence, value);
            scan.open_divergence = open;
            scan.infinite = value.simd_eq(shape.all(f64::INFINITY)).to_bitmask();
        }
        let floor = shape.all(need.loss.least_entropy());
        if need.wants(LowestEntropy) {
            out.store(LowestEntropy, smallest(&entropies.values).max(floor));
        }
        for statistic in [HighestMemberEntropy, HighestHullEntropy] {
            if need.wants(statistic) {
                out.store(statistic, largest(&entropies.values).max(floor));
            }
        }
        if need.wants(HighestHullEntropy) {
            scan.open_peak = kernels.peaks_between_members(tile, entropies, watch)?;
            scan.starts = highest(&entropies.values, 0..shape.members);
        }
        if need.wants(MeanEntropy) || self.mean.is_some() {
            self.scan_means(tile, out, watch)?;
        }
        Ok(scan)
    }

    #[simd]
    fn scan_means(&mut self, tile: &Tile<V>, mut out: Sink<V>, watch: &Watch) -> Outcome {
        let (shape, entropies) = (&tile.shape, &self.entropies.values);
        let [excess] = inlined!(shape.sums::<1>(shape.members, 1, |sum, member| {
            sum[0] += entropies[member] - entropies[0];
        }));
        let floor = shape.all(self.need.loss.least_entropy());
        let average = (entropies[0] + excess / shape.all(shape.members as f64)).max(floor);
        out.store(MeanEntropy, average);
        if let Some((mean_tile, entropy)) = &mut self.mean {
            let row = mean_tile.probabilities.row_mut(0);
            let differ = mean(shape, &tile.probabilities, row, watch)?;
            if self.need.wants(Margin) {
                out.store(Margin, shape.all(1.0) - lead(shape, row));
            }
            mean_tile.refresh_logs(watch)?;
            self.kernels.entropies(mean_tile, entropy, watch)?;
            out.store(EntropyOfMean, differ.select(entropy.values[0].max(average), average));
        }
        Ok(())
    }

    /// Settles what `scan` left open in `lane`, for the instance in `slot`. Gives any open gap.
    pub fn solve(
        &mut self,
        case: &mut Case<V::Simd>,
        (scan, lane): (&Scan, usize),
        (statistics, slot): (&mut Statistics, usize),
        watch: &Watch,
    ) -> Outcome<f64> {
        let mut gap = 0.0;
        if scan.open_divergence >> lane & 1 == 1 {
            let farthest = self.kernels.farthest(case, self.convex, watch)?;
            statistics.of(self.position, Divergence)[slot] = farthest.value;
            gap = farthest.gap;
        }
        if scan.open_peak >> lane & 1 == 1 {
            let peak = self.kernels.peak(case, scan.starts[lane], watch)?;
            let value = &mut statistics.of(self.position, HighestHullEntropy)[slot];
            *value = value.max(peak.value);
            gap = gap.max(peak.open_gap());
        }
        Ok(gap)
    }
}

/// Where one need's statistics of a tile go.
struct Sink<'a, V: Vector> {
    statistics: &'a mut Statistics,
    need: usize,
    first: usize,
    shape: &'a Shape<V>,
}

impl<V: Vector> Sink<'_, V> {
    #[inline(always)]
    fn store(&mut self, statistic: Statistic, value: V) {
        let slots = &mut self.statistics.of(self.need, statistic)[self.first..];
        if self.shape.across_classes {
            slots[0] = value.lane(0);
        } else {
            slots[..V::LEN].copy_from_slice(&value.lanes()[..V::LEN]);
        }
    }
}
