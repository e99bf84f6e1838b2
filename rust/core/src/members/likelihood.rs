//! Each member's log-likelihood of the true labels.

use super::tile::Instance;
use crate::input::Batch;
use crate::runtime::{Outcome, Watch};
use crate::simd::Simd;
use crate::tasks::{Summand, Visit};

pub struct Labels<'a>(pub &'a [i64]);

impl Summand for Labels<'_> {
    type State<S: Simd> = Instance<S>;

    fn start<S: Simd>(&self, simd: S, batch: &Batch, watch: &Watch) -> Outcome<Instance<S>> {
        Instance::for_instance(simd, batch, true, watch)
    }

    fn add<S: Simd>(&self, instance: &mut Instance<S>, visit: Visit, sums: &mut [f64]) -> Outcome {
        instance.load_one(visit.batch, visit.index, visit.watch)?;
        for (member, sum) in sums.iter_mut().enumerate() {
            *sum += instance.log(member, self.0[visit.index] as usize).min(0.0);
        }
        Ok(())
    }
}
