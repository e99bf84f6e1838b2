//! The statistics of a group of instances, a tile at a time.

use super::Members;
use super::case::{Case, Solvers};
use super::evaluator::{Evaluator, Scan};
use super::hartley::Hartley;
use super::losses;
use super::tile::{Instance, Tile};
use crate::input::{Batch, NumberType};
use crate::lanes::Shape;
use crate::runtime::{Findings, Outcome, Watch};
use crate::simd::*;
use crate::solvers::Precision;
use crate::tasks::{Need, Plan, Scoring, Statistic, Statistics, Worker};

impl Scoring for Members {
    type Narrow<S: Simd> = Tiles<Narrow<S>>;
    type Wide<S: Simd> = Tiles<Wide<S>>;

    fn cost(plan: &Plan) -> usize {
        let Batch { rows: members, classes, .. } = plan.batch;
        let solves = |need: &Need| usize::from(need.wants(Statistic::HighestHullEntropy));
        let passes: usize = plan.needs.iter().map(|need| 1 + members / 16 + 8 * solves(need)).sum();
        let hartley = plan.hartley.map_or(0, |method| method.cost(members, classes) / 8);
        (members * classes).saturating_mul(passes).saturating_add(hartley)
    }

    fn together(plan: &Plan) -> usize {
        let alone = runs_across_classes(plan.batch.rows, plan.batch.classes);
        if alone && plan.hartley.is_none() { 1 } else { MAX_LANES }
    }
}

/// The faster layout, by measurement: folding short rows costs much, and so does a tile that
/// outgrows the cache. It never depends on the batch, so neither do a row's bits.
fn runs_across_classes(members: usize, classes: usize) -> bool {
    classes > 256 || classes > 48 && members * classes > 8192
}

/// Most losses run on the tile. Costs run on each instance in float64.
enum Placed<V: Vector> {
    OnTile(Evaluator<V>, Scan),
    OnInstance(Evaluator<Wide<V::Simd>>),
}

pub struct Tiles<V: Vector> {
    tile: Tile<V>,
    /// Made when an instance first needs a solver.
    instance: Option<Instance<V::Simd>>,
    evaluators: Vec<Placed<V>>,
    solvers: Solvers<V::Simd>,
    hartley: Option<Hartley<V>>,
}

impl<V: Vector> Worker<V::Simd> for Tiles<V> {
    fn new(simd: V::Simd, plan: &Plan, watch: &Watch) -> Outcome<Self> {
        let Batch { rows: members, classes, .. } = plan.batch;
        let shape = Shape::new(simd, members, classes, runs_across_classes(members, classes));
        let wide = Shape::new(simd, members, classes, true);
        let place = |(position, need): (usize, &Need)| match losses::on_tiles(&need.loss) {
            Some(kernels) => Evaluator::new(kernels, plan, position, &shape, watch)
                .map(|evaluator| Placed::OnTile(evaluator, Scan::default())),
            None => Evaluator::new(losses::on_instances(&need.loss), plan, position, &wide, watch)
                .map(Placed::OnInstance),
        };
        let narrow = V::TYPE == NumberType::F32;
        Ok(Self {
            tile: Tile::new(shape, plan.needs.iter().any(|need| need.loss.needs_logs()), watch)?,
            instance: None,
            evaluators: plan.needs.iter().enumerate().map(place).collect::<Outcome<_>>()?,
            solvers: Solvers::new(if narrow { Precision::Float32 } else { Precision::Float64 }),
            hartley: plan.hartley.map(|method| Hartley::new(&shape, method, watch)).transpose()?,
        })
    }

    fn score(
        &mut self,
        plan: &Plan,
        instances: &[usize],
        statistics: &mut Statistics,
        findings: &mut Findings,
        watch: &Watch,
    ) -> Outcome<u64> {
        let (per_tile, mut invalid, mut first) = (self.tile.shape.instances(), 0, 0);
        while first < instances.len() {
            let end = instances.len().min(first + per_tile);
            let tile = (&instances[first..end], first);
            invalid |= self.score_tile(&plan.batch, tile, statistics, findings, watch)? << first;
            if let Some(hartley) = &mut self.hartley {
                let lane = first % V::LEN;
                hartley.collect(&self.tile, lane, watch)?;
                if end % V::LEN == 0 || end == instances.len() {
                    let [values, errors] = hartley.evaluate(self.tile.shape.simd, watch)?;
                    let slots = first - lane..end;
                    statistics.hartley[slots.clone()].copy_from_slice(&values[..slots.len()]);
                    statistics.hartley_error[slots.clone()].copy_from_slice(&errors[..slots.len()]);
                }
            }
            first = end;
        }
        Ok(invalid)
    }
}

impl<V: Vector> Tiles<V> {
    /// Scores the instances that take the slots from `first` on, and gives the invalid ones.
    #[inline(always)]
    fn score_tile(
        &mut self,
        batch: &Batch,
        (instances, first): (&[usize], usize),
        statistics: &mut Statistics,
        findings: &mut Findings,
        watch: &Watch,
    ) -> Outcome<u64> {
        let invalid = self.tile.load(batch, instances, watch)?;
        let valid = !invalid & ((1 << instances.len()) - 1);
        let (mut open, mut infinite) = (0, 0);
        for placed in &mut self.evaluators {
            match placed {
                Placed::OnTile(evaluator, scan) => {
                    *scan = evaluator.scan(&self.tile, first, statistics, watch)?;
                    open |= scan.open_divergence | scan.open_peak;
                    infinite |= scan.infinite;
                }
                Placed::OnInstance(_) => open = u64::MAX,
            }
        }
        findings.infinite += (infinite & valid).count_ones() as usize;
        for lane in lanes_of(open & valid) {
            findings.note_gap(self.solve(
                batch,
                instances[lane],
                (first, lane),
                statistics,
                watch,
            )?);
        }
        Ok(invalid)
    }

    /// Reads an instance again, in float64, and settles what the lanes left open.
    fn solve(
        &mut self,
        batch: &Batch,
        index: usize,
        (first, lane): (usize, usize),
        statistics: &mut Statistics,
        watch: &Watch,
    ) -> Outcome<f64> {
        let instance = match &mut self.instance {
            Some(instance) => instance,
            slot => slot.insert(Instance::for_instance(self.tile.shape.simd, batch, false, watch)?),
        };
        instance.load(batch, &[index], watch)?;
        let (mut case, slot) = (Case::new(instance, &mut self.solvers), first + lane);
        let mut gap: f64 = 0.0;
        for placed in &mut self.evaluators {
            gap = gap.max(match placed {
                Placed::OnTile(evaluator, scan) => {
                    evaluator.solve(&mut case, (scan, lane), (statistics, slot), watch)?
                }
                Placed::OnInstance(evaluator) => {
                    let scan = evaluator.scan(case.instance, slot, statistics, watch)?;
                    evaluator.solve(&mut case, (&scan, 0), (statistics, slot), watch)?
                }
            });
        }
        Ok(gap)
    }
}
