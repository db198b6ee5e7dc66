//! Lifecycles, sampling, checking, determinism and telemetry. It links no engine.

pub mod agent;
pub mod cache_limit;
pub mod check;
pub mod description;
pub mod determinism;
mod failure;
pub mod inputs;
pub mod lifecycle;
pub mod mix;
mod padding;
pub mod plan;
pub mod protocol;
pub mod sampler;
pub mod scenario;
pub mod stream;
pub mod supervisor;
pub mod telemetry;
mod trial;
pub mod worker;

use benchlab_engine::{Engine, EngineError};

pub use benchlab_process::verbose;
pub use failure::Failure;
pub use trial::Trial;

/// The lab's version. A plan, its runner and its workers must share it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn find_engine<'a>(
    engines: &'a [Box<dyn Engine>],
    name: &str,
) -> Result<&'a dyn Engine, EngineError> {
    let found = engines.iter().find(|engine| engine.name() == name);
    let missing = || {
        EngineError::unavailable(
            format!("this runner has no engine `{name}`"),
            "see `benchlab doctor`",
        )
    };
    found.map(Box::as_ref).ok_or_else(missing)
}
