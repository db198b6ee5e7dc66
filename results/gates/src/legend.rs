//! The sentences under a table of results: what its marks mean, and how its answers were checked.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use benchlab_record::Checked;

use super::CaseRow;
use super::grouping::{distinct, grouped};
use crate::text;

/// Something in a table that a new reader needs explained, in the order of the explanations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    Latency,
    Interval,
    Fastest,
    Tie,
    PerhapsFastest,
    Elsewhere,
    Software,
}

/// Explains each mark once, under the first table that uses it.
#[derive(Default)]
pub(super) struct Legend {
    used: BTreeSet<Mark>,
    said: BTreeSet<Mark>,
}

impl Mark {
    /// Its symbol, if it has one, and its meaning.
    fn spelling(self) -> (&'static str, &'static str) {
        match self {
            Self::Latency => ("", "Each time is the median latency of one call."),
            Self::Interval => ("", "The range in brackets is a 90% confidence interval."),
            Self::Fastest => ("*", "* is the fastest in its row."),
            Self::Tie => ("=", "= is a tie for fastest."),
            Self::PerhapsFastest => ("?", "? is perhaps the fastest, on too few replicates."),
            Self::Elsewhere => ("†", "† ran some nodes off its device."),
            Self::Software => ("software", "A software device is no GPU."),
        }
    }
}

impl Legend {
    /// Returns the mark's symbol.
    pub(super) fn note(&mut self, mark: Mark) -> &'static str {
        self.used.insert(mark);
        mark.spelling().0
    }

    pub(super) fn unsaid(&mut self) -> impl Iterator<Item = String> {
        let used = std::mem::take(&mut self.used).into_iter();
        used.filter(|mark| self.said.insert(*mark))
            .map(|mark| mark.spelling().1.to_owned())
    }
}

/// The commonest way first. The cases of any other way are named, so that none hides in the count.
pub(super) fn how_checked(cases: &[&CaseRow]) -> Option<String> {
    let answered = || {
        cases
            .iter()
            .copied()
            .filter(|case| case.status.has_answer())
    };
    let mut ways = grouped(answered(), |case| case.checked);
    ways.sort_by_key(|(_, cases)| Reverse(cases.len()));
    let describe = |(index, (checked, cases)): (usize, &(Checked, Vec<&CaseRow>))| {
        let way = match checked {
            Checked::Expected => "checked against expected outputs",
            Checked::Reference => "checked against the reference",
            Checked::CrossEngine => "checked against another engine",
            Checked::Itself => "checked only against itself",
            Checked::None => "not checked",
        };
        if index == 0 {
            let verb = if cases.len() == 1 { "was" } else { "were" };
            return format!("{} {verb} {way}", text::count(cases.len(), "case"));
        }
        let workloads = distinct(cases.iter().map(|case| case.workload.as_str())).join(", ");
        let engines = distinct(cases.iter().map(|case| case.engine_label())).join(", ");
        format!("{} {way} ({workloads} on {engines})", cases.len())
    };
    let ways: Vec<_> = ways.iter().enumerate().map(describe).collect();
    let errors = answered().filter_map(|case| case.evidence.worst_error);
    let worst = errors.reduce(f64::max).map(share);
    let worst = worst.map(|worst| format!(" The worst error was {worst} of the tolerance."));
    (!ways.is_empty()).then(|| format!("{}.{}", ways.join("; "), worst.unwrap_or_default()))
}

/// Rounded up, so that no error looks smaller than it is.
pub(super) fn share(share: f64) -> String {
    format!("{:.0}%", (share * 100.0).ceil())
}
