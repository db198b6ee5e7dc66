//! Every rule that gives a verdict, and the tables that show the verdicts.
//!
//! The rules are pure functions of records and of plain series. They read no store and run nothing.

mod case_row;
pub mod comparison;
pub mod document;
mod first_runs;
mod gate;
mod grouping;
mod host_run;
mod judgement;
mod legend;
mod record_gates;
mod remarks;
mod repeat;
mod results_table;
pub mod scale;
pub mod text;
mod verdict;
mod verdicts_table;
pub mod watch;

pub use case_row::{CaseRow, Fastest, fastest};
pub use gate::Gate;
pub use host_run::{CaseResult, HostRun};
pub use judgement::{Judgement, View, has_history};
pub use repeat::is_path;
pub use verdict::{AcceptedLevel, FirstRuns, GateRow, HistoryCheck, Variant, Verdict};
