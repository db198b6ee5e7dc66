//! The runner's end of a connection from another machine: it takes a plan and its files, starts
//! the plan so that it outlives the connection, and passes on the record.

mod detached;
mod files;
mod slurm;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use benchlab_datasets::{cache, hash};
use serde::{Deserialize, Serialize};

pub use files::sources;
pub use slurm::Slurm;

use crate::plan::Plan;
use crate::protocol::REPLY_MARK;
use crate::supervisor::Interrupt;
use crate::verbose;

/// The line by which the other side stops the job. A connection that merely ends does not.
pub const CANCEL: &str = "cancel";
/// The line by which it says that it has the whole record, which may then go.
pub const RECEIVED: &str = "received";

const PLAN: &str = "plan.json";
const RECORD: &str = "record.jsonl";
const LOG: &str = "log";
/// Holds the process or Slurm id, and so says that the job was started.
const ID: &str = "id";
const POLL: Duration = Duration::from_millis(40);

/// The first line that the agent reads. Sent again with the same `key`, it only follows the job.
#[derive(Debug, Serialize, Deserialize)]
pub struct Submission {
    pub key: String,
    pub plan: Plan,
    pub slurm: Option<Slurm>,
    /// Lines of the record that the other side has already.
    pub lines_had: usize,
    #[serde(default)]
    pub verbose: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// Hashes of files that this host lacks. Each is then sent as a line with its size, and its bytes.
    Missing(Vec<String>),
    Started,
    /// One line of the record.
    Line(String),
    /// One line of the log that `-v` prints.
    Log(String),
    /// With what went wrong, if the job is known to have failed.
    Ended(Option<String>),
}

/// How a job runs apart from the agent.
trait Launcher {
    /// Returns the job's id.
    fn start(&self, program: &Path, folder: &Path) -> Result<String>;
    /// `None` while it runs or waits; then, what went wrong, if that is known.
    fn ending(&mut self, id: &str, folder: &Path) -> Result<Option<Option<String>>>;
    fn cancel(&self, id: &str) -> Result<()>;
}

pub fn serve(program: &Path) -> Result<()> {
    let mut input = BufReader::new(io::stdin());
    let mut line = String::new();
    input.read_line(&mut line)?;
    let Submission {
        key,
        mut plan,
        slurm,
        lines_had,
        verbose,
    } = serde_json::from_str(&line).with_context(|| {
        format!(
            "runner {} cannot read the plan; install the same version on both machines",
            crate::VERSION
        )
    })?;
    plan.ensure_own_version()?;
    verbose::start(verbose);
    let mut launcher: Box<dyn Launcher> = match slurm {
        Some(settings) => Box::new(slurm::Queue::new(settings)),
        None => Box::new(detached::Detached),
    };
    let folder = cache::folder(Path::new("jobs").join(&hash::of_bytes(key)[..24]))?;
    if !folder.join(ID).exists() {
        if lines_had > 0 {
            fs::remove_dir_all(&folder)?;
            return send(&Message::Ended(Some(
                "the host no longer has the job".into(),
            )));
        }
        cache::hold(program);
        files::receive(&mut plan, &mut input)?;
        cache::hand_over(&folder)?;
        fs::write(folder.join(PLAN), serde_json::to_vec(&plan)?)?;
        File::create(folder.join(RECORD))?;
        fs::write(folder.join(ID), launcher.start(program, &folder)?)?;
    }
    send(&Message::Started)?;

    let cancelled = Interrupt::default();
    let listener = std::thread::spawn({
        let cancelled = cancelled.clone();
        move || {
            let lines = input.lines().map_while(Result::ok);
            lines
                .inspect(|line| _ = (line == CANCEL).then(|| cancelled.raise()))
                .any(|line| line == RECEIVED)
        }
    });
    let problem = follow(launcher.as_mut(), &folder, lines_had, &cancelled, || {
        listener.is_finished()
    })?;
    send(&Message::Ended(problem))?;
    if listener.join().is_ok_and(|is_received| is_received) {
        fs::remove_dir_all(&folder)?;
    }
    Ok(())
}

fn follow(
    launcher: &mut dyn Launcher,
    folder: &Path,
    mut to_skip: usize,
    cancelled: &Interrupt,
    is_disconnected: impl Fn() -> bool,
) -> Result<Option<String>> {
    let id = fs::read_to_string(folder.join(ID))?;
    let (mut record_read, mut log_read, mut has_cancelled) = (0, 0, false);
    loop {
        let is_alone = is_disconnected();
        // Asked first, so that the lines read below are all there will be.
        let ending = launcher.ending(&id, folder)?;
        if ending.is_none() && cancelled.is_raised() && !std::mem::replace(&mut has_cancelled, true)
        {
            launcher.cancel(&id)?;
        }
        ensure!(!is_alone, "the connection closed");
        for line in new_lines(&folder.join(RECORD), &mut record_read)? {
            match to_skip.checked_sub(1) {
                Some(left) => to_skip = left,
                None => send(&Message::Line(String::from_utf8(line)?))?,
            }
        }
        if verbose::is_on() {
            // A job that is still queued has no log.
            for line in new_lines(&folder.join(LOG), &mut log_read).unwrap_or_default() {
                if verbose::is_log_line(&line) {
                    send(&Message::Log(String::from_utf8_lossy(&line).into()))?;
                }
            }
        }
        if let Some(problem) = ending {
            let log = File::open(folder.join(LOG))
                .and_then(|mut log| crate::supervisor::log_tail(&mut log));
            let words: Vec<_> = problem
                .into_iter()
                .chain(log.ok().filter(|log| !log.is_empty()))
                .collect();
            return Ok((!words.is_empty()).then(|| words.join(": ")));
        }
        std::thread::sleep(POLL);
    }
}

/// The whole lines after `offset`, which moves past them. The file is opened anew each time,
/// because a network file system shows new bytes only then.
fn new_lines(path: &Path, offset: &mut i64) -> io::Result<Vec<Vec<u8>>> {
    let mut file = BufReader::new(File::open(path)?);
    file.seek_relative(*offset)?;
    let (mut lines, mut line) = (Vec::new(), Vec::new());
    while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        *offset += line.len() as i64;
        lines.push(std::mem::take(&mut line));
    }
    Ok(lines)
}

/// The runner's arguments that carry out the plan in `folder`.
fn arguments(folder: &Path) -> Vec<PathBuf> {
    let mut arguments = vec![
        "plan".into(),
        folder.join(PLAN),
        "--record".into(),
        folder.join(RECORD),
    ];
    arguments.extend(verbose::is_on().then(|| "--verbose".into()));
    arguments
}

fn send(message: &Message) -> Result<()> {
    let mut output = io::stdout().lock();
    writeln!(output, "\n{REPLY_MARK}{}", serde_json::to_string(message)?)?;
    Ok(output.flush()?)
}
