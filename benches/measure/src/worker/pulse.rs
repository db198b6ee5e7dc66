//! Signs of life that keep the supervisor's deadlines from running out.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use benchlab_process::parent::reply;

use crate::protocol::{LONGEST_SILENCE, Reply};

/// Rare enough that waking the supervisor disturbs no default-length sampling.
const INTERVAL_MILLISECONDS: u64 = LONGEST_SILENCE.as_millis() as u64 / 2;

pub(super) struct Pulse {
    start: Instant,
    next_due: AtomicU64,
    threads_loading: Mutex<usize>,
}

impl Pulse {
    pub(super) fn new() -> Self {
        Self {
            start: Instant::now(),
            next_due: AtomicU64::new(0),
            threads_loading: Mutex::new(0),
        }
    }

    /// The deadline for loading holds until the last of several threads has loaded.
    pub(super) fn loading<T>(&self, load: impl FnOnce() -> T) -> T {
        let threads = || self.threads_loading.lock().expect("sending never panics");
        *threads() += 1;
        reply(&Reply::Loading);
        let loaded = load();
        let mut still_loading = threads();
        *still_loading -= 1;
        if *still_loading == 0 {
            self.next_due.store(0, Ordering::Relaxed);
            self.beat();
        }
        loaded
    }

    pub(super) fn beat(&self) {
        let now = self.start.elapsed().as_millis() as u64;
        if now >= self.next_due.load(Ordering::Relaxed) {
            self.next_due
                .store(now + INTERVAL_MILLISECONDS, Ordering::Relaxed);
            reply(&Reply::Running);
        }
    }
}
