//! Random orders of the classes, and the mean of what they estimate.

use crate::simd::MAX_LANES;

/// Orders that depend on the seed alone.
pub struct Orders {
    random: fastrand::Rng,
    order: Vec<u32>,
}

impl Default for Orders {
    fn default() -> Self {
        Self { random: fastrand::Rng::with_seed(0), order: Vec::new() }
    }
}

impl Orders {
    pub fn restart(&mut self, classes: usize, seed: u64) {
        self.random.seed(seed);
        self.order.clear();
        self.order.extend(0..classes as u32);
    }

    #[inline(always)]
    pub fn draw(&mut self) -> &[u32] {
        let (mut random, order) = (self.random.clone(), &mut self.order[..]);
        for position in 1..order.len() {
            // The bias of scaling 64 random bits is below 1e-13.
            let other = (u128::from(random.u64(..)) * (position as u128 + 1)) >> 64;
            order.swap(position, other as usize);
        }
        self.random = random;
        order
    }
}

/// A running mean and spread in each lane.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    count: f64,
    mean: [f64; MAX_LANES],
    squares: [f64; MAX_LANES],
}

impl Estimate {
    #[inline(always)]
    pub fn add(&mut self, values: [f64; MAX_LANES]) {
        self.count += 1.0;
        let share = 1.0 / self.count;
        for lane in 0..MAX_LANES {
            let surprise = values[lane] - self.mean[lane];
            self.mean[lane] += surprise * share;
            self.squares[lane] += surprise * (values[lane] - self.mean[lane]);
        }
    }

    /// The means and their standard errors.
    pub fn with_error(&self) -> [[f64; MAX_LANES]; 2] {
        let pairs = self.count * (self.count - 1.0);
        [self.mean, self.squares.map(|squares| (squares / pairs).sqrt())]
    }
}
