//! Answers as files in a folder.

use std::fmt::Display;
use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use benchlab_engine::{Tensor, TensorSpec};
use serde::{Deserialize, Serialize};

use super::{Expected, Margin, Scores};

#[derive(Serialize, Deserialize)]
enum Entry {
    Close(TensorSpec),
    OneOf(TensorSpec),
    Ranked {
        indices: TensorSpec,
        scores: TensorSpec,
        axis: usize,
    },
}

/// Margins are left out, since they depend on the case's tolerance.
pub(crate) fn write_set(folder: &Path, set: impl Display, expected: &[Expected]) -> Result<()> {
    let mut files = 0;
    let mut write = |tensor: &Tensor| {
        files += 1;
        fs::write(folder.join(format!("{set}-{files}.bin")), &*tensor.bytes)
            .map(|()| tensor.spec.clone())
    };
    let mut entries = Vec::new();
    for output in expected {
        entries.push(match output {
            Expected::Close(tensor) | Expected::Within(tensor, _) => Entry::Close(write(tensor)?),
            Expected::OneOf(masks) => Entry::OneOf(write(masks)?),
            Expected::Ranked(indices, scores, _) => Entry::Ranked {
                indices: write(indices)?,
                scores: write(&scores.values)?,
                axis: scores.axis,
            },
        });
    }
    let list = folder.join(format!("{set}.json"));
    Ok(fs::write(list, serde_json::to_vec(&entries)?)?)
}

pub(crate) fn read_set(folder: &Path, set: impl Display) -> Result<Vec<Expected>> {
    let entries: Vec<Entry> =
        serde_json::from_slice(&fs::read(folder.join(format!("{set}.json")))?)?;
    let mut files = 0;
    let mut read = |spec| -> Result<Tensor> {
        files += 1;
        let mut tensor = Tensor::zeroed(spec);
        fs::File::open(folder.join(format!("{set}-{files}.bin")))?.read_exact(&mut tensor.bytes)?;
        Ok(tensor)
    };
    let output = |entry| {
        Ok(match entry {
            Entry::Close(spec) => Expected::Close(read(spec)?),
            Entry::OneOf(spec) => Expected::OneOf(read(spec)?),
            Entry::Ranked {
                indices,
                scores,
                axis,
            } => {
                let (indices, values) = (read(indices)?, read(scores)?);
                Expected::Ranked(indices, Scores { values, axis }, Margin::default())
            }
        })
    };
    entries.into_iter().map(output).collect()
}
