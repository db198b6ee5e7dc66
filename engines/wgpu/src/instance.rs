//! The one executor: a program loaded on a device.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use benchlab_engine::{AlignedBytes, CacheState, Facts, Instance, POISON, Result};
use benchlab_engine::{Step, TensorView};
use wgpu::{BufferUsages, CommandBuffer, CommandEncoder, MapMode};

use crate::context::Context;
use crate::pipelines::{self, Dispatch};
use crate::program::{Contents, Port, Program, whole_words};
use crate::staging::Staging;
use crate::stopwatch::{self, Stopwatch};

/// Drivers reset a device whose submission runs for seconds.
const LONGEST_SUBMISSION: Duration = Duration::from_millis(100);
const PROFILE_ROUNDS: usize = 5;
const POISON_BLOCK: u64 = 1 << 20;

pub(crate) struct Loaded {
    /// Of `downloads`, while the caller looks at the outputs. First, so that they drop first.
    views: Vec<wgpu::BufferView>,
    program: Program,
    /// Ordinary memory, not the upload buffers themselves: a driver may place those on the
    /// device, and filling them off the clock would then leave the transfer out of the call.
    input_sets: Vec<Vec<AlignedBytes>>,
    uploads: Vec<Staging>,
    downloads: Vec<Staging>,
    buffers: Vec<wgpu::Buffer>,
    steps: Vec<Vec<Dispatch>>,
    /// wgpu cannot submit commands twice, so each call records the next while the device works.
    next_call: Option<CommandBuffer>,
    stopwatch: Option<Stopwatch>,
    /// Overwritten to push everything else out of the device's cache.
    flush: Option<wgpu::Buffer>,
    context: Context,
}

impl Loaded {
    pub(crate) fn new(
        context: Context,
        mut program: Program,
        input_sets: usize,
        cache: &Path,
    ) -> Result<Self> {
        let usage = BufferUsages::STORAGE
            | BufferUsages::UNIFORM
            | BufferUsages::COPY_SRC
            | BufferUsages::COPY_DST;
        let mut buffers = Vec::new();
        for described in &mut program.buffers {
            let buffer = context.buffer(&described.name, described.bytes, usage);
            if let Contents::Constant(bytes) = &mut described.contents {
                // Taken, so that the host does not hold a second copy of the weights.
                context.fill(&buffer, &std::mem::take(bytes));
            }
            buffers.push(buffer);
        }
        let stage = |ports: &[Port], mode| {
            let stage = |Port { spec, .. }: &Port| {
                Staging::new(&context, &spec.name, whole_words(spec.byte_len()), mode)
            };
            ports.iter().map(stage).collect()
        };
        let uploads = stage(&program.inputs, MapMode::Write);
        let downloads = stage(&program.outputs, MapMode::Read);
        context.check()?;

        let steps = pipelines::prepare(&context, &program, &buffers, cache)?;
        let allocate = |port: &Port| AlignedBytes::zeroed(port.spec.byte_len());
        let input_sets = (0..input_sets).map(|_| program.inputs.iter().map(allocate).collect());
        Ok(Self {
            views: Vec::new(),
            input_sets: input_sets.collect(),
            program,
            uploads,
            downloads,
            buffers,
            steps,
            next_call: None,
            stopwatch: None,
            flush: None,
            context,
        })
    }

    fn begin(&mut self) -> Result<()> {
        self.views.clear();
        self.context.check()
    }

    /// Uploads, launches and downloads.
    fn record_call(&self) -> CommandBuffer {
        let mut encoder = self.context.encoder();
        let inputs = self.program.inputs.iter().zip(&self.uploads);
        let inputs = inputs.map(|(port, upload)| (upload.enlist(&encoder), port));
        let inputs: Vec<_> = inputs.collect();
        self.restore(&mut encoder, &inputs);
        pipelines::record(&mut encoder, &self.steps, None);
        self.download(&mut encoder);
        encoder.finish()
    }

    /// Puts the buffers in the state in which a call finds them.
    fn restore(&self, encoder: &mut CommandEncoder, inputs: &[(&wgpu::Buffer, &Port)]) {
        for (upload, port) in inputs {
            let buffer = &self.buffers[port.buffer];
            encoder.copy_buffer_to_buffer(upload, 0, buffer, 0, upload.size());
        }
        for (described, buffer) in self.program.buffers.iter().zip(&self.buffers) {
            if described.contents == Contents::Zeroed {
                encoder.clear_buffer(buffer, 0, None);
            }
        }
    }

    fn download(&self, encoder: &mut CommandEncoder) {
        for (port, download) in self.program.outputs.iter().zip(&self.downloads) {
            let staging = download.enlist(encoder);
            let buffer = &self.buffers[port.buffer];
            encoder.copy_buffer_to_buffer(buffer, 0, staging, 0, staging.size());
        }
    }

    /// Times one pass for each item, in one submission. A pass that starts a call finds the
    /// buffers restored and, if asked, the cache flushed.
    fn time_passes(
        &mut self,
        passes: &[std::ops::Range<usize>],
        cache: CacheState,
    ) -> Result<Vec<Option<f64>>> {
        self.begin()?;
        let encoder = self.context.encoder();
        let stopwatch = match self.stopwatch.take() {
            Some(stopwatch) => stopwatch,
            None => Stopwatch::new(&self.context)?,
        };
        if cache == CacheState::Flushed && self.flush.is_none() {
            self.flush = Some(flush_buffer(&self.context));
        }
        let flush = self.flush.as_ref().filter(|_| cache == CacheState::Flushed);
        let mut in_place = Vec::new();
        for (port, upload) in self.program.inputs.iter().zip(&self.uploads) {
            if self.program.is_overwritten(port.buffer) {
                in_place.push((upload.enlist(&encoder), port));
                upload.release();
            }
        }
        let times = stopwatch.time(
            &self.context,
            encoder,
            passes.len(),
            |encoder, index, writes| {
                let steps = passes[index].clone();
                if steps.start == 0 {
                    if let Some(flush) = flush {
                        self.fence(encoder);
                        self.restore(encoder, &in_place);
                        encoder.clear_buffer(flush, 0, None);
                    } else {
                        self.restore(encoder, &in_place);
                    }
                }
                pipelines::record(encoder, &self.steps[steps], Some(writes));
            },
        );
        self.stopwatch = Some(stopwatch);
        times
    }

    /// wgpu orders only commands that share a buffer. Touching one that the first launch writes
    /// puts a barrier after the previous call, and another between the flush and that launch.
    fn fence(&self, encoder: &mut CommandEncoder) {
        if let Some(buffer) = self.program.written_first() {
            encoder.clear_buffer(&self.buffers[buffer], 0, Some(4));
        }
    }
}

impl Instance for Loaded {
    fn input_mut(&mut self, set: usize, index: usize) -> &mut [u8] {
        &mut self.input_sets[set][index]
    }

    fn poison(&mut self) -> Result<()> {
        self.begin()?;
        let mut encoder = self.context.encoder();
        // Intermediate results too: a step that wrote nothing must not find the last call's.
        let poisoned: Vec<_> = (0..self.buffers.len())
            .filter(|&index| self.program.is_overwritten(index))
            .map(|index| &self.buffers[index])
            .collect();
        let largest = poisoned.iter().map(|buffer| buffer.size()).max();
        let size = largest.unwrap_or(4).min(POISON_BLOCK);
        let usage = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let block = self.context.buffer("poison", size, usage);
        let poison = vec![POISON; size as usize];
        self.context.fill(&block, &poison);
        for buffer in poisoned {
            for offset in (0..buffer.size()).step_by(size as usize) {
                let size = size.min(buffer.size() - offset);
                encoder.copy_buffer_to_buffer(&block, 0, buffer, offset, size);
            }
        }
        self.download(&mut encoder);
        self.downloads.iter().for_each(Staging::release);
        self.context.complete(encoder)
    }

    fn run(&mut self, set: usize) -> Result<()> {
        self.begin()?;
        for (upload, input) in self.uploads.iter().zip(&self.input_sets[set]) {
            upload.write(input)?;
        }
        let commands = self.next_call.take().unwrap_or_else(|| self.record_call());
        self.uploads
            .iter()
            .chain(&self.downloads)
            .for_each(Staging::release);
        let submission = self.context.queue.submit([commands]);
        self.next_call = Some(self.record_call());
        self.context.wait(submission)
    }

    fn outputs(&mut self) -> Result<Vec<TensorView<'_>>> {
        self.context.check()?;
        let views = self.downloads.iter().map(Staging::read);
        self.views = views.collect::<Result<_>>()?;
        let outputs = self.program.outputs.iter().zip(&self.views);
        let outputs = outputs.map(|(Port { spec, .. }, view)| TensorView {
            spec,
            bytes: &view[..spec.byte_len()],
        });
        Ok(outputs.collect())
    }

    fn device_times(&mut self, calls: usize, cache: CacheState) -> Result<Vec<f64>> {
        let mut times = Vec::with_capacity(calls);
        let (mut left, mut batch) = (calls, 1);
        while left > 0 {
            let passes = vec![0..self.steps.len(); batch.min(left)];
            let start = Instant::now();
            times.extend(self.time_passes(&passes, cache)?.into_iter().flatten());
            left -= passes.len();
            let fitting = LONGEST_SUBMISSION.div_duration_f64(start.elapsed()) * batch as f64;
            batch = (fitting as usize).clamp(1, stopwatch::CAPACITY);
        }
        Ok(times)
    }

    fn facts(&mut self) -> Facts {
        let host = self.input_sets.iter().flatten().map(|set| set.len() as u64);
        let staging = self.uploads.iter().chain(&self.downloads);
        let device = self.buffers.iter().map(wgpu::Buffer::size);
        let bytes = host.chain(staging.map(Staging::bytes)).chain(device).sum();

        let info = &self.context.info;
        let features = self.context.device.features();
        let features: Vec<_> = features.iter_names().map(|(name, _)| name).collect();
        let driver = format!("{} {}", info.driver, info.driver_info);
        let shaders = self.program.shaders.iter();
        let kernels: BTreeSet<_> = shaders.map(|shader| shader.name.as_str()).collect();
        let details = [
            ("adapter", info.name.clone()),
            ("backend", format!("{:?}", info.backend)),
            ("driver", driver.trim().to_owned()),
            ("features", features.join(" ").to_lowercase()),
            ("runtime-checks", self.program.runtime_checks.to_string()),
            ("shaders", self.program.shaders.len().to_string()),
            ("kernels", Vec::from_iter(kernels).join(", ")),
            ("launches", self.steps.iter().flatten().count().to_string()),
        ];
        Facts {
            buffer_bytes: Some(bytes),
            details: BTreeMap::from(details.map(|(name, value)| (name.to_owned(), value))),
            notes: Vec::new(),
        }
    }

    fn profile(&mut self) -> Result<Vec<Step>> {
        let passes: Vec<_> = (0..self.steps.len()).map(|step| step..step + 1).collect();
        let mut samples = vec![Vec::new(); passes.len()];
        for _ in 0..PROFILE_ROUNDS {
            for chunk in passes.chunks(stopwatch::CAPACITY) {
                for (pass, time) in chunk.iter().zip(self.time_passes(chunk, CacheState::Hot)?) {
                    samples[pass.start].extend(time);
                }
            }
        }
        let steps = self.program.steps.iter().zip(samples);
        let steps = steps.map(|(step, mut samples)| {
            samples.sort_by(f64::total_cmp);
            let median = samples.get(samples.len() / 2);
            let no_reading = || anyhow!("no valid timestamps for the step {:?}", step.name);
            Ok(Step {
                name: step.name.clone(),
                operation: step.operation.clone(),
                nanoseconds: *median.ok_or_else(no_reading)?,
            })
        });
        steps.collect()
    }
}

/// wgpu does not tell a cache's size. The largest on a card today is 256 MiB.
fn flush_buffer(context: &Context) -> wgpu::Buffer {
    let bytes = match context.info.device_type {
        wgpu::DeviceType::DiscreteGpu => 256 << 20,
        _ => 64 << 20,
    };
    let bytes = context.device.limits().max_buffer_size.min(bytes);
    context.buffer("flush", bytes, BufferUsages::COPY_DST)
}
