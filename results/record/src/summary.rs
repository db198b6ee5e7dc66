//! From a case's replicates to its status and reported values.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::statistics::{median, median_interval};
use crate::{
    Case, Checked, Direction, Evidence, Measurement, Outcome, Part, Replicate, Status, Stop, metric,
};

#[derive(Clone, Debug, PartialEq)]
pub struct CaseSummary<'a> {
    pub case: &'a Case,
    pub status: Status,
    pub reason: Option<String>,
    /// Empty unless every replicate gave right answers.
    pub metrics: BTreeMap<String, Estimate>,
    /// The latency of a wrong case that was timed on request. It is no metric, so that nothing
    /// stores, ranks or gates it.
    pub latency_while_wrong: Option<Estimate>,
    /// That of all replicates together: the worst error, every hash, each finding at its worst.
    pub evidence: Evidence,
}

/// The median over replicates of each replicate's median.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub unit: String,
    pub direction: Direction,
    /// At least 90% sure to hold the true value. Absent under five replicates.
    pub interval: Option<(f64, f64)>,
    /// Each replicate's median.
    pub replicates: Vec<f64>,
    pub samples: usize,
    pub disturbed_samples: usize,
    /// Why each replicate stopped sampling.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stops: Vec<Stop>,
}

impl Part {
    /// In the order of the cases. One with no replicate was never reached, and reads as skipped.
    pub fn summaries(&self) -> Vec<CaseSummary<'_>> {
        let mut by_case: HashMap<&str, Vec<&Replicate>> = HashMap::new();
        for replicate in &self.replicates {
            by_case.entry(&replicate.case).or_default().push(replicate);
        }
        let summarise = |case| {
            let replicates = by_case.get(Case::id(case).as_str());
            CaseSummary::new(case, replicates.map_or(&[], Vec::as_slice))
        };
        self.cases.iter().map(summarise).collect()
    }
}

impl<'a> CaseSummary<'a> {
    pub fn new(case: &'a Case, replicates: &[&Replicate]) -> Self {
        let outcomes = || replicates.iter().map(|replicate| &replicate.outcome);
        let (status, reason) = match outcomes().rev().max_by_key(|outcome| outcome.status()) {
            Some(worst) => (worst.status(), worst.reason()),
            None => (
                Status::Skipped,
                Some("the run ended before this case".into()),
            ),
        };
        let mut by_metric: BTreeMap<&str, Vec<&Measurement>> = BTreeMap::new();
        let mut evidence = Evidence::default();
        for outcome in outcomes().filter(|_| status.has_answer()) {
            for measurement in outcome.measurements() {
                by_metric
                    .entry(&measurement.metric)
                    .or_default()
                    .push(measurement);
            }
            outcome
                .evidence()
                .into_iter()
                .for_each(|more| evidence.merge(more));
        }
        let metrics: BTreeMap<_, _> = by_metric
            .into_iter()
            .filter_map(|(metric, found)| Some((metric.to_owned(), Estimate::new(&found)?)))
            .collect();
        evidence
            .absent
            .retain(|metric, _| !metrics.contains_key(metric));
        let unchecked = outcomes()
            .filter(|outcome| outcome.evidence().is_some_and(|one| one.is_known_wrong))
            .flat_map(Outcome::measurements)
            .filter(|measurement| measurement.metric == metric::LATENCY);
        Self {
            latency_while_wrong: Estimate::new(&unchecked.collect::<Vec<_>>()),
            case,
            status,
            reason,
            metrics,
            evidence,
        }
    }

    /// Whether it gave answers that nothing outside the engine could confirm.
    pub fn is_unchecked(&self) -> bool {
        self.status.has_answer() && matches!(self.case.checked, Checked::Itself | Checked::None)
    }
}

impl Estimate {
    /// From one metric's measurements, one for each replicate.
    pub fn new(measurements: &[&Measurement]) -> Option<Self> {
        let first = measurements.first()?;
        let each = || measurements.iter();
        let replicates: Vec<f64> = each().filter_map(|one| median(&one.samples)).collect();
        Some(Self {
            value: median(&replicates)?,
            unit: first.unit.clone(),
            direction: first.direction,
            interval: median_interval(&replicates),
            replicates,
            samples: each().map(|one| one.samples.len()).sum(),
            disturbed_samples: each().map(|one| one.disturbed.len()).sum(),
            stops: each().filter_map(|one| one.stop).collect(),
        })
    }
}

impl Evidence {
    pub fn merge(&mut self, more: &Self) {
        let worse = |a: Option<f64>, b| a.into_iter().chain(b).reduce(f64::max);
        self.worst_error = worse(self.worst_error, more.worst_error);
        self.worst_difference = worse(self.worst_difference, more.worst_difference);
        self.tolerance.extend(more.tolerance.clone());
        self.doubt = self.doubt.take().or_else(|| more.doubt.clone());
        self.is_known_wrong |= more.is_known_wrong;
        self.output_hashes.extend_from_slice(&more.output_hashes);
        for finding in &more.findings {
            match self
                .findings
                .iter_mut()
                .find(|known| known.name == finding.name)
            {
                Some(known) if finding.result > known.result => *known = finding.clone(),
                Some(_) => {}
                None => self.findings.push(finding.clone()),
            }
        }
        self.absent.extend(more.absent.clone());
        self.details.extend(more.details.clone());
        for note in &more.notes {
            if !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
        self.profile.extend_from_slice(&more.profile);
    }
}
