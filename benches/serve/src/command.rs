//! The runner's commands for serving. `benchlab` gives it a plan on standard input.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use benchlab_engine::remote;
use benchlab_kapsl::transport::Listener;
use benchlab_measure::description::Description;
use benchlab_measure::supervisor::{Interrupt, Prospect, Roster, Workers, cases_of_job};
use benchlab_measure::worker::when_input_closes;
use benchlab_record::Outcome;
use benchlab_suite::kinds::load::{SERVE_ARGUMENT, ServeOptions, ServePlan};
use benchlab_suite::{Catalog, ensure_engines_exist, ensure_servable};

use crate::placement;
use crate::server::Server;

const BAD_INPUT: u8 = 2;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve targets over the Kapsl protocol until interrupted
    #[command(
        after_help = "Example: benchlab-runner serve squeezenet --engine cuda --socket models.sock"
    )]
    Serve(ServeOptions),
    #[command(hide = true, name = SERVE_ARGUMENT)]
    ServePlan,
    #[command(hide = true, name = crate::worker::ARGUMENT)]
    ServeWorker,
}

impl Command {
    pub fn run(self, roster: &Roster) -> Result<ExitCode> {
        match self {
            Self::Serve(options) => match options.plan(&Catalog::built_in()?, Path::new("")) {
                Ok(plan) => serve(&plan, roster, &Interrupt::on_signals()?),
                Err(error) => Ok(refuse(&error)),
            },
            Self::ServePlan => {
                let (plan, interrupt) = read_plan()?;
                serve(&plan, roster, &interrupt)
            }
            Self::ServeWorker => crate::worker::run(&roster.engines).map(|()| ExitCode::FAILURE),
        }
    }
}

/// The plan is the first line of standard input, and the work stops when that closes.
fn read_plan() -> Result<(ServePlan, Interrupt)> {
    let interrupt = Interrupt::on_signals()?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let handle = interrupt.clone();
    when_input_closes(move || handle.raise());
    let plan =
        serde_json::from_str(&line).context("this is not a plan of this runner's version")?;
    Ok((plan, interrupt))
}

/// Fails if no model can be served, or if one has failed by the time of the interrupt.
fn serve(served: &ServePlan, roster: &Roster, interrupt: &Interrupt) -> Result<ExitCode> {
    let ServePlan { plan, ids, address } = served;
    plan.ensure_own_version()?;
    let token = remote::token();
    let bind = |()| {
        Listener::bind(address, token.is_some())
            .with_context(|| format!("cannot listen on {address}"))
    };
    let runner = Description::of(&roster.engines);
    let checked = ensure_engines_exist(plan, &[], &runner.engine_names())
        .and_then(|()| ensure_servable(&plan.jobs, &runner));
    let listener = match checked.and_then(bind) {
        Ok(listener) => listener,
        Err(error) => return Ok(refuse(&error)),
    };
    let mut workers = Workers::new(roster, interrupt);
    let (mut names, mut placements) = (Vec::new(), Vec::new());
    for (&id, job) in ids.iter().zip(&plan.jobs) {
        // Serving records no timings, so any build may do it.
        let (case, prospect) = (cases_of_job(job, plan, &mut workers, true)?
            .into_iter()
            .next())
        .with_context(|| format!("{} has no engine to run on", job.point()))?;
        names.push((id, case.id()));
        placements.push(match prospect {
            Prospect::Ready(ready) => (id, Ok(placement::place(&ready, &workers)?)),
            Prospect::Settled(outcome) => (id, Err(outcome)),
        });
    }
    let server = Server::start(listener, token.as_deref(), placements, interrupt)?;

    let mut has_failed = false;
    let mut tell_loss = |id: u32, name: &str, outcome: &Outcome| {
        has_failed |= outcome.status().is_failure();
        tell(format!(
            "model {id}  {name}  {}: {}",
            outcome.status(),
            outcome.reason().unwrap_or_default()
        ));
    };
    names.retain(|(id, name)| match server.model(*id) {
        Ok(loaded) => {
            tell(format!("model {id}  {name}  {}", loaded.signature));
            true
        }
        Err(outcome) => {
            tell_loss(*id, name, &outcome);
            false
        }
    });
    if names.is_empty() {
        bail!("no model could be loaded");
    }
    tell(format!("listening on {}", server.address()));
    loop {
        let ended: Vec<_> = names
            .extract_if(.., |(id, _)| server.model(*id).is_err())
            .collect();
        // Ctrl-C ends the workers too. By the end of this pause it has reached us as well.
        std::thread::sleep(Duration::from_millis(100));
        if interrupt.is_raised() {
            break;
        }
        for (id, name) in ended {
            server
                .model(id)
                .err()
                .iter()
                .for_each(|outcome| tell_loss(id, &name, outcome));
        }
    }
    Ok(if has_failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// A server outlives whoever reads its output. Names and reasons may hold anything.
fn tell(line: String) {
    let line = line.replace(char::is_control, " ");
    let _ = writeln!(io::stdout(), "{line}");
}

fn refuse(error: &anyhow::Error) -> ExitCode {
    eprintln!("error: {error:#}");
    ExitCode::from(BAD_INPUT)
}
