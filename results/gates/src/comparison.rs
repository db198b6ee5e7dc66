//! The comparison rule: when the ratio of two sides is a verdict, and when it may be looked at.

use benchlab_record::Part;
use benchlab_record::ratio::Ratio;

use crate::{Gate, GateRow, Judgement, Verdict};

/// The chance that a case's interval misses its true ratio, over all looks together.
pub const RISK: f64 = 0.05;
/// The numbers of pairs at which the interval is looked at. Looking after every pair would, sooner
/// or later, find a difference in anything.
pub const LOOKS: [usize; 7] = [9, 13, 19, 28, 42, 63, 95];
/// One share is kept for a last look when time runs out.
pub const RISK_PER_LOOK: f64 = RISK / (LOOKS.len() + 1) as f64;

/// `Suspect` and `Inconclusive` are the verdicts that more pairs could change.
pub fn verdict(ratio: Ratio, least_percent: f64) -> Verdict {
    let budget = 1.0 + least_percent / 100.0;
    match ratio.interval {
        Some((low, _)) if low > budget => Verdict::Fail,
        Some((_, high)) if high < 1.0 / budget => Verdict::Improved,
        Some((_, high)) if high <= budget => Verdict::Pass,
        Some((low, _)) if low > 1.0 && ratio.value > budget => Verdict::Suspect,
        _ => Verdict::Inconclusive,
    }
}

impl Judgement {
    /// Judges B as any other run. A is only the baseline, so it may miss a budget or lack an
    /// engine, but its answers must be right and must repeat, or its times mean nothing.
    pub fn of_sides(sides: [Vec<Part>; 2]) -> Self {
        let [mut both, second] = sides.map(Self::new);
        let is_said_of_second = |row: &GateRow| {
            second.gates.iter().any(|other| {
                (&other.case, &other.host, &other.gate) == (&row.case, &row.host, &row.gate)
                    && other.verdict >= row.verdict
            })
        };
        both.gates.retain(|row| {
            row.verdict >= Verdict::Inconclusive
                && !matches!(row.gate, Gate::Budget(_) | Gate::AskedFor)
                && !is_said_of_second(row)
        });
        for row in &mut both.gates {
            row.detail.insert_str(0, "in A: ");
        }
        both.gates.extend(second.gates);
        both.cases.extend(second.cases);
        both.parts.extend(second.parts);
        both
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slowdown_fails_only_when_the_whole_interval_is_over_the_least_change() {
        let check = |low: f64, high: f64, expected| {
            assert_eq!(
                verdict(
                    Ratio {
                        value: low.midpoint(high),
                        interval: Some((low, high))
                    },
                    2.0
                ),
                expected,
                "{low} to {high}"
            );
        };
        check(0.99, 1.015, Verdict::Pass);
        check(0.90, 0.97, Verdict::Improved);
        check(0.99, 1.06, Verdict::Inconclusive);
        check(1.01, 1.06, Verdict::Suspect);
        check(1.03, 1.07, Verdict::Fail);
        assert_eq!(
            verdict(
                Ratio {
                    value: 9.0,
                    interval: None
                },
                2.0
            ),
            Verdict::Inconclusive
        );
    }

    #[test]
    fn the_first_look_can_already_decide() {
        let ratio = Ratio::paired(&[(1.0, 2.0); LOOKS[0]], RISK_PER_LOOK).unwrap();
        assert_eq!(ratio.interval, Some((2.0, 2.0)));
    }
}
