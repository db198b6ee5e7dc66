//! The one judge: the cases of some parts of runs, and every gate's verdict on them.

use std::collections::BTreeSet;

use benchlab_record::roofline::Roofline;
use benchlab_record::units::display;
use benchlab_record::{CaseSummary, Part, Purpose, metric};
use serde::Serialize;

use crate::document::Document;
use crate::{CaseRow, GateRow, HostRun, Verdict, record_gates};

#[derive(Clone, Debug, Default)]
pub struct Judgement {
    /// What was judged.
    pub parts: Vec<Part>,
    pub cases: Vec<CaseRow>,
    pub gates: Vec<GateRow>,
    /// Faults that belong to no case, such as history that could not be read. Any fails the run.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// Those of the command that judges, such as `--store`, which measuring again must keep.
    pub options: Vec<String>,
}

/// How a judgement is shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct View {
    /// Whether `suspect`, `inconclusive` and `no-baseline` fail.
    pub strict: bool,
    /// Every metric and every gate, in place of the headlines and the exceptions.
    pub details: bool,
}

impl Judgement {
    /// Applies the gates that need nothing but the record.
    pub fn new(parts: Vec<Part>) -> Self {
        Self::with_gates(parts, |_| Vec::new())
    }

    /// Applies the gates that need nothing but the record, and then `more` to each host.
    pub fn with_gates(parts: Vec<Part>, more: impl Fn(&HostRun) -> Vec<GateRow>) -> Self {
        let mut judgement = Self::default();
        for host in HostRun::group(&parts) {
            judgement.cases.extend(case_rows(&host));
            judgement.gates.extend(record_gates::judge(&host));
            judgement.gates.extend(more(&host));
        }
        Self { parts, ..judgement }
    }

    pub fn passed(&self, strict: bool) -> bool {
        self.problems.is_empty()
            && !self.gates.iter().any(|gate| gate.verdict.fails(strict))
            && !self.cases.iter().any(|case| case.status.is_failure())
    }

    /// The host and id of each case that is worth measuring again before it is believed.
    pub fn suspects(&self) -> Vec<(String, String)> {
        let doubtful = self
            .gates
            .iter()
            .filter(|gate| gate.history.as_ref().is_some_and(|check| check.unconfirmed));
        let cases: BTreeSet<_> = doubtful
            .map(|gate| (gate.host.clone(), gate.case.clone()))
            .collect();
        cases.into_iter().collect()
    }

    /// The document that other programs read.
    pub fn json(&self, strict: bool) -> impl Serialize + '_ {
        #[derive(Serialize)]
        struct Contract<'a> {
            verdict: Verdict,
            runs: BTreeSet<&'a str>,
            cases: &'a [CaseRow],
            gates: &'a [GateRow],
            /// Engines that could not run.
            unavailable: Vec<serde_json::Value>,
            problems: &'a [String],
            notes: &'a [String],
        }
        let unavailable = |(host, engine, reason)| serde_json::json!({"host": host, "engine": engine, "reason": reason});
        Contract {
            verdict: if self.passed(strict) {
                Verdict::Pass
            } else {
                Verdict::Fail
            },
            runs: self
                .parts
                .iter()
                .map(|part| part.header.run.id.as_str())
                .collect(),
            cases: &self.cases,
            gates: &self.gates,
            unavailable: self
                .unavailable_engines()
                .into_iter()
                .map(unavailable)
                .collect(),
            problems: &self.problems,
            notes: &self.notes,
        }
    }

    /// For a terminal, where the end is what stays in sight: results, then verdicts.
    /// `hosts` are those that `--host` can reach.
    pub fn table(&self, view: View, hosts: &[String]) -> Document {
        let mut document = self.results(view);
        document.append(self.verdicts(view, hosts));
        document.append(self.conclusion(view));
        document
    }

    /// For a pull request, which is read from the top: the verdict, the worst change, the results.
    pub fn markdown(&self, view: View, hosts: &[String]) -> String {
        let mut document: Document = self.conclusion(view);
        document.append(self.verdicts(view, hosts));
        document.append(self.results(view));
        document.markdown()
    }

    /// Host, engine, and the reason with its remedy.
    pub fn unavailable_engines(&self) -> BTreeSet<(&str, &str, &str)> {
        let mut found = BTreeSet::new();
        for header in self.parts.iter().map(|part| &part.header) {
            for engine in &header.engines {
                found.extend(
                    engine
                        .unavailable
                        .as_deref()
                        .map(|reason| (header.host.name.as_str(), engine.name.as_str(), reason)),
                );
            }
        }
        found
    }
}

/// Whether the part is of a kind that is judged against earlier runs.
pub fn has_history(part: &Part) -> bool {
    !matches!(part.header.run.purpose, Purpose::Verify | Purpose::Compare)
}

fn case_rows(host: &HostRun) -> Vec<CaseRow> {
    let summaries: Vec<_> = host
        .results
        .iter()
        .map(|result| result.summary.clone())
        .collect();
    let roofline = Roofline::new(&summaries);
    let row = |summary: &CaseSummary| {
        let share = |metric: &str| {
            Some((
                metric.to_owned(),
                roofline.share(summary, metric)?.to_string(),
            ))
        };
        let shares = [metric::LATENCY, metric::DEVICE_TIME]
            .into_iter()
            .filter_map(share);
        let found = roofline
            .limits()
            .iter()
            .filter(|limit| limit.probe == summary.case.id());
        let found = found.map(|limit| (limit.metric.to_owned(), display(limit.value, limit.unit)));
        let roofline = shares.chain(found).collect();
        CaseRow {
            roofline,
            ..CaseRow::new(host.name, summary)
        }
    };
    summaries.iter().map(row).collect()
}
