//! Ends a worker whose engine hangs, so that its clients get an error in place of silence.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use benchlab_process::parent::{end_at_once, reply};
use benchlab_record::Outcome;

/// Counted in looks and not by the clock, time spent stopped is not held against a call.
const LOOKS: u32 = 8;

/// Odd during a call. Counting costs a request less than reading a clock would.
pub(super) struct Watchdog(Arc<AtomicU64>);

impl Watchdog {
    pub(super) fn start(deadline: Duration) -> Self {
        let count = Arc::new(AtomicU64::new(0));
        let watched = Arc::clone(&count);
        thread::spawn(move || {
            let (mut last, mut looks) = (0, 0);
            while looks < LOOKS {
                thread::sleep(deadline / LOOKS);
                let now = watched.load(Ordering::Relaxed);
                looks = if now == last && now % 2 == 1 {
                    looks + 1
                } else {
                    0
                };
                last = now;
            }
            reply(&super::Report::Err(Outcome::TimedOut {
                reason: format!(
                    "a call did not end within {deadline:?}; if it needs longer, set `timeout` in the workload"
                ),
                log_tail: String::new(),
            }));
            end_at_once();
        });
        Self(count)
    }

    pub(super) fn guard<T>(&self, call: impl FnOnce() -> T) -> T {
        self.0.fetch_add(1, Ordering::Relaxed);
        let result = call();
        self.0.fetch_add(1, Ordering::Relaxed);
        result
    }
}
