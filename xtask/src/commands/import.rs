//! The `import` command.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use benchlab_analysis::document::Document;
use benchlab_analysis::gate::{FEWEST_RUNS, GateRow, Judgement, Verdict, judge_store};
use benchlab_analysis::history::Filter;
use benchlab_analysis::import::{self, DateOrder, DecimalMark, Import, Options, parse_time};
use benchlab_analysis::store::Depth;
use benchlab_analysis::text::{printable, shell_word};

use crate::exit::{BlameInput, Ending};
use crate::history::{self, StoreArgs};
use crate::output::Format;
use crate::project::Project;

const NOW: &str = "now";

/// Add other tools' results, or a runner's record, to the history
///
/// The format is told by content: benchlab records; criterion's target/criterion; divan's output;
/// Google Benchmark, nvbench, pytest-benchmark and hyperfine JSON; llama-bench JSON, JSON Lines,
/// CSV and Markdown; trtexec logs and --exportTimes; github-action-benchmark's data.js; and a CSV
/// with the columns `name` and `value`, and optionally `unit`, `date` or `index`, `commit`,
/// `branch`, `host`.
///
/// Importing the same results again adds nothing.
#[derive(clap::Args)]
#[command(
    after_help = "Example: benchlab import target/criterion --commit 4f2a9c1 --time now --host lab1"
)]
pub(crate) struct Args {
    /// Files, and folders to search
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The commit of results whose file names none
    #[arg(long)]
    commit: Option<String>,
    /// The branch of results whose file names none. Only the baseline branch's form baselines
    #[arg(long, env = "BENCHLAB_BRANCH", value_name = "NAME")]
    branch: Option<String>,
    /// The host of results whose file names none, or only a machine's own name
    #[arg(long)]
    host: Option<String>,
    /// The time of results whose file gives none: 2024-01-31, 2024-01-31T14:30:00Z or `now`
    #[arg(long)]
    time: Option<String>,
    /// How to read a date such as 01/02/2024, where the file does not show it
    #[arg(long, value_name = "ORDER")]
    dates: Option<Dates>,
    /// The decimal mark of a CSV whose numbers all look like 1,250 or 1.250
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// These results have just been measured: put them after all others, whatever their dates.
    /// It implies `--time now`
    #[arg(long)]
    new: bool,
    /// Store the good files even if others are refused
    #[arg(long)]
    skip_bad: bool,
    #[command(flatten)]
    store: StoreArgs,
    /// How to print what was taken and left
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dates {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Decimal {
    Point,
    Comma,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let options = args.options().bad_input()?;
    let project = Project::find()?;
    let store = args.store.open(&project)?;
    let import = Import::read(&args.paths, &options).bad_input()?;
    if import.is_empty() || !(import.refused.is_empty() || args.skip_bad) {
        return Err(refusal(&import)).bad_input();
    }
    // A bucket may not exist before its first write, and storing reports any other fault.
    let runs_before = store.sources().map_or(0, |sources| sources.len());
    let summary = import::store(import, &store, args.new)?;
    let stored = store.history(&Filter::default(), Depth::Sources)?;
    let mut document = summary.document();
    // One night's failure is news, and nobody should be told to accept it unseen.
    if stored.sources.len() > runs_before + FEWEST_RUNS && args.format != Format::Json {
        let judgement = judge_store(
            &store,
            &Filter::default(),
            None,
            &history::settings(&project)?,
        )?;
        args.advise(&mut document, &judgement);
    }
    history::print(args.format, || document, || &summary)?;
    Ok(history::report_damage(&stored.damage))
}

impl Args {
    /// A long history holds regressions that its owners have lived with for years.
    fn advise(&self, document: &mut Document, judgement: &Judgement) {
        let fails = |gate: &&GateRow| gate.history.is_some() && gate.verdict == Verdict::Fail;
        let failing = judgement.gates.iter().filter(fails).count();
        if failing == 0 {
            return;
        }
        let typed = self.store.store.as_ref().filter(|store| !store.is_empty());
        let option = typed.map(|store| format!(" {}", shell_word(&format!("--store={store}"))));
        let option = option.unwrap_or_default();
        document.gap();
        document.line(format!(
            "`gate` will fail {failing} series for being worse now than earlier in this history."
        ));
        document.line("To see when they changed, and then to start from today's levels:");
        document.verbatim(format!(
            "benchlab trend{option}\nbenchlab mark accept --reason imported{option}"
        ));
    }

    fn options(&self) -> Result<Options> {
        let dates = self.dates.map(|dates| match dates {
            Dates::DayFirst => DateOrder::DayFirst,
            Dates::MonthFirst => DateOrder::MonthFirst,
        });
        let typed_time = self.time.as_deref().or(self.new.then_some(NOW));
        let time = typed_time.map(|text| match text {
            NOW => Ok(jiff::Timestamp::now()),
            _ => parse_time(text, dates).map_err(|cause| anyhow!("--time: {cause}")),
        });
        Ok(Options {
            commit: self.commit.clone(),
            branch: self.branch.clone().filter(|name| !name.is_empty()),
            host: self.host.clone(),
            time: time.transpose()?,
            time_is_now: typed_time == Some(NOW),
            dates,
            decimal: self.decimal.map(|decimal| match decimal {
                Decimal::Point => DecimalMark::Point,
                Decimal::Comma => DecimalMark::Comma,
            }),
        })
    }
}

fn refusal(import: &Import) -> anyhow::Error {
    let refused = import.refused.iter();
    let mut lines: Vec<_> = refused
        .map(|file| format!("{}: {}", file.path, file.reason))
        .collect();
    if lines.is_empty() {
        lines.push("no results were found".to_owned());
        lines.extend(import.left.iter().map(|left| format!("left {left}")));
    }
    let advice = if import.is_empty() {
        ""
    } else {
        " (--skip-bad takes the other files)"
    };
    let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    anyhow!("nothing was stored{advice}:\n  {}", lines.join("\n  "))
}
