//! A fresh process that meets one request, so that a hang or a crash costs nothing else.

mod passes;
mod pulse;
mod sweep;
mod verify;

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result};
use benchlab_engine::Engine;

use crate::failure::Failure;
use crate::find_engine;
use crate::protocol::{Reply, Request};
use pulse::{Pulse, send};

pub fn serve(engines: &[Box<dyn Engine>]) -> Result<()> {
    send(&Reply::Version(crate::VERSION.into()));
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let request =
        serde_json::from_str(&line).context("a worker takes its request from its supervisor")?;
    when_input_closes(end_at_once);
    send(&meet(request, engines).unwrap_or_else(|failure| Reply::Outcome(failure.into())));
    Ok(())
}

/// A parent that holds our standard input open can die in any way, and we still notice.
pub fn when_input_closes(action: impl FnOnce() + Send + 'static) {
    std::thread::spawn(|| {
        let _ = io::copy(io::stdin().by_ref(), &mut io::sink());
        action();
    });
}

fn meet(request: Request, engines: &[Box<dyn Engine>]) -> Result<Reply, Failure> {
    Ok(match request {
        Request::Devices { engine } => Reply::Devices(find_engine(engines, &engine)?.devices()?),
        Request::Answer { job, oracle } => oracle
            .answer(&job, engines, &|| send(&Reply::Running))
            .map(|_| Reply::Done)?,
        Request::Compile { job, engine } => find_engine(engines, &engine)?
            .compile(&job.recipe.task)
            .map(Reply::Compiled)?,
        Request::Load {
            task,
            engine,
            device,
            cache,
        } => find_engine(engines, &engine)?
            .load(&task, &device, &cache)
            .map(|_| Reply::Done)?,
        Request::Replicate(assignment) => {
            let engine = find_engine(engines, &assignment.engine)?;
            Reply::Outcome(passes::run(&assignment, engine, &Pulse::new())?)
        }
    })
}

/// Runs no exit handlers, since a library's could wait for the very call that hangs.
pub fn end_at_once() {
    #[cfg(unix)]
    let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    std::process::exit(1);
}
