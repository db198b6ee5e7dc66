//! A program's memory: on the device, with guard zones if it asks, and pinned on the host.

use benchlab_engine::{EngineError, POISON, Result};
use benchlab_nvidia::{Address, DeviceMemory, PinnedMemory, Stream};

use crate::program::{Contents, Program};

pub(crate) struct Buffers {
    /// Those that only the set-up needed are gone after it.
    device: Vec<Option<DeviceMemory>>,
    /// By set, then by input.
    pub(crate) inputs: Vec<Vec<PinnedMemory>>,
    pub(crate) outputs: Vec<PinnedMemory>,
    guard_len: usize,
}

/// On each side of a buffer. It holds what a whole surplus block writes, at 16 bytes a thread.
const GUARD_LEN: usize = 16 << 10;

impl Buffers {
    pub(crate) fn new(program: &Program, input_sets: usize, stream: &Stream) -> Result<Self> {
        let guard_len = if program.guarded { GUARD_LEN } else { 0 };
        let mut device = Vec::new();
        for (index, buffer) in program.buffers.iter().enumerate() {
            let memory =
                DeviceMemory::new(&stream.context, buffer.len.saturating_add(2 * guard_len))?;
            let start = memory.address + guard_len as u64;
            for zone in [memory.address, start + buffer.len as u64] {
                stream.fill(zone, guard_byte(index), guard_len)?;
            }
            match &buffer.contents {
                Contents::Constant(bytes) => stream.write(start, bytes)?,
                _ => stream.fill(start, 0, buffer.len)?,
            }
            device.push(Some(memory));
        }
        let pin =
            |buffer: usize| PinnedMemory::zeroed(&stream.context, program.buffers[buffer].len);
        let input_set = |_| program.inputs.iter().copied().map(pin).collect();
        let outputs = program.outputs.iter().map(|output| pin(output.1));
        Ok(Self {
            device,
            inputs: (0..input_sets).map(input_set).collect::<Result<_>>()?,
            outputs: outputs.collect::<Result<_>>()?,
            guard_len,
        })
    }

    pub(crate) fn address(&self, buffer: usize) -> Address {
        let memory = self.device[buffer].as_ref();
        memory.expect("only unused buffers are freed").address + self.guard_len as u64
    }

    pub(crate) fn input(
        &self,
        program: &Program,
        set: usize,
        buffer: usize,
    ) -> Option<&PinnedMemory> {
        let index = program.inputs.iter().position(|&input| input == buffer)?;
        Some(&self.inputs[set][index])
    }

    pub(crate) fn output(&self, program: &Program, buffer: usize) -> Option<&PinnedMemory> {
        let index = program
            .outputs
            .iter()
            .position(|output| output.1 == buffer)?;
        Some(&self.outputs[index])
    }

    /// Frees the constants that no launch of a call reads, such as weights before their packing.
    pub(crate) fn end_setup(&mut self, program: &mut Program) {
        let read: Vec<_> = program
            .launches
            .iter()
            .flat_map(|launch| launch.buffers())
            .collect();
        for (index, buffer) in program.buffers.iter_mut().enumerate() {
            if let Contents::Constant(bytes) = &mut buffer.contents {
                *bytes = Default::default();
                self.device[index].take_if(|_| !read.contains(&index));
            }
        }
    }

    pub(crate) fn allocated_bytes(&self) -> u64 {
        let device = self.device.iter().flatten().map(|memory| memory.len);
        let host = self.inputs.iter().flatten().chain(&self.outputs);
        device.chain(host.map(|memory| memory.len)).sum::<usize>() as u64
    }

    /// Intermediates too, or a step that did nothing would pass on the last call's results.
    pub(crate) fn poison(&mut self, program: &Program, stream: &Stream) -> Result<()> {
        for (index, buffer) in program.buffers.iter().enumerate() {
            if program.is_output(index) || matches!(buffer.contents, Contents::Intermediate) {
                stream.fill(self.address(index), POISON, buffer.len)?;
            }
        }
        stream.finish()?;
        for output in &mut self.outputs {
            output.bytes_mut().fill(POISON);
        }
        Ok(())
    }

    pub(crate) fn check_guards(&self, program: &Program, stream: &Stream) -> Result<()> {
        if !program.guarded {
            return Ok(());
        }
        let mut zone = vec![0; self.guard_len];
        for (index, buffer) in program.buffers.iter().enumerate() {
            for start in [buffer.len as i64, -(self.guard_len as i64)] {
                stream.read(self.address(index).wrapping_add_signed(start), &mut zone)?;
                let written = |byte: &u8| *byte != guard_byte(index);
                let places = zone
                    .iter()
                    .position(written)
                    .zip(zone.iter().rposition(written));
                if let Some((first, last)) = places {
                    return Err(EngineError::Misbehaved(format!(
                        "a kernel wrote outside `{}`, at byte offsets {} to {} of a buffer of {} \
                         bytes; check its bounds, as the last block may have surplus threads",
                        buffer.name,
                        start + first as i64,
                        start + last as i64,
                        buffer.len
                    )));
                }
            }
        }
        Ok(())
    }
}

/// It differs between buffers, so that copying one's guard zone onto another's shows.
fn guard_byte(buffer: usize) -> u8 {
    0x81 + (buffer % 64) as u8
}
