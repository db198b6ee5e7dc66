//! A child process, from its start to its replies, its deadline or its death.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Handshake, REPLY_MARK, VERSION, verbose};

/// How much of a log is kept for the report of a failure.
pub const LOG_TAIL_BYTES: usize = 2000;
/// How often an interrupt is noticed. It is rare, because every wake-up takes a core from the child.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long to wait for the end of a dead child's log, which its own children may hold open.
const LOG_DEADLINE: Duration = Duration::from_millis(500);

/// A child whose replies are of type `R`. Dropping it kills the child, and its process group if
/// the command gave it one.
pub struct Child<R> {
    id: u32,
    program: String,
    process: Mutex<Process>,
    /// The child ends when this closes.
    input: Mutex<Option<ChildStdin>>,
    replies: Mutex<Receiver<Result<R, NoReply>>>,
    log: Log,
    /// Nothing is sent on it. It disconnects when the whole log has been read.
    log_end: Mutex<Receiver<()>>,
}

struct Process {
    child: std::process::Child,
    status: Option<ExitStatus>,
}

/// Whether a child's log is also copied to our standard error as it comes.
#[derive(Clone, Copy, PartialEq)]
pub enum Echo {
    On,
    Off,
}

#[derive(Debug)]
pub enum NoReply {
    /// The child closed its standard output, as it does when it dies.
    Ended,
    TimedOut,
    Interrupted,
    /// The handshake failed, for the reason in the text.
    OtherVersion(String),
    /// A reply was not of the protocol, for the reason in the text.
    Unreadable(String),
}

/// The end of what a child wrote, apart from its replies.
#[derive(Clone)]
struct Log {
    tail: Arc<Mutex<Vec<u8>>>,
    echo: Echo,
}

impl<R: DeserializeOwned + Send + 'static> Child<R> {
    pub fn spawn(mut command: Command, echo: Echo) -> Result<Self> {
        let program = command.get_program().display().to_string();
        verbose::pass_to(&mut command);
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command
            .spawn()
            .with_context(|| format!("cannot start {program}"))?;
        // Arguments, variables and requests can hold secrets, so none of them is logged.
        tracing::debug!(pid = child.id(), program, "started a process");
        let input = child.stdin.take();
        let output = child.stdout.take().expect("it is piped");
        let errors = child.stderr.take().expect("it is piped");

        let log = Log {
            tail: Arc::default(),
            echo,
        };
        let (reply_sender, replies) = mpsc::channel();
        let (log_open, log_end) = mpsc::channel();
        let (error_log, error_log_open) = (log.clone(), log_open.clone());
        thread::spawn(move || {
            read_errors(errors, error_log);
            drop(error_log_open);
        });
        let (output_log, name) = (log.clone(), program.clone());
        thread::spawn(move || {
            read_replies(output, &name, &reply_sender, output_log);
            drop(log_open);
        });
        Ok(Self {
            id: child.id(),
            program,
            process: Mutex::new(Process {
                child,
                status: None,
            }),
            input: Mutex::new(input),
            replies: Mutex::new(replies),
            log,
            log_end: Mutex::new(log_end),
        })
    }
}

impl<R> Child<R> {
    pub fn id(&self) -> u32 {
        self.id
    }

    /// A child that has died is no error here, because [`Self::receive`] reports it.
    pub fn send(&self, request: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(request)? + "\n";
        if let Some(input) = lock(&self.input).as_mut() {
            let _ = input.write_all(line.as_bytes());
        }
        Ok(())
    }

    /// Tells the child to end.
    pub fn close_input(&self) {
        *lock(&self.input) = None;
    }

    /// Waits for the next reply for as long as it takes.
    pub fn receive(&self) -> Result<R, NoReply> {
        lock(&self.replies).recv().unwrap_or(Err(NoReply::Ended))
    }

    pub fn receive_within(
        &self,
        deadline: Duration,
        is_interrupted: impl Fn() -> bool,
    ) -> Result<R, NoReply> {
        let (replies, start) = (lock(&self.replies), Instant::now());
        while !is_interrupted() {
            let left = deadline.saturating_sub(start.elapsed());
            match replies.recv_timeout(left.min(POLL_INTERVAL)) {
                Ok(reply) => return reply,
                Err(RecvTimeoutError::Disconnected) => return Err(NoReply::Ended),
                Err(RecvTimeoutError::Timeout) if left.is_zero() => return Err(NoReply::TimedOut),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Err(NoReply::Interrupted)
    }

    /// Kills the child and waits for it. A child that is already exiting keeps its own status.
    pub fn kill(&self) -> io::Result<ExitStatus> {
        let mut process = lock(&self.process);
        // After the wait, the id may be another process's.
        if let Some(status) = process.status {
            return Ok(status);
        }
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            let _ = kill_process_group(Pid::from_child(&process.child), Signal::KILL);
        }
        let _ = process.child.kill();
        let status = process.child.wait()?;
        process.status = Some(status);
        tracing::debug!(pid = self.id, program = self.program, %status, "a process ended");
        Ok(status)
    }

    /// Kills the child, and gives the last few lines that it wrote.
    pub fn kill_for_log(&self) -> String {
        let _ = self.kill();
        let _ = lock(&self.log_end).recv_timeout(LOG_DEADLINE);
        let tail = lock(&self.log.tail);
        String::from_utf8_lossy(&tail).trim().to_owned()
    }
}

impl<R> Drop for Child<R> {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

/// Checks the handshake, passes on the replies after it, and logs whatever else is printed.
fn read_replies<R: DeserializeOwned>(
    output: impl Read,
    program: &str,
    replies: &Sender<Result<R, NoReply>>,
    log: Log,
) {
    let mut has_shaken_hands = false;
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        let Some(json) = line.strip_prefix(REPLY_MARK.as_bytes()) else {
            if !line.is_empty() {
                log.append(&[&line[..], b"\n"].concat());
            }
            continue;
        };
        if has_shaken_hands {
            let _ = replies.send(serde_json::from_slice(json).map_err(|error| {
                NoReply::Unreadable(format!("{program} gave an unreadable reply: {error}"))
            }));
            continue;
        }
        has_shaken_hands = true;
        let version = serde_json::from_slice(json).map(|Handshake { version }| version);
        let version = version.unwrap_or("unknown".into());
        if version != VERSION {
            let reason = format!("{program} is version {version}, not {VERSION}");
            let _ = replies.send(Err(NoReply::OtherVersion(reason)));
        }
    }
}

/// Passes on the lines of `-v`, and logs the rest. A progress bar may never end its line.
fn read_errors(errors: impl Read, log: Log) {
    let (mut errors, mut line) = (BufReader::new(errors), Vec::new());
    let longest = LOG_TAIL_BYTES as u64;
    while let Ok(1..) = errors.by_ref().take(longest).read_until(b'\n', &mut line) {
        if verbose::is_log_line(&line) {
            let _ = io::stderr().write_all(&line);
        } else {
            log.append(&line);
        }
        line.clear();
    }
}

impl Log {
    fn append(&self, bytes: &[u8]) {
        if self.echo == Echo::On {
            let _ = io::stderr().write_all(bytes);
        }
        let mut tail = lock(&self.tail);
        tail.extend_from_slice(bytes);
        let excess = tail.len().saturating_sub(LOG_TAIL_BYTES);
        tail.drain(..excess);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
