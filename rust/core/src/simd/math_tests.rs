//! Vector ln and exp against the standard library, at both levels.

use super::*;

/// Checks each value that the iterator gives.
struct Sweep<I> {
    wide: bool,
    values: I,
}

impl<I: Iterator<Item = f64>> AtAnyLevel for Sweep<I> {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        match self.wide {
            true => sweep::<Wide<S>>(simd, self.values, 2e-15),
            false => sweep::<Narrow<S>>(simd, self.values, 5e-7),
        }
    }
}

#[simd]
fn sweep<V: Vector>(simd: V::Simd, values: impl Iterator<Item = f64>, relative: f64) {
    let smallest = V::MIN_NORMAL * V::EPSILON;
    let mut values = values.filter(|x| !x.is_nan()).peekable();
    while values.peek().is_some() {
        let x = V::from_fn(simd, |_| V::narrow(values.next().unwrap_or(1.0)));
        let (logs, fast_logs, exps, fast_exps) = (ln(x), ln_normal(x), exp(x), exp_normal(x));
        for lane in 0..V::LEN {
            let (x, log, power) = (x.lane(lane), logs.lane(lane), exps.lane(lane));
            if x == 0.0 {
                assert_eq!(logs[lane], V::narrow(V::ZERO_LOG));
            } else if x > 0.0 && x.is_finite() {
                assert!((log - x.ln()).abs() <= relative * log.abs(), "ln {x:e} gave {log:e}");
                assert!(x < V::MIN_NORMAL || log == fast_logs.lane(lane), "two logs of {x:e}");
            }
            let exact = V::widen(V::narrow(x.exp()));
            let close = power == exact || (power - exact).abs() <= relative * exact + smallest;
            assert!(close && power.is_finite() == exact.is_finite(), "exp {x:e} gave {power:e}");
            if (exp_normal_limit::<V>()..=0.0).contains(&x) {
                assert_eq!(power, fast_exps.lane(lane), "two exps of {x:e}");
            }
        }
    }
}

fn at_both_levels(wide: bool, values: impl Iterator<Item = f64> + Clone + Send) {
    std::thread::scope(|scope| {
        for level in [Level::detect(), Level::baseline()] {
            let values = values.clone();
            scope.spawn(move || level.dispatch(Sweep { wide, values }));
        }
    });
}

fn float32s(step: usize) -> impl Iterator<Item = f64> + Clone + Send {
    (0..=u32::MAX).step_by(step).map(|bits| f32::from_bits(bits).into())
}

const EDGES: [f64; 8] = [0.0, -0.0, 1.0, 1e-45, 5e-324, f64::MAX, f64::INFINITY, -f64::INFINITY];

#[test]
fn float32_across_its_range() {
    at_both_levels(false, float32s(4099).chain(EDGES));
}

#[test]
#[ignore = "takes minutes; `make soak` runs it"]
fn every_float32() {
    at_both_levels(false, float32s(1));
}

#[test]
fn float64_across_its_range() {
    let spread = (0..1u64 << 19).map(|i| f64::from_bits(i.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let ordinary = (-400_000..400_000).map(|i| f64::from(i) * 1.9e-3);
    let near_one = (-1000..1000).map(|i| 1.0 + f64::from(i) * f64::EPSILON);
    at_both_levels(true, spread.chain(ordinary).chain(near_one).chain(EDGES));
}
