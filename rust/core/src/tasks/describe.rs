//! The members' probabilities as the measures see them, and summaries over the members.

use std::ops::Range;

use super::each::{PerInstance, Visit, each_instance};
use crate::input::Sets;
use crate::runtime::{Control, Findings, Outcome};
use crate::simd::Simd;
use crate::tile::Instance;

#[derive(Clone, Copy, Debug)]
pub enum Summary {
    /// Members by classes.
    Probabilities,
    /// A value per class.
    Mean,
    /// Each class's lower probability, then each one's upper.
    Bounds,
}

pub fn describe(
    sets: &Sets,
    summary: Summary,
    instances: Range<usize>,
    out: &mut [f64],
    control: &Control,
) -> Outcome<Findings> {
    each_instance(sets, instances, &summary, out, control)
}

impl PerInstance for Summary {
    type Value = f64;
    type State<S: Simd> = ();

    const BLANK: f64 = f64::NAN;

    fn start<S: Simd>(&self, _: &Instance<S>) {}

    fn visit<S: Simd>(
        &self,
        _: &mut (),
        Visit { instance, watch, .. }: Visit<S>,
        out: &mut [f64],
    ) -> Outcome {
        let members = instance.matrix();
        match self {
            Self::Probabilities => {
                for (member, out) in out.chunks_exact_mut(members.columns).enumerate() {
                    out.copy_from_slice(members.row(member));
                    watch.tick(members.columns)?;
                }
            }
            Self::Mean => members.mean(out, watch)?,
            Self::Bounds => {
                let (lower, upper) = out.split_at_mut(members.columns);
                members.fold_columns(lower, f64::min, watch)?;
                members.fold_columns(upper, f64::max, watch)?;
            }
        }
        Ok(())
    }
}
