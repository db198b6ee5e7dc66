//! What to put in an input of which the workload says nothing, judging by how the graph uses it.

use std::collections::{HashMap, HashSet};

use benchlab_datasets::fill::Fill;
use benchlab_engine::DType;
use benchlab_graph::onnx::{ModelProto, NodeProto, TensorProto};

/// Not below zero, so that a logarithm or a root of one is a number.
pub(super) const DEFAULT_FLOATS: Fill = Fill::Uniform {
    low: 0.0,
    high: 1.0,
};
/// Operators that hand on the numbers of their first input, though perhaps not all or in order.
const PASSING: [&str; 12] = [
    "Cast",
    "Concat",
    "Expand",
    "Flatten",
    "Gather",
    "Identity",
    "Reshape",
    "Slice",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
];
/// Inputs that set an operator up, by position. A plan needs them beforehand.
const SETTINGS: [(&str, usize); 6] = [
    ("ConstantOfShape", 0),
    ("Dropout", 2),
    ("ReduceMean", 1),
    ("Reshape", 1),
    ("Squeeze", 1),
    ("Unsqueeze", 1),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Contents {
    Known(Fill),
    /// Nothing shows which values are valid, so a reader must be told.
    Guessed(Fill),
    /// A shape, axes or a mode, for which no drawn value makes sense.
    Setting,
}

pub(super) struct Readers<'a> {
    /// Each value's readers, with the position at which they read it.
    readers: HashMap<&'a str, Vec<(&'a NodeProto, usize)>>,
    tables: HashMap<&'a str, &'a TensorProto>,
}

impl<'a> Readers<'a> {
    pub(super) fn new(model: &'a ModelProto) -> Self {
        let nodes = model.all_nodes();
        let graphs = nodes
            .iter()
            .flat_map(|node| node.subgraphs())
            .chain([model.graph()]);
        let weights = graphs.flat_map(|graph| &graph.initializer);
        let mut tables: HashMap<_, _> = weights
            .map(|tensor| (tensor.name.as_str(), tensor))
            .collect();
        let mut readers: HashMap<_, Vec<_>> = HashMap::new();
        for node in nodes {
            for (index, input) in node.input.iter().enumerate() {
                readers
                    .entry(input.as_str())
                    .or_default()
                    .push((node, index));
            }
            let table = match node.op_type.as_str() {
                "Constant" => node
                    .find_attribute("value")
                    .and_then(|value| value.t.as_ref()),
                "Cast" | "DequantizeLinear" | "Identity" => node
                    .input
                    .first()
                    .and_then(|input| tables.get(input.as_str()).copied()),
                _ => None,
            };
            tables.extend(node.output.first().map(String::as_str).zip(table));
        }
        Self { readers, tables }
    }

    pub(super) fn contents(&self, input: &str, dtype: DType) -> Contents {
        let between = |low, high| Fill::Uniform { low, high };
        let name = input.to_lowercase();
        let is_setting = |&(node, index): &(&NodeProto, usize)| {
            SETTINGS.contains(&(node.op_type.as_str(), index))
        };
        if self.of(input).iter().any(is_setting) {
            Contents::Setting
        } else if name.contains("mask") && (!dtype.is_float() || name.contains("attention")) {
            Contents::Known(Fill::Constant(1.0))
        } else if let Some(rows) = self.fewest_rows(input) {
            let is_segment = name.contains("token_type") || name.contains("segment");
            let last = (rows - 1) as f64;
            Contents::Known(if is_segment {
                Fill::Constant(0.0)
            } else {
                between(0.0, last)
            })
        } else {
            match dtype {
                DType::U8 => Contents::Known(between(0.0, 255.0)),
                DType::I8 => Contents::Known(between(-128.0, 127.0)),
                _ if dtype.is_float() => Contents::Known(DEFAULT_FLOATS),
                _ => Contents::Guessed(between(0.0, 1.0)),
            }
        }
    }

    /// The size of the smallest stored table that the input's values index.
    fn fewest_rows(&self, input: &str) -> Option<i64> {
        let (mut pending, mut seen, mut sizes) = (vec![input], HashSet::new(), Vec::new());
        while let Some(value) = pending.pop() {
            for &(node, index) in self.of(value) {
                sizes.extend(self.rows_indexed(node, index));
                let operator = node.op_type.as_str();
                if (index == 0 && PASSING.contains(&operator))
                    || (index > 0 && matches!(operator, "Concat" | "Where"))
                {
                    pending.extend(
                        node.output
                            .iter()
                            .map(String::as_str)
                            .filter(|&output| seen.insert(output)),
                    );
                }
            }
        }
        sizes.into_iter().filter(|&rows| rows > 0).min()
    }

    fn rows_indexed(&self, node: &NodeProto, index: usize) -> Option<i64> {
        let table = match (node.op_type.as_str(), index) {
            ("Gather" | "GatherBlockQuantized", 1) => 0,
            ("EmbedLayerNormalization" | "QEmbedLayerNormalization", 0) => 2,
            ("EmbedLayerNormalization" | "QEmbedLayerNormalization", 1) => 4,
            ("EmbedLayerNormalization", 8) => 3,
            _ => return None,
        };
        let sizes = &self.tables.get(node.input.get(table)?.as_str())?.dims;
        let axis = ["axis", "gather_axis"]
            .into_iter()
            .find_map(|name| node.find_attribute(name))
            .map_or(0, |axis| axis.i());
        sizes
            .get(axis.checked_rem_euclid(sizes.len() as i64)? as usize)
            .copied()
    }

    fn of(&self, value: &str) -> &[(&'a NodeProto, usize)] {
        self.readers.get(value).map_or(&[], Vec::as_slice)
    }
}

/// As `input_lengths` and `x_lens` do, and `max_length` and `past_len` do not.
pub(super) fn names_a_length(input: &str) -> bool {
    let name = input.to_lowercase();
    let last_word = name.rsplit('_').next().unwrap_or_default();
    let is_other = |word| ["max", "min", "past"].contains(&word);
    ["len", "lens", "length", "lengths"].contains(&last_word) && !name.split('_').any(is_other)
}
