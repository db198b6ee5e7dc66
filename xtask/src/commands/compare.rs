//! The `compare` command.

use anyhow::{Result, anyhow};

use crate::build_command::BuildArgs;
use crate::comparison::{Bench, ComparisonArgs, Side, compare_runs};
use crate::exit::{BlameInput, Ending};
use crate::git;
use crate::history::VerdictArgs;
use crate::project::Project;
use crate::run::Lab;

/// Stands for the files as they are, beside a `git:REV`.
const WORKING_TREE: &str = ".";

/// Measure two sides in turn, and fail if B's latency is worse
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab compare old.onnx new.onnx --engine cuda
  benchlab compare git:main git:HEAD linucb
  benchlab compare git:HEAD .
  benchlab compare run:20270101-0200 run:20270102-0200")]
pub(crate) struct Args {
    /// A target, git:REV or run:ID
    #[arg(value_name = "A")]
    first: String,
    /// The same kind of thing as A. Beside a git:REV, `.` is the files as they are now
    #[arg(value_name = "B")]
    second: String,
    #[command(flatten)]
    build: BuildArgs,
    #[command(flatten)]
    comparing: ComparisonArgs,
    #[command(flatten)]
    verdict: VerdictArgs,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let project = Project::find()?;
    let ComparisonArgs {
        selection,
        rule,
        store,
    } = args.comparing;
    let store = store.open(&project)?;
    let names = [args.first.as_str(), args.second.as_str()];
    let (runs, revisions) = (
        names.map(|name| name.strip_prefix("run:")),
        names.map(|name| name.strip_prefix("git:")),
    );
    if let [Some(first), Some(second)] = runs {
        return compare_runs(&store, [first, second], &selection, rule)?.print(args.verdict);
    }
    let are_revisions = revisions.iter().any(Option::is_some);
    let is_odd_one = |side: usize| {
        runs[side].is_some()
            || (are_revisions && revisions[side].is_none() && names[side] != WORKING_TREE)
    };
    if is_odd_one(0)
        || is_odd_one(1)
        || !(are_revisions || selection.cases.choice.targets.is_empty())
    {
        return Err(anyhow!(
            "compare two targets, two git:REV or two run:ID; only the last two take further targets"
        ))
        .bad_input();
    }
    let commits = revisions.map(|revision| {
        revision
            .map(|revision| git::commit(&project.root, revision))
            .transpose()
    });
    let commits: Vec<_> = commits.into_iter().collect::<Result<_>>().bad_input()?;

    let host = selection.one_steady_host(&project)?;
    if commits.contains(&None) {
        args.build.run(&project)?;
    }
    let lab = Lab::quiet()?;
    store.check_writable()?;
    let side = |side: usize| match &commits[side] {
        Some(commit) => {
            Side::of_commit(names[side], commit, &selection, &project, &host, &lab).bad_input()
        }
        None => {
            let mut selection = selection.clone();
            selection
                .cases
                .choice
                .targets
                .extend((!are_revisions).then(|| names[side].to_owned()));
            Side::of_working_tree(names[side], &selection, &project, &host, &lab)
        }
    };
    let comparison = Bench { host: &host, rule }.compare([&side(0)?, &side(1)?], None)?;
    comparison.keep(&store)?;
    comparison.print(args.verdict)
}
