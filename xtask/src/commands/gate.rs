//! The `gate` command.

use anyhow::Result;
use benchlab_analysis::gate::{self, Backtest};
use benchlab_analysis::store::Depth;

use crate::exit::Ending;
use crate::history::{self, FilterArgs, StoreArgs, VerdictArgs};
use crate::project::Project;

/// Judge the newest stored results against their budgets and their own history
#[derive(clap::Args)]
#[command(after_help = "Example: benchlab gate 'resnet18*' --host lab1 --format markdown")]
pub(crate) struct Args {
    #[command(flatten)]
    filter: FilterArgs,
    /// Judge this run, named by the start of its id [default: each host's newest]
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Replay the history night by night, and report the alarms and their delay
    #[arg(long, conflicts_with_all = ["run", "strict"])]
    backtest: bool,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    verdicts: VerdictArgs,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let project = Project::find()?;
    let (store, settings) = (args.store.open(&project)?, history::settings(&project)?);
    if args.backtest {
        let history = args.filter.baseline(&store, &settings, Depth::Contexts)?;
        let backtest = Backtest::new(&history, &args.filter.filter().selector, &settings);
        if backtest.series.is_empty() && history.damage.is_empty() {
            return args.filter.nothing_found(&store);
        }
        history::print(
            args.verdicts.format,
            || backtest.document(args.verdicts.details),
            || &backtest,
        )?;
        return Ok(history::report_damage(&history.damage));
    }
    let judgement = gate::judge_store(
        &store,
        &args.filter.filter(),
        args.run.as_deref(),
        &settings,
    );
    let mut judgement = history::blame_unknown_run(judgement)?;
    judgement.options = crate::typed_options::of_judging();
    if judgement.cases.is_empty() && judgement.gates.is_empty() && judgement.problems.is_empty() {
        return args.filter.nothing_found(&store);
    }
    args.verdicts.print(&judgement)
}
