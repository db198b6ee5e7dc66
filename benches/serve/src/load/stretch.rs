//! One timed stretch: every model's connections warm up, and then start together.

use std::iter::Peekable;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use benchlab_measure::mix::Traffic;
use benchlab_measure::supervisor::Interrupt;

use super::schedule::Schedule;
use super::sender::{Miss, Sender};
use super::{Tally, Target};

const LONGEST_WARM_UP: Duration = Duration::from_millis(500);
/// A model that fails this often in its warm-up, and never answers, is not driven.
const FIRST_ATTEMPTS: u64 = 3;
/// After an error a closed loop would otherwise spin, and take a core from the other models.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(5);
/// The least time that a backlog gets to drain. What is still unsent then counts as failed.
const LEAST_GRACE: Duration = Duration::from_secs(5);
const TIME_TO_START_A_THREAD: Duration = Duration::from_micros(200);

pub struct Stretch<'a> {
    pub duration: Duration,
    pub seed: u64,
    pub interrupt: &'a Interrupt,
}

/// What the connections of one model share.
struct Lane<'a> {
    stretch: &'a Stretch<'a>,
    schedule: Option<Mutex<Peekable<Schedule>>>,
    tally: Mutex<Tally>,
    has_fault: AtomicBool,
    /// In a search: the p99 to keep, and how many more replies may miss it.
    allowance: Option<(Duration, AtomicU64)>,
    /// Set for all lanes once one has used up its allowance.
    is_abandoned: &'a AtomicBool,
}

impl Stretch<'_> {
    /// Gives a tally for each model, and whether the stretch ran to its end.
    pub fn drive(&self, models: &[(&Target, Traffic)]) -> (Vec<Tally>, bool) {
        let is_abandoned = AtomicBool::new(false);
        let lanes: Vec<_> = (models.iter().zip(0..))
            .map(|((_, traffic), place)| Lane::new(self, *traffic, place, &is_abandoned))
            .collect();
        let mut senders = Vec::new();
        for ((target, traffic), lane) in models.iter().zip(&lanes) {
            senders.extend((0..traffic.connections).map(|_| (lane, Sender::new(target))));
        }

        let warm_at = Instant::now() + LONGEST_WARM_UP.min(self.duration / 5);
        on_threads(&mut senders, |lane, sender| lane.warm_up(sender, warm_at));
        let start = Instant::now() + TIME_TO_START_A_THREAD * (senders.len() as u32 + 10);
        on_threads(&mut senders, |lane, sender| lane.send(sender, start));
        let tallies = lanes.iter().map(Lane::finish).collect();
        (tallies, !is_abandoned.load(Relaxed))
    }
}

fn on_threads<'a>(
    senders: &mut [(&Lane<'_>, Sender<'a>)],
    work: impl Fn(&Lane<'_>, &mut Sender<'a>) + Sync,
) {
    thread::scope(|scope| {
        for (lane, sender) in senders {
            scope.spawn(|| work(lane, sender));
        }
    });
}

impl<'a> Lane<'a> {
    fn new(
        stretch: &'a Stretch<'a>,
        traffic: Traffic,
        place: u64,
        is_abandoned: &'a AtomicBool,
    ) -> Self {
        let schedule = Schedule::new(
            traffic.arrivals,
            stretch.duration,
            stretch.seed ^ (place << 48),
        );
        let one_in_a_hundred = schedule.as_ref().map_or(0, Schedule::len) as u64 / 100;
        Self {
            stretch,
            schedule: schedule.map(|schedule| Mutex::new(schedule.peekable())),
            tally: Mutex::new(Tally::new()),
            has_fault: AtomicBool::new(false),
            allowance: traffic
                .sought_p99
                .map(|p99| (p99, AtomicU64::new(one_in_a_hundred))),
            is_abandoned,
        }
    }

    /// Its times are not kept, but its errors are.
    fn warm_up(&self, sender: &mut Sender<'_>, until: Instant) {
        let (mut has_answered, mut misses) = (false, 0);
        while self.goes_on() && (!has_answered || Instant::now() < until) {
            match sender.call(Instant::now()) {
                Ok(_) => has_answered = true,
                Err(miss) => {
                    misses += 1;
                    self.note(miss, !has_answered && misses == FIRST_ATTEMPTS);
                    thread::sleep(PAUSE_AFTER_ERROR);
                }
            }
        }
    }

    fn send(&self, sender: &mut Sender<'_>, start: Instant) {
        wake_on_time();
        self.sleep_until(start);
        // Checking a reply is the generator's time, so a connection is free from before that.
        let mut free_since = start;
        while let Some(due) = self.next_due(start) {
            self.sleep_until(due);
            if !self.goes_on() {
                return;
            }
            let lag = self
                .schedule
                .as_ref()
                .map(|_| due.max(free_since).elapsed());
            let outcome = sender.call(due);
            free_since = outcome
                .as_ref()
                .map_or_else(|_| Instant::now(), |reply| due + reply.elapsed);
            if let Some((p99, allowance)) = &self.allowance
                && (outcome.is_err()
                    || (free_since - due > *p99 && allowance.fetch_sub(1, Relaxed) == 0))
            {
                self.is_abandoned.store(true, Relaxed);
            }
            let mut tally = lock(&self.tally);
            tally.elapsed = tally.elapsed.max(free_since - start);
            tally.last_due = tally.last_due.max(due - start);
            lag.into_iter().for_each(|lag| tally.add_lag(lag));
            match outcome {
                Ok(reply) => tally.add_reply(reply),
                Err(miss) => {
                    drop(tally);
                    self.note(miss, false);
                    if self.schedule.is_none() {
                        thread::sleep(PAUSE_AFTER_ERROR);
                    }
                }
            }
        }
    }

    fn next_due(&self, start: Instant) -> Option<Instant> {
        let (now, duration) = (Instant::now(), self.stretch.duration);
        match &self.schedule {
            None => (now < start + duration).then_some(now),
            Some(schedule) => {
                let mut schedule = lock(schedule);
                let due = start + *schedule.peek()?;
                let is_hopeless =
                    now > start + duration + duration.max(LEAST_GRACE) && now > due + LEAST_GRACE;
                schedule.next_if(|_| !is_hopeless).map(|_| due)
            }
        }
    }

    fn sleep_until(&self, moment: Instant) {
        while let Some(left) = moment.checked_duration_since(Instant::now())
            && self.goes_on()
        {
            thread::sleep(left.min(Duration::from_millis(100)));
        }
    }

    fn goes_on(&self) -> bool {
        !(self.has_fault.load(Relaxed)
            || self.is_abandoned.load(Relaxed)
            || self.stretch.interrupt.is_raised())
    }

    fn note(&self, miss: Miss, is_last_attempt: bool) {
        let mut tally = lock(&self.tally);
        tally.add_errors(1, || miss.reason());
        if (is_last_attempt || miss.is_final()) && !self.has_fault.swap(true, Relaxed) {
            tally.fault = Some(miss.into());
        }
    }

    fn finish(&self) -> Tally {
        let mut tally = std::mem::replace(&mut *lock(&self.tally), Tally::new());
        let unsent = self
            .schedule
            .as_ref()
            .map_or(0, |schedule| lock(schedule).len());
        if unsent > 0 && self.goes_on() {
            tally.add_errors(unsent as u64, || {
                "the rate is so far above what the model can take that requests were never sent"
                    .into()
            });
        }
        tally
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("a thread of the generator panicked")
}

/// Linux lets a sleep run 50 µs over by default. Spinning instead would take a core from the server.
fn wake_on_time() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_current_timer_slack(std::num::NonZeroU64::new(1));
}
