//! The weight that generalized Hartley gives the subsets of one size.

/// W(b) = C(K, b) ∫ t^(b−1) (1−t)^(K−b) / (−ln t) dt, for 0 < b < K.
///
/// This is the mean of 1 / (−b ln T) for T ~ Beta(b, K − b + 1), so no binomial is needed. In the
/// logit of T the density is a smooth bell, on which the trapezoidal rule is exact to rounding.
pub fn of_all_subsets(classes: usize, size: usize) -> f64 {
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
