//! Planted optima, among them the degenerate ones: duplicates, dependent members, exact ties.

use super::*;
use crate::lanes::{Matrix, Panel, Shape};
use crate::runtime::Watch;
use crate::simd::*;

/// The highest Shannon entropy and the least squared norm in the hull of some members.
struct Peaks<'a>(&'a [f64], usize);

impl AtAnyLevel for Peaks<'_> {
    type Output = (f64, f64);

    fn run<S: Simd>(self, simd: S) -> (f64, f64) {
        let (Self(values, classes), watch) = (self, &Watch::idle());
        let padded = |row: &[f64], d: usize| {
            Wide::<S>::from_fn(simd, |lane| row.get(4 * d + lane).copied().unwrap_or(0.0))
        };
        let rows = values.chunks(classes);
        let vectors: Vec<_> =
            rows.flat_map(|row| (0..classes.div_ceil(4)).map(|d| padded(row, d))).collect();
        let hull = Hull::new(simd, classes, &vectors);
        let (mut max_entropy, mut least_norm) = (MaxEntropy::new(), LeastNorm::new());
        let peak = max_entropy.solve(hull, 0, Precision::Float64, watch).unwrap();
        let shortest = least_norm.solve(hull, watch).unwrap();
        assert!(peak.open_gap() == 0.0 && shortest.slack < 1e-10);
        in_lanes_agree(hull, peak.value, shortest.squared_norm);
        (peak.value, shortest.squared_norm)
    }
}

/// The solvers for tiles must certify these themselves, or every instance would be solved twice.
fn in_lanes_agree<S: Simd>(hull: Hull<S>, entropy: f64, squared_norm: f64) {
    let (shape @ Shape { simd, members, classes, depth, .. }, watch) = (hull.shape, &Watch::idle());
    let mut panel = Panel::new(simd, members, depth, watch).unwrap();
    panel.vectors_mut().copy_from_slice(hull.vectors);
    let (mut newton, open) = (in_lanes::Newton::new(simd), SimdMask::splat(simd, true));
    let entropies = vec![shape.all(0.0); members];
    let top = Game::default().solve(panel.matrix(classes), None, |_| false, watch).unwrap().upper;
    for (found, expected) in [
        (newton.highest_entropy(&shape, &panel, &entropies, open, watch), entropy),
        (newton.least_norm(&shape, &panel, watch), squared_norm),
        (in_lanes::LowestTop::new(simd).solve(&shape, &panel, open, watch), top),
    ] {
        let in_lanes::Certified { value, closed } = found.unwrap();
        assert!(closed.all_true() && (value[0] - expected).abs() < 2e-10, "{classes}: {expected}");
    }
}

/// Members that average to the uniform distribution, each given `copies` times.
fn around_uniform(classes: usize, sharpness: f64, copies: usize) -> Vec<f64> {
    let member = |top| (0..classes).map(move |k| f64::from(k == top));
    let ones = (0..classes * copies).flat_map(|m| member(m % classes));
    ones.map(|one| sharpness * one + (1.0 - sharpness) / classes as f64).collect()
}

#[test]
fn a_hull_around_the_uniform_distribution_peaks_there() {
    for (classes, sharpness, copies) in [(2, 1.0, 1), (3, 0.5, 4), (7, 1e-3, 2), (60, 1.0, 2)] {
        let (values, k) = (around_uniform(classes, sharpness, copies), classes as f64);
        for level in [Level::detect(), Level::baseline()] {
            let (entropy, squared_norm) = level.dispatch(Peaks(&values, classes));
            assert!((entropy - k.ln()).abs() < 1e-10, "{classes}: {entropy}");
            assert!((squared_norm - 1.0 / k).abs() < 1e-12, "{classes}: {squared_norm}");
        }
        let (members, watch) = (Matrix::new(&values, classes), &Watch::idle());
        let top = game::Game::default().solve(members, None, |_| false, watch).unwrap();
        assert!((top.lower - 1.0 / k).abs() < 1e-13 && top.width().abs() < 1e-13, "{top:?}");
    }
}

#[test]
fn collinear_members_peak_on_their_line() {
    let values = [0.8, 0.1, 0.1, 0.8, 0.1, 0.1, 0.7, 0.2, 0.1, 0.1, 0.8, 0.1];
    let (entropy, squared_norm) = Level::detect().dispatch(Peaks(&values, 3));
    assert!((entropy + 0.9 * 0.45f64.ln() + 0.1 * 0.1f64.ln()).abs() < 1e-10);
    assert!((squared_norm - 0.415).abs() < 1e-12);
}

struct OnTopAtOneMixture;

impl AtAnyLevel for OnTopAtOneMixture {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        let values = [5.0, 1.0, 3.0, 1.0, 5.0, 3.0, 7.0, 2.0, 0.0].map(|count| count / 9.0);
        let (members, mut choices) = (Matrix::new(&values, 3), Choices::new(simd));
        let regret = choices.largest_regret(members, true, &Watch::idle()).unwrap();
        assert_eq!((regret.value, regret.action, regret.chooser), (7.0 / 9.0, 2, None));
        assert!((choices.weights()[0] - 0.5).abs() < 1e-12);
        assert_eq!(choices.largest_regret(members, false, &Watch::idle()).unwrap().action, 1);
    }
}

#[test]
fn a_class_can_be_on_top_at_one_mixture_only() {
    Level::detect().dispatch(OnTopAtOneMixture);
}

#[test]
fn distance_to_a_segment() {
    let members = Matrix::new(&[0.6, 0.4, 0.0, 0.2, 0.8, 0.0], 3);
    for (target, expected) in
        [([0.5, 0.5, 0.0], 0.0), ([0.3, 0.4, 0.3], 0.3), ([1.0, 0.0, 0.0], 0.4)]
    {
        let (found, gap) = Distance::default().over_hull(members, &target, &Watch::idle()).unwrap();
        assert!((found - expected).abs() < 1e-14 && gap == 0.0, "{target:?}: {found}");
    }
}
