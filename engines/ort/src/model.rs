//! The graph of a task, and what a session needs to know about it beforehand.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use benchlab_engine::{EngineError, Result, Task, TensorSpec, Work};
use benchlab_graph::onnx::{DimensionValue, ModelProto};
use sha2::{Digest, Sha256};

use crate::{linucb, outline};

pub(crate) struct Model {
    pub source: Source,
    /// Changes whenever the graph or a weight does.
    pub content_key: String,
    pub optimise: bool,
    /// The size of each symbolic dimension in this task.
    pub dimensions: BTreeMap<String, usize>,
    /// Whether a node, such as `If` or `Loop`, holds a graph that a call may not run.
    pub has_branches: bool,
    /// By name and operator: whether every such node sees only shapes and constants.
    sees_no_data: HashMap<(String, String), bool>,
}

pub(crate) enum Source {
    /// Loaded by path, so that external weights are found.
    File(PathBuf),
    Memory(Vec<u8>),
}

impl Model {
    pub(crate) fn of(task: &Task) -> Result<Self> {
        let (graph, source, content_key, optimise) = match &task.work {
            Work::Onnx(onnx) => {
                let path = &onnx.model.path;
                let graph = outline::read(path).map_err(|error| {
                    EngineError::invalid(format!("cannot read {}: {error:#}", path.display()))
                })?;
                let source = Source::File(path.clone());
                (graph, source, onnx.model.content_key(), onnx.optimise)
            }
            Work::LinUcb(agent) => {
                let graph = linucb::model(agent);
                let bytes = graph.to_bytes();
                let key = hex::encode(Sha256::digest(&bytes));
                (graph, Source::Memory(bytes), key, true)
            }
            _ => return Err(EngineError::unsupported("this work is not an ONNX graph")),
        };
        Ok(Self {
            source,
            content_key,
            optimise,
            dimensions: dimensions(&graph, &task.inputs),
            has_branches: (graph.graph().node.iter()).any(|node| node.subgraphs().count() > 0),
            sees_no_data: trace_data(&graph),
        })
    }

    /// Whether the node's result is the same for every input of this task's shapes.
    pub(crate) fn only_computes_shapes(&self, name: &str, operator: &str) -> bool {
        self.sees_no_data.get(&(name.into(), operator.into())) == Some(&true)
    }
}

fn dimensions(model: &ModelProto, inputs: &[TensorSpec]) -> BTreeMap<String, usize> {
    let mut sizes = BTreeMap::new();
    for declared in &model.graph().input {
        let spec = inputs.iter().find(|spec| spec.name == declared.name);
        let shape = declared.tensor_type().and_then(|ty| ty.shape.as_ref());
        let Some((spec, shape)) = spec.zip(shape) else {
            continue;
        };
        for (dimension, &size) in shape.dim.iter().zip(&spec.shape) {
            if let Some(DimensionValue::Symbol(symbol)) = &dimension.value {
                // Some exporters give one name, such as `None`, to unrelated dimensions.
                let agreed = sizes.entry(symbol.clone()).or_insert(Some(size));
                *agreed = agreed.filter(|&earlier| earlier == size);
            }
        }
    }
    let named = sizes.into_iter().filter(|(symbol, _)| !symbol.is_empty());
    named
        .filter_map(|(symbol, size)| Some((symbol, size?)))
        .collect()
}

fn trace_data(model: &ModelProto) -> HashMap<(String, String), bool> {
    let graph = model.graph();
    let weights = graph.initializer.iter().map(|tensor| tensor.name.as_str());
    // An empty name is an optional input that was left out.
    let mut without_data: HashSet<&str> = weights.chain([""]).collect();
    for node in &graph.node {
        let is_free = |input: &String| without_data.contains(input.as_str());
        let reads_no_values = matches!(node.op_type.as_str(), "Shape" | "Size");
        if reads_no_values || (node.input.iter().all(is_free) && node.subgraphs().count() == 0) {
            without_data.extend(node.output.iter().map(String::as_str));
        }
    }
    let mut verdicts = HashMap::new();
    for node in model.all_nodes() {
        let mut outputs = node.output.iter();
        let key = (node.name.clone(), node.op_type.clone());
        *verdicts.entry(key).or_insert(true) &= outputs.all(|name| without_data.contains(&**name));
    }
    verdicts
}
