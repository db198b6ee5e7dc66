//! Child processes, and engines that live in one.
//!
//! A parent writes each request as one line of JSON to its child's standard input. The child
//! writes each reply as [`REPLY_MARK`] and one line of JSON to its standard output. Its first reply
//! is its version, and it ends when its standard input closes.

mod child;
mod engine;
pub mod parent;
pub mod verbose;

use serde::{Deserialize, Serialize};

pub use child::{Child, Echo, LOG_TAIL_BYTES, NoReply};
pub use engine::ProcessEngine;

/// The lab's version. A plan, its runner and the runner's children must share it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Starts each reply, because vendor libraries and login scripts also write to standard output.
pub const REPLY_MARK: &str = "\u{1e}benchlab ";

#[derive(Serialize, Deserialize)]
struct Handshake {
    #[serde(rename = "Version")]
    version: String,
}
