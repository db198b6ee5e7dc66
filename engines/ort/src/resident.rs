//! Inputs and outputs at fixed addresses on an NVIDIA GPU, so that its clock can time the work
//! alone and a captured graph can be replayed.

use std::ptr;
use std::rc::Rc;

use benchlab_engine::{POISON, Result};
use benchlab_nvidia::{Address, Event, Stream};
use ort::memory::{AllocationDevice, Allocator, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{IoBinding, RunOptions, Session};
use ort::sys::OrtMemoryInfoDeviceType::OrtMemoryInfoDeviceType_CPU as HOST;
use ort::{AsPointer, api};

use crate::buffer;
use crate::call::{Call, Output};
use crate::error::Classify;

pub(crate) struct Resident {
    /// Owns the device's tensors.
    binding: IoBinding,
    options: RunOptions,
    inputs: Vec<Address>,
    /// With each one's length in bytes.
    outputs: Vec<(Address, usize)>,
    stream: Rc<Stream>,
}

/// Page-locked host memory, which the GPU copies without the CPU's help.
pub(crate) fn pinned(session: &Session, device: usize) -> ort::Result<Allocator> {
    let place = AllocationDevice::CUDA_PINNED;
    allocator(session, device, place, MemoryType::CPUOutput)
}

impl Resident {
    /// `None` unless every output's shape is known beforehand, and the GPU reads every input.
    pub(crate) fn new(
        session: &Session,
        call: &mut Call,
        stream: &Rc<Stream>,
        device: usize,
    ) -> ort::Result<Option<Self>> {
        let outputs: Option<Vec<_>> = call.outputs.iter_mut().map(Output::bound).collect();
        let Some(outputs) = outputs else {
            return Ok(None);
        };
        if reads_an_input_on_the_host(session)? {
            return Ok(None);
        }
        let device = allocator(session, device, AllocationDevice::CUDA, MemoryType::Default)?;
        let mut resident = Self {
            binding: session.create_binding()?,
            options: RunOptions::new()?,
            inputs: Vec::new(),
            outputs: Vec::new(),
            stream: Rc::clone(stream),
        };
        // One wait, after the copies back, serves the whole call.
        resident.options.disable_device_sync()?;
        for input in &call.inputs[0] {
            let tensor = buffer::allocate(&input.spec, &device)?;
            resident.inputs.push(tensor.data_ptr() as Address);
            resident.binding.bind_input(&input.spec.name, &tensor)?;
        }
        for output in outputs {
            let tensor = buffer::allocate(&output.spec, &device)?;
            let address = tensor.data_ptr() as Address;
            resident.outputs.push((address, output.spec.byte_len()));
            resident.binding.bind_output(&output.spec.name, tensor)?;
        }
        Ok(Some(resident))
    }

    pub(crate) fn run(&self, session: &mut Session, call: &mut Call, set: usize) -> Result<()> {
        self.stream.context.bind()?;
        for (&address, input) in self.inputs.iter().zip(&call.inputs[set]) {
            // SAFETY: both buffers have one spec, and the wait below ends the copy.
            unsafe { self.stream.start_writing(address, input.view().bytes) }?;
        }
        self.launch(session)?;
        let outputs = call.outputs.iter_mut().filter_map(Output::bound);
        for (&(address, _), output) in self.outputs.iter().zip(outputs) {
            // SAFETY: as above.
            unsafe { self.stream.start_reading(address, output.bytes_mut()) }?;
        }
        self.stream.finish()
    }

    pub(crate) fn poison(&self) -> Result<()> {
        self.stream.context.bind()?;
        for &(address, length) in &self.outputs {
            self.stream.fill(address, POISON, length)?;
        }
        self.stream.finish()
    }

    /// The stream is not held while the work is queued, because a provider may wait on it. So a
    /// reading includes any gaps that the host leaves between kernels.
    pub(crate) fn device_times(&self, session: &mut Session, calls: usize) -> Result<Vec<f64>> {
        let context = &self.stream.context;
        context.bind()?;
        let (start, end) = (Event::new(context)?, Event::new(context)?);
        let mut readings = Vec::with_capacity(calls);
        for _ in 0..calls {
            self.stream.record(&start)?;
            self.launch(session)?;
            self.stream.record(&end)?;
            self.stream.finish()?;
            readings.extend(Some(end.nanoseconds_since(&start)?).filter(|&time| time > 0.0));
        }
        Ok(readings)
    }

    fn launch(&self, session: &mut Session) -> Result<()> {
        let (options, binding) = (self.options.ptr(), self.binding.ptr());
        // SAFETY: the binding was made from this session, and all three are alive.
        let outcome = unsafe {
            let status = (api().RunWithBinding)(session.ptr_mut(), options, binding);
            ort::Error::result_from_status(status)
        };
        outcome.or_rejected()
    }
}

/// Binding such an input would copy it to the host once, and every call would read that copy.
fn reads_an_input_on_the_host(session: &Session) -> ort::Result<bool> {
    let mut places = vec![ptr::null(); session.inputs().len()];
    // SAFETY: the list has a slot for each input, and the session owns what is put there.
    unsafe {
        let ask = api().SessionGetMemoryInfoForInputs;
        ort::Error::result_from_status(ask(session.ptr(), places.as_mut_ptr(), places.len()))?;
        Ok(places.into_iter().any(|place| {
            let mut kind = HOST;
            if !place.is_null() {
                (api().MemoryInfoGetDeviceType)(place, &mut kind);
            }
            kind == HOST
        }))
    }
}

fn allocator(
    session: &Session,
    device: usize,
    place: AllocationDevice<'_>,
    memory: MemoryType,
) -> ort::Result<Allocator> {
    let memory = MemoryInfo::new(place, device as i32, AllocatorType::Device, memory)?;
    Allocator::new(session, memory)
}
