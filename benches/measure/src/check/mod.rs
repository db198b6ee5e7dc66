//! Whether an engine's outputs are the right ones.

mod answers;
mod calibration;
mod compare;
mod linucb;
mod oracle;
mod probe;
mod ranking;
mod rounding;
mod store;
mod tolerance;
mod vacuity;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use benchlab_datasets::tensor_file;
use benchlab_engine::TensorView;
use benchlab_record::{Evidence, Mismatch};
use twox_hash::XxHash3_128;

pub use answers::{Answers, Source};
pub use compare::{Deviation, Expected, compare};
pub(crate) use compare::{poisoned_integers, views_of};
pub use oracle::Oracle;
pub use ranking::Scores;
pub(crate) use store::{read_set, write_set};
pub use tolerance::{Margin, Tolerance};

use crate::failure::Failure;

const LOST_SMALL_VALUES: &str = "small values came back as zeros, which the tolerance admits \
    beside the large ones; if they do not matter, give `[tolerance]` an `absolute` above them";

/// Judges the outputs of one process, and keeps the evidence.
pub struct Checker {
    answers: Answers,
    tolerance: Tolerance,
    /// The engine's own first answer to each data set, where there is no other.
    first_answers: BTreeMap<usize, Vec<Expected>>,
    /// Where wrong outputs are saved.
    pub mismatch_folder: Option<PathBuf>,
    pub evidence: Evidence,
}

impl Checker {
    pub fn new(answers: Answers, tolerance: Tolerance) -> Self {
        Self {
            answers,
            tolerance,
            first_answers: BTreeMap::new(),
            mismatch_folder: None,
            evidence: Evidence::default(),
        }
    }

    pub fn has_answer_to(&self, data: usize) -> bool {
        self.answers.has_set(data)
    }

    /// `moment` finishes the sentence of a mismatch, as in "after timing".
    pub fn check(
        &mut self,
        data: usize,
        outputs: &[TensorView<'_>],
        moment: &str,
    ) -> Result<(), Failure> {
        // Read for each check and then dropped, so that it is not counted as the engine's memory.
        let stored = self.answers.read(data)?;
        let expected = match (&stored, &self.answers) {
            (Some(stored), _) => stored.as_slice(),
            (None, Answers::Itself) => {
                let first = || {
                    outputs
                        .iter()
                        .map(|output| Expected::Close(output.to_tensor()))
                        .collect()
                };
                self.first_answers.entry(data).or_insert_with(first)
            }
            (None, _) => &[],
        };
        match compare(expected, outputs, self.tolerance) {
            Ok(deviation) if stored.is_some() => self.evidence.merge(&Evidence {
                worst_error: Some(deviation.share_of_allowed),
                worst_difference: Some(deviation.difference),
                doubt: deviation
                    .has_lost_small_values
                    .then(|| LOST_SMALL_VALUES.into()),
                ..Evidence::default()
            }),
            Ok(_) => {}
            Err(reason) => {
                let against = if stored.is_some() {
                    ""
                } else {
                    ", against its own first answer"
                };
                let folder = self.mismatch_folder.as_deref();
                let saved = folder.filter(|folder| save(folder, expected, outputs).is_ok());
                return Err(Failure::Wrong(Mismatch {
                    reason: format!("{reason} ({moment}{against})"),
                    saved: saved.map(|folder| folder.display().to_string()),
                }));
            }
        }
        if data == 0 {
            self.evidence
                .output_hashes
                .push(format!("{:032x}", hash(outputs)));
        }
        Ok(())
    }
}

/// Covers each output's length as well, so that bytes cannot move from one to the next unseen.
pub fn hash(outputs: &[TensorView<'_>]) -> u128 {
    outputs.iter().fold(0, |so_far, output| {
        let seed = (so_far as u64) ^ (so_far >> 64) as u64 ^ output.bytes.len() as u64;
        XxHash3_128::oneshot_with_seed(seed, output.bytes)
    })
}

fn save(folder: &Path, expected: &[Expected], outputs: &[TensorView<'_>]) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    for (index, output) in outputs.iter().enumerate() {
        tensor_file::write_npy(&folder.join(format!("output-{index}.npy")), *output)?;
        let wanted = expected
            .iter()
            .find(|wanted| wanted.tensor().spec.name == output.spec.name);
        if let Some(wanted) = wanted.filter(|wanted| !matches!(wanted, Expected::OneOf(_))) {
            tensor_file::write_npy(
                &folder.join(format!("expected-{index}.npy")),
                wanted.tensor().view(),
            )?;
        }
    }
    Ok(())
}
