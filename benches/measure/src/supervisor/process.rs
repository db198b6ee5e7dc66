//! Asks a worker one question, and turns a missing reply into an outcome.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use benchlab_process::{Child, Echo, LOG_TAIL_BYTES, NoReply, verbose};
use benchlab_record::{Outcome, units};

use super::{Interrupt, Interrupted};
use crate::plan::Deadlines;
use crate::protocol::{LONGEST_SILENCE, Reply, Request, WORKER_ARGUMENT};

/// After its reply a worker only has libraries to unload.
const TIME_TO_EXIT: Duration = Duration::from_secs(5);
/// How long a signal that was sent to a whole job may take to reach us too.
const SIGNAL_DELAY: Duration = Duration::from_millis(500);

/// What a process is doing, which decides its deadline.
#[derive(Clone, Copy)]
pub enum Phase {
    Loading,
    Calling,
}

impl Phase {
    pub fn deadline(self, deadlines: Deadlines) -> Duration {
        match self {
            Self::Loading => deadlines.load,
            Self::Calling => deadlines.run,
        }
    }
}

/// A crash or a time-out comes back as a reply with that outcome; an interrupt is an error.
pub(super) fn ask(
    mut command: Command,
    request: &Request,
    deadlines: Deadlines,
    interrupt: &Interrupt,
) -> Result<Reply> {
    interrupt.check()?;
    command.arg(WORKER_ARGUMENT);
    // In a group of its own, Ctrl-C reaches only us, and cannot be mistaken for a crash.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let worker = Child::spawn(command, Echo::Off)?;
    worker.send(request)?;

    let mut phase = Phase::Loading;
    let mut reply = loop {
        let deadline = phase.deadline(deadlines).saturating_add(LONGEST_SILENCE);
        match worker.receive_within(deadline, || interrupt.is_raised()) {
            Ok(Reply::Loading) => phase = Phase::Loading,
            Ok(Reply::Running) => phase = Phase::Calling,
            Ok(reply) => break reply,
            Err(cause) => {
                // A batch system ends a job by signalling all its processes, which is no crash.
                if worker.kill()?.to_string().contains("SIGTERM") {
                    std::thread::sleep(SIGNAL_DELAY);
                    interrupt.check()?;
                }
                return outcome_without_reply(&worker, cause, phase, deadlines).map(Reply::Outcome);
            }
        }
    };
    // Drivers write their caches as the worker exits.
    let _ = worker.receive_within(TIME_TO_EXIT, || interrupt.is_raised());
    interrupt.check()?;
    if let Reply::Outcome(Outcome::Crashed { log_tail, .. }) = &mut reply {
        *log_tail = worker.kill_for_log();
    }
    Ok(reply)
}

/// Kills a child that gave no reply, and says what became of its case. An interrupt is an error.
pub fn outcome_without_reply<R>(
    child: &Child<R>,
    cause: NoReply,
    phase: Phase,
    deadlines: Deadlines,
) -> Result<Outcome> {
    let (status, log_tail) = (child.kill()?.to_string(), child.kill_for_log());
    let (activity, key) = match phase {
        Phase::Loading => ("loading", "load-timeout"),
        Phase::Calling => ("a call", "timeout"),
    };
    Ok(match cause {
        NoReply::Interrupted => return Err(Interrupted.into()),
        NoReply::OtherVersion(reason) => Outcome::Unavailable {
            reason: reason + "; build it again",
        },
        NoReply::Unreadable(reason) => Outcome::Crashed { reason, log_tail },
        NoReply::TimedOut => {
            let limit = phase.deadline(deadlines).as_nanos() as f64;
            let limit = units::display(limit, units::NANOSECONDS);
            let reason = format!(
                "{activity} did not end within {limit}; if it needs longer, set `{key}` in the workload"
            );
            Outcome::TimedOut { reason, log_tail }
        }
        NoReply::Ended => {
            let mut reason = format!("the process ended during {activity} with {status}");
            if status.contains("SIGKILL") {
                reason += ", which often means that memory ran out";
            }
            Outcome::Crashed { reason, log_tail }
        }
    })
}

/// Points the drivers' caches of compiled kernels into `cache`, so that a first use really is one,
/// and the user's own caches are left alone.
pub fn redirect_driver_caches(command: &mut Command, cache: &Path) {
    let variables = [
        "CUDA_CACHE_PATH",
        "MESA_SHADER_CACHE_DIR",
        "__GL_SHADER_DISK_CACHE_PATH",
    ];
    command.envs(variables.map(|variable| (variable, cache)));
}

/// The last few lines of a log file, without those of `-v`.
pub fn log_tail(log: &mut std::fs::File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut bytes)?;
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let kept: Vec<_> = lines.filter(|line| !verbose::is_log_line(line)).collect();
    let kept = kept.concat();
    let tail = &kept[kept.len().saturating_sub(LOG_TAIL_BYTES)..];
    Ok(String::from_utf8_lossy(tail).trim().to_owned())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn ask_shell(script: &str, interrupt: &Interrupt) -> Result<Reply> {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]);
        let engine = String::new();
        let request = Request::Devices { engine };
        ask(shell, &request, Deadlines::default(), interrupt)
    }

    #[test]
    fn a_worker_of_another_version_is_unavailable() {
        let script = r#"printf '\036benchlab {"Version":"0.0.0"}\n'; sleep 600"#;
        let reply = ask_shell(script, &Interrupt::default()).unwrap();
        let is_refused = matches!(&reply, Reply::Outcome(Outcome::Unavailable { reason })
            if reason.contains("is version 0.0.0"));
        assert!(is_refused, "{reply:?}");
    }

    #[test]
    fn a_crash_comes_with_the_end_of_a_long_log() {
        let script = "yes chatter | head -n 50000 >&2; echo last words >&2; exit 3";
        let reply = ask_shell(script, &Interrupt::default()).unwrap();
        let Reply::Outcome(Outcome::Crashed { log_tail, .. }) = reply else {
            panic!("{reply:?}");
        };
        assert!(log_tail.ends_with("last words") && log_tail.len() <= LOG_TAIL_BYTES);
    }

    #[test]
    fn a_terminated_worker_has_crashed_unless_the_whole_job_is_being_ended() {
        let (interrupt, folder) = (Interrupt::default(), tempfile::tempdir().unwrap());
        let alone = ask_shell("kill -TERM $$", &interrupt).unwrap();
        assert!(matches!(alone, Reply::Outcome(Outcome::Crashed { .. })));

        let dying = folder.path().join("dying");
        let script = format!(": > '{}'; kill -TERM $$", dying.display());
        let ending = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !dying.exists() {
                    std::thread::sleep(SIGNAL_DELAY / 50);
                }
                std::thread::sleep(SIGNAL_DELAY / 10);
                interrupt.raise();
            });
            ask_shell(&script, &interrupt)
        });
        assert!(ending.unwrap_err().is::<Interrupted>());
    }
}
