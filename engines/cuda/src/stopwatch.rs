//! Times work by the device's own clock, with the stream held while the work is queued.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use benchlab_engine::{EngineError, Result};
use benchlab_nvidia::{DeviceMemory, Event, PinnedMemory, Replay, Stream};

use crate::executor::Executor;
use crate::program::{Argument, Launch, Variant};

pub(crate) struct Stopwatch {
    hold: Replay,
    /// The kernel's `Gate`.
    gate: PinnedMemory,
    events: Vec<Event>,
    /// As large as the last-level cache, and made when first needed.
    flush: Option<DeviceMemory>,
    /// Whether the hold gave up in the last reading. Once may be a busy host.
    stalled: bool,
}

/// Work that is timed as one: a replay, and how many times it is launched.
pub(crate) type Lap<'a> = (&'a Replay, usize);

/// The driver blocks the host once about a thousand commands wait, which would stall the hold.
pub(crate) const MOST_QUEUED: usize = 256;

/// Under the two seconds after which Windows resets a GPU.
const PATIENCE: Duration = Duration::from_secs(1);
const OPEN: usize = 0;
const GAVE_UP: usize = 1;

/// The two clocks may drift, and events tick in steps of up to a microsecond.
const CLOCK_SLACK: f64 = 1.01;
const TICK_NANOSECONDS: f64 = 1e3;

pub(crate) fn hold_kernel() -> Variant {
    Variant::linear("hold", include_str!("../kernels/hold.cu").to_owned(), 1, 1)
}

impl Stopwatch {
    pub(crate) fn new(executor: &mut Executor) -> Result<Self> {
        let gate = PinnedMemory::zeroed(&executor.stream.context, 2 * size_of::<u32>())?;
        let kernel = hold_kernel();
        executor.load(vec![kernel.source.clone()])?;
        let launch = Launch {
            name: "hold".to_owned(),
            operation: String::new(),
            variants: Vec::new(),
            arguments: vec![
                Argument::value("gate", &gate.address.to_ne_bytes()),
                Argument::value("patience", &(PATIENCE.as_nanos() as u64).to_ne_bytes()),
            ],
            after: Vec::new(),
        };
        Ok(Self {
            hold: executor.alone(&launch, &kernel)?,
            gate,
            events: Vec::new(),
            flush: None,
            stalled: false,
        })
    }

    /// Queues the overwriting of the whole last-level cache.
    pub(crate) fn flush(&mut self, stream: &Stream, cache_bytes: usize) -> Result<()> {
        let memory = match self.flush.take() {
            Some(memory) => memory,
            None => DeviceMemory::new(&stream.context, cache_bytes)?,
        };
        let memory = self.flush.insert(memory);
        stream.fill(memory.address, 0, memory.len)
    }

    /// The nanoseconds of one launch in each lap, or nothing if the reading cannot be trusted.
    ///
    /// Every replay must have been launched before: a first launch may load code, which waits for
    /// the held stream.
    pub(crate) fn time(&mut self, stream: &Stream, laps: &[Lap<'_>]) -> Result<Option<Vec<f64>>> {
        while self.events.len() <= laps.len() {
            self.events.push(Event::new(&stream.context)?);
        }
        stream.finish()?;
        self.flag(GAVE_UP).store(0, Ordering::SeqCst);
        self.flag(OPEN).store(0, Ordering::SeqCst);
        let queued = self.queue(stream, laps);
        let opened = Instant::now();
        // Even after an error, or the stream would stay held.
        self.flag(OPEN).store(1, Ordering::SeqCst);
        stream.finish().and(queued)?;
        let host = opened.elapsed().as_nanos() as f64;

        if self.flag(GAVE_UP).load(Ordering::SeqCst) != 0 {
            return match std::mem::replace(&mut self.stalled, true) {
                false => Ok(None),
                true => Err(EngineError::unsupported(
                    "launches block the host, so the device's clock would time the host too; \
                     unset CUDA_LAUNCH_BLOCKING and detach any profiler, or time a task with \
                     fewer than a thousand launches",
                )),
            };
        }
        self.stalled = false;
        let spans = self.events[..=laps.len()].windows(2);
        let spans = spans.map(|pair| pair[1].nanoseconds_since(&pair[0]));
        let spans = spans.collect::<Result<Vec<_>>>()?;
        let each = |(span, lap): (&f64, &Lap<'_>)| span / lap.1 as f64;
        Ok(is_credible(&spans, host).then(|| spans.iter().zip(laps).map(each).collect()))
    }

    fn queue(&self, stream: &Stream, laps: &[Lap<'_>]) -> Result<()> {
        self.hold.launch(stream)?;
        stream.record(&self.events[0])?;
        for ((replay, launches), end) in laps.iter().zip(&self.events[1..]) {
            (0..*launches).try_for_each(|_| replay.launch(stream))?;
            stream.record(end)?;
        }
        Ok(())
    }

    fn flag(&self, index: usize) -> &AtomicU32 {
        // SAFETY: the gate holds two aligned words, which the host touches only through here.
        unsafe { AtomicU32::from_ptr(self.gate.pointer.cast::<u32>().add(index)) }
    }
}

/// The device cannot have taken longer than the host waited for it.
fn is_credible(spans: &[f64], host: f64) -> bool {
    let total: f64 = spans.iter().sum();
    spans.iter().all(|&span| span > 0.0) && total <= host * CLOCK_SLACK + TICK_NANOSECONDS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readings_are_positive_and_within_the_hosts() {
        assert!(is_credible(&[4e3, 5e3], 2e4));
        assert!(!is_credible(&[4e3, 0.0], 2e4));
        assert!(!is_credible(&[-4e3], 2e4));
        assert!(!is_credible(&[f64::NAN], 2e4));
        assert!(!is_credible(&[2e4, 5e3], 2e4));
    }
}
