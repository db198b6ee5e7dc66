//! A loaded task: its calls, its device times and its profile.

use std::collections::{BTreeMap, BTreeSet};

use benchlab_engine::{CacheState, EngineError, Facts, Instance, Result, Step, TensorView};
use benchlab_nvidia::Replay;

use crate::executor::{Executor, Place};
use crate::schedule::Schedule;
use crate::search::Choice;
use crate::stopwatch::{MOST_QUEUED, Stopwatch};

pub(crate) struct Loaded {
    // First, as dropping it drains the stream.
    executor: Executor,
    choice: Choice,
    /// For each set of inputs.
    calls: Vec<Replay>,
    last_set: usize,
    /// Made when first needed, so that a first answer does not wait for it.
    stopwatch: Option<Stopwatch>,
    /// The launches alone, and how many of them make a hot reading.
    resident: Option<(Replay, usize)>,
    details: BTreeMap<String, String>,
}

/// A pair of events adds a microsecond or two, so hot work is repeated until it lasts this long.
const SHORTEST_READING_NANOSECONDS: f64 = 200e3;
const MOST_LAUNCHES_IN_A_READING: usize = 64;
const PROFILE_ROUNDS: usize = 9;

impl Loaded {
    pub(crate) fn new(
        mut executor: Executor,
        choice: Choice,
        mut details: BTreeMap<String, String>,
    ) -> Result<Self> {
        let program = &executor.program;
        let launches = program.launches.iter().zip(&choice.variants);
        let chosen = launches.map(|(launch, &variant)| &launch.variants[variant]);
        let entries = chosen
            .clone()
            .map(|variant| &*variant.source.entries[variant.entry]);
        let entries = Vec::from_iter(entries.collect::<BTreeSet<_>>());
        details.insert("entry-points".to_owned(), entries.join(", "));
        let pieces = program.pieces.iter().map(|piece| &piece.launch);
        let others = program
            .setup
            .iter()
            .chain(pieces)
            .map(|launch| &launch.variants[0]);
        let sources = chosen.chain(others).map(|variant| variant.source.clone());
        executor.load(sources.collect())?;
        details.extend(
            executor
                .compiled_by()
                .map(|name| ("compiler".to_owned(), name)),
        );
        executor.run_setup()?;

        let schedule = Schedule::call(&executor.program, choice.order);
        let calls = (0..executor.buffers.inputs.len())
            .map(|set| executor.replay(&schedule, &choice.variants, set, Place::Host(set)))
            .collect::<Result<_>>()?;
        details.extend(choice.details());
        let early = schedule.edges.iter().filter(|edge| edge.early).count();
        details.insert("early-edges".to_owned(), early.to_string());
        let launches = executor.program.launches.iter();
        let operations: BTreeSet<_> = launches.map(|launch| &*launch.operation).collect();
        details.insert("kernels".to_owned(), Vec::from_iter(operations).join(", "));
        Ok(Self {
            executor,
            choice,
            calls,
            last_set: 0,
            stopwatch: None,
            resident: None,
            details,
        })
    }

    /// Puts the last call's mapped inputs on the device as well, and returns what restores the
    /// buffers that a launch spoils.
    fn make_resident(&mut self) -> Result<Replay> {
        self.executor.stream.context.bind()?;
        if self.stopwatch.is_none() {
            self.stopwatch = Some(Stopwatch::new(&mut self.executor)?);
        }
        let Executor {
            program,
            buffers,
            stream,
            ..
        } = &self.executor;
        for (&buffer, input) in program.inputs.iter().zip(&buffers.inputs[self.last_set]) {
            if program.is_mapped(buffer) {
                stream.write(buffers.address(buffer), input.bytes())?;
            }
        }
        self.replay(&Schedule::restore(program))
    }

    fn replay(&self, schedule: &Schedule) -> Result<Replay> {
        let variants = &self.choice.variants;
        self.executor
            .replay(schedule, variants, self.last_set, Place::Device)
    }

    /// Launches the work once with the stream free, then sees how short it is.
    fn first_resident_launch(&mut self, restore: &Replay) -> Result<(Replay, usize)> {
        let work = self.replay(&Schedule::resident(
            &self.executor.program,
            self.choice.order,
        ))?;
        if work.command_count() == 0 {
            return Err(EngineError::unsupported("the task launches no kernel"));
        }
        let stream = &self.executor.stream;
        restore.launch(stream)?;
        work.launch(stream)?;
        stream.finish()?;
        // Work that must be restored cannot be launched twice in a row.
        if restore.command_count() > 0 {
            return Ok((work, 1));
        }
        let stopwatch = self.stopwatch.as_mut().expect("made with the residents");
        let once = stopwatch.time(stream, &[(&work, 1)])?;
        let wanted = once.map_or(1.0, |times| SHORTEST_READING_NANOSECONDS / times[0]);
        let most = (MOST_QUEUED / work.command_count()).clamp(1, MOST_LAUNCHES_IN_A_READING);
        Ok((work, (wanted.ceil() as usize).clamp(1, most)))
    }
}

impl Instance for Loaded {
    fn input_mut(&mut self, set: usize, index: usize) -> &mut [u8] {
        self.executor.buffers.inputs[set][index].bytes_mut()
    }

    fn poison(&mut self) -> Result<()> {
        let executor = &mut self.executor;
        executor.stream.context.bind()?;
        executor.buffers.poison(&executor.program, &executor.stream)
    }

    fn run(&mut self, set: usize) -> Result<()> {
        let stream = &self.executor.stream;
        self.last_set = set;
        stream.context.bind()?;
        self.calls[set].launch(stream)?;
        stream.finish()
    }

    fn outputs(&mut self) -> Result<Vec<TensorView<'_>>> {
        let executor = &self.executor;
        executor.stream.context.bind()?;
        executor
            .buffers
            .check_guards(&executor.program, &executor.stream)?;
        let outputs = executor
            .program
            .outputs
            .iter()
            .zip(&executor.buffers.outputs);
        let views = outputs.map(|((spec, _), memory)| TensorView {
            spec,
            bytes: memory.bytes(),
        });
        Ok(views.collect())
    }

    fn device_times(&mut self, calls: usize, cache: CacheState) -> Result<Vec<f64>> {
        let restore = self.make_resident()?;
        let resident = match self.resident.take() {
            Some(resident) => resident,
            None => self.first_resident_launch(&restore)?,
        };
        let (work, hot_launches) = &*self.resident.insert(resident);
        let stopwatch = self.stopwatch.as_mut().expect("made with the residents");
        let (stream, target) = (&self.executor.stream, self.executor.target);
        let launches = match cache {
            CacheState::Hot => *hot_launches,
            CacheState::Flushed => 1,
        };
        let mut times = Vec::with_capacity(calls);
        for _ in 0..calls {
            restore.launch(stream)?;
            if cache == CacheState::Flushed {
                stopwatch.flush(stream, target.cache_bytes)?;
            }
            times.extend(
                stopwatch
                    .time(stream, &[(work, launches)])?
                    .into_iter()
                    .flatten(),
            );
        }
        let name = "launches-in-a-reading".to_owned();
        self.details.insert(name, launches.to_string());
        Ok(times)
    }

    fn facts(&mut self) -> Facts {
        Facts {
            buffer_bytes: Some(self.executor.buffers.allocated_bytes()),
            details: self.details.clone(),
            notes: Vec::new(),
        }
    }

    fn profile(&mut self) -> Result<Vec<Step>> {
        let restore = self.make_resident()?;
        let executor = &self.executor;
        let (stream, launches) = (&executor.stream, &executor.program.launches);
        let replays = launches.iter().zip(&self.choice.variants);
        let replays =
            replays.map(|(launch, &index)| executor.alone(launch, &launch.variants[index]));
        let replays = replays.collect::<Result<Vec<_>>>()?;
        restore.launch(stream)?;
        replays
            .iter()
            .try_for_each(|replay| replay.launch(stream))?;
        stream.finish()?;

        let stopwatch = self.stopwatch.as_mut().expect("made with the residents");
        let laps: Vec<_> = replays.iter().map(|replay| (replay, 1)).collect();
        let mut readings = vec![Vec::new(); laps.len()];
        // Each step queues an event as well.
        let batch = MOST_QUEUED / 2;
        for _ in 0..PROFILE_ROUNDS {
            restore.launch(stream)?;
            for (laps, readings) in laps.chunks(batch).zip(readings.chunks_mut(batch)) {
                let times = stopwatch.time(stream, laps)?.into_iter().flatten();
                for (readings, time) in readings.iter_mut().zip(times) {
                    readings.push(time);
                }
            }
        }
        let steps = launches.iter().zip(readings).map(|(launch, mut times)| {
            times.sort_by(f64::total_cmp);
            let median = times.get(times.len() / 2).ok_or_else(|| {
                EngineError::unsupported("the device's clock gave no reading that can be trusted")
            })?;
            Ok(Step {
                name: launch.name.clone(),
                operation: launch.operation.clone(),
                nanoseconds: *median,
            })
        });
        steps.collect()
    }
}
