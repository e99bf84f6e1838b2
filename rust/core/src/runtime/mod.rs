//! Spreads chunks of instances over threads, and stops them on request.

mod pool;
mod watch;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

pub use pool::default_threads;
pub use watch::{Poll, Watch};

use crate::simd::{Level, MAX_LANES};
use watch::{POLL_INTERVAL, Signals};

/// Why a call gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    Interrupted,
    OutOfMemory,
    /// The first instance with a prediction that is not a distribution.
    Invalid(usize),
    /// The arguments do not fit each other or the kind of set, for this reason.
    Refused(&'static str),
}

pub type Outcome<T = ()> = Result<T, Stop>;

/// Refuses the call unless `holds`.
pub fn require(holds: bool, reason: &'static str) -> Outcome {
    if holds { Ok(()) } else { Err(Stop::Refused(reason)) }
}

/// Counts of the instances that deserve a warning.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Findings {
    pub invalid: usize,
    pub infinite: usize,
    pub unclosed: usize,
    pub widest_gap: f64,
}

impl Findings {
    /// Records one instance's gap that a solver left open; 0 is a closed gap.
    pub(crate) fn note_gap(&mut self, gap: f64) {
        self.unclosed += usize::from(gap != 0.0);
        self.widest_gap = self.widest_gap.max(gap);
    }

    fn merge(self, other: Self) -> Self {
        Self {
            invalid: self.invalid + other.invalid,
            infinite: self.infinite + other.infinite,
            unclosed: self.unclosed + other.unclosed,
            widest_gap: self.widest_gap.max(other.widest_gap),
        }
    }
}

/// How a call runs.
#[derive(Clone, Copy)]
pub struct Control<'a> {
    pub threads: usize,
    pub level: Level,
    pub poll: Poll<'a>,
}

impl Control<'_> {
    /// Instances per chunk, for instances of about `cost` arithmetic steps each: enough to be
    /// worth waking a thread, few enough to share out evenly.
    pub(crate) fn chunk_length(&self, instances: usize, cost: usize) -> usize {
        let least = ((1 << 18) / cost.max(1)).max(1);
        let length = (instances / self.threads.max(1) / 16).clamp(least, 16 * least);
        if length < MAX_LANES { length } else { length.next_multiple_of(MAX_LANES) }
    }
}

/// Consecutive ranges of `length` instances.
pub fn chunks(
    instances: Range<usize>,
    length: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    let end = instances.end;
    instances.step_by(length).map(move |start| start..end.min(start + length))
}

/// Runs `work` on each chunk, with its piece of the output and one `start()` state per thread.
///
/// Chunks are taken in order and those under way are finished, so an `Invalid` names the first
/// invalid instance at any number of threads.
pub fn run<Piece, State>(
    control: &Control,
    chunks: impl ExactSizeIterator<Item = (Range<usize>, Piece)> + Send,
    start: impl Fn(&Watch) -> Outcome<State> + Sync,
    work: impl Fn(&mut State, Range<usize>, Piece, &mut Findings, &Watch) -> Outcome + Sync,
) -> Outcome<Findings> {
    let helpers = control.threads.min(chunks.len()).saturating_sub(1);
    let queue = Mutex::new(chunks);
    let failed = AtomicBool::new(false);
    let signals = Signals::default();
    let result = Mutex::new(Ok(Findings::default()));

    let drain = |watch: &Watch| {
        let (mut state, mut findings) = (None, Findings::default());
        while !failed.load(Ordering::Relaxed) {
            let Some((instances, piece)) = queue.lock().unwrap().next() else { break };
            let state = match &mut state {
                Some(state) => state,
                None => state.insert(start(watch)?),
            };
            let count = instances.len();
            work(state, instances, piece, &mut findings, watch)?;
            watch.finished(count);
        }
        Ok(findings)
    };
    let take_part = |watch: &Watch| {
        let mine: Outcome<Findings> = drain(watch);
        failed.fetch_or(mine.is_err(), Ordering::Relaxed);
        let mut result = result.lock().unwrap();
        *result = match (*result, mine) {
            (Ok(theirs), Ok(mine)) => Ok(theirs.merge(mine)),
            (Err(theirs), Err(mine)) => Err(mine.min(theirs)),
            (Err(stop), _) | (_, Err(stop)) => Err(stop),
        };
    };

    let watch = Watch::new(&signals, Some(control.poll));
    match pool::borrow(helpers) {
        None => take_part(&watch),
        Some(pool) => {
            let (busy, caller) = (AtomicUsize::new(helpers), thread::current());
            pool.in_place_scope(|scope| {
                for _ in 0..helpers {
                    scope.spawn(|_| {
                        let _leaving = Leaving(&busy, &caller);
                        take_part(&Watch::new(&signals, None));
                    });
                }
                take_part(&watch);
                // Only the caller hears an interrupt, so it must keep listening while it waits.
                while busy.load(Ordering::Acquire) > 0 {
                    thread::park_timeout(POLL_INTERVAL);
                    watch.listen();
                }
            });
        }
    }
    if watch.interrupted() { Err(Stop::Interrupted) } else { result.into_inner().unwrap() }
}

/// Wakes the caller when a helper ends, even by a panic.
struct Leaving<'a>(&'a AtomicUsize, &'a thread::Thread);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Release);
        self.1.unpark();
    }
}

/// `length` copies of `value`. One huge instance must neither abort the process nor delay an
/// interrupt, so scratch that grows with the instance comes from here.
pub fn filled<T: Copy>(value: T, length: usize, watch: &Watch) -> Outcome<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(length).map_err(|_| Stop::OutOfMemory)?;
    for part in chunks(0..length, 1 << 16) {
        values.resize(part.end, value);
        watch.tick(part.len())?;
    }
    Ok(values)
}
