//! What a loaded instance says about itself, for the record.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// The bytes of every buffer really allocated for the task, on host and device.
    pub buffer_bytes: Option<u64>,
    /// Library versions, instruction sets, placement of nodes and the like, by a short name.
    pub details: BTreeMap<String, String>,
    /// What a reader of the number must know, shown beside it.
    pub notes: Vec<String>,
}

impl Facts {
    /// The detail that counts a graph's nodes which work on its data and ran on another device than
    /// the case's. It becomes a metric of the same name.
    pub const NODES_ELSEWHERE: &str = "nodes-elsewhere";
}

/// One fused step or graph node in a profile.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub name: String,
    pub operation: String,
    pub nanoseconds: f64,
}
