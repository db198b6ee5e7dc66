//! Stores the results that `benchlab-formats` has read.

mod summary;

#[cfg(test)]
mod tests;

use anyhow::Result;
pub use benchlab_formats::{DateOrder, DecimalMark, Import, Options, parse_time};
use benchlab_formats::{File, Findings};

use crate::store::{Offer, Store};
pub use summary::{Summary, Taken};

/// Each file is stored whole or not at all. Points that the store has are not added again.
/// With `are_new`, the results go after all that the store has, whatever their dates.
pub fn store(import: Import, store: &Store, are_new: bool) -> Result<Summary> {
    let (mut files, offers): (Vec<_>, _) = import.files.into_iter().map(offer).unzip();
    for (file, added) in files.iter_mut().zip(store.take(offers, are_new)?) {
        file.added = added;
    }
    Ok(Summary {
        files,
        refused: import.refused,
        left: import.left,
    })
}

/// What the file holds, with nothing added yet.
fn offer(file: File) -> (Taken, Offer) {
    let Findings {
        points: read,
        part,
        benchmarks,
        failures,
        left,
        guessed,
        blanks,
        has_undated,
        ..
    } = file.findings;
    let (points, offer) = match part {
        Some(part) => {
            let summaries = part.summaries();
            let points = summaries.iter().map(|summary| summary.metrics.len()).sum();
            (points, Offer::Record(part.into()))
        }
        None => (read.point_count(), Offer::Points(Box::new(read.into()))),
    };
    let taken = Taken {
        path: file.path.display().to_string(),
        format: file.format,
        benchmarks: benchmarks.len(),
        points,
        blanks,
        added: 0,
        undated: has_undated,
        failures,
        left,
        guessed,
    };
    (taken, offer)
}
