//! The upper half of the gate table: for each host, its cases as rows and its engines as columns.

use benchlab_record::units::{display, display_range};
use benchlab_record::{Case, Command, DeviceKind, Status, metric, under_load};

use super::grouping::{distinct, grouped};
use super::legend::{Legend, Mark, how_checked, share};
use super::remarks::{profile, remarks, unavailable};
use super::{CaseRow, Fastest, Judgement, View, fastest};
use crate::document::{Cell, Document, Tone};
use crate::text;

/// A metric that tells the kind of workload, and what such a workload shows: for a language
/// model, and for any other.
const HEADLINES: [(&str, &[&str]); 2] = [
    (
        metric::TOKENS_PER_SECOND,
        &[metric::TOKENS_PER_SECOND, metric::TIME_TO_FIRST_TOKEN],
    ),
    (metric::LATENCY, &[metric::LATENCY]),
];
/// What a model under load shows, where it has them.
const LOAD_HEADLINES: [&str; 14] = [
    metric::THROUGHPUT,
    under_load::HIGHEST_RATE,
    "latency.p50",
    "latency.p90",
    "latency.p99",
    "latency.p99.9",
    metric::TOKENS_PER_SECOND,
    metric::TIME_TO_FIRST_TOKEN,
    "time-to-first-token.p99",
    metric::TIME_BETWEEN_TOKENS,
    "time-between-tokens.p99",
    under_load::ERRORS,
    under_load::GENERATOR_LAG,
    under_load::SLOWDOWN,
];

impl Judgement {
    /// Imported cases have no engines to set side by side, so they appear only among the verdicts.
    pub fn results(&self, view: View) -> Document {
        let mut document = Document::default();
        let measured = self.cases.iter().filter(|case| !case.engine.is_empty());
        let mut hosts = grouped(measured, |case| &case.host);
        for name in self.parts.iter().map(|part| &part.header.host.name) {
            if hosts.iter().all(|(known, _)| *known != name) {
                hosts.push((name, Vec::new()));
            }
        }
        let mut legend = Legend::default();
        for (host, mut cases) in hosts {
            document.heading(self.host_title(host));
            let lacking = self.unavailable_engines().into_iter();
            let lacking: Vec<_> = lacking
                .filter_map(|(on, engine, reason)| (on == host).then_some((engine, reason)))
                .collect();
            cases.retain(|case| {
                case.status != Status::Unavailable
                    || lacking.iter().all(|(engine, _)| *engine != case.engine)
            });
            let engines = self.in_engine_order(host, &cases);
            for (device, engines) in grouped(
                engines.iter().copied().filter(|case| case.device.is_some()),
                |case| case.device.clone(),
            ) {
                let labels: Vec<_> = engines.iter().map(|case| case.engine_label()).collect();
                document.item(
                    Cell::new(format!("{}:", labels.join(", ")), Tone::Faint),
                    device.unwrap_or_default(),
                );
            }
            unavailable(&mut document, &lacking, view);

            let mut rows = Vec::new();
            for (_, cases) in grouped(cases.iter().copied(), |case| &case.workload) {
                let headlines = self.headlines(&cases);
                for (name, cases) in grouped(cases.iter().copied(), |case| {
                    Case::name_point(&case.workload, &case.axes)
                }) {
                    let on = |engine: &&CaseRow| {
                        let mut cases = cases.iter().copied();
                        cases.find(|case| case.engine_label() == engine.engine_label())
                    };
                    let point = Point {
                        name,
                        columns: engines.iter().map(on).collect(),
                    };
                    rows.extend(point.rows(&headlines, view, &mut legend));
                }
            }
            let titles = engines.iter().map(|case| title(case, &mut legend));
            let header = std::iter::once(Cell::new("case", Tone::Faint)).chain(titles);
            document.gap();
            document.grid(header.collect(), rows);
            document.sentences(legend.unsaid().chain(how_checked(&cases)), Tone::Faint);
            remarks(&mut document, &cases, view);
            cases
                .iter()
                .for_each(|case| profile(&mut document, case, view));
        }
        document
    }

    /// The metrics that the cases of one workload show without `--details`.
    fn headlines<'a>(&self, cases: &[&'a CaseRow]) -> Vec<&'a str> {
        let all = all_metrics(cases);
        let command = (self.header_of(cases[0])).map(|header| &header.run.selection.command);
        let wanted = match command {
            Some(Command::Load { .. }) => &LOAD_HEADLINES[..],
            _ => match HEADLINES.iter().find(|(sign, _)| all.contains(sign)) {
                Some((_, metrics)) => metrics,
                None => return all.into_iter().take(3).collect(),
            },
        };
        let present = wanted.iter().filter(|metric| all.contains(metric));
        present.copied().collect()
    }

    /// One case for each engine and device, in the order in which the host lists its engines.
    fn in_engine_order<'a>(&self, host: &str, cases: &[&'a CaseRow]) -> Vec<&'a CaseRow> {
        let headers = self.parts.iter().map(|part| &part.header);
        let listed: Vec<_> = headers
            .filter(|header| header.host.name == host)
            .flat_map(|header| &header.engines)
            .collect();
        let groups = grouped(cases.iter().copied(), CaseRow::engine_label).into_iter();
        let mut engines: Vec<_> = groups
            .filter_map(|(_, cases)| cases.into_iter().min_by_key(|case| case.device.is_none()))
            .collect();
        engines.sort_by_key(|case| {
            let index = listed.iter().position(|engine| engine.name == case.engine);
            index.unwrap_or(listed.len())
        });
        engines
    }

    fn host_title(&self, host: &str) -> String {
        let Some(part) = self.parts.iter().find(|part| part.header.host.name == host) else {
            return format!("Host {host}");
        };
        let (run, project) = (&part.header.run, &part.header.run.project);
        let commit = project
            .commit
            .as_deref()
            .map(|commit| format!(", commit {}", text::abbreviated(commit)));
        let branch = project
            .branch
            .as_ref()
            .map(|branch| format!(" on {branch}"));
        let dirty = if project.dirty {
            ", with uncommitted changes"
        } else {
            ""
        };
        format!(
            "Host {host}: run {}{}{}{dirty}",
            run.id,
            commit.unwrap_or_default(),
            branch.unwrap_or_default()
        )
    }
}

/// One point of a workload's axes, with its case on each engine that has one.
struct Point<'a> {
    name: String,
    columns: Vec<Option<&'a CaseRow>>,
}

impl Point<'_> {
    /// One row where latency is the whole story, and otherwise a row for each metric under the name.
    fn rows(&self, headlines: &[&str], view: View, legend: &mut Legend) -> Vec<Vec<Cell>> {
        let cases: Vec<_> = self.columns.iter().copied().flatten().collect();
        if !view.details && cases.iter().all(|case| case.status == Status::Skipped) {
            return Vec::new();
        }
        let mut metrics = headlines.to_vec();
        if view.details {
            metrics = distinct(metrics.into_iter().chain(all_metrics(&cases)));
        }
        let mut rows = Vec::new();
        if metrics.is_empty() || cases.iter().all(|case| case.metrics.is_empty()) {
            rows.push(self.row(&self.name, status_cell));
        } else if metrics == [metric::LATENCY] {
            legend.note(Mark::Latency);
            let best = fastest(&cases, metric::LATENCY);
            rows.push(self.row(&self.name, |case| {
                value_cell(case, metric::LATENCY, best.as_ref(), legend)
                    .unwrap_or_else(|| status_cell(case))
            }));
        } else {
            rows.push(self.row(&self.name, |_| Cell::default()));
            for (index, metric) in metrics.iter().enumerate() {
                let best = fastest(&cases, metric).filter(|_| headlines.contains(metric));
                rows.push(self.row(&format!("  {metric}"), |case| {
                    let is_absent = case.status.has_answer();
                    let otherwise = || (index == 0 || is_absent).then(|| status_cell(case));
                    let cell = value_cell(case, metric, best.as_ref(), legend);
                    cell.or_else(otherwise).unwrap_or_default()
                }));
                if view.details && cases.iter().any(|case| case.roofline.contains_key(*metric)) {
                    let share = |case: &CaseRow| case.roofline.get(*metric).map(Cell::from);
                    rows.push(self.row("    roofline", |case| share(case).unwrap_or_default()));
                }
            }
        }
        let reply = |case: &CaseRow| case.evidence.details.get(under_load::REPLY).cloned();
        if cases.iter().any(|case| reply(case).is_some()) {
            rows.push(self.row("  reply", |case| reply(case).unwrap_or_default().into()));
        }
        if view.details && cases.iter().any(|case| case.evidence.worst_error.is_some()) {
            let error = |case: &CaseRow| case.evidence.worst_error.map(share);
            rows.push(self.row("  error / tolerance", |case| {
                error(case).unwrap_or_default().into()
            }));
        }
        rows
    }

    fn row(&self, name: &str, mut cell: impl FnMut(&CaseRow) -> Cell) -> Vec<Cell> {
        let cells = self.columns.iter().map(|case| case.map(&mut cell));
        let cells = cells.map(Option::unwrap_or_default);
        std::iter::once(name.into()).chain(cells).collect()
    }
}

fn title(case: &CaseRow, legend: &mut Legend) -> Cell {
    let title = Cell::new(case.engine_label(), Tone::Faint);
    if case.device_kind != Some(DeviceKind::Software) {
        return title;
    }
    title.with_aside(legend.note(Mark::Software))
}

fn all_metrics<'a>(cases: &[&'a CaseRow]) -> Vec<&'a str> {
    let mut metrics = distinct(
        cases
            .iter()
            .flat_map(|case| case.metrics.keys().map(String::as_str)),
    );
    metrics.sort_unstable();
    metrics
}

/// `best` is the fastest of the case's row, where the row names one.
fn value_cell(
    case: &CaseRow,
    metric: &str,
    best: Option<&Fastest>,
    legend: &mut Legend,
) -> Option<Cell> {
    let estimate = case.metrics.get(metric)?;
    // The median would hide the errors of a minority of the replicates.
    if metric == under_load::ERRORS {
        let errors: f64 = estimate.replicates.iter().sum();
        let tone = if errors > 0.0 { Tone::Bad } else { Tone::Plain };
        return Some(Cell::new(errors.to_string(), tone));
    }
    let standing = match best {
        Some(Fastest::Alone(best)) if best.id == case.id => Some(Mark::Fastest),
        Some(Fastest::Unsure(best)) if best.id == case.id => Some(Mark::PerhapsFastest),
        Some(Fastest::Tie(tied)) if tied.iter().any(|one| one.id == case.id) => Some(Mark::Tie),
        _ => None,
    };
    let mut text = display(estimate.value, &estimate.unit);
    if let Some(mark) = standing {
        text = format!("{text} {}", legend.note(mark));
    }
    let elsewhere = case.metrics.get(metric::NODES_ELSEWHERE);
    if metric == metric::LATENCY && elsewhere.is_some_and(|nodes| nodes.value > 0.0) {
        text = format!("{text} {}", legend.note(Mark::Elsewhere));
    }
    let tone = match standing {
        Some(Mark::Fastest) => Tone::Strong,
        _ => Tone::Plain,
    };
    let cell = Cell::new(text, tone);
    Some(match estimate.interval.filter(|(low, high)| low < high) {
        Some(interval) => {
            legend.note(Mark::Interval);
            cell.with_aside(display_range(interval, estimate.value, &estimate.unit))
        }
        None => cell,
    })
}

/// What stands in place of a value.
fn status_cell(case: &CaseRow) -> Cell {
    if let Some(latency) = &case.latency_while_wrong {
        let time = display(latency.value, &latency.unit);
        return Cell::new(format!("wrong, took {time}"), Tone::Bad);
    }
    match case.status {
        Status::Measured => Cell::new("-", Tone::Faint),
        Status::Verified => case.status.to_string().into(),
        status if status.is_failure() => Cell::new(status.to_string(), Tone::Bad),
        status => Cell::new(status.to_string(), Tone::Faint),
    }
}
