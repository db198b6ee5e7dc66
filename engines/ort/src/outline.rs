//! Reads a model without its weights, which would otherwise count as the engine's time and memory.
//!
//! The file is not mapped, because a user may export it again during a run.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use benchlab_graph::onnx::ModelProto;
use prost::encoding::encode_varint;

/// The numbers of the fields that lead to the weights: a model's `graph`, and its `initializer`.
const WAY_TO_WEIGHTS: [u64; 2] = [7, 5];
/// The number of a tensor's `name`, which is all that is kept of a weight.
const NAME: u64 = 8;

struct Reader {
    file: BufReader<File>,
    position: u64,
}

pub(crate) fn read(path: &Path) -> Result<ModelProto> {
    let file = File::open(path)?;
    let end = file.metadata()?.len();
    let mut reader = Reader {
        file: BufReader::new(file),
        position: 0,
    };
    ModelProto::from_bytes(reader.message(end, &WAY_TO_WEIGHTS)?)
}

impl Reader {
    /// Copies the protobuf message that ends at `end`. With no `way` left, it is a weight.
    fn message(&mut self, end: u64, way: &[u64]) -> Result<Vec<u8>> {
        let mut copy = Vec::new();
        while self.position < end {
            let key = self.varint()?;
            let (field, has_length) = (key >> 3, key & 7 == 2);
            let length = match key & 7 {
                0 => {
                    encode_varint(key, &mut copy);
                    encode_varint(self.varint()?, &mut copy);
                    continue;
                }
                1 => 8,
                2 => self.varint()?,
                5 => 4,
                _ => bail!("it is not an ONNX model"),
            };
            let field_end = self.position.checked_add(length).filter(|&at| at <= end);
            let field_end = field_end.context("it is not an ONNX model, or is cut short")?;
            let content = match way {
                [] if field != NAME => {
                    self.file.seek_relative(length as i64)?;
                    self.position = field_end;
                    continue;
                }
                [next, rest @ ..] if field == *next && has_length => {
                    self.message(field_end, rest)?
                }
                _ => {
                    let mut bytes = vec![0; length as usize];
                    self.fill(&mut bytes)?;
                    bytes
                }
            };
            encode_varint(key, &mut copy);
            if has_length {
                encode_varint(content.len() as u64, &mut copy);
            }
            copy.extend(content);
        }
        Ok(copy)
    }

    fn varint(&mut self) -> Result<u64> {
        let (mut value, mut byte) = (0, [0]);
        for shift in (0..64).step_by(7) {
            self.fill(&mut byte)?;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(value);
            }
        }
        bail!("it is not an ONNX model")
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        self.file.read_exact(bytes).context("it is cut short")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_but_the_weights_is_read_and_a_cut_file_is_refused() {
        let whole = crate::linucb::model(&benchlab_datasets::linucb::trained(4, 1));
        let (bytes, file) = (whole.to_bytes(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, &bytes).unwrap();
        let outline = read(file.path()).unwrap();
        let (found, wanted) = (outline.graph(), whole.graph());
        assert!(found.node == wanted.node && found.input == wanted.input);
        assert!(!wanted.initializer.is_empty());
        assert_eq!(found.initializer.len(), wanted.initializer.len());
        for (found, wanted) in found.initializer.iter().zip(&wanted.initializer) {
            assert!(found.name == wanted.name && found.raw_data.is_none());
        }
        for length in (0..bytes.len()).step_by(7) {
            std::fs::write(&file, &bytes[..length]).unwrap();
            assert!(read(file.path()).is_err(), "{length}");
        }
    }
}
