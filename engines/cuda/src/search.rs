//! Picks each launch's variant, and the order of launches, by timing them once on the device.
//!
//! Every choice computes the same bytes, so a noisy search can cost speed but not repeatability.

use std::collections::HashMap;

use benchlab_engine::{EngineError, Result};
use benchlab_nvidia::{Driver, Replay, Stream};
use serde::{Deserialize, Serialize};

use crate::Target;
use crate::cache::Slot;
use crate::executor::{Executor, Place};
use crate::program::{Launch, Program, Variant};
use crate::schedule::{Order, Schedule};
use crate::stopwatch::{MOST_QUEUED, Stopwatch};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Choice {
    /// For each launch.
    pub(crate) variants: Vec<usize>,
    pub(crate) order: Order,
    /// Whether it was timed, which a search under a profiler cannot be.
    is_timed: bool,
}

const ROUNDS: usize = 5;
const LAUNCHES_IN_A_LAP: usize = 4;
/// What a later candidate must gain, so that noise does not move the choice between processes.
const WORTHWHILE: f64 = 0.98;

impl Choice {
    pub(crate) fn fixed(program: &Program, index: usize) -> Self {
        let launches = program.launches.iter();
        Self {
            variants: launches
                .map(|launch| index % launch.variants.len())
                .collect(),
            order: Order::Branches,
            is_timed: false,
        }
    }

    /// From the cache, if this program has been searched on this model of device.
    pub(crate) fn search(executor: &mut Executor, driver: Driver, device: &str) -> Result<Self> {
        let program = &executor.program;
        let orders = orders(program, executor.target, driver);
        if orders.len() == 1
            && program
                .launches
                .iter()
                .all(|launch| launch.variants.len() == 1)
        {
            return Ok(Self::fixed(program, 0));
        }
        let launches: Vec<_> = program.launches.iter().map(identity).collect();
        let key = (executor.compiler.identity(), device, &orders, launches);
        let slot = Slot::new(&executor.cache, &key, "choice")?;
        drop(key);
        if let Some((choice, _)) = slot.read() {
            return Ok(choice);
        }
        let variants = program.every_launch().flat_map(|launch| &launch.variants);
        executor.load(variants.map(|variant| variant.source.clone()).collect())?;
        fill_buffers(executor)?;
        let mut stopwatch = Stopwatch::new(executor)?;
        let timed = fastest_variants(executor, &mut stopwatch).and_then(|variants| {
            let order = fastest_order(executor, &mut stopwatch, &variants, &orders)?;
            Ok(Self {
                variants,
                order,
                is_timed: true,
            })
        });
        match timed {
            Ok(choice) => {
                slot.write(&choice, &[])?;
                Ok(choice)
            }
            // Under a profiler nothing can be timed. The task still runs, and nothing is cached.
            Err(EngineError::Unsupported(_)) => Ok(Self::fixed(&executor.program, 0)),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn force(&mut self, order: Order, target: Target, driver: Driver) -> Result<()> {
        if order != Order::Branches && !can_start_early(target, driver) {
            return Err(EngineError::unsupported(
                "early launches need sm_90 or later, and a driver for CUDA 12.3 or later",
            ));
        }
        self.order = order;
        Ok(())
    }

    pub(crate) fn details(&self) -> [(String, String); 3] {
        let variants: Vec<_> = self.variants.iter().map(usize::to_string).collect();
        [
            ("variants".to_owned(), variants.join(" ")),
            ("launch-order".to_owned(), format!("{:?}", self.order)),
            ("searched".to_owned(), self.is_timed.to_string()),
        ]
    }
}

fn identity(launch: &Launch) -> impl Serialize {
    let variants = launch.variants.iter();
    let variants = variants.map(|variant| (&*variant.source, variant.grid, variant.block));
    (variants.collect::<Vec<_>>(), &launch.after)
}

/// They are part of the cache's key, as hosts with unlike drivers may share a cache.
fn orders(program: &Program, target: Target, driver: Driver) -> Vec<Order> {
    match program.awaits_inputs && program.launches.len() > 1 && can_start_early(target, driver) {
        true => vec![Order::Branches, Order::EarlyBranches, Order::EarlyChain],
        false => vec![Order::Branches],
    }
}

fn can_start_early(target: Target, driver: Driver) -> bool {
    target.launches_early() && driver.has_early_edges()
}

/// Gives the weights, the inputs and all that follows from them values other than zero. Products of
/// zeros draw less power, so a GPU runs them at a higher clock than it will run the task.
fn fill_buffers(executor: &mut Executor) -> Result<()> {
    executor.run_setup()?;
    let (program, stream) = (&executor.program, &executor.stream);
    for &input in &program.inputs {
        let len = program.buffers[input].len;
        stream.write(executor.buffers.address(input), &noise(len))?;
    }
    let first = Choice::fixed(program, 0);
    let schedule = Schedule::resident(program, first.order);
    let whole = executor.replay(&schedule, &first.variants, 0, Place::Device)?;
    whole.launch(stream)?;
    stream.finish()
}

/// Bytes that are small, finite and varied whether they are read as f16 or as f32.
fn noise(len: usize) -> Vec<u8> {
    const SIGN_AND_FRACTION: u16 = 0x83ff;
    const EXPONENT: u16 = 0x3800;
    let halves = (0..).map(|index: u64| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u16);
    let bytes = halves.flat_map(|bits| (bits & SIGN_AND_FRACTION | EXPONENT).to_le_bytes());
    bytes.take(len).collect()
}

fn fastest_variants(executor: &Executor, stopwatch: &mut Stopwatch) -> Result<Vec<usize>> {
    let mut known: HashMap<&[Variant], usize> = HashMap::new();
    let mut chosen = Vec::new();
    for launch in &executor.program.launches {
        if !known.contains_key(launch.variants.as_slice()) {
            let replays = launch
                .variants
                .iter()
                .map(|variant| executor.alone(launch, variant));
            let replays = replays.collect::<Result<Vec<_>>>()?;
            known.insert(
                &launch.variants,
                fastest(&executor.stream, stopwatch, &replays)?,
            );
        }
        chosen.push(known[launch.variants.as_slice()]);
    }
    Ok(chosen)
}

fn fastest_order(
    executor: &Executor,
    stopwatch: &mut Stopwatch,
    variants: &[usize],
    orders: &[Order],
) -> Result<Order> {
    // A driver may refuse early launches, which leaves the plain order.
    let (orders, replays): (Vec<Order>, Vec<_>) = orders
        .iter()
        .filter_map(|&order| {
            let schedule = Schedule::resident(&executor.program, order);
            Some((
                order,
                executor
                    .replay(&schedule, variants, 0, Place::Device)
                    .ok()?,
            ))
        })
        .unzip();
    let index = fastest(&executor.stream, stopwatch, &replays)?;
    Ok(orders.get(index).copied().unwrap_or_default())
}

/// Candidates take turns, so that a clock that is still rising favours none.
fn fastest(stream: &Stream, stopwatch: &mut Stopwatch, replays: &[Replay]) -> Result<usize> {
    if replays.len() < 2 {
        return Ok(0);
    }
    replays
        .iter()
        .try_for_each(|replay| replay.launch(stream))?;
    let mut least = vec![f64::INFINITY; replays.len()];
    for _ in 0..ROUNDS {
        for (replay, least) in replays.iter().zip(&mut least) {
            let launches = (MOST_QUEUED / replay.command_count()).clamp(1, LAUNCHES_IN_A_LAP);
            if let Some(times) = stopwatch.time(stream, &[(replay, launches)])? {
                *least = least.min(times[0]);
            }
        }
    }
    Ok(winner(&least))
}

fn winner(times: &[f64]) -> usize {
    (1..times.len()).fold(0, |best, next| {
        match times[next] < times[best] * WORTHWHILE {
            true => next,
            false => best,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn early_launches_need_both_the_device_and_the_driver() {
        let launch = Launch {
            name: String::new(),
            operation: String::new(),
            variants: Vec::new(),
            arguments: Vec::new(),
            after: Vec::new(),
        };
        let program = Program {
            launches: vec![launch; 2],
            awaits_inputs: true,
            ..Program::default()
        };
        let count = |target, version| orders(&program, target, Driver { version }).len();
        assert_eq!(count(Target::H100, (12, 3)), 3);
        assert_eq!(count(Target::H100, (13, 0)), 3);
        assert_eq!(count(Target::H100, (12, 2)), 1);
        assert_eq!(count(Target::A100, (13, 0)), 1);
    }

    #[test]
    fn a_later_candidate_wins_only_by_a_margin() {
        assert_eq!(winner(&[100.0, 99.0, 101.0]), 0);
        assert_eq!(winner(&[100.0, 90.0, 89.5]), 1);
        assert_eq!(winner(&[f64::INFINITY, 90.0, 50.0]), 2);
        assert_eq!(winner(&[f64::INFINITY, f64::INFINITY]), 0);
    }
}
