//! The weight that generalized Hartley gives the subsets of one size.

use std::sync::{Arc, Mutex};

use crate::runtime::{Outcome, Watch};

/// W(b) for b from 0 to K, with 0 at both ends. The last table is kept, since it can take as long
/// as scoring an instance.
pub fn by_size(classes: usize, watch: &Watch) -> Outcome<Arc<[f64]>> {
    // Nobody waits for this lock: a forked child may have inherited it held.
    static LAST: Mutex<Option<Arc<[f64]>>> = Mutex::new(None);
    let last = LAST.try_lock().ok().and_then(|last| last.clone());
    if let Some(table) = last.filter(|table| table.len() == classes + 1) {
        return Ok(table);
    }
    let mut table = vec![0.0; classes + 1];
    for size in 1..classes {
        table[size] = of_all_subsets(classes, size);
        watch.tick(1000)?;
    }
    let table = Arc::<[f64]>::from(table);
    if let Ok(mut last) = LAST.try_lock() {
        *last = Some(table.clone());
    }
    Ok(table)
}

/// W(b) = C(K, b) ∫ t^(b−1) (1−t)^(K−b) / (−ln t) dt, for 0 < b < K.
///
/// This is the mean of 1 / (−b ln T) for T ~ Beta(b, K − b + 1), so no binomial is needed. In the
/// logit of T the density is a smooth bell, on which the trapezoidal rule is exact to rounding.
fn of_all_subsets(classes: usize, size: usize) -> f64 {
    let (a, b) = (size as f64, (classes - size + 1) as f64);
    let (mode, step) = ((a / b).ln(), 0.3 * (1.0 / a + 1.0 / b).sqrt());
    let minus_ln_t = |logit: f64| (-logit).exp().ln_1p();
    let at_mode = minus_ln_t(mode);

    let (mut mass, mut integral) = (1.0, 1.0 / at_mode);
    for step in [step, -step] {
        for node in 1.. {
            let offset = f64::from(node) * step;
            let here = minus_ln_t(mode + offset);
            let density = ((a + b) * (at_mode - here) - b * offset).exp();
            mass += density;
            integral += density / here;
            if density < 1e-17 * mass && density / here < 1e-17 * integral {
                break;
            }
        }
    }
    integral / (mass * a)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_classes_match_the_closed_form() {
        assert!((of_all_subsets(3, 1) - 3.0 * (4f64 / 3.0).ln()).abs() < 1e-14);
        assert!((of_all_subsets(3, 2) - 3.0 * 1.5f64.ln()).abs() < 1e-14);
    }

    #[test]
    fn total_ignorance_gets_ln_k() {
        for classes in [2, 5, 30, 1030, 20_000] {
            let term = |size| of_all_subsets(classes, size) * size as f64 / classes as f64;
            let total: f64 = (1..classes).map(term).sum();
            assert!((total - (classes as f64).ln()).abs() < 1e-11, "{classes}: {total}");
        }
    }
}
