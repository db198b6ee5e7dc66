//! An open device, whose errors come back as results.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow};
use benchlab_engine::{EngineError, Result};
use wgpu::{BufferUsages, Features, PollType};

use crate::device::SHADER_FEATURES;

/// Longer than the runner's default deadline, which reports a hang better than we can.
const TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// Waking from a blocking wait can take longer than a small call does.
const SPIN: Duration = Duration::from_millis(2);

pub(crate) struct Context {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) info: wgpu::AdapterInfo,
    /// Only the first, since the others follow from it.
    fault: Arc<OnceLock<Fault>>,
}

enum Fault {
    Rejected(String),
    Broken(String),
}

impl Context {
    pub(crate) fn open(adapter: &wgpu::Adapter) -> Result<Self> {
        let for_shaders = SHADER_FEATURES
            .iter()
            .fold(Features::empty(), |all, pair| all | pair.0);
        let wanted = for_shaders | Features::TIMESTAMP_QUERY | Features::PIPELINE_CACHE;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: adapter.limits(),
            // Buffers are made once, so large blocks would only inflate the memory measured.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let info = adapter.get_info();
        let (device, queue) =
            pollster::block_on(adapter.request_device(&descriptor)).map_err(|error| {
                let remedy = "update the GPU's driver, or choose another adapter with `--device`";
                EngineError::unavailable(format!("cannot open {}: {error}", info.name), remedy)
            })?;

        let fault = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (Arc::clone(&fault), Arc::clone(&fault));
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.get_or_init(|| match error {
                wgpu::Error::Validation { description, .. } => Fault::Rejected(description),
                other => Fault::Broken(other.to_string()),
            });
        }));
        device.set_device_lost_callback(move |_, message| {
            on_loss.get_or_init(|| Fault::Broken(format!("the device was lost: {message}")));
        });
        Ok(Self {
            device,
            queue,
            info,
            fault,
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.fault.get() {
            None => Ok(()),
            Some(Fault::Rejected(message)) => Err(EngineError::invalid(message.trim())),
            Some(Fault::Broken(message)) => Err(anyhow!("{}", message.trim()).into()),
        }
    }

    fn is_software(&self) -> bool {
        self.info.device_type == wgpu::DeviceType::Cpu
    }

    pub(crate) fn buffer(&self, name: &str, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(name),
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// Takes effect with the next submission. A last partial word is padded with zeros.
    pub(crate) fn fill(&self, buffer: &wgpu::Buffer, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks::<4>();
        let words = words.as_flattened();
        self.queue.write_buffer(buffer, 0, words);
        if !rest.is_empty() {
            let mut last = [0; 4];
            last[..rest.len()].copy_from_slice(rest);
            self.queue.write_buffer(buffer, words.len() as u64, &last);
        }
    }

    pub(crate) fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    pub(crate) fn complete(&self, encoder: wgpu::CommandEncoder) -> Result<()> {
        self.wait(self.queue.submit([encoder.finish()]))
    }

    /// Until the submission is done, and the buffers that it enlisted are mapped.
    pub(crate) fn wait(&self, index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        self.check()?;
        // wgpu panics when it finds the device lost while polling.
        let waited = catch_unwind(AssertUnwindSafe(|| self.poll(index)));
        self.check()?;
        let waited = waited.map_err(|_| anyhow!("the device was lost while it worked"))?;
        Ok(waited.context("the device did not finish its work")?)
    }

    fn poll(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<(), wgpu::PollError> {
        // A software device needs the core that spinning would take.
        let spin = if self.is_software() {
            Duration::ZERO
        } else {
            SPIN
        };
        let start = Instant::now();
        while !self.device.poll(PollType::Poll)?.is_queue_empty() {
            if start.elapsed() >= spin {
                self.device.poll(PollType::Wait {
                    submission_index,
                    timeout: Some(TIMEOUT),
                })?;
                break;
            }
        }
        Ok(())
    }
}
