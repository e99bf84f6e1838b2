//! The measures, each as a sum or difference of what one pass computes.

use crate::losses::LossSpec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Epistemic,
    AleatoricLower,
    AleatoricUpper,
    TotalLower,
    TotalUpper,
    BayesTotal,
    BayesAleatoric,
    BayesEpistemic,
    EntropyGap,
    EntropyMinusHartley,
    Hartley,
    HartleyError,
}

/// One result per instance.
#[derive(Clone, Debug)]
pub struct Column {
    pub measure: Measure,
    /// Not used by `Hartley` and `HartleyError`.
    pub loss: LossSpec,
    /// A factor on the result, which changes the base of a logarithm.
    pub scale: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Statistic {
    Divergence,
    LowestEntropy,
    HighestMemberEntropy,
    HighestHullEntropy,
    MeanEntropy,
    EntropyOfMean,
    Hartley,
    HartleyError,
}

impl Statistic {
    /// How many, from the first, belong to a loss.
    pub const OF_A_LOSS: usize = 6;

    pub fn is_of_a_loss(self) -> bool {
        (self as usize) < Self::OF_A_LOSS
    }
}

#[derive(Clone, Copy)]
pub(super) enum Formula {
    Just(Statistic),
    Sum(Statistic, Statistic),
    /// Never negative in exact arithmetic, so rounding is cut off at 0.
    Excess(Statistic, Statistic),
}

impl Formula {
    pub fn statistics(&self) -> [Statistic; 2] {
        match *self {
            Self::Just(a) => [a, a],
            Self::Sum(a, b) | Self::Excess(a, b) => [a, b],
        }
    }
}

impl Measure {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "epistemic" => Self::Epistemic,
            "aleatoric_lower" => Self::AleatoricLower,
            "aleatoric_upper" => Self::AleatoricUpper,
            "total_lower" => Self::TotalLower,
            "total_upper" => Self::TotalUpper,
            "bayes_total" => Self::BayesTotal,
            "bayes_aleatoric" => Self::BayesAleatoric,
            "bayes_epistemic" => Self::BayesEpistemic,
            "entropy_gap" => Self::EntropyGap,
            "entropy_minus_hartley" => Self::EntropyMinusHartley,
            "hartley" => Self::Hartley,
            "hartley_error" => Self::HartleyError,
            _ => return None,
        })
    }

    pub(super) fn formula(self, convex: bool) -> Formula {
        use {Formula::*, Statistic::*};
        let highest = if convex { HighestHullEntropy } else { HighestMemberEntropy };
        match self {
            Self::Epistemic => Just(Divergence),
            Self::AleatoricLower => Just(LowestEntropy),
            Self::AleatoricUpper => Just(highest),
            Self::TotalLower => Sum(LowestEntropy, Divergence),
            Self::TotalUpper => Sum(highest, Divergence),
            Self::BayesTotal => Just(EntropyOfMean),
            Self::BayesAleatoric => Just(MeanEntropy),
            Self::BayesEpistemic => Excess(EntropyOfMean, MeanEntropy),
            Self::EntropyGap => Excess(highest, LowestEntropy),
            Self::EntropyMinusHartley => Excess(HighestHullEntropy, Hartley),
            Self::Hartley => Just(Hartley),
            Self::HartleyError => Just(HartleyError),
        }
    }
}
