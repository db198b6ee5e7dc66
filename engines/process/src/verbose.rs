//! The log that `-v` prints, from every process of a run.
//!
//! Each process writes its `tracing` events to standard error, as lines with a prefix by which its
//! parent tells them from an engine's own output. No event belongs inside a timed region, and none
//! may hold a command's arguments, the environment, a plan or an address, since those can be secret.

use std::process::Command;
use std::{fmt, io};

use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::prelude::*;

const VARIABLE: &str = "BENCHLAB_VERBOSE";
const PREFIX: &str = "[benchlab ";

/// Turns the log on if `is_asked`, or if our parent has it on.
pub fn start(is_asked: bool) {
    if !is_asked && std::env::var_os(VARIABLE).is_none_or(|value| value != "1") {
        return;
    }
    let lines = tracing_subscriber::fmt::layer()
        .with_timer(write_prefix as fn(&mut Writer<'_>) -> fmt::Result)
        .with_level(false)
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(io::stderr);
    // Other crates' events stay off, because an HTTP client's can hold credentials.
    let ours = Targets::new().with_target("benchlab", Level::DEBUG);
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(ours)
        .try_init();
}

pub fn is_on() -> bool {
    LevelFilter::current() >= Level::DEBUG
}

/// Makes the command's process log if this one does.
pub fn pass_to(command: &mut Command) {
    command.envs(is_on().then_some((VARIABLE, "1")));
}

/// Whether a line of a child's standard error belongs to this log.
pub fn is_log_line(line: &[u8]) -> bool {
    line.starts_with(PREFIX.as_bytes())
}

fn write_prefix(writer: &mut Writer<'_>) -> fmt::Result {
    write!(writer, "{PREFIX}{}] ", std::process::id())?;
    SystemTime.format_time(writer)
}
