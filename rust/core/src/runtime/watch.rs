//! Lets long loops notice an interrupt.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Outcome, Stop};

/// Called now and then on the calling thread with the instances done; `false` ends the call.
pub type Poll<'a> = &'a dyn Fn(usize) -> bool;

/// A poll may have to wait for another thread's lock, so polls are rare.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Steps between two looks at the clock: a few milliseconds at the most.
const STEPS_PER_LOOK: usize = 1 << 18;

/// What the threads of one call share.
#[derive(Default)]
pub struct Signals {
    interrupted: AtomicBool,
    done: AtomicUsize,
}

/// One thread's view of the signals.
pub struct Watch<'a> {
    signals: &'a Signals,
    poll: Option<Poll<'a>>,
    steps: Cell<usize>,
    last_poll: Cell<Option<Instant>>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(signals: &'a Signals, poll: Option<Poll<'a>>) -> Self {
        Self { signals, poll, steps: Cell::new(0), last_poll: Cell::new(None) }
    }

    /// Accounts for about `steps` passes through an inner loop.
    #[inline(always)]
    pub fn tick(&self, steps: usize) -> Outcome {
        self.steps.set(self.steps.get() + steps);
        if self.steps.get() < STEPS_PER_LOOK { Ok(()) } else { self.look() }
    }

    #[cold]
    fn look(&self) -> Outcome {
        self.steps.set(0);
        self.listen();
        if self.interrupted() { Err(Stop::Interrupted) } else { Ok(()) }
    }

    pub(super) fn listen(&self) {
        let Some(poll) = self.poll else { return };
        let now = Instant::now();
        match self.last_poll.get() {
            Some(last) if now - last < POLL_INTERVAL || self.interrupted() => return,
            Some(_) if !poll(self.signals.done.load(Relaxed)) => {
                self.signals.interrupted.store(true, Relaxed);
            }
            _ => {}
        }
        self.last_poll.set(Some(now));
    }

    pub(super) fn interrupted(&self) -> bool {
        self.signals.interrupted.load(Relaxed)
    }

    pub(super) fn finished(&self, instances: usize) {
        self.signals.done.fetch_add(instances, Relaxed);
    }
}

#[cfg(test)]
impl Watch<'static> {
    /// A watch that never interrupts.
    pub fn idle() -> Self {
        static SIGNALS: Signals =
            Signals { interrupted: AtomicBool::new(false), done: AtomicUsize::new(0) };
        Self::new(&SIGNALS, None)
    }
}
