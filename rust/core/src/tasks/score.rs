//! Any number of measures from one pass over the data.

use std::ops::Range;

use fearless_simd::f64x8;

use super::each::note_invalid;
use super::measure::{Column, Formula, Statistic};
use super::scorer::{Lanes, Request, Scorer};
use crate::input::Sets;
use crate::kernels::hartley::{Hartley, HartleyMethod};
use crate::runtime::{Control, Findings, Outcome, Watch, chunks, run};
use crate::simd::*;
use crate::solvers::{Precision, Solvers};
use crate::tile::{Instance, Shape, Tile};

/// Fills one of `outputs` for each of `columns`. Masked and skipped instances get NaN.
pub fn score(
    sets: &Sets,
    columns: &[Column],
    hartley: HartleyMethod,
    outputs: Vec<&mut [f64]>,
    control: &Control,
) -> Outcome<Findings> {
    assert!(
        outputs.len() == columns.len() && outputs.iter().all(|out| out.len() == sets.instances)
    );
    control.level.dispatch(Pass { plan: Plan::new(sets, columns, hartley), outputs, control })
}

/// What the columns need, each thing once.
#[derive(Clone)]
struct Plan<'a> {
    sets: Sets<'a>,
    requests: Vec<Request>,
    hartley: Option<HartleyMethod>,
    /// For each column: its formula, which request serves it, and its scale.
    columns: Vec<(Formula, usize, f64)>,
}

impl<'a> Plan<'a> {
    fn new(sets: &Sets<'a>, columns: &[Column], hartley: HartleyMethod) -> Self {
        let mut plan =
            Self { sets: sets.clone(), requests: Vec::new(), hartley: None, columns: Vec::new() };
        for Column { measure, loss, scale } in columns {
            let formula = measure.formula(sets.options.convex);
            let known = plan.requests.iter().position(|request| request.loss == *loss);
            let position = known.unwrap_or(plan.requests.len());
            for statistic in formula.statistics() {
                if !statistic.is_of_a_loss() {
                    plan.hartley = Some(hartley);
                    continue;
                }
                if position == plan.requests.len() {
                    plan.requests.push(Request { loss: loss.clone(), wanted: Default::default() });
                }
                plan.requests[position].wanted[statistic as usize] = true;
            }
            plan.columns.push((formula, position, *scale));
        }
        plan
    }

    /// Arithmetic steps per instance, roughly.
    fn cost(&self) -> usize {
        let Sets { members, classes, .. } = self.sets;
        let solves = |request: &Request| request.wanted[Statistic::HighestHullEntropy as usize];
        let passes: usize =
            self.requests.iter().map(|r| 1 + members / 16 + 8 * usize::from(solves(r))).sum();
        let hartley = self.hartley.map_or(0, |method| method.cost(members, classes) / 8);
        (members * classes).saturating_mul(passes).saturating_add(hartley)
    }
}

struct Pass<'a> {
    plan: Plan<'a>,
    outputs: Vec<&'a mut [f64]>,
    control: &'a Control<'a>,
}

impl AtAnyLevel for Pass<'_> {
    type Output = Outcome<Findings>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        match self.plan.sets.suits_float32() {
            true => self.run_in::<Narrow<S>>(simd, Precision::Float32),
            false => self.run_in::<Wide<S>>(simd, Precision::Float64),
        }
    }
}

impl Pass<'_> {
    fn run_in<V: Vector>(self, simd: V::Simd, precision: Precision) -> Outcome<Findings> {
        let Self { plan, mut outputs, control } = self;
        let shape = Shape::<V>::fastest(simd, plan.sets.members, plan.sets.classes);
        let together = if plan.hartley.is_some() { V::LEN } else { shape.instances() };
        let length =
            control.chunk_length(plan.sets.instances, plan.cost()).next_multiple_of(together);
        let pieces = chunks(0..plan.sets.instances, length).map(|instances| {
            let front = outputs.iter_mut().filter_map(|out| out.split_off_mut(..instances.len()));
            let front: Vec<_> = front.collect();
            (instances, front)
        });
        let (sets, plan) = (&plan.sets, &plan);
        run(
            control,
            pieces,
            |watch| {
                Worker::new(
                    plan,
                    Shape::<V>::fastest(simd, sets.members, sets.classes),
                    precision,
                    watch,
                )
            },
            |worker, instances, mut outputs, findings, watch| {
                worker.score(simd, instances, &mut outputs, findings, watch)
            },
        )
    }
}

/// Most losses run on the tile. Costs run on each instance in float64.
enum Placed<V: Vector> {
    OnTile(Scorer<V>),
    OnInstance(Scorer<Wide<V::Simd>>),
}

/// One thread's scratch. It scores a batch of up to `V::LEN` instances at a time.
struct Worker<'a, V: Vector> {
    /// A copy: the caller's may share a cache line with scratch that the caller keeps writing.
    plan: Plan<'a>,
    tile: Tile<V>,
    /// Made when an instance first needs a solver.
    instance: Option<Instance<V::Simd>>,
    scorers: Vec<Placed<V>>,
    solvers: Solvers<V::Simd>,
    hartley: Option<Hartley<V>>,
    hartley_values: [Lanes; 2],
}

impl<'a, V: Vector> Worker<'a, V> {
    fn new(plan: &Plan<'a>, shape: Shape<V>, precision: Precision, watch: &Watch) -> Outcome<Self> {
        let convex = plan.sets.options.convex;
        let wide = Shape::new(shape.simd, shape.members, shape.classes, true);
        let place = |request: &Request| match request.loss.on_tiles(&shape) {
            Some(loss) => Scorer::new(loss, request, &shape, convex, watch).map(Placed::OnTile),
            None => Scorer::new(request.loss.on_instances(&wide), request, &wide, convex, watch)
                .map(Placed::OnInstance),
        };
        Ok(Self {
            plan: plan.clone(),
            tile: Tile::new(shape, plan.requests.iter().any(|r| r.loss.needs_logs()), watch)?,
            instance: None,
            scorers: plan.requests.iter().map(place).collect::<Outcome<_>>()?,
            solvers: Solvers::new(precision),
            hartley: plan.hartley.map(|method| Hartley::new(&shape, method, watch)).transpose()?,
            hartley_values: Default::default(),
        })
    }

    #[simd]
    fn score(
        &mut self,
        simd: V::Simd,
        instances: Range<usize>,
        outputs: &mut [&mut [f64]],
        findings: &mut Findings,
        watch: &Watch,
    ) -> Outcome {
        if self.plan.sets.is_masked() {
            outputs.iter_mut().for_each(|out| out.fill(f64::NAN));
        }
        let start = instances.start;
        let mut remaining = instances;
        loop {
            let mut batch = [0; MAX_LANES];
            let count = self.plan.sets.take_included(&mut remaining, &mut batch[..V::LEN]);
            if count == 0 {
                return Ok(());
            }
            let (batch, per_tile) = (&batch[..count], self.tile.shape.instances());
            let mut invalid = 0;
            let mut first = 0;
            while first < count {
                let instances = &batch[first..count.min(first + per_tile)];
                invalid |= self.score_tile(instances, first, findings, watch)? << first;
                first += per_tile;
            }
            if let Some(hartley) = &mut self.hartley {
                self.hartley_values = hartley.evaluate(simd, watch)?;
            }
            self.write(batch, start, invalid, outputs);
        }
    }

    /// Scores the instances that take the batch's lanes from `first` on; gives the invalid ones.
    #[inline(always)]
    fn score_tile(
        &mut self,
        instances: &[usize],
        first: usize,
        findings: &mut Findings,
        watch: &Watch,
    ) -> Outcome<u64> {
        let sets = &self.plan.sets;
        let invalid = self.tile.load(sets, instances, watch)?;
        for lane in lanes_of(invalid) {
            note_invalid(sets, instances[lane], findings)?;
        }
        let valid = !invalid & ((1 << instances.len()) - 1);
        let (mut open, mut infinite) = (0, 0);
        for scorer in &mut self.scorers {
            match scorer {
                Placed::OnTile(scorer) => {
                    open |= scorer.scan(&self.tile, first, watch)?;
                    infinite |= scorer.infinite;
                }
                Placed::OnInstance(_) => open = u64::MAX,
            }
        }
        findings.infinite += (infinite & valid).count_ones() as usize;
        if let Some(hartley) = &mut self.hartley {
            hartley.collect(&self.tile, first, watch)?;
        }
        for lane in lanes_of(open & valid) {
            findings.note_gap(self.solve(instances[lane], first, lane, watch)?);
        }
        Ok(invalid)
    }

    /// Reads an instance again, in float64, and settles what the lanes left open.
    fn solve(&mut self, index: usize, first: usize, lane: usize, watch: &Watch) -> Outcome<f64> {
        let instance = match &mut self.instance {
            Some(instance) => instance,
            slot => slot.insert(Instance::for_instance(
                self.tile.shape.simd,
                &self.plan.sets,
                false,
                watch,
            )?),
        };
        instance.load(&self.plan.sets, &[index], watch)?;
        self.solvers.next_instance();
        let mut gap: f64 = 0.0;
        for scorer in &mut self.scorers {
            gap = gap.max(match scorer {
                Placed::OnTile(scorer) => {
                    scorer.solve(instance, (first, lane), &mut self.solvers, watch)?
                }
                Placed::OnInstance(scorer) => {
                    scorer.scan(instance, first + lane, watch)?;
                    scorer.solve(instance, (first + lane, 0), &mut self.solvers, watch)?
                }
            });
        }
        Ok(gap)
    }

    #[inline(always)]
    fn statistic(&self, request: usize, statistic: Statistic) -> &Lanes {
        if !statistic.is_of_a_loss() {
            return &self.hartley_values[statistic as usize - Statistic::OF_A_LOSS];
        }
        match &self.scorers[request] {
            Placed::OnTile(scorer) => &scorer.values[statistic as usize],
            Placed::OnInstance(scorer) => &scorer.values[statistic as usize],
        }
    }

    /// Writes a batch's results to outputs that begin at instance `start`.
    #[inline(always)]
    fn write(&self, batch: &[usize], start: usize, invalid: u64, outputs: &mut [&mut [f64]]) {
        let unbroken =
            batch.len() == V::LEN && batch[V::LEN - 1] - batch[0] < V::LEN && invalid == 0;
        for ((formula, request, scale), out) in self.plan.columns.iter().zip(outputs) {
            let [a, b] = formula.statistics();
            let (a, b) = (self.statistic(*request, a), self.statistic(*request, b));
            let simd = self.tile.shape.simd;
            let (a, b) = (f64x8::load_array_ref(simd, a), f64x8::load_array_ref(simd, b));
            let values = match formula {
                Formula::Just(_) => a,
                Formula::Sum(..) => a + b,
                Formula::Excess(..) => (a - b).max(0.0),
            } * *scale;
            if unbroken {
                out[batch[0] - start..][..V::LEN].copy_from_slice(&values.as_slice()[..V::LEN]);
            } else {
                for (lane, instance) in batch.iter().enumerate() {
                    out[instance - start] =
                        if invalid >> lane & 1 == 1 { f64::NAN } else { values[lane] };
                }
            }
        }
    }
}
