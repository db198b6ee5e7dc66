//! Notes on series that got worse before they had a baseline.

use benchlab_record::units::display;

use super::{GateRow, Judgement};
use crate::scale::percent_change;
use crate::text;

/// More series than this are counted and not named.
const MOST: usize = 5;

impl Judgement {
    pub fn note_early_regressions(&mut self) {
        let mut notes: Vec<_> = self.gates.iter().filter_map(note).collect();
        if notes.is_empty() {
            return;
        }
        let more = notes.split_off(notes.len().min(MOST)).len();
        if more > 0 {
            notes.push(format!(
                "{more} more series also began better; `first_runs` in the JSON gives each."
            ));
        }
        notes.push(
            "A change that early becomes the baseline, so it cannot fail. If it is expected, \
             `benchlab mark accept CASE --reason WHY` ends this note."
                .to_owned(),
        );
        self.notes.append(&mut notes);
    }
}

fn note(gate: &GateRow) -> Option<String> {
    let check = gate.history.as_ref()?;
    let first = check.first_runs?;
    let runs = match first.count {
        1 => "run was".to_owned(),
        count => format!("{count} runs were"),
    };
    let change = percent_change(first.value, check.baseline)
        .map(|percent| format!(" ({})", text::percent(percent)));
    Some(format!(
        "{} {} on {} got worse early: its first {runs} at {}, and its baseline is {}{}.",
        gate.case,
        gate.metric.as_deref()?,
        gate.host,
        display(first.value, &check.unit),
        display(check.baseline, &check.unit),
        change.unwrap_or_default()
    ))
}
