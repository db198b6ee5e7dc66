//! Workload files, and the code that turns them into a plan.

mod budget;
mod cache_options;
mod catalog;
mod condition;
pub mod file;
mod jobs;
pub mod kinds;
mod options;
pub mod point;
mod skip;
pub mod spelling;
mod target_name;
mod unchanged;
mod workload;

pub use cache_options::CacheOptions;
pub use catalog::{Catalog, model_workload};
pub use jobs::{Request, Setting, Suite};
pub use options::{
    Choice, MeasureOptions, PlanOptions, VerifyOptions, ensure_engines_exist, ensure_servable,
};
pub use unchanged::ensure_unchanged;
pub use workload::{AxisLists, Workload, parse_duration};
