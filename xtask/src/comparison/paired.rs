//! Fresh processes of two sides in turn on one device, until each case is decided.

use std::time::Instant;

use anyhow::Result;
use benchlab_gates::Verdict;
use benchlab_gates::comparison::{self, LOOKS, RISK_PER_LOOK};
use benchlab_measure::plan::Plan;
use benchlab_record::ratio::Ratio;
use benchlab_record::{Case, Part, statistics};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Comparison, Row, RuleArgs, latency, match_cases};
use crate::hosts::Host;
use crate::output::{printable, say};
use crate::run::Lab;

pub(crate) struct Side {
    pub label: String,
    /// Of one replicate a case.
    pub plan: Plan,
    pub lab: Lab,
    /// The checkout that the plan's files lie in.
    pub checkout: Option<tempfile::TempDir>,
}

/// Where and by which rule sides are compared.
pub(crate) struct Bench<'a> {
    pub host: &'a Host,
    pub rule: RuleArgs,
}

impl Bench<'_> {
    /// With `only`, just the case that has this id on the second side.
    pub(crate) fn compare(&self, sides: [&Side; 2], only: Option<&str>) -> Result<Comparison> {
        // This round finds the cases and fills the caches. Its sides are far apart in time, so its
        // numbers make no pair.
        let survey = |side: &Side| {
            let mut plan = side.plan.clone();
            plan.only = only.map(|id| [id.to_owned()].into());
            side.lab.run_one(self.host, plan)
        };
        let surveys = [survey(sides[0])?, survey(sides[1])?];
        let mut parts = surveys.clone();
        let summaries = surveys.each_ref().map(Part::summaries);
        let are_two_workloads = sides
            .iter()
            .all(|side| side.plan.run.selection.workloads.len() == 1 && side.checkout.is_none());
        let mut rows = Vec::new();
        for pair in match_cases(&summaries[0], &summaries[1], are_two_workloads) {
            let Some(mut row) = Row::new(pair, &surveys[1].header.host.name) else {
                continue;
            };
            if let ([Some(first), Some(second)], [Some(_), Some(_)]) = (pair, pair.map(latency)) {
                self.decide(&mut row, sides, [first.case, second.case], &mut parts)?;
                say(format_args!(
                    "{}: {} after {} pairs",
                    printable(row.id()),
                    row.change(),
                    row.replicates
                ));
            }
            rows.push(row);
        }
        sides[0].lab.interrupt.check()?;
        Ok(Comparison {
            labels: sides.map(|side| side.label.clone()),
            parts: parts.map(|part| vec![part]),
            rows,
        })
    }

    fn decide(
        &self,
        row: &mut Row,
        sides: [&Side; 2],
        cases: [&Case; 2],
        parts: &mut [Part; 2],
    ) -> Result<()> {
        let plans = [0, 1].map(|side| sides[side].plan.narrowed_to(&[cases[side]]));
        let mut random = Xoshiro256PlusPlus::seed_from_u64(plans[0].run.seed);
        let (start, mut pairs) = (Instant::now(), Vec::new());
        loop {
            let mut times = [0.0; 2];
            // By the toss of a coin, so that going first or second favours neither side.
            for side in if random.random() { [0, 1] } else { [1, 0] } {
                let part = sides[side].lab.run_one(self.host, plans[side].clone())?;
                sides[side].lab.interrupt.check()?;
                let time = latency(part.summaries().first());
                let numbered =
                    part.replicates
                        .into_iter()
                        .map(|replicate| benchlab_record::Replicate {
                            index: pairs.len() as u32 + 1,
                            ..replicate
                        });
                parts[side].replicates.extend(numbered);
                // Its status need not be a failure, as when its device or server has gone.
                let Some(time) = time else {
                    (row.values[side], row.ratio, row.verdict) = (None, None, Verdict::Fail);
                    return Ok(());
                };
                times[side] = time;
            }
            pairs.push((times[0], times[1]));
            let is_last = pairs.len() >= LOOKS[0]
                && (start.elapsed() > self.rule.max_time || LOOKS.last() == Some(&pairs.len()));
            if !is_last && !LOOKS.contains(&pairs.len()) {
                continue;
            }
            let (first, second): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            row.values = [first, second].map(|times| statistics::median(&times));
            row.replicates = pairs.len();
            row.ratio = Ratio::paired(&pairs, RISK_PER_LOOK);
            row.verdict = row.ratio.map_or(Verdict::Inconclusive, |ratio| {
                comparison::verdict(ratio, self.rule.least_change)
            });
            if is_last || !matches!(row.verdict, Verdict::Suspect | Verdict::Inconclusive) {
                return Ok(());
            }
        }
    }
}
