//! Carries out one plan on several hosts at once, and makes a part of what each sends.

mod completion;
mod journal;
mod progress;

use std::io::Write;

use anyhow::{Context, Result};
use benchlab_measure::plan::Plan;
use benchlab_measure::supervisor::Interrupt;
use benchlab_record::{Line, Part};

pub(crate) use journal::{Journal, Request};

use crate::hosts::{Errand, Host};
use crate::runner::Runner;
use progress::{Display, HostProgress};

/// What carrying out any plan needs.
#[derive(Clone)]
pub(crate) struct Lab {
    pub runner: Runner,
    pub interrupt: Interrupt,
    shows_progress: bool,
}

/// One host's share of a run. Cases that its host never finished are in the part as lost.
pub(crate) struct Share {
    pub part: Part,
    pub is_complete: bool,
}

impl Lab {
    /// Finds or builds the runner. From here on, Ctrl-C ends a run in good order.
    pub(crate) fn open() -> Result<Self> {
        Ok(Self {
            runner: Runner::find()?,
            interrupt: Interrupt::on_signals()?,
            shows_progress: true,
        })
    }

    /// For the many short plans of a comparison.
    pub(crate) fn quiet() -> Result<Self> {
        Ok(Self {
            shows_progress: false,
            ..Self::open()?
        })
    }

    /// In the order of `work`. With a journal, what it holds already is not done again.
    pub(crate) fn run(
        &self,
        work: &[(&Host, Plan)],
        journal: Option<&Journal>,
    ) -> Result<Vec<Share>> {
        let display = Display::new(self.shows_progress);
        std::thread::scope(|scope| {
            let start = |(host, plan): &'_ (&Host, Plan)| {
                let (host, plan) = (Host::clone(host), host.own_plan(plan));
                let progress = display.host(host.label(), &plan);
                scope.spawn(move || self.run_on(&host, plan, journal, progress))
            };
            let running: Vec<_> = work.iter().map(start).collect();
            running
                .into_iter()
                .map(|thread| {
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        })
    }

    pub(crate) fn run_one(&self, host: &Host, plan: Plan) -> Result<Part> {
        Ok(self.run(&[(host, plan)], None)?.remove(0).part)
    }

    fn run_on(
        &self,
        host: &Host,
        mut plan: Plan,
        journal: Option<&Journal>,
        mut progress: HostProgress,
    ) -> Result<Share> {
        let description = &self.runner.description;
        let (mut whole, mut problem) = (None, None);
        let attempts = journal.map_or(0, |journal| journal.attempts_on(host));
        for attempt in 0..=attempts {
            let (mut part, lines_had, mut file) = match journal {
                Some(journal) => journal
                    .open(host, attempt)
                    .map(|(part, lines, file)| (part, lines, Some(file)))?,
                None => (None, 0, None),
            };
            // The last job of an earlier invocation may have gone on without us.
            if attempt == attempts || (attempt + 1 == attempts && host.is_remote()) {
                plan.done = whole
                    .as_ref()
                    .map(|whole| completion::done(whole, &plan))
                    .unwrap_or_default();
                progress.expect(&plan);
                let key = format!(
                    "{} {:?} {} {attempt}",
                    plan.run.id,
                    plan.run.purpose,
                    host.label()
                );
                let errand = Errand {
                    plan: &plan,
                    runner: &self.runner,
                    key,
                    lines_had,
                    interrupt: &self.interrupt,
                };
                let mut receive = |text: &str| {
                    let line: Line =
                        serde_json::from_str(text).context("the record is unreadable")?;
                    progress.saw(&line);
                    // The part in memory is stored all the same, so a full cache folder loses nothing.
                    file.take_if(|file| file.write_all(format!("{text}\n").as_bytes()).is_err());
                    Ok(Part::absorb(&mut part, line)?)
                };
                problem = host.run(&errand, &mut receive).err();
            }
            whole = completion::merge(whole, part);
            if whole
                .as_ref()
                .is_some_and(|whole| completion::is_complete(whole, &plan, description))
            {
                break;
            }
        }
        let mut part = whole.unwrap_or_else(|| completion::without_record(&plan));
        part.header.attempt = journal.map_or(0, |journal| journal.resumptions);
        let is_complete = completion::is_complete(&part, &plan, description);
        if self.interrupt.is_raised() {
            part.header.interrupted = !is_complete;
            completion::mark_interrupted(&mut part, &plan, description);
        } else {
            let mut cause = problem.map_or("its runner stopped".to_owned(), |problem| {
                format!("{problem:#}")
            });
            if journal.is_some() {
                let command = &plan.run.selection.command;
                cause += &format!("; `benchlab {command} --resume` goes on from here");
            }
            completion::mark_lost(&mut part, &plan, description, &cause);
        }
        Ok(Share { part, is_complete })
    }
}
