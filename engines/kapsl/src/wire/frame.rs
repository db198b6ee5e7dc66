//! The headers of requests and responses, and whole frames ready to be written.

use std::borrow::Cow;
use std::io::{self, ErrorKind, IoSlice, Read, Write};

use super::Packet;

/// The protocol's limit on one frame: 1 GiB.
pub const LARGEST_PAYLOAD: usize = 1 << 30;

const FIRST_ROOM: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Infer = 1,
    Stream = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok = 0,
    Error = 1,
    Chunk = 2,
    End = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestHeader {
    pub model_id: u32,
    /// The code itself, if it is none that we know.
    pub operation: Result<Operation, u32>,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResponseHeader {
    /// The code itself, if it is none that we know.
    pub status: Result<Status, u32>,
    pub size: usize,
}

/// A frame that borrows its tensors, so that they go to the socket without a copy.
#[derive(Clone, Debug)]
pub struct Frame<'a> {
    fields: Cow<'a, [u8]>,
    /// Each with the place in `fields` where it belongs.
    borrowed: Vec<(usize, &'a [u8])>,
}

impl RequestHeader {
    pub const LEN: usize = 12;

    pub fn decode(bytes: &[u8; Self::LEN]) -> Self {
        let [model_id, code, size] = words(bytes);
        let operation = match code {
            1 => Ok(Operation::Infer),
            2 => Ok(Operation::Stream),
            other => Err(other),
        };
        Self {
            model_id,
            operation,
            size: size as usize,
        }
    }
}

impl ResponseHeader {
    pub const LEN: usize = 8;

    pub fn decode(bytes: &[u8; Self::LEN]) -> Self {
        let [code, size] = words(bytes);
        let status = match code {
            0 => Ok(Status::Ok),
            1 => Ok(Status::Error),
            2 => Ok(Status::Chunk),
            3 => Ok(Status::End),
            other => Err(other),
        };
        Self {
            status,
            size: size as usize,
        }
    }
}

impl<'a> Frame<'a> {
    /// A response of status `Ok` or `Chunk`.
    pub fn reply(status: Status, packet: &'a Packet<'_>) -> Self {
        Self::build(&[status as u32], |frame| packet.encode(frame))
    }

    /// A whole frame that was encoded before.
    pub fn encoded(bytes: &'a [u8]) -> Self {
        Self {
            fields: bytes.into(),
            borrowed: Vec::new(),
        }
    }

    pub fn error(text: &str) -> Self {
        Self::build(&[Status::Error as u32], |frame| frame.put(text.as_bytes()))
    }

    pub fn end() -> Self {
        Self::build(&[Status::End as u32], |_| {})
    }

    pub fn slices(&self) -> Vec<IoSlice<'_>> {
        let mut slices = Vec::with_capacity(2 * self.borrowed.len() + 1);
        let mut start = 0;
        for &(place, bytes) in &self.borrowed {
            slices.extend([&self.fields[start..place], bytes].map(IoSlice::new));
            start = place;
        }
        slices.push(IoSlice::new(&self.fields[start..]));
        slices
    }

    pub fn write_to(&self, mut writer: impl Write) -> io::Result<()> {
        let mut slices = self.slices();
        let mut rest = slices.as_mut_slice();
        while !rest.is_empty() {
            match writer.write_vectored(rest) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.byte_len());
        (self.slices().iter()).for_each(|slice| bytes.extend_from_slice(slice));
        bytes
    }

    pub fn byte_len(&self) -> usize {
        let borrowed = self.borrowed.iter().map(|(_, bytes)| bytes.len());
        self.fields.len() + borrowed.sum::<usize>()
    }

    /// `words` are those of the header that come before the payload's size.
    pub(super) fn build(words: &[u32], payload: impl FnOnce(&mut Self)) -> Self {
        let mut frame = Self {
            fields: Vec::with_capacity(128).into(),
            borrowed: Vec::new(),
        };
        words.iter().for_each(|word| frame.put(&word.to_le_bytes()));
        let place = frame.fields.len()..frame.fields.len() + size_of::<u32>();
        frame.put(&[0; size_of::<u32>()]);
        payload(&mut frame);
        // Saturated, a size is past every reader's limit; wrapped, it might be believed.
        let size = u32::try_from(frame.byte_len() - place.end).unwrap_or(u32::MAX);
        frame.fields.to_mut()[place].copy_from_slice(&size.to_le_bytes());
        frame
    }

    pub(super) fn put(&mut self, bytes: &[u8]) {
        self.fields.to_mut().extend_from_slice(bytes);
    }

    pub(super) fn put_count(&mut self, count: usize) {
        self.put(&(count as u64).to_le_bytes());
    }

    pub(super) fn put_text(&mut self, text: &str) {
        self.put_count(text.len());
        self.put(text.as_bytes());
    }

    pub(super) fn put_option<T>(&mut self, value: Option<T>, put: impl FnOnce(&mut Self, T)) {
        self.put(&[u8::from(value.is_some())]);
        if let Some(value) = value {
            put(self, value);
        }
    }

    pub(super) fn borrow(&mut self, bytes: &'a [u8]) {
        self.put_count(bytes.len());
        self.borrowed.push((self.fields.len(), bytes));
    }
}

/// Grows a buffer whose first `filled` bytes leave no room, in step with what really arrived.
pub fn make_room(buffer: &mut Vec<u8>, filled: usize) {
    if filled == buffer.len() {
        buffer.resize((2 * filled).max(FIRST_ROOM), 0);
    }
}

/// Reads `size` bytes into the start of a buffer that is kept from call to call.
pub fn read_payload(mut reader: impl Read, size: usize, buffer: &mut Vec<u8>) -> io::Result<&[u8]> {
    let mut filled = 0;
    while filled < size {
        make_room(buffer, filled);
        let end = size.min(buffer.len());
        reader.read_exact(&mut buffer[filled..end])?;
        filled = end;
    }
    Ok(&buffer[..size])
}

fn words<const N: usize>(bytes: &[u8]) -> [u32; N] {
    std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]))
}
