//! A fresh process that serves one request, so that a hang or a crash costs nothing else.

mod passes;
mod pulse;
mod sweep;
mod verify;

use anyhow::Result;
use benchlab_engine::Engine;
use benchlab_process::parent::{accept_request, reply};

use crate::failure::Failure;
use crate::find_engine;
use crate::protocol::{Reply, Request};
use pulse::Pulse;

pub use benchlab_process::parent::when_input_closes;

pub fn serve(engines: &[Box<dyn Engine>]) -> Result<()> {
    let result = handle(accept_request()?, engines);
    reply(&result.unwrap_or_else(|failure| Reply::Outcome(failure.into())));
    Ok(())
}

fn handle(request: Request, engines: &[Box<dyn Engine>]) -> Result<Reply, Failure> {
    Ok(match request {
        Request::Devices { engine } => Reply::Devices(find_engine(engines, &engine)?.devices()?),
        Request::Answer { job, oracle } => oracle
            .answer(&job, engines, &|| reply(&Reply::Running))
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
