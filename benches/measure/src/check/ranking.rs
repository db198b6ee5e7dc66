//! Outputs that are indices of the best scores, among which rounding may pick differently.

use benchlab_engine::{Tensor, TensorView};
use benchlab_graph::onnx::{ModelProto, NodeProto, ValueInfoProto};

use super::{Expected, Margin};

/// Operators that hand on every element of their first input, in order.
const PASSING: [&str; 6] = [
    "Cast",
    "Flatten",
    "Identity",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
];

/// What an ArgMax, ArgMin or TopK chose from, along `axis`.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    pub values: Tensor,
    pub axis: usize,
}

/// A model's output of indices, and the added output that holds their scores.
pub(super) struct Ranking {
    indices: String,
    scores: String,
    axis: i64,
}

/// Adds an output for the scores behind each output of indices.
pub(super) fn expose_scores(model: &mut ModelProto) -> Vec<Ranking> {
    let graph = model.graph_mut();
    let mut rankings = Vec::new();
    for output in graph.output.clone() {
        let Some((ranked, axis)) = ranked_value(&graph.node, &output.name) else {
            continue;
        };
        let scores = format!("scores behind {}", output.name);
        graph.node.push(NodeProto {
            op_type: "Identity".into(),
            input: vec![ranked],
            output: vec![scores.clone()],
            ..NodeProto::default()
        });
        graph.output.push(ValueInfoProto {
            name: scores.clone(),
            r#type: None,
        });
        rankings.push(Ranking {
            indices: output.name,
            scores,
            axis,
        });
    }
    rankings
}

/// The value and the axis into which `value` holds indices.
fn ranked_value(nodes: &[NodeProto], value: &str) -> Option<(String, i64)> {
    let maker = |value: &str| {
        nodes.iter().find_map(|node| {
            let position = node.output.iter().position(|output| output == value)?;
            Some((node, position))
        })
    };
    let (mut node, mut position) = maker(value)?;
    while PASSING.contains(&node.op_type.as_str()) {
        (node, position) = maker(node.input.first()?)?;
    }
    let default_axis = match (node.op_type.as_str(), position) {
        ("ArgMax" | "ArgMin", 0) => 0,
        ("TopK", 1) => -1,
        _ => return None,
    };
    let axis = node.find_attribute("axis");
    let axis = axis.map_or(default_axis, |axis| axis.i());
    Some((node.input.first()?.clone(), axis))
}

/// The model's own outputs, each with its scores if it has any that can round.
pub(super) fn expected(outputs: &[TensorView<'_>], rankings: &[Ranking]) -> Vec<Expected> {
    let scores_of = |name: &String| {
        let ranking = rankings.iter().find(|ranking| ranking.indices == *name)?;
        let values = outputs.iter().find(|one| one.spec.name == ranking.scores)?;
        let rank = values.spec.shape.len() as i64;
        let axis = ranking.axis.checked_rem_euclid(rank)? as usize;
        (values.spec.dtype.is_float() && !values.bytes.is_empty()).then(|| Scores {
            values: values.to_tensor(),
            axis,
        })
    };
    let is_own = |output: &&TensorView<'_>| {
        let mut added = rankings.iter().map(|ranking| &ranking.scores);
        !added.any(|name| *name == output.spec.name)
    };
    let expected = |output: &TensorView<'_>| match scores_of(&output.spec.name) {
        Some(scores) => Expected::Ranked(output.to_tensor(), scores, Margin::default()),
        None => Expected::Close(output.to_tensor()),
    };
    outputs.iter().filter(is_own).map(expected).collect()
}

impl Scores {
    /// The positions at which `found` holds neither the expected index nor one whose score is as
    /// close to that index's as `allowed` says. An index that a TopK repeats is wrong too.
    pub(super) fn wrong_positions(
        &self,
        expected: TensorView<'_>,
        found: TensorView<'_>,
        allowed: impl Fn(f64) -> f64,
    ) -> Vec<usize> {
        let spec = &self.values.spec;
        let length = spec.shape[self.axis];
        let stride: usize = spec.shape[self.axis + 1..].iter().product();
        let picks = expected.spec.elements() / (spec.elements() / length);
        let found: Vec<_> = found.values().collect();
        let is_right = |position: usize, wanted: f64| {
            let (row, pick) = (position / (picks * stride), position / stride % picks);
            let score = |index: f64| {
                let element = (row * length + index as usize) * stride + position % stride;
                let size = spec.dtype.size();
                let is_index = (0.0..length as f64).contains(&index) && index.fract() == 0.0;
                is_index.then(|| {
                    spec.dtype
                        .read(&self.values.bytes[element * size..][..size])
                })
            };
            let index = found[position];
            let is_repeated = (1..=pick).any(|back| found[position - back * stride] == index);
            let is_tied = score(wanted).zip(score(index)).is_some_and(|(best, own)| {
                best == own || (best.is_finite() && (best - own).abs() <= allowed(best))
            });
            (index == wanted || is_tied) && !is_repeated
        };
        let positions = expected.values().enumerate();
        let wrong = positions.filter(|&(position, wanted)| !is_right(position, wanted));
        wrong.map(|(position, _)| position).collect()
    }
}

#[cfg(test)]
mod tests {
    use benchlab_engine::{DType, TensorSpec};

    use super::*;

    #[test]
    fn the_top_two_of_each_column_may_swap_only_when_nearly_tied() {
        let tensor = |dtype, shape: [usize; 2], values: &[f64]| {
            Tensor::from_values(TensorSpec::new("y", dtype, shape), values.to_vec())
        };
        let values = tensor(DType::F32, [3, 2], &[5.0, 1.0, 4.99, 9.0, 0.0, 3.0]);
        let scores = Scores { values, axis: 0 };
        let expected = tensor(DType::I64, [2, 2], &[0.0, 1.0, 1.0, 2.0]);
        for (found, wrong) in [
            ([0.0, 1.0, 1.0, 2.0], vec![]),
            ([1.0, 1.0, 0.0, 2.0], vec![]),
            ([0.0, 2.0, 1.0, 1.0], vec![1, 3]),
            ([0.0, 1.0, 0.0, 2.0], vec![2]),
            ([-1.0, 3.0, 1.0, 2.0], vec![0, 1]),
        ] {
            let found = tensor(DType::I64, [2, 2], &found);
            let positions = scores.wrong_positions(expected.view(), found.view(), |_| 0.1);
            assert_eq!(positions, wrong);
        }
    }
}
