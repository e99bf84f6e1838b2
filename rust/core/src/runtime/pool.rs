//! Thread pools that are kept between calls and survive a fork.
//!
//! A call has a pool to itself. On a shared one its helpers could queue behind another thread's
//! long call, and an interrupt would have to wait for them.

use std::ops::Deref;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

const MOST_IDLE_POOLS: usize = 4;

struct Process {
    id: u32,
    cores: OnceLock<usize>,
    idle: Mutex<Vec<ThreadPool>>,
}

/// This process's state. A forked child inherits pools without threads, and perhaps a held lock,
/// so it leaks its parent's state and starts afresh.
fn process() -> &'static Process {
    static CURRENT: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());
    let id = std::process::id();
    // SAFETY: the pointer is null or comes from the `Box::leak` below, and is never freed.
    match unsafe { CURRENT.load(Ordering::Acquire).as_ref() } {
        Some(process) if process.id == id => process,
        _ => {
            let fresh: &Process =
                Box::leak(Box::new(Process { id, cores: OnceLock::new(), idle: Mutex::default() }));
            CURRENT.store(std::ptr::from_ref(fresh).cast_mut(), Ordering::Release);
            fresh
        }
    }
}

/// `RAYON_NUM_THREADS`, else `OMP_NUM_THREADS`, else the cores that this process may use.
pub fn default_threads() -> usize {
    // OpenMP allows a list, with a count for each level of nesting.
    let count = |name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok();
    let cores = || std::thread::available_parallelism().map_or(1, Into::into);
    ["RAYON_NUM_THREADS", "OMP_NUM_THREADS"]
        .into_iter()
        .find_map(|name| count(name).filter(|&count| count > 0))
        .unwrap_or_else(|| *process().cores.get_or_init(cores))
}

/// A pool that goes back among the idle ones when dropped.
pub struct Loan(Option<ThreadPool>);

/// A pool of at least `threads` threads, unless that is 0 or they cannot start.
pub fn borrow(threads: usize) -> Option<Loan> {
    if threads == 0 {
        return None;
    }
    let mut idle = process().idle.lock().unwrap();
    let pool = match idle.iter().rposition(|pool| pool.current_num_threads() >= threads) {
        Some(position) => idle.remove(position),
        None => {
            // The new pool will serve whatever a smaller one could.
            idle.pop();
            let builder = ThreadPoolBuilder::new().num_threads(threads);
            builder.thread_name(|index| format!("credaluq-{index}")).build().ok()?
        }
    };
    Some(Loan(Some(pool)))
}

impl Deref for Loan {
    type Target = ThreadPool;

    fn deref(&self) -> &ThreadPool {
        self.0.as_ref().expect("a loan holds its pool until dropped")
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut idle = process().idle.lock().unwrap();
        if idle.len() < MOST_IDLE_POOLS {
            idle.extend(self.0.take());
        }
    }
}
