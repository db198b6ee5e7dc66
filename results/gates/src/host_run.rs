//! The parts that one host contributed, with one result for each case.

use std::collections::{BTreeMap, HashMap};

use benchlab_record::{CaseSummary, DeviceKind, Part, Position, Purpose};

pub struct HostRun<'a> {
    pub name: &'a str,
    /// Oldest first, without those that only confirm.
    pub parts: Vec<&'a Part>,
    pub results: Vec<CaseResult<'a>>,
}

pub struct CaseResult<'a> {
    pub part: &'a Part,
    pub position: Position,
    pub summary: CaseSummary<'a>,
    /// What measuring it again gave, oldest first.
    pub confirmations: Vec<CaseSummary<'a>>,
}

impl<'a> HostRun<'a> {
    /// In the order of the hosts' names.
    pub(crate) fn group(parts: &'a [Part]) -> Vec<Self> {
        let mut by_host: BTreeMap<&str, Vec<&Part>> = BTreeMap::new();
        for part in parts {
            by_host
                .entry(&part.header.host.name)
                .or_default()
                .push(part);
        }
        by_host
            .into_iter()
            .map(|(name, parts)| Self::new(name, parts))
            .collect()
    }

    fn new(name: &'a str, mut all: Vec<&'a Part>) -> Self {
        let share = |part: &'a Part| {
            (
                &part.header.run.id,
                part.header.run.purpose,
                part.header.run.selection.shard,
            )
        };
        let offered = all.clone();
        all.retain(|part| {
            !offered.iter().any(|later| {
                share(later) == share(part) && later.header.attempt > part.header.attempt
            })
        });
        all.sort_by_cached_key(|part| Position::of_part(part));
        let (mut confirming, mut parts): (Vec<&Part>, Vec<&Part>) = all
            .iter()
            .partition(|part| part.header.run.purpose == Purpose::Confirm);
        if parts.is_empty() {
            parts = std::mem::take(&mut confirming);
        }
        let mut results: Vec<CaseResult> = Vec::new();
        let mut places = HashMap::new();
        for part in &parts {
            let position = Position::of_part(part);
            for summary in part.summaries() {
                let place = *places.entry(summary.case.id()).or_insert(results.len());
                let result = CaseResult {
                    part,
                    position,
                    summary,
                    confirmations: Vec::new(),
                };
                match results.get_mut(place) {
                    None => results.push(result),
                    Some(earlier) => *earlier = result,
                }
            }
        }
        for summary in confirming.into_iter().flat_map(Part::summaries) {
            if let Some(&place) = places.get(&summary.case.id()) {
                results[place].confirmations.push(summary);
            }
        }
        Self {
            name,
            parts,
            results,
        }
    }

    /// The kinds of device on which the engine gave answers.
    pub(crate) fn answered_on(&self, engine: &str) -> Vec<Option<DeviceKind>> {
        let summaries = self.results.iter().map(|result| &result.summary);
        let answered = summaries
            .filter(|summary| summary.case.engine == engine && summary.status.has_answer());
        answered
            .map(|summary| Some(summary.case.device.as_ref()?.kind))
            .collect()
    }

    /// Why the engine could not run here, with the remedy, as the newest part tells it.
    pub(crate) fn unavailable(&self, engine: &str) -> Option<&'a str> {
        let mut reports = self
            .parts
            .iter()
            .rev()
            .flat_map(|part| &part.header.engines);
        reports
            .find(|report| report.name == engine)?
            .unavailable
            .as_deref()
    }
}
