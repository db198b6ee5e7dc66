//! The lower half of the gate table: what needs attention, worst first, and the conclusion.

use std::collections::BTreeMap;

use benchlab_record::Status;
use benchlab_record::units::display;

use super::grouping::{distinct, grouped};
use super::{CaseRow, Gate, GateRow, HistoryCheck, Judgement, Verdict, View};
use crate::document::{Cell, Document, Tone};
use crate::text;

/// With no more history gates than this, those that pass are shown too.
const FEW: usize = 8;

/// More rows than this would bury the worst; `--details` shows them all.
const MOST: usize = 40;

impl Judgement {
    /// Lists the gates that have no table of their own, as those of the history and of a
    /// comparison do.
    pub fn listed_gates(&self, view: View) -> Document {
        let mut gates = self.worst_first();
        gates.retain(|gate| gate.history.is_none() && gate.gate != Gate::Compare);
        if !view.details {
            // With no timings, what was checked is the whole result.
            let is_timed = self.is_timed();
            let is_result = |gate: &GateRow| !is_timed && gate.gate != Gate::Parity;
            gates.retain(|gate| {
                gate.verdict != Verdict::NoBaseline
                    && (gate.verdict > Verdict::Skipped || is_result(gate))
            });
        }
        let mut document = Document::default();
        if !gates.is_empty() {
            document.heading("Gates");
            plain_gates(&mut document, &gates, view, self.subject());
        }
        document
    }

    pub fn verdicts(&self, view: View, hosts: &[String]) -> Document {
        let mut document = self.listed_gates(view);
        let (gates, subject) = (self.worst_first(), self.subject());
        let mut checked = gates.clone();
        checked.retain(|gate| gate.history.is_some());
        if !view.details && checked.len() > FEW {
            checked.retain(|gate| gate.verdict != Verdict::Pass || is_excused(gate));
        }
        let shown = if view.details { usize::MAX } else { MOST };
        if !checked.is_empty() {
            document.heading("Against the history");
            let header = [
                "verdict", "series", "baseline", "value", "change", "limit", "detects", "trend",
            ];
            let rows = checked
                .iter()
                .take(shown)
                .filter_map(|gate| Some(history_row(gate, gate.history.as_ref()?, subject(gate))));
            document.wide_table(&header, 1, rows.collect());
            if checked.len() > shown {
                document.line(format!(
                    "{} more; `--details` shows all.",
                    checked.len() - shown
                ));
            }
            let (alarms, mut others): (Vec<&GateRow>, Vec<&GateRow>) =
                (checked.iter()).partition(|gate| gate.verdict >= Verdict::Suspect);
            for gate in alarms.iter().take(shown) {
                document.item(
                    gate.verdict.cell(),
                    format!(
                        "{} {}: {}",
                        subject(gate),
                        gate.metric.as_deref().unwrap_or_default(),
                        gate.detail
                    ),
                );
            }
            others.retain(|gate| gate.verdict == Verdict::Inconclusive || is_excused(gate));
            plain_gates(&mut document, &others, view, subject);
        }
        self.next_steps(&mut document, &gates, hosts);
        if !view.details {
            document.gap();
            document.sentences(self.only_counted(), Tone::Faint);
        }
        document
    }

    pub fn conclusion(&self, view: View) -> Document {
        let mut document = Document::default();
        document.gap();
        self.notes.iter().for_each(|note| document.line(note));
        for problem in &self.problems {
            document.item(Verdict::Fail.cell(), problem);
        }
        let answered = self
            .cases
            .iter()
            .filter(|case| case.status.has_answer())
            .count();
        let (word, tone) = if self.passed(view.strict) {
            ("PASS", Tone::Good)
        } else {
            ("FAIL", Tone::Bad)
        };
        let strictly = if self.passed(false) && !self.passed(view.strict) {
            " under --strict"
        } else {
            ""
        };
        let gates = tally(self.gates.iter()).unwrap_or_else(|| "none".to_owned());
        let cases = match self.cases.len() {
            0 => String::new(),
            count => format!(" Results for {answered} of {}.", text::count(count, "case")),
        };
        document.gap();
        document.line(Cell::new(
            format!("{word}{strictly}.{cases} Gates: {gates}."),
            tone,
        ));
        document
    }

    fn worst_first(&self) -> Vec<&GateRow> {
        let worsening = |gate: &GateRow| {
            let check = gate.history.as_ref();
            check.map_or(f64::INFINITY, |check| check.worsening)
        };
        let mut gates: Vec<_> = self.gates.iter().collect();
        gates.sort_by(|a, b| {
            (b.verdict.cmp(&a.verdict)).then(worsening(b).total_cmp(&worsening(a)))
        });
        gates
    }

    /// Returns a function that names what a gate is about.
    fn subject(&self) -> impl Fn(&GateRow) -> String + Copy {
        let many_hosts = distinct(self.cases.iter().map(|case| &case.host)).len() > 1;
        move |gate| {
            if gate.case == GateRow::WHOLE_HOST {
                format!("host {}", gate.host)
            } else if many_hosts {
                format!("{} on {}", gate.case, gate.host)
            } else {
                gate.case.clone()
            }
        }
    }

    /// What needs no attention, and is listed only with `--details`.
    fn only_counted(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        let is_skipped = |case: &&CaseRow| case.status == Status::Skipped;
        if let skipped @ 1.. = self.cases.iter().filter(is_skipped).count() {
            sentences.push(format!("Skipped: {}.", text::count(skipped, "case")));
        }
        let is_budget = |gate: &&GateRow| matches!(gate.gate, Gate::Budget(_));
        let budgets = tally(self.gates.iter().filter(is_budget));
        sentences.extend(budgets.map(|budgets| format!("Budgets: {budgets}.")));
        let is_new = |gate: &&GateRow| gate.verdict == Verdict::NoBaseline;
        if let new @ 1.. = self.gates.iter().filter(is_new).count() {
            sentences.push(format!("No baseline yet: {new} series."));
        }
        if !sentences.is_empty() {
            sentences.push("`--details` lists them.".to_owned());
        }
        sentences
    }

    pub(super) fn is_timed(&self) -> bool {
        self.cases
            .iter()
            .any(|case| case.status == Status::Measured)
            || self.parts.iter().any(super::has_history)
    }

    fn case_of(&self, gate: &GateRow) -> Option<&CaseRow> {
        self.cases
            .iter()
            .find(|case| case.id == gate.case && case.host == gate.host)
    }

    /// The commands that measure the worst cases again, and the one that accepts a change.
    fn next_steps(&self, document: &mut Document, worst_first: &[&GateRow], hosts: &[String]) {
        let alarms = || {
            worst_first
                .iter()
                .filter(|gate| gate.verdict >= Verdict::Suspect)
        };
        let command = |gate: &&GateRow| self.command_for(self.case_of(gate)?, hosts);
        let mut commands = distinct(alarms().take(MOST).filter_map(command));
        commands.truncate(5);
        if !commands.is_empty() {
            document.gap();
            document.line("To measure again:");
            document.verbatim(commands.join("\n"));
        }
        if alarms().any(|gate| gate.history.is_some() && gate.verdict == Verdict::Fail) {
            document.gap();
            document.line("A regression fails until it is fixed or accepted:");
            document.verbatim("benchlab mark accept CASE --reason WHY");
        }
    }
}

/// How many have each verdict, worst first.
fn tally<'a>(gates: impl Iterator<Item = &'a GateRow>) -> Option<String> {
    let mut counts: BTreeMap<Verdict, usize> = BTreeMap::new();
    gates.for_each(|gate| *counts.entry(gate.verdict).or_default() += 1);
    let said = |(verdict, count)| format!("{count} {verdict}");
    let counts: Vec<_> = counts.into_iter().rev().map(said).collect();
    (!counts.is_empty()).then(|| counts.join(", "))
}

/// Rows that say the same thing of many cases are said once, with the log of the first.
fn plain_gates(
    document: &mut Document,
    gates: &[&GateRow],
    view: View,
    subject: impl Fn(&GateRow) -> String,
) {
    let mut errors: Vec<&str> = Vec::new();
    for ((verdict, name, _), gates) in grouped(gates.iter().copied(), |gate| {
        let first_line = gate.detail.lines().next().filter(|_| !view.details);
        (gate.verdict, &gate.gate, first_line.unwrap_or(&gate.detail))
    }) {
        let subjects = match gates.len() {
            count @ 3.. if !view.details && verdict < Verdict::Suspect => format!("{count} cases"),
            count @ 6.. if !view.details => format!("{} and {} more", subject(gates[0]), count - 1),
            _ => gates
                .iter()
                .map(|gate| subject(gate))
                .collect::<Vec<_>>()
                .join(", "),
        };
        let mut detail = gates[0].detail.as_str();
        if *name == Gate::AskedFor
            && let Some((complaint, cause)) = detail.split_once(": ")
            && errors.iter().any(|error| error.ends_with(cause))
        {
            detail = complaint;
        }
        errors.extend(detail.lines().next());
        let subject = format!("{subjects}: {name}");
        if *name == Gate::Status && !detail.starts_with(&Status::Invalid.to_string()) {
            document.crash(verdict.cell(), subject, detail);
        } else {
            document.error(verdict.cell(), subject, detail);
        }
    }
}

/// Whether it may pass beyond its limit, because it was accepted or measured again.
fn is_excused(gate: &GateRow) -> bool {
    let check = gate.history.as_ref();
    check.is_some_and(|check| check.accepted.is_some() || !check.confirmations.is_empty())
}

fn history_row(gate: &GateRow, check: &HistoryCheck, subject: String) -> Vec<Cell> {
    let show = |value| display(value, &check.unit).into();
    vec![
        match check.accepted {
            Some(_) => Cell::new("accepted", Tone::Good),
            None => gate.verdict.cell(),
        },
        format!("{subject} {}", gate.metric.as_deref().unwrap_or_default()).into(),
        show(check.baseline),
        show(check.value),
        check.percent.map(text::percent).unwrap_or_default().into(),
        show(check.limit),
        check
            .detectable_percent
            .map(|percent| format!("{percent:.1}%"))
            .unwrap_or_default()
            .into(),
        text::sparkline(&check.recent).into(),
    ]
}
