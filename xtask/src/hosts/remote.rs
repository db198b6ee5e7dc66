//! Our end of the connection to a host's agent, which is made again whenever it drops.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use benchlab_measure::agent::{self, CANCEL, Message, RECEIVED, Submission};
use benchlab_measure::protocol::REPLY_MARK;
use benchlab_measure::supervisor::log_tail;
use benchlab_measure::verbose;

use super::provision::{NO_RUNNER, runner_key};
use super::shell::until_admitted;
use super::{Errand, Receiver, Remote, watching};

const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// For the job to stop and its last lines to arrive, after which the connection is given up.
const TIME_TO_CANCEL: Duration = Duration::from_secs(10);

enum Ending {
    /// The job is over, perhaps with a problem.
    Job(Option<String>),
    NoRunner,
    /// With what ssh or the agent said.
    Connection(String),
}

/// What carries over from one connection to the next.
struct Conversation<'a, 'b> {
    submission: Submission,
    sources: BTreeMap<String, PathBuf>,
    receive: &'a mut Receiver<'b>,
    last_heard: Option<Instant>,
}

impl Remote {
    pub(super) fn run(&self, errand: &Errand<'_>, receive: &mut Receiver<'_>) -> Result<()> {
        ensure!(
            self.runner.is_none() || !errand.runner.is_of_revision,
            "the host's `runner` would stand in for the revision's own; remove that key"
        );
        let runner_key = runner_key(errand.runner)?;
        let mut plan = errand.plan.clone();
        let sources = agent::sources(&mut plan);
        let submission = Submission {
            key: errand.key.clone(),
            plan,
            slurm: self.slurm.clone(),
            lines_had: errand.lines_had,
            verbose: verbose::is_on(),
        };
        let mut conversation = Conversation {
            submission,
            sources,
            receive,
            last_heard: None,
        };
        let mut is_provisioned = false;
        loop {
            errand.interrupt.check()?;
            let connect = || match self.connect(&runner_key, &mut conversation, errand)? {
                // A host that never started the job has nothing to wait for.
                Ending::Connection(complaint) if conversation.last_heard.is_none() => {
                    bail!(complaint)
                }
                ending => Ok(ending),
            };
            match until_admitted(errand.interrupt, connect)? {
                Ending::Job(problem) => {
                    return problem.map_or(Ok(()), |problem| Err(anyhow!(problem)));
                }
                Ending::NoRunner if is_provisioned => {
                    bail!("the runner vanished from the host's cache")
                }
                Ending::NoRunner => {
                    tracing::debug!(host = errand.plan.host, "installing the runner");
                    is_provisioned = self
                        .provision(errand.runner, errand.interrupt, &runner_key)
                        .map(|()| true)?
                }
                Ending::Connection(complaint) => {
                    match conversation.last_heard.map(|time| time.elapsed()) {
                        Some(silence) if silence < self.reconnect => {
                            let until = Instant::now()
                                + (silence / 2).clamp(Duration::from_millis(200), LONGEST_PAUSE);
                            while Instant::now() < until && !errand.interrupt.is_raised() {
                                std::thread::sleep(Duration::from_millis(100));
                            }
                        }
                        _ => bail!(complaint),
                    }
                }
            }
        }
    }

    fn connect(
        &self,
        runner_key: &str,
        conversation: &mut Conversation<'_, '_>,
        errand: &Errand<'_>,
    ) -> Result<Ending> {
        let host = errand.plan.host.as_deref();
        tracing::debug!(host, "connecting");
        let mut log = tempfile::tempfile()?;
        let mut command = self.start("agent", runner_key)?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.try_clone()?);
        let mut child = command
            .spawn()
            .context("cannot run `ssh`; install OpenSSH's client")?;
        let input = Mutex::new(child.stdin.take().expect("it is piped"));
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        let child = Mutex::new(child);
        let ended = watching(
            errand.interrupt,
            || cancel(&input, &child),
            || conversation.hold(&input, output),
        );
        drop(input);
        let mut child = child.into_inner().expect("nothing panics while holding it");
        if ended.is_err() {
            let _ = child.kill();
        }
        let status = child.wait()?;
        tracing::debug!(host, %status, "the connection ended");
        Ok(match ended? {
            Some(problem) => Ending::Job(problem),
            None if status.code() == Some(NO_RUNNER) => Ending::NoRunner,
            None => {
                let said = log_tail(&mut log)?;
                Ending::Connection(if said.is_empty() {
                    format!("the connection ended with {status}")
                } else {
                    said
                })
            }
        })
    }
}

impl Conversation<'_, '_> {
    /// `None` if the connection ends before the job. Failed writes show up as that end.
    fn hold(
        &mut self,
        input: &Mutex<ChildStdin>,
        mut output: impl BufRead,
    ) -> Result<Option<Option<String>>> {
        let input = || input.lock().expect("nothing panics while holding it");
        let _ = writeln!(input(), "{}", serde_json::to_string(&self.submission)?);
        let (mut line, mut started) = (Vec::new(), None);
        let host = self.submission.plan.host.clone().unwrap_or_default();
        let lines_before = self.submission.lines_had;
        while output.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            match line
                .strip_prefix(REPLY_MARK.as_bytes())
                .map(serde_json::from_slice)
                .transpose()?
            {
                Some(Message::Missing(hashes)) => {
                    for hash in hashes {
                        let path = self
                            .sources
                            .get(&hash)
                            .context("the host asked for a file that is not in the plan")?;
                        let mut file = File::open(path)
                            .with_context(|| format!("cannot read {}", path.display()))?;
                        let (size, mut input) = (file.metadata()?.len(), input());
                        tracing::debug!(host, ?path, size, "sending a file");
                        let _ = writeln!(input, "{size}")
                            .and_then(|()| io::copy(&mut file, &mut *input));
                    }
                }
                Some(Message::Started) => started = Some(Instant::now()),
                Some(Message::Line(text)) => {
                    (self.receive)(text.trim_end())?;
                    self.submission.lines_had += 1;
                }
                Some(Message::Log(text)) => {
                    let text = text.replace(char::is_control, "");
                    let _ = writeln!(io::stderr(), "{text} host={host:?}");
                }
                Some(Message::Ended(problem)) => {
                    let _ = writeln!(input(), "{RECEIVED}");
                    return Ok(Some(problem));
                }
                None => {}
            }
            line.clear();
        }
        // An agent that starts and fails at once, every time, must not renew our patience.
        let has_worked = |started: Instant| {
            self.last_heard.is_none()
                || self.submission.lines_had > lines_before
                || started.elapsed() > LONGEST_PAUSE
        };
        if started.is_some_and(has_worked) {
            self.last_heard = Some(Instant::now());
        }
        Ok(None)
    }
}

fn cancel(input: &Mutex<ChildStdin>, connection: &Mutex<Child>) {
    let deadline = Instant::now() + TIME_TO_CANCEL;
    let mut connection = connection.lock().expect("nothing panics while holding it");
    // The input is busy only while a file is sent, and then no job has started.
    let is_told = input
        .try_lock()
        .is_ok_and(|mut input| writeln!(input, "{CANCEL}").is_ok());
    while is_told && Instant::now() < deadline && matches!(connection.try_wait(), Ok(None)) {
        std::thread::sleep(Duration::from_millis(20));
    }
    let _ = connection.kill();
}
