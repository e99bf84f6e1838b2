//! The losses. A new one is a file that implements [`Loss`] and a line in the list below.

mod brier;
mod costs;
mod log;
mod spherical;
mod zero_one;

pub use costs::{Costs, Payoffs};

use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::solvers::{Optimum, Solvers};
use crate::tile::{Instance, Shape, Tile};

macro_rules! losses {
    ($($name:literal => $new:expr,)*) => {
        pub const LOSS_NAMES: &[&str] = &[$($name),*];

        fn named<V: Vector>(name: &str, shape: &Shape<V>) -> Box<dyn Loss<V>> {
            match name {
                $($name => Box::new($new(shape)),)*
                _ => panic!("no loss is named {name}"),
            }
        }
    };
}

losses! {
    "log" => log::Log::new,
    "brier" => brier::Brier::new,
    "spherical" => spherical::Spherical::new,
    "zero_one" => zero_one::ZeroOne::new,
}

/// Which loss to use.
#[derive(Clone, Debug, PartialEq)]
pub enum LossSpec {
    /// One of [`LOSS_NAMES`].
    Named(&'static str),
    Costs(Costs),
}

impl LossSpec {
    pub(crate) fn needs_logs(&self) -> bool {
        *self == Self::Named("log")
    }

    /// Costs may be negative; the named losses are not.
    pub(crate) fn least_entropy(&self) -> f64 {
        if matches!(self, Self::Named(_)) { 0.0 } else { f64::NEG_INFINITY }
    }

    /// The loss on tiles of `shape`. Costs have none: they can cancel, so they need float64.
    pub(crate) fn on_tiles<V: Vector>(&self, shape: &Shape<V>) -> Option<Box<dyn Loss<V>>> {
        match self {
            Self::Named(name) => Some(named(name, shape)),
            Self::Costs(_) => None,
        }
    }

    pub(crate) fn on_instances<S: Simd>(&self, shape: &Shape<Wide<S>>) -> Box<dyn Loss<Wide<S>>> {
        match self {
            Self::Named(name) => named(name, shape),
            Self::Costs(costs) => Box::new(costs::Payoffs::new(Some(costs))),
        }
    }
}

/// Where in a credal set the divergence is largest.
pub struct Farthest {
    pub value: f64,
    pub truth: usize,
    /// A member, or else the mixture in the solvers' `choices.weights`.
    pub prediction: Option<usize>,
    pub action: Option<usize>,
    /// How much larger the true value could be.
    pub gap: f64,
}

/// A proper loss. Its first methods score a tile in vector lanes and name the instances that they
/// could not settle, a bit for each. The others solve one instance in float64.
pub trait Loss<V: Vector> {
    /// Each member's entropy.
    fn entropies(&mut self, tile: &Tile<V>, out: &mut [V], watch: &Watch) -> Outcome;

    /// Whether `epistemic` reads its `entropies`.
    fn epistemic_needs_entropies(&self) -> bool {
        true
    }

    /// The largest divergence, and the instances that need `farthest` instead.
    fn epistemic(
        &mut self,
        tile: &Tile<V>,
        entropies: &[V],
        hull: bool,
        watch: &Watch,
    ) -> Outcome<(V, u64)>;

    /// The instances in which a mixture may have more entropy than every member.
    fn peaks_between_members(
        &mut self,
        tile: &Tile<V>,
        entropies: &[V],
        watch: &Watch,
    ) -> Outcome<u64>;

    fn farthest(
        &mut self,
        instance: &Instance<V::Simd>,
        hull: bool,
        solvers: &mut Solvers<V::Simd>,
        watch: &Watch,
    ) -> Outcome<Farthest>;

    /// The highest entropy in the hull, where `start` is the member that comes closest.
    fn peak<'s>(
        &mut self,
        instance: &Instance<V::Simd>,
        start: usize,
        solvers: &'s mut Solvers<V::Simd>,
        watch: &Watch,
    ) -> Outcome<Optimum<'s>>;

    /// The class or action that this loss charges for a mixture of members, if it charges one.
    fn action(
        &mut self,
        _: &Instance<V::Simd>,
        _weights: &[f64],
        _: &Watch,
    ) -> Outcome<Option<usize>> {
        Ok(None)
    }
}

/// `farthest` for a loss whose divergence is largest at a pair of members.
fn farthest_pair<S: Simd>(
    instance: &Instance<S>,
    watch: &Watch,
    divergence: impl Fn(usize, usize) -> f64,
) -> Outcome<Farthest> {
    let mut best = Farthest { value: 0.0, truth: 0, prediction: Some(0), action: None, gap: 0.0 };
    for truth in 0..instance.shape.members {
        for prediction in 0..instance.shape.members {
            let value = divergence(truth, prediction);
            if value > best.value {
                best = Farthest { value, truth, prediction: Some(prediction), ..best };
            }
            watch.tick(instance.shape.classes)?;
        }
    }
    Ok(best)
}
