//! A bar for each host on a terminal, and a line now and then in a log.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use benchlab_measure::lifecycle::visits;
use benchlab_measure::plan::Plan;
use benchlab_record::{Line, Pass};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::output::{printable, say};

const TEMPLATE: &str = "{prefix:.bold} [{bar:24}] {pos}/{len} {elapsed} {wide_msg}";
/// Often enough to show that a long run is alive, and seldom enough not to bury a short one's table.
const BETWEEN_LOG_LINES: Duration = Duration::from_secs(60);

pub(super) struct Display {
    bars: MultiProgress,
    writes_log: bool,
}

pub(super) struct HostProgress {
    bar: ProgressBar,
    writes_log: bool,
    visits_per_case: u64,
    /// By case, the replicates still to come.
    pending: HashMap<String, u64>,
    last_logged: Option<Instant>,
}

impl Display {
    pub(super) fn new(is_shown: bool) -> Self {
        let is_terminal = std::io::stderr().is_terminal();
        let target = if is_shown && is_terminal {
            ProgressDrawTarget::stderr()
        } else {
            ProgressDrawTarget::hidden()
        };
        Self {
            bars: MultiProgress::with_draw_target(target),
            writes_log: is_shown && !is_terminal,
        }
    }

    /// The bar has no ticker: it is drawn between replicates, never during one.
    pub(super) fn host(&self, name: &str, plan: &Plan) -> HostProgress {
        let style = ProgressStyle::with_template(TEMPLATE)
            .expect("the template is valid")
            .progress_chars("=> ");
        let bar = ProgressBar::new(0)
            .with_style(style)
            .with_prefix(printable(name))
            .with_finish(ProgressFinish::AndClear);
        let bar = self.bars.add(bar);
        bar.set_message("looking for engines");
        HostProgress {
            bar,
            writes_log: self.writes_log,
            visits_per_case: visits(&plan.method)
                .iter()
                .filter(|visit| visit.is_reported)
                .count() as u64,
            pending: HashMap::new(),
            last_logged: None,
        }
    }
}

impl HostProgress {
    /// Starts the count again, for an attempt that leaves out what `plan` says is done.
    pub(super) fn expect(&mut self, plan: &Plan) {
        self.pending.clear();
        self.bar.set_length(0);
        self.bar.set_position(plan.done.len() as u64);
    }

    pub(super) fn saw(&mut self, line: &Line) {
        match line {
            Line::Header(_) => self.bar.set_message("computing references"),
            Line::Case(case) => {
                self.pending.insert(case.id(), self.visits_per_case);
                self.bar.inc_length(self.visits_per_case);
            }
            Line::Replicate(replicate) => {
                let left = self.pending.remove(&replicate.case).unwrap_or_default();
                if !replicate.outcome.status().has_answer() {
                    return self.bar.dec_length(left);
                }
                self.pending
                    .insert(replicate.case.clone(), left.saturating_sub(1));
                let stage = match replicate.pass {
                    Pass::FirstUse => "first use".to_owned(),
                    Pass::Timing => format!("replicate {}", replicate.index + 1),
                    Pass::Resources => "memory".to_owned(),
                    Pass::Verify => format!("process {}", replicate.index + 1),
                };
                let is_due = |last: Instant| last.elapsed() >= BETWEEN_LOG_LINES;
                if self.writes_log && self.last_logged.is_none_or(is_due) {
                    self.last_logged = Some(Instant::now());
                    say(format_args!(
                        "{}: {stage}, {} cases",
                        self.bar.prefix(),
                        self.pending.len()
                    ));
                }
                self.bar
                    .set_message(format!("{stage}: {}", printable(&replicate.case)));
                self.bar.inc(1);
            }
        }
    }
}
