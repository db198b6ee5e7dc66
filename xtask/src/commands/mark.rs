//! The `mark` command.

use anyhow::{Result, anyhow, ensure};
use benchlab_analysis::document::Document;
use benchlab_analysis::history::{Action, Filter, History, Mark};
use benchlab_analysis::settings::Settings;
use benchlab_analysis::store::{Damage, Depth, Store};
use benchlab_analysis::{gate, marking};
use serde::Serialize;

use crate::exit::{BlameInput, Ending};
use crate::history::{self, FilterArgs, StoreArgs};
use crate::output::Format;
use crate::project::Project;

/// Accept a change, set a bad run aside, retire a case or join it to its past; nothing is deleted
#[derive(clap::Args)]
#[command(after_help = "Example: benchlab mark accept resnet18 --reason 'a larger input'")]
pub(crate) struct Args {
    #[command(subcommand)]
    request: Request,
    /// Why, for whoever reads the history later; every mark needs one
    #[arg(long, short = 'm', global = true)]
    reason: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
    /// How to print the results
    #[arg(long, value_enum, default_value_t, global = true)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Request {
    /// Make the present level of failing or suspect series their baseline
    Accept {
        #[command(flatten)]
        filter: FilterArgs,
        /// Accept the levels of this run [default: each host's newest]
        #[arg(long, value_name = "ID")]
        run: Option<String>,
        /// Accept the level after a change that `trend` lists
        #[arg(long, value_name = "ID", value_delimiter = ',', conflicts_with_all = ["run", "selectors"])]
        change: Vec<String>,
    },
    /// Leave a bad run, or some of its series, out of baselines and trends
    SetAside {
        /// The start of the run's id
        run: String,
        #[command(flatten)]
        filter: FilterArgs,
    },
    /// Stop expecting cases that were removed on purpose
    #[command(mut_arg("selectors", |selectors| selectors.required(true).help("Workloads, cases or imported names")))]
    Retire {
        #[command(flatten)]
        filter: FilterArgs,
    },
    /// Continue the history of a renamed case or workload under its new name
    Join {
        old: String,
        new: String,
        /// Where the host's name changed too
        #[arg(long, num_args = 2, value_names = ["OLD_HOST", "NEW_HOST"])]
        hosts: Option<Vec<String>>,
    },
    /// Cancel a mark
    Undo {
        /// As `mark list` shows it
        id: String,
    },
    /// Show the marks in force
    List,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let project = Project::find()?;
    let store = args.store.open(&project)?;
    if let Request::List = args.request {
        let (marks, damage) = store.marks()?;
        print(args.format, &store, &History::marks_in_force(marks))?;
        return Ok(history::report_damage(&damage));
    }
    let reason = args.reason.filter(|reason| !reason.trim().is_empty());
    let reason = reason
        .ok_or_else(|| anyhow!("a mark needs a reason; give one with --reason"))
        .bad_input()?;
    let actions = resolve(args.request, &store, &history::settings(&project)?)?;
    let marks = store.add_marks(actions, &reason)?;
    print(args.format, &store, &marks)?;
    Ok(Ending::Passed)
}

fn resolve(request: Request, store: &Store, settings: &Settings) -> Result<Vec<Action>> {
    let read = |filter: &Filter| whole(store.history(filter, Depth::Values)?);
    let action = match request {
        Request::Accept { filter, change, .. } if !change.is_empty() => marking::accept_changes(
            &whole(filter.baseline(store, settings, Depth::Values)?)?,
            settings,
            &change,
        ),
        Request::Accept { filter, run, .. } => {
            let judgement = history::blame_unknown_run(gate::judge_store(
                store,
                &filter.filter(),
                run.as_deref(),
                settings,
            ))?;
            ensure!(
                judgement.problems.is_empty(),
                "{}",
                judgement.problems.join("\n")
            );
            marking::accept_alarms(&judgement)
        }
        Request::SetAside { run, filter } => {
            marking::set_aside(&read(&filter.filter())?, &run, filter.filter().selector)
        }
        Request::Retire { filter } => marking::retire(&read(&filter.filter())?),
        Request::Join { old, new, hosts } => {
            let hosts = hosts
                .and_then(|hosts| <[String; 2]>::try_from(hosts).ok())
                .map(Into::into);
            return marking::join(&read(&Filter::default())?, &old, &new, hosts).bad_input();
        }
        Request::Undo { id } => {
            let (marks, damage) = store.marks()?;
            refuse_damage(&damage)?;
            marking::undo(&History::marks_in_force(marks), &id)
        }
        Request::List => return Ok(Vec::new()),
    };
    Ok(vec![action.bad_input()?])
}

fn whole(history: History) -> Result<History> {
    refuse_damage(&history.damage).map(|()| history)
}

/// A mark records series and positions for good, so it must not be made from part of them.
fn refuse_damage(damage: &[Damage]) -> Result<()> {
    let lines: Vec<_> = damage.iter().map(Damage::to_string).collect();
    ensure!(lines.is_empty(), "no mark was made: {}", lines.join("\n"));
    Ok(())
}

fn print(format: Format, store: &Store, marks: &[Mark]) -> Result<()> {
    #[derive(Serialize)]
    struct Listed<'a> {
        id: String,
        #[serde(flatten)]
        mark: &'a Mark,
    }
    let describe = || {
        // The history only supplies the ids of cases, so marks are listed even if it is unreadable.
        let history = (store.history(&Filter::default(), Depth::Values)).unwrap_or_default();
        let mut document = Document::default();
        for mark in marks {
            document.item(
                format!("{} {}", mark.id(), mark.time.strftime("%F")),
                format!(
                    "{} {}: {}",
                    mark.kind(),
                    mark.subject(&history),
                    mark.reason
                ),
            );
        }
        if marks.is_empty() {
            document.line("There are no marks.");
        }
        document
    };
    history::print(format, describe, || {
        marks
            .iter()
            .map(|mark| Listed {
                id: mark.id(),
                mark,
            })
            .collect::<Vec<_>>()
    })
}
