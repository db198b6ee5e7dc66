//! Whether two points measured the same code.

use super::{History, Point};

/// Whether a name in a context is the hash of a workload, model, kernel or input, as opposed to a
/// fact about their surroundings.
pub(crate) fn is_hash(name: &str) -> bool {
    name.ends_with(" hash")
}

impl History {
    /// Whether their commits or their hashes are known to differ.
    pub(crate) fn is_other_code(&self, one: &Point, other: &Point) -> bool {
        let commit = |point| self.source(point).commit.as_deref();
        if commit(one).zip(commit(other)).is_some_and(|(a, b)| a != b) {
            return true;
        }
        let differs = |(name, value): (&String, &String)| {
            is_hash(name)
                && self
                    .context(other)
                    .get(name)
                    .is_some_and(|new| new != value)
        };
        one.context != other.context && self.context(one).iter().any(differs)
    }
}
