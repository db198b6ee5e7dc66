//! The options and the store that the history commands share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use benchlab_analysis::document::Document;
use benchlab_analysis::gate::{Judgement, UnknownRun, View};
use benchlab_analysis::history::{Filter, History, Pattern, Selector};
use benchlab_analysis::settings::Settings;
use benchlab_analysis::store::{Damage, Depth, Store};
use benchlab_datasets::{cache, hash};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::exit::{BlameInput, Ending};
use crate::output::{self, Format};
use crate::project::Project;

const DEFAULT_STORE: &str = "results/runs";

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct StoreArgs {
    /// A folder or s3://BUCKET/PREFIX [default: `store` under [history] in benchlab.toml, else results/runs]
    #[arg(
        long,
        value_name = "DIR|URL",
        env = "BENCHLAB_STORE",
        hide_env_values = true,
        global = true
    )]
    pub store: Option<String>,
}

/// Which store a command reads, and how it prints what it finds.
#[derive(clap::Args)]
pub(crate) struct ListingArgs {
    #[command(flatten)]
    pub store: StoreArgs,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

/// Which series and times a command looks at. In every pattern, `*` stands for anything.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct FilterArgs {
    /// Workloads, cases or imported names, in which `*` stands for anything [default: all]
    #[arg(value_name = "SELECTOR")]
    pub selectors: Vec<String>,
    /// Only these metrics
    #[arg(long, value_delimiter = ',')]
    pub metric: Vec<String>,
    /// Only these hosts
    #[arg(long, value_delimiter = ',')]
    pub host: Vec<String>,
    /// Only these engines
    #[arg(long, value_delimiter = ',')]
    pub engine: Vec<String>,
    /// Only from this date (2026-03-01, in UTC), time, or age (30d)
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Time::MIN))]
    pub since: Option<Timestamp>,
    /// Only up to this date (which is included), time, or age
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Time::MAX))]
    pub until: Option<Timestamp>,
}

/// How `bench`, `verify`, `compare` and `gate` show their verdicts.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub(crate) struct VerdictArgs {
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Also fail on `suspect`, `inconclusive` and `no-baseline`
    #[arg(long)]
    pub strict: bool,
    /// Show every metric and every gate
    #[arg(long)]
    pub details: bool,
}

impl StoreArgs {
    /// A folder on the command line is relative to the current one, and one in `benchlab.toml`
    /// to the project.
    pub(crate) fn open(&self, project: &Project) -> Result<Store> {
        let configured = settings(project)?.store;
        let location = match (
            self.store.as_ref().filter(|typed| !typed.is_empty()),
            configured,
        ) {
            (Some(typed), _) => typed.clone(),
            (None, Some(address)) if address.contains("://") => address,
            (None, folder) => {
                let path = project
                    .root
                    .join(folder.as_deref().unwrap_or(DEFAULT_STORE));
                let unnamable = |path| {
                    anyhow!("{path:?} is not valid Unicode; name another store with --store")
                };
                path.into_os_string()
                    .into_string()
                    .map_err(unnamable)
                    .bad_input()?
            }
        };
        // Without a cache, a bucket is only slower.
        let cache = cache::root().ok().map(|root| root.join("stores"));
        Store::open_with_cache(&location, cache.as_deref()).bad_input()
    }
}

impl FilterArgs {
    pub(crate) fn filter(&self) -> Filter {
        let patterns = |texts: &[String]| texts.iter().map(Pattern::from).collect();
        let selector = Selector {
            names: patterns(&self.selectors),
            metrics: patterns(&self.metric),
            hosts: patterns(&self.host),
            engines: patterns(&self.engine),
        };
        Filter {
            selector,
            since: self.since,
            until: self.until,
        }
    }

    /// What forms baselines within the times. It keeps every series, since those not selected
    /// still bear on the others: as probes, and by their number.
    pub(crate) fn baseline(
        &self,
        store: &Store,
        settings: &Settings,
        depth: Depth,
    ) -> Result<History> {
        let mut history = store.history(
            &Filter {
                selector: Selector::default(),
                ..self.filter()
            },
            depth,
        )?;
        history.keep_baseline(settings.branch.as_deref());
        Ok(history)
    }

    pub(crate) fn is_narrowed(&self) -> bool {
        self.filter().selector != Selector::default() || self.since.or(self.until).is_some()
    }

    /// The error for a command that found nothing to work on.
    pub(crate) fn nothing_found<T>(&self, store: &Store) -> Result<T> {
        let advice = if self.is_narrowed() {
            "that fit the selection; `benchlab query 'select distinct benchmark, metric, host from points'` lists what there is"
        } else {
            "to work on; add some with `benchlab bench` or `benchlab import`, or name another with --store"
        };
        Err(anyhow!("the store {store} has no results {advice}")).bad_input()
    }
}

impl VerdictArgs {
    pub(crate) fn view(self) -> View {
        View {
            strict: self.strict,
            details: self.details,
        }
    }

    pub(crate) fn print(self, judgement: &Judgement) -> Result<Ending> {
        match self.format {
            Format::Table => {
                let mut table = judgement.table(self.view(), &configured_hosts());
                if !self.details {
                    table.move_errors_to_logs(save_log);
                }
                output::print(table.terminal())?
            }
            Format::Markdown => {
                output::print(judgement.markdown(self.view(), &configured_hosts()))?
            }
            Format::Json => {
                judgement
                    .problems
                    .iter()
                    .for_each(|problem| output::say(output::printable(problem)));
                output::print_json(&judgement.json(self.strict))?;
            }
        }
        Ok(Ending::passed_if(judgement.passed(self.strict)))
    }
}

pub(crate) fn settings(project: &Project) -> Result<Settings> {
    project.section("history")
}

/// Builds only the form that was asked for.
pub(crate) fn print<J: Serialize>(
    format: Format,
    document: impl FnOnce() -> Document,
    json: impl FnOnce() -> J,
) -> Result<()> {
    match format {
        Format::Table => output::print(document().terminal()),
        Format::Markdown => output::print(document().markdown()),
        Format::Json => output::print_json(&json()),
    }
}

/// Names each file that could not be read. What was printed from the rest is incomplete.
pub(crate) fn report_damage(damage: &[Damage]) -> Ending {
    damage
        .iter()
        .for_each(|damage| output::say(output::printable(&damage.to_string())));
    Ending::passed_if(damage.is_empty())
}

/// A run that does not exist is the user's mistake; a store that cannot be read is not.
pub(crate) fn blame_unknown_run<T>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if error.is::<UnknownRun>() => Err(error).bad_input(),
        other => other,
    }
}

/// Written from the record, so that it is on this machine whichever host and run it comes from.
fn save_log(error: &str) -> Option<PathBuf> {
    const NAME: &str = "error.log";
    let write = |folder: &Path| Ok(std::fs::write(folder.join(NAME), output::printable(error))?);
    let folder = cache::entry("logs", &hash::of_bytes(error)[..12], write);
    Some(folder.ok()?.join(NAME))
}

/// They only complete a hint, which is no reason to withhold the verdicts.
fn configured_hosts() -> Vec<String> {
    let hosts: Result<BTreeMap<String, IgnoredAny>> =
        Project::find().and_then(|project| project.section("host"));
    hosts.unwrap_or_default().into_keys().collect()
}

/// A bare date stands for `time_of_day` on it.
fn moment(text: &str, time_of_day: Time) -> Result<Timestamp, String> {
    let in_utc = |civil: DateTime| TimeZone::UTC.to_timestamp(civil);
    let ago = |span: Span| {
        Ok(Timestamp::now()
            .to_zoned_datetime(TimeZone::UTC)
            .checked_sub(span.abs())?
            .timestamp())
    };
    let civil = || match text.contains(':') {
        true => text.parse::<DateTime>(),
        false => text
            .parse::<Date>()
            .map(|date| date.to_datetime(time_of_day)),
    };
    text.parse::<Timestamp>()
        .or_else(|_| civil().and_then(in_utc))
        .or_else(|_| text.parse().and_then(ago))
        .map_err(|_| {
            "write a date (2026-03-01), a time (2026-03-01T12:00Z) or an age (30d)".to_owned()
        })
}
