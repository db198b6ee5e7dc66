//! A scenario's engines while they live, and the record of their runs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use benchlab_datasets::hash;
use benchlab_engine::{Device, Engine, Instance, Task, Tensor};
use benchlab_record::Measurement;
use benchlab_record::metric::{CREATION_TIME, RUN_TIME};
use tempfile::TempDir;

use super::{Slot, time};
use crate::sampler::HostClock;
use crate::stream::{self, Timeline};
use crate::telemetry::{MEMORY_AFTER, MEMORY_BEFORE, process_memory};

/// A named engine with its task loaded. It cannot leave its invocation, so a teardown really ends it.
pub struct Loaded<'a> {
    name: String,
    live: Rc<Live>,
    /// Absent for an engine that has no slot.
    ledger: Option<Rc<Ledger>>,
    invocation: PhantomData<&'a ()>,
}

pub(super) struct Engines {
    live: BTreeMap<String, Rc<Live>>,
    caches: TempDir,
}

pub(super) struct Live {
    pub(super) engine: String,
    pub(super) device: Device,
    pub(super) instance: RefCell<Box<dyn Instance>>,
    /// As asked for, before any override.
    task: Task,
}

/// What one invocation's measured engines did, each entry under its engine's name.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) creations: RefCell<Vec<(String, Vec<Measurement>)>>,
    pub(super) runs: RefCell<Vec<(String, Vec<Measurement>)>>,
    pub(super) overhead: Cell<Duration>,
}

impl Loaded<'_> {
    /// Copies in one of the task's inputs, which stays until it is written again.
    pub fn write_input(&mut self, index: usize, bytes: &[u8]) -> Result<()> {
        let (name, inputs) = (&self.name, &self.live.task.inputs);
        let Some(spec) = inputs.get(index) else {
            bail!(
                "engine `{name}` has {} inputs, and none numbered {index}",
                inputs.len()
            );
        };
        let (needed, given) = (spec.byte_len(), bytes.len());
        ensure!(
            given == needed,
            "input {spec} of engine `{name}` takes {needed} bytes, not {given}"
        );
        self.live
            .instance
            .borrow_mut()
            .input_mut(0, index)
            .copy_from_slice(bytes);
        Ok(())
    }

    /// One call. One that fails is not counted.
    pub fn run(&mut self) -> Result<()> {
        self.record(|instance| {
            Ok((
                vec![time(RUN_TIME, HostClock::new(instance, 1).time(1)?)],
                true,
            ))
        })
    }

    /// One call that generates tokens, with the metrics of a stream.
    pub fn stream(&mut self) -> Result<()> {
        self.stream_until(|_| false)
    }

    /// Abandons the stream once `is_enough` holds for the tokens so far. It still counts as a run.
    pub fn stream_until(&mut self, mut is_enough: impl FnMut(&Timeline) -> bool) -> Result<()> {
        self.record(|instance| {
            instance.reset()?;
            let mut is_abandoned = false;
            let observation = stream::observe_until(instance, 0, |timeline| {
                is_abandoned = is_enough(timeline);
                is_abandoned
            })?;
            let mut found = vec![time(RUN_TIME, observation.elapsed)];
            found.extend(stream::measurements(&[observation]));
            Ok((found, !is_abandoned))
        })
    }

    /// Copies of what the last call left.
    pub fn outputs(&mut self) -> Result<Vec<Tensor>> {
        let mut instance = self.live.instance.borrow_mut();
        Ok(instance
            .outputs()?
            .into_iter()
            .map(|output| output.to_tensor())
            .collect())
    }

    /// `run` gives its metrics, and whether it reached its end.
    fn record(
        &self,
        run: impl FnOnce(&mut dyn Instance) -> Result<(Vec<Measurement>, bool)>,
    ) -> Result<()> {
        let memory = |name| {
            let bytes = self.ledger.as_ref()?.off_the_clock(process_memory)?;
            Some(Measurement::bytes(name, bytes))
        };
        let before = memory(MEMORY_BEFORE);
        let outcome = run(self.live.instance.borrow_mut().as_mut());
        let (mut found, is_whole) = outcome.with_context(|| format!("engine `{}`", self.name))?;
        if is_whole {
            found.splice(1..1, before.into_iter().chain(memory(MEMORY_AFTER)));
        }
        if let Some(ledger) = &self.ledger {
            ledger.runs.borrow_mut().push((self.name.clone(), found));
        }
        Ok(())
    }
}

impl Engines {
    /// None loaded, and empty caches.
    pub(super) fn new() -> Result<Self> {
        let caches = tempfile::tempdir().context("cannot make a folder for the engines' caches")?;
        Ok(Self {
            live: BTreeMap::new(),
            caches,
        })
    }

    pub(super) fn get(&self, name: &str) -> Option<&Live> {
        self.live.get(name).map(Rc::as_ref)
    }

    pub(super) fn unload(&mut self) {
        self.live.clear();
    }

    pub(super) fn load<'a>(
        &mut self,
        name: &str,
        slot: Option<&Slot>,
        engine: &dyn Engine,
        device: Option<&Device>,
        task: &Task,
        ledger: &Rc<Ledger>,
    ) -> Result<Loaded<'a>> {
        if let Some(live) = self.get(name) {
            let is_same = live.engine == engine.name()
                && live.task == *task
                && device.is_none_or(|device| *device == live.device);
            ensure!(
                is_same,
                "it is loaded already with another engine, device or task; give this one its own name"
            );
        } else {
            let device = match device {
                Some(device) => device.clone(),
                None => engine
                    .devices()?
                    .into_iter()
                    .next()
                    .context("it has no device")?,
            };
            let effective = slot.map_or_else(|| Ok(task.clone()), |slot| slot.overridden(task))?;
            let cache = self.caches.path().join(hash::of_bytes(name));
            std::fs::create_dir_all(&cache)?;
            let start = Instant::now();
            let instance = engine.load(
                &Task {
                    input_sets: 1,
                    ..effective
                },
                &device,
                &cache,
            )?;
            let creation = time(CREATION_TIME, start.elapsed());
            ledger
                .creations
                .borrow_mut()
                .extend(slot.map(|_| (name.to_owned(), vec![creation])));
            let live = Live {
                engine: engine.name().to_owned(),
                device,
                instance: instance.into(),
                task: task.clone(),
            };
            self.live.insert(name.to_owned(), live.into());
        }
        Ok(Loaded {
            name: name.to_owned(),
            live: Rc::clone(&self.live[name]),
            ledger: slot.map(|_| Rc::clone(ledger)),
            invocation: PhantomData,
        })
    }
}

impl Ledger {
    fn off_the_clock<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.overhead.update(|so_far| so_far + start.elapsed());
        result
    }
}
