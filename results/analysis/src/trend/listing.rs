//! Trends as people and programs read them, with changes at the same run together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use benchlab_record::units::display;
use serde::Serialize;
use serde_json::json;

use super::{Cause, Change, SeriesTrend, Shift, Trends};
use crate::document::{Cell, Document, Tone};
use crate::history::{History, Selector, Series, Source};
use crate::text;

/// Without `--details`, how many runs, and how many rows of any one table, are shown.
const MOST: usize = 15;

pub struct Listing<'a> {
    history: &'a History,
    series: Vec<(&'a Series, &'a SeriesTrend)>,
    has_many_hosts: bool,
}

/// The changes of one host at one run, largest first.
struct Group<'a> {
    source: &'a Source,
    host: &'a str,
    changes: Vec<(&'a Series, &'a Change)>,
}

impl<'a> Listing<'a> {
    pub fn new(history: &'a History, trends: &'a Trends, selector: &Selector) -> Self {
        let all = history.series.iter().zip(&trends.series);
        let series: Vec<_> = all
            .filter(|(series, _)| selector.admits(&series.key))
            .collect();
        Self {
            history,
            has_many_hosts: series
                .iter()
                .any(|(one, _)| one.key.host != series[0].0.key.host),
            series,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.series.is_empty()
    }

    pub fn json(&self) -> impl Serialize + '_ {
        #[derive(Serialize)]
        struct Entry<'a> {
            case: &'a str,
            benchmark: &'a str,
            metric: &'a str,
            unit: &'a str,
            host: &'a str,
            device: Option<&'a str>,
            points: usize,
            #[serde(flatten)]
            trend: &'a SeriesTrend,
        }
        #[derive(Serialize)]
        struct Contract<'a> {
            series: Vec<Entry<'a>>,
            groups: Vec<serde_json::Value>,
        }
        let entry = |&(Series { key, points }, trend): &(&'a Series, &'a SeriesTrend)| Entry {
            case: key.case_id(),
            benchmark: &key.benchmark,
            metric: &key.metric,
            unit: &key.unit,
            host: &key.host,
            device: key.device.as_deref(),
            points: points.len(),
            trend,
        };
        let group = |group: &Group| {
            let ids: Vec<_> = group.changes.iter().map(|(_, change)| &change.id).collect();
            json!({"run": group.source.run(), "host": group.host, "changes": ids})
        };
        Contract {
            series: self.series.iter().map(entry).collect(),
            groups: self.groups(true).iter().map(group).collect(),
        }
    }

    pub fn document(&self, details: bool) -> Document {
        let most = if details { usize::MAX } else { MOST };
        let mut document = Document::default();
        let groups = self.groups(details);
        for group in &groups[groups.len().saturating_sub(most)..] {
            group.describe(&mut document, most);
        }
        let recent = self.shifts(|trend| trend.recent);
        let early = self.shifts(|trend| trend.early);
        for (title, shifts) in [
            (
                "Moves that still last, and are too recent to call a level",
                &recent,
            ),
            (
                "Moves after the first runs, which are too few to call a level",
                &early,
            ),
        ] {
            let rows = shifts.iter().take(most).map(|(series, shift)| {
                let show = |value| display(value, &series.key.unit);
                vec![
                    self.name(series),
                    shift.percent.map(text::percent).unwrap_or_default().into(),
                    format!("{} to {}", show(shift.before), show(shift.after)).into(),
                    self.history
                        .source(&series.points[shift.index])
                        .label()
                        .into(),
                ]
            });
            let header = ["series", "change", "values", "since"];
            section(&mut document, title, &header, rows.collect());
        }
        let flips = self
            .series
            .iter()
            .flat_map(|(series, trend)| trend.flipping.iter().map(move |flip| (series, flip)));
        let rows = flips.clone().take(most).map(|(series, flip)| {
            let levels = format!(
                "{} and {}",
                display(flip.low, &series.key.unit),
                display(flip.high, &series.key.unit)
            );
            vec![
                self.name(series),
                levels.into(),
                format!("{} to {}", flip.start, flip.end - 1).into(),
            ]
        });
        section(
            &mut document,
            "Flipping between two levels",
            &["series", "levels", "points"],
            rows.collect(),
        );
        let spiky = self
            .series
            .iter()
            .filter_map(|(series, trend)| Some((series, trend.spikes.last()?, trend.spikes.len())));
        let mut spiky: Vec<_> = spiky.collect();
        spiky.sort_by_key(|(series, spike, _)| Reverse(series.points[spike.index].source));
        let rows = spiky.iter().take(most).map(|(series, spike, count)| {
            let point = &series.points[spike.index];
            let show = |value| display(value, &series.key.unit);
            let values = || format!("{} to {}", show(spike.level), show(point.value));
            let size = spike.percent.map_or_else(values, text::percent);
            let when = self.history.source(point).label();
            vec![
                self.name(series),
                count.to_string().into(),
                format!("{size} at {when}").into(),
            ]
        });
        section(
            &mut document,
            "Spikes, which did not last",
            &["series", "spikes", "latest"],
            rows.collect(),
        );

        let changes = || self.series.iter().flat_map(|(_, trend)| &trend.changes);
        let small = changes().filter(|change| !change.matters).count();
        let is_cut = small > 0
            || groups.len().max(spiky.len()).max(flips.clone().count()) > most
            || recent.len().max(early.len()) > most
            || groups.iter().any(|group| group.changes.len() > most);
        document.gap();
        document.line(format!(
            "{} in {}, of which {small} under the least change; {} too short to call, {} flipping, {} with spikes.{}",
            text::count(changes().count(), "change"),
            text::count(self.series.len(), "series"),
            recent.len() + early.len(),
            self.series
                .iter()
                .filter(|(_, trend)| !trend.flipping.is_empty())
                .count(),
            spiky.len(),
            if is_cut && !details {
                " `--details` shows all."
            } else {
                ""
            },
        ));
        document
    }

    /// Largest first.
    fn shifts(&self, pick: fn(&SeriesTrend) -> Option<Shift>) -> Vec<(&'a Series, Shift)> {
        let of = |&(series, trend): &(&'a Series, &SeriesTrend)| Some((series, pick(trend)?));
        let mut shifts: Vec<_> = self.series.iter().filter_map(of).collect();
        shifts.sort_by(|a, b| size(b.1.percent).total_cmp(&size(a.1.percent)));
        shifts
    }

    /// The changes in groups by run and host, oldest first.
    fn groups(&self, with_small: bool) -> Vec<Group<'a>> {
        let mut by_run: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &(series, trend) in &self.series {
            for change in (trend.changes.iter()).filter(|change| with_small || change.matters) {
                let run = (&change.run, &series.key.host);
                by_run.entry(run).or_default().push((series, change));
            }
        }
        let mut groups = Vec::new();
        for ((_, host), mut changes) in by_run {
            let (series, first) = changes[0];
            let source = self.history.source(&series.points[first.index]);
            changes.sort_by(|a, b| size(b.1.percent).total_cmp(&size(a.1.percent)));
            groups.push(Group {
                source,
                host,
                changes,
            });
        }
        groups.sort_by_key(|group| (group.source.position, group.host));
        groups
    }

    fn name(&self, series: &Series) -> Cell {
        let key = &series.key;
        let host = if self.has_many_hosts {
            format!(" on {}", key.host)
        } else {
            String::new()
        };
        format!("{} {}{host}", key.case_id(), key.metric).into()
    }
}

impl Group<'_> {
    fn describe(&self, document: &mut Document, most: usize) {
        let (_, largest) = self.changes[0];
        let commits = match &largest.commits {
            (Some(old), Some(new)) if old == new => {
                format!(", both at commit {}", text::abbreviated(new))
            }
            (Some(old), Some(new)) => format!(
                ", commits {}..{}",
                text::abbreviated(old),
                text::abbreviated(new)
            ),
            _ => String::new(),
        };
        document.heading(format!(
            "{} at {} on {}{commits}",
            text::count(self.changes.len(), "change"),
            self.source.label(),
            self.host
        ));
        let causes: BTreeSet<_> = self
            .changes
            .iter()
            .map(|(_, change)| change.cause)
            .filter(|cause| *cause != Cause::Unknown)
            .collect();
        for cause in &causes {
            let mut devices: Vec<_> = self
                .changes
                .iter()
                .filter(|(_, change)| change.cause == *cause)
                .filter_map(|(series, _)| series.key.device.as_deref())
                .collect();
            devices.sort_unstable();
            devices.dedup();
            let place = if causes.len() > 1 {
                format!(" ({})", devices.join(", "))
            } else {
                String::new()
            };
            document.item(
                Cell::new("cause:", Tone::Faint),
                format!("{}{place}", cause.explanation()),
            );
        }
        let differences: BTreeSet<_> = self
            .changes
            .iter()
            .flat_map(|(_, change)| &change.differences)
            .collect();
        for difference in differences.into_iter().take(most) {
            document.item(Cell::new("differed:", Tone::Faint), difference.to_string());
        }
        let row = |(Series { key, .. }, change): &(&Series, &Change)| {
            let (word, tone) = match (change.worse, &change.accepted) {
                (Some(true), Some(_)) => ("accepted", Tone::Plain),
                (Some(true), None) => ("worse", Tone::Bad),
                (Some(false), _) => ("better", Tone::Good),
                (None, _) => ("moved", Tone::Plain),
            };
            vec![
                Cell::new(word, tone),
                format!("{} {}", key.case_id(), key.metric).into(),
                change.percent.map(text::percent).unwrap_or_default().into(),
                display(change.before, &key.unit).into(),
                display(change.after, &key.unit).into(),
                Cell::new(&change.id, Tone::Faint),
            ]
        };
        document.wide_table(
            &["", "series", "change", "before", "after", "id"],
            1,
            self.changes.iter().take(most).map(row).collect(),
        );
    }
}

/// A move from zero has no percentage, and counts as the largest.
fn size(percent: Option<f64>) -> f64 {
    percent.map_or(f64::INFINITY, f64::abs)
}

fn section(document: &mut Document, title: &str, header: &[&str], rows: Vec<Vec<Cell>>) {
    if !rows.is_empty() {
        document.heading(title);
        document.wide_table(header, 0, rows);
    }
}
