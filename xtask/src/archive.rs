//! Where a run goes: it is stored, judged, and its suspects are measured again.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use benchlab_analysis::gate::{Judgement, judge};
use benchlab_analysis::settings::Settings;
use benchlab_analysis::store::Store;
use benchlab_datasets::hash;
use benchlab_measure::supervisor::Interrupt;
use benchlab_record::{Part, Run};
use jiff::Timestamp;

use crate::history::{self, StoreArgs, VerdictArgs};
use crate::output::say;
use crate::project::Project;

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub(crate) struct ResultArgs {
    #[command(flatten)]
    pub store: StoreArgs,
    #[command(flatten)]
    pub verdict: VerdictArgs,
}

pub(crate) struct Archive {
    store: Store,
    settings: Settings,
    /// A folder that also gets each part, as JSON Lines.
    records: Option<PathBuf>,
    pub sorts_at: Option<Timestamp>,
    /// Whether parts lose their node names and logs.
    pub redacts: bool,
}

impl Archive {
    /// Fails now, and not after the measuring, if the store cannot be written.
    pub(crate) fn open(
        store: &StoreArgs,
        project: &Project,
        run: &Run,
        records: Option<PathBuf>,
    ) -> Result<Self> {
        let (store, settings) = (store.open(project)?, history::settings(project)?);
        store.check_writable()?;
        Ok(Self {
            sorts_at: store.place_for(run),
            store,
            settings,
            records,
            redacts: false,
        })
    }

    /// The folder comes first, so that a store that fails does not take the record with it.
    pub(crate) fn keep(&self, parts: &mut [Part]) -> Result<()> {
        for part in &mut *parts {
            part.header.sorts_at = self.sorts_at;
            if self.redacts {
                part.redact();
            }
        }
        if let Some(folder) = &self.records {
            parts.iter().try_for_each(|part| write(part, folder))?;
        }
        parts.iter().try_for_each(|part| self.store.append(part))
    }

    /// For parts that have been kept. `measure_again` gets the host and case of each suspect, and
    /// gives only parts that are complete: one cut short confirms nothing.
    pub(crate) fn judge(
        &self,
        parts: &[Part],
        interrupt: &Interrupt,
        measure_again: impl FnOnce(&[(String, String)]) -> Result<Vec<Part>>,
    ) -> Result<Judgement> {
        let mut judgement = judge(parts, &self.store, &self.settings);
        let suspects = judgement.suspects();
        if !suspects.is_empty() && !interrupt.is_raised() {
            say("measuring the suspects again");
            let mut again = measure_again(&suspects)?;
            self.keep(&mut again)?;
            judgement = judge(&[parts, &again].concat(), &self.store, &self.settings);
        }
        judgement.options = crate::typed_options::of_judging();
        Ok(judgement)
    }
}

fn write(part: &Part, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let header = &part.header;
    let path = folder.join(format!(
        "{}-{}.jsonl",
        header.run.id,
        &hash::of_bytes(serde_json::to_vec(header)?)[..8]
    ));
    let written = File::create(&path).and_then(|file| part.write(BufWriter::new(file)));
    written.with_context(|| format!("cannot write {}", path.display()))
}
