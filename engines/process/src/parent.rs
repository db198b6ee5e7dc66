//! The parent process, as its child sees it.

use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Handshake, REPLY_MARK, VERSION, verbose};

/// Starts a child that serves one request. From here on, the process ends when its parent does.
pub fn accept_request<T: DeserializeOwned>() -> Result<T> {
    verbose::start(false);
    let version = VERSION.to_owned();
    reply(&Handshake { version });
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    when_input_closes(end_at_once);
    serde_json::from_str(&line).context("this process takes its request from the runner")
}

/// A parent that no longer listens is about to end this process, so errors are dropped.
pub fn reply(reply: &impl Serialize) {
    let reply = serde_json::to_string(reply).expect("replies hold only plain data");
    let mut output = io::stdout().lock();
    let _ = output.write_all(format!("\n{REPLY_MARK}{reply}\n").as_bytes());
    let _ = output.flush();
}

/// A parent that holds our standard input open can die in any way, and we still notice.
pub fn when_input_closes(action: impl FnOnce() + Send + 'static) {
    std::thread::spawn(|| {
        let _ = io::copy(io::stdin().by_ref(), &mut io::sink());
        action();
    });
}

/// Kills this process, and its process group if it leads one. No exit handlers run, since a
/// library's handler could wait for the very call that hangs.
pub fn end_at_once() {
    #[cfg(unix)]
    {
        use rustix::process::{Signal, getpid, kill_process, kill_process_group};
        let _ = kill_process_group(getpid(), Signal::KILL);
        let _ = kill_process(getpid(), Signal::KILL);
    }
    std::process::exit(1);
}
