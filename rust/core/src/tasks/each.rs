//! The pass for tasks that take one instance at a time, in float64.

use std::ops::Range;

use crate::input::Sets;
use crate::runtime::{Control, Findings, Outcome, Stop, Watch, chunks, run};
use crate::simd::*;
use crate::tile::Instance;

/// Counts an invalid instance, or stops at it.
pub fn note_invalid(sets: &Sets, instance: usize, findings: &mut Findings) -> Outcome {
    findings.invalid += 1;
    if sets.options.skip_invalid { Ok(()) } else { Err(Stop::Invalid(instance)) }
}

/// Work that gives each instance a row of results.
pub trait PerInstance: Sync {
    type Value: Copy + Send + Sync;
    /// One thread's scratch.
    type State<S: Simd>;

    /// What masked and skipped instances get.
    const BLANK: Self::Value;

    fn needs_logs(&self) -> bool {
        false
    }

    fn start<S: Simd>(&self, instance: &Instance<S>) -> Self::State<S>;

    fn visit<S: Simd>(
        &self,
        state: &mut Self::State<S>,
        visit: Visit<S>,
        out: &mut [Self::Value],
    ) -> Outcome;
}

pub struct Visit<'a, S: Simd> {
    pub index: usize,
    pub instance: &'a Instance<S>,
    pub findings: &'a mut Findings,
    pub watch: &'a Watch<'a>,
}

/// Reads the instance at `index`, and says whether it is there to be used.
pub fn load<S: Simd>(
    instance: &mut Instance<S>,
    sets: &Sets,
    index: usize,
    findings: &mut Findings,
    watch: &Watch,
) -> Outcome<bool> {
    if !sets.includes(index) {
        return watch.tick(1).map(|()| false);
    }
    if instance.load(sets, &[index], watch)? != 0 {
        return note_invalid(sets, index, findings).map(|()| false);
    }
    Ok(true)
}

/// Runs `task` on `instances`, each of which has an equal share of `out`.
pub fn each_instance<T: PerInstance>(
    sets: &Sets,
    instances: Range<usize>,
    task: &T,
    out: &mut [T::Value],
    control: &Control,
) -> Outcome<Findings> {
    if instances.is_empty() {
        return Ok(Findings::default());
    }
    control.level.dispatch(Pass { sets, instances, task, out, control })
}

struct Pass<'a, T: PerInstance> {
    sets: &'a Sets<'a>,
    instances: Range<usize>,
    task: &'a T,
    out: &'a mut [T::Value],
    control: &'a Control<'a>,
}

impl<T: PerInstance> AtAnyLevel for Pass<'_, T> {
    type Output = Outcome<Findings>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { sets, instances, task, out, control } = self;
        let width = out.len() / instances.len();
        let length = control.chunk_length(instances.len(), 8 * sets.members * sets.classes);
        run(
            control,
            chunks(instances, length).zip(out.chunks_mut(length * width)),
            |watch| {
                let instance = Instance::for_instance(simd, sets, task.needs_logs(), watch)?;
                Ok((task.start(&instance), instance))
            },
            |(state, instance), indices, out, findings, watch| {
                for (index, out) in indices.zip(out.chunks_exact_mut(width)) {
                    if load(instance, sets, index, findings, watch)? {
                        task.visit(state, Visit { index, instance, findings, watch }, out)?;
                    } else {
                        out.fill(T::BLANK);
                    }
                }
                Ok(())
            },
        )
    }
}
