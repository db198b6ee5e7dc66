//! Workloads of kind `load`, a mix of models driven at once, and of kind `remote`, one model on a server.

mod load_options;
mod mix;
mod points;
mod remote;
mod serve_options;
mod traffic;

pub use load_options::LoadOptions;
pub(crate) use mix::read;
pub(crate) use remote::read as read_remote;
pub use serve_options::{SERVE_ARGUMENT, ServeOptions, ServePlan};
