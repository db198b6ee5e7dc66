//! An unfinished run's plan and records, kept in the cache so that even a killed one can be resumed.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use benchlab_datasets::{cache, hash};
use benchlab_measure::plan::Plan;
use benchlab_record::{Command, Part};
use serde::{Deserialize, Serialize};

use crate::hosts::Host;

const REQUEST: &str = "request.json";
/// An older unfinished run is one that nobody means to resume.
const MOST_KEPT: usize = 10;

pub(crate) struct Journal {
    folder: PathBuf,
    /// How often the run has been resumed.
    pub resumptions: u32,
    /// Held, so that a run that is still going is not resumed beside itself.
    _lock: File,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub plan: Plan,
    /// Where its targets were typed.
    #[serde(default)]
    pub folder: PathBuf,
    /// As given to `--host`.
    pub hosts: Vec<String>,
    pub local_name: Option<String>,
    /// As given to `--store` and `--record`, with paths made absolute.
    pub store: Option<String>,
    pub record: Option<PathBuf>,
    /// Whether `--redact` was given, which a resumed run must keep to.
    #[serde(default)]
    pub redact: bool,
    /// The hash of the runner that began it.
    pub runner: Option<String>,
    /// Its place among the stored runs, as decided when it began.
    pub sorts_at: Option<jiff::Timestamp>,
    pub resumptions: u32,
}

impl Journal {
    pub(crate) fn begin(project: &Path, request: &Request) -> Result<Self> {
        let runs = runs_of(project, &request.plan.run.selection.command)?;
        let earlier = unfinished(&runs)?;
        for (_, old) in earlier.iter().skip(MOST_KEPT) {
            if let Ok(_lock) = lock(old) {
                fs::remove_dir_all(old)?;
            }
        }
        let turn = earlier.first().map_or(0, |(latest, _)| latest + 1);
        let name = format!("{turn}-{}", request.plan.run.id);
        Self::write(runs.join(name), request, None)
    }

    /// The project's latest unfinished run of this command.
    pub(crate) fn resume(project: &Path, command: &Command) -> Result<(Self, Request)> {
        let (_, folder) = unfinished(&runs_of(project, command)?)?
            .into_iter()
            .next()
            .context("this project has no unfinished run on this machine")?;
        let lock = lock(&folder)?;
        let request = serde_json::from_slice(&fs::read(folder.join(REQUEST))?);
        let mut request: Request =
            request.with_context(|| format!("cannot read {}", folder.display()))?;
        request.resumptions += 1;
        Ok((Self::write(folder, &request, Some(lock))?, request))
    }

    pub(crate) fn finish(self) -> Result<()> {
        let Self { folder, .. } = { self };
        Ok(fs::remove_dir_all(folder)?)
    }

    pub(super) fn attempts_on(&self, host: &Host) -> usize {
        (0..)
            .take_while(|&attempt| self.path(host, attempt).exists())
            .count()
    }

    /// The record so far, its number of lines, and the file to append to.
    pub(super) fn open(&self, host: &Host, attempt: usize) -> Result<(Option<Part>, usize, File)> {
        let path = self.path(host, attempt);
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        let whole_lines = text
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |end| end + 1);
        if whole_lines < text.len() {
            File::options()
                .write(true)
                .open(&path)?
                .set_len(whole_lines as u64)?;
        }
        let part = (whole_lines > 0)
            .then(|| Part::read(&text[..whole_lines]))
            .transpose()?;
        Ok((
            part,
            text.iter().filter(|&&byte| byte == b'\n').count(),
            file,
        ))
    }

    fn write(folder: PathBuf, request: &Request, held: Option<File>) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        let lock = held.map_or_else(|| lock(&folder), Ok)?;
        let draft = folder.join("request.new");
        fs::write(&draft, serde_json::to_vec(request)?)
            .with_context(|| format!("cannot write {}", draft.display()))?;
        fs::rename(draft, folder.join(REQUEST))?;
        Ok(Self {
            folder,
            resumptions: request.resumptions,
            _lock: lock,
        })
    }

    fn path(&self, host: &Host, attempt: usize) -> PathBuf {
        self.folder.join(format!(
            "{}-{attempt}.jsonl",
            &hash::of_bytes(host.label())[..12]
        ))
    }
}

fn runs_of(project: &Path, command: &Command) -> Result<PathBuf> {
    let project = hash::of_bytes(project.as_os_str().as_encoded_bytes());
    cache::folder(Path::new("unfinished").join(format!("{}-{command}", &project[..12])))
}

/// The latest first, by the turn that opens each folder's name, since a clock can be set back.
fn unfinished(runs: &Path) -> Result<Vec<(u64, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(runs)? {
        let folder = entry?.path();
        let turn = || {
            folder
                .file_name()?
                .to_str()?
                .split_once('-')?
                .0
                .parse()
                .ok()
        };
        if let Some(turn) = turn().filter(|_| folder.join(REQUEST).exists()) {
            found.push((turn, folder));
        }
    }
    found.sort_by(|one, other| other.cmp(one));
    Ok(found)
}

fn lock(folder: &Path) -> Result<File> {
    let file = File::create(folder.join("lock"))?;
    file.try_lock()
        .ok()
        .context("the latest unfinished run is still going")?;
    Ok(file)
}
