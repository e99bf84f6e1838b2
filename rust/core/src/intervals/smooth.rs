//! The entropy and divergence of single points, under the losses that charge no action.

use super::row::Row;
use super::sharpest::Term;
use crate::simd::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Smooth {
    Log,
    Brier,
    Spherical,
}

impl Smooth {
    /// The entropy falls as the sum of this over the classes rises.
    pub fn term(self) -> Term {
        if self == Self::Log { Term::Log } else { Term::Square }
    }

    pub fn entropy<S: Simd>(self, simd: S, point: &Row) -> f64 {
        self.entropy_at(sum_of_terms(simd, self.term(), point)).max(0.0)
    }

    /// How far the entropy would lie below `entropy` if the sum of terms were larger by `gap`.
    pub fn entropy_gap(self, entropy: f64, gap: f64) -> f64 {
        if self == Self::Spherical { 0.5 * gap / (1.0 - entropy) } else { gap }
    }

    fn entropy_at(self, sum: f64) -> f64 {
        match self {
            Self::Log => 0.0 - sum,
            Self::Brier => 1.0 - sum,
            Self::Spherical => 1.0 - sum.sqrt(),
        }
    }

    /// Each is a sum of terms that are not negative, so a small divergence keeps its digits.
    pub fn divergence(self, truth: &[f64], prediction: &[f64]) -> f64 {
        let pairs = truth.iter().zip(prediction);
        let norm = |point: &[f64]| point.iter().map(|p| p * p).sum::<f64>().sqrt();
        let sum = match self {
            Self::Log => {
                let term = |(&p, &q): (&f64, &f64)| {
                    if p > 0.0 { p * (p.ln() - q.ln()) + (q - p) } else { q }
                };
                pairs.filter(|(p, q)| p != q).map(term).sum()
            }
            Self::Brier => pairs.map(|(p, q)| (p - q).powi(2)).sum(),
            Self::Spherical => {
                let (own, other) = (norm(truth), norm(prediction));
                0.5 * own * pairs.map(|(p, q)| (p / own - q / other).powi(2)).sum::<f64>()
            }
        };
        if sum > 0.0 { sum } else { 0.0 }
    }
}

#[simd]
fn sum_of_terms<S: Simd>(simd: S, term: Term, point: &Row) -> f64 {
    let mut sum = Wide::all(simd, 0.0);
    for d in 0..point.depth() {
        sum += term.of(point.load(simd, d));
    }
    sum.reduce_sum()
}
