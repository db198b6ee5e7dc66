//! The names under which `load` stores what it finds, beside those that all cases share.

pub const REQUESTS: &str = "requests";
pub const ERRORS: &str = "errors";
/// How long after it was due, and had a free connection, a request was sent.
pub const GENERATOR_LAG: &str = "generator-lag";
/// The median latency in the mix, over that of the same traffic alone.
pub const SLOWDOWN: &str = "slowdown";
/// What a search found.
pub const HIGHEST_RATE: &str = "highest-rate";
pub const RATE_UNIT: &str = "requests/s";
/// The detail that holds the type and shape of a model's replies.
pub const REPLY: &str = "reply";
