//! Which provider each node was given to, and whether that makes the case what it claims to be.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr;

use benchlab_engine::{EngineError, Facts, Result};
use ort::ep::{CPU, ExecutionProvider};
use ort::session::Session;
use ort::sys::OrtStatusPtr;
use ort::{AsPointer, api};

use crate::library::{list, text};
use crate::model::Model;

/// Without this session setting, ONNX Runtime keeps no placement.
pub(crate) const SETTING: &str = "session.record_ep_graph_assignment_info";

/// Operators that pick, arrange or convert values and compute none. A provider that takes only
/// these has not taken the work.
const NO_ARITHMETIC: &str = "Cast Concat Constant ConstantOfShape Expand Flatten Gather Identity \
    If Loop MemcpyFromHost MemcpyToHost Range Reshape Shape Size Slice Split Squeeze Unsqueeze";

/// Parts of the names of matrix products, convolutions and attention, in all their fused and
/// quantised forms, and of the layers that are built from them.
const HEAVY: &str = "MatMul Gemm Einsum Conv Attention LSTM GRU RNN MoE LinearClassifier \
    LinearRegressor SVM";

/// The nodes of the graph as ONNX Runtime had rewritten it when it shared them out.
pub(crate) struct Placement(Vec<Node>);

struct Node {
    provider: String,
    name: String,
    operator: String,
}

impl Placement {
    pub(crate) fn of(session: &Session) -> ort::Result<Self> {
        let mut nodes = Vec::new();
        // SAFETY: each getter is given the kind of object that it takes, and all are the session's.
        unsafe {
            for &part in children(api().Session_GetEpGraphAssignmentInfo, session.ptr())? {
                let provider = label(api().EpAssignedSubgraph_GetEpName, part)?;
                for &node in children(api().EpAssignedSubgraph_GetNodes, part)? {
                    nodes.push(Node {
                        provider: provider.clone(),
                        name: label(api().EpAssignedNode_GetName, node)?,
                        operator: label(api().EpAssignedNode_GetOperatorType, node)?,
                    });
                }
            }
        }
        Ok(Self(nodes))
    }

    /// Refuses a graph whose time would say more about the CPU than about `provider`.
    pub(crate) fn require(&self, provider: &str, model: &Model) -> Result<()> {
        let strays = || self.off(provider).filter(|node| node.sees_data(model));
        let heavy = || strays().filter(|node| node.provider == CPU::NAME && node.is_heavy());
        if let Some(first) = heavy().next() {
            return Err(EngineError::unsupported(format!(
                "{provider} left matrix products, convolutions or attention to the CPU: {}, first \
                 at node `{}`",
                tally(heavy()),
                first.name,
            )));
        }
        let mut own = self.0.iter().filter(|node| node.provider == provider);
        let has_its_share = match strays().any(Node::computes) {
            true => own.any(|node| node.computes() && node.sees_data(model)),
            false => own.next().is_some(),
        };
        match self.off(provider).next() {
            Some(stray) if !has_its_share => Err(EngineError::unsupported(format!(
                "{provider} took none of the work; {} landed on {}",
                tally(self.off(provider)),
                stray.provider
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) fn describe(&self, provider: &str, model: &Model, facts: &mut Facts) {
        let mut by_provider = BTreeMap::<_, Vec<_>>::new();
        for node in &self.0 {
            by_provider.entry(&node.provider).or_default().push(node);
        }
        let lines = by_provider.into_iter().map(|(provider, nodes)| {
            let count = nodes.len();
            format!("{count} on {provider} ({})", tally(nodes.into_iter()))
        });
        let summary = lines.collect::<Vec<_>>().join("; ");
        facts.details.insert("placement".into(), summary);
        if provider == CPU::NAME {
            return;
        }
        let (with_data, without): (Vec<_>, Vec<_>) =
            self.off(provider).partition(|node| node.sees_data(model));
        let count = with_data.len().to_string();
        facts.details.insert(Facts::NODES_ELSEWHERE.into(), count);
        for (nodes, what) in [
            (with_data, "some nodes"),
            (without, "nodes on shapes alone"),
        ] {
            if !nodes.is_empty() {
                let note = format!("{what} ran elsewhere: {}", tally(nodes.into_iter()));
                facts.notes.push(note);
            }
        }
    }

    fn off(&self, provider: &str) -> impl Iterator<Item = &Node> {
        self.0.iter().filter(move |node| node.provider != provider)
    }
}

impl Node {
    fn sees_data(&self, model: &Model) -> bool {
        !model.only_computes_shapes(&self.name, &self.operator)
    }

    fn computes(&self) -> bool {
        !NO_ARITHMETIC.split(' ').any(|name| name == self.operator)
    }

    fn is_heavy(&self) -> bool {
        HEAVY.split(' ').any(|part| self.operator.contains(part))
    }
}

/// As `2 Conv, 1 Relu`.
fn tally<'a>(nodes: impl Iterator<Item = &'a Node>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for node in nodes {
        *counts.entry(&node.operator).or_default() += 1;
    }
    let entries = counts.iter().map(|(name, count)| format!("{count} {name}"));
    entries.collect::<Vec<_>>().join(", ")
}

/// # Safety
/// `owner` is alive for `'a`, and `get` lists things that it owns.
unsafe fn children<'a, O, T>(
    get: unsafe extern "system" fn(*const O, *mut *const T, *mut usize) -> OrtStatusPtr,
    owner: *const O,
) -> ort::Result<&'a [T]> {
    let (mut start, mut count) = (ptr::null(), 0);
    // SAFETY: the caller vouches for both.
    unsafe {
        ort::Error::result_from_status(get(owner, &mut start, &mut count))?;
        Ok(list(start, count))
    }
}

/// # Safety
/// `owner` is alive, and `get` lends a string that it owns.
unsafe fn label<O>(
    get: unsafe extern "system" fn(*const O, *mut *const c_char) -> OrtStatusPtr,
    owner: *const O,
) -> ort::Result<String> {
    let mut start = ptr::null();
    // SAFETY: the caller vouches for both.
    unsafe {
        ort::Error::result_from_status(get(owner, &mut start))?;
        Ok(text(start))
    }
}
