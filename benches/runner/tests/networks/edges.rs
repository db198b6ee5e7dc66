//! Sizes that random small graphs never reach: every tile, split reductions and long loops.

use benchlab_engine::EngineError;
use benchlab_record::skip;
use benchlab_wgpu::program::Target;

use crate::subject::{Example, Sketch, Subject};

const BOTH: [Subject; 2] = [Subject::WGPU_DIRECT, Subject::WGPU_TILED];

/// Each tile for a GPU, and rows, depth and columns, each with a tail, for which it is chosen.
const PRODUCTS: [(&str, [usize; 3]); 10] = [
    ("tiled 128x128", [125, 37, 30001]),
    ("tiled 128x64", [30001, 37, 62]),
    ("tiled 128x32", [30001, 37, 30]),
    ("tiled 64x64", [61, 3001, 1001]),
    ("tiled 64x16", [1021, 203, 3]),
    ("tiled 32x32", [61, 83, 94]),
    ("direct 128x4", [509, 203, 3]),
    ("direct 32x8", [3, 203, 3]),
    ("direct 4x256", [7, 3001, 1001]),
    ("direct 1x256", [3, 203, 126]),
];

/// Each with its tile.
pub(crate) fn products() -> impl Iterator<Item = (&'static str, Example)> {
    PRODUCTS.into_iter().map(|(tile, [rows, depth, columns])| {
        let mut sketch = Sketch::new(0);
        let left = sketch.input(&[rows, depth]);
        let right = sketch.weights(&[depth, columns], depth);
        let bias = sketch.constant(&[columns], -1.0, 1.0);
        let product = sketch.graph.node("Gemm", &[&left, &right, &bias]);
        sketch.output(&product);
        (tile, sketch.finish())
    })
}

/// The same products, gathered from an image.
fn convolutions() -> impl Iterator<Item = (&'static str, Example)> {
    PRODUCTS.into_iter().map(|(tile, [rows, depth, columns])| {
        let mut sketch = Sketch::new(0);
        let image = sketch.input(&[1, depth, rows - 1, 1]);
        let weights = sketch.weights(&[columns, depth, 1, 1], depth);
        let padding = [("pads", [1, 0, 0, 0].into())];
        let product = sketch.graph.node_with("Conv", &[&image, &weights], padding);
        sketch.output(&product);
        (tile, sketch.finish())
    })
}

#[test]
fn every_tile_multiplies_rightly() {
    let subjects = Subject::present(&[Subject::WGPU_TILED]);
    for (tile, example) in products() {
        let ran = example.assert_matches_reference(tile, &subjects);
        ran.assert_reached(&[&format!("matmul {tile}")]);
    }
}

/// Without the bounds checks, as a user gets them. Without a GPU, there is time only for one tile.
#[test]
fn every_tile_is_right_in_convolutions_and_in_f16() {
    let mut subjects = Subject::present(&[Subject::WGPU_UNCHECKED]);
    // `cuda` has other tiles, and a test of its own for them.
    subjects.retain(|subject| subject.engine == "wgpu");
    let runs_all = skip::runs_slow_cases(Subject::WGPU.has_gpu());
    let products = products().map(|product| ("matmul", product));
    let convolutions = convolutions().map(|product| ("convolution", product));
    for (kind, (tile, example)) in products.chain(convolutions) {
        if !runs_all && tile != "tiled 32x32" {
            continue;
        }
        let Some(expected) = example.reference() else {
            return;
        };
        let shader = format!("{kind} {tile}");
        for example in [&example, &example.halved()] {
            let ran = example.assert_gives(&shader, &expected, &subjects);
            ran.assert_reached(&[&shader]);
        }
    }
}

/// Lavapipe would end such loops early, and say nothing.
#[test]
fn reductions_longer_than_a_loop_may_run_are_whole() {
    let depth = 300_007;
    let mut sketch = Sketch::new(1);
    let x = sketch.input(&[5, depth]);
    let weights = sketch.weights(&[depth, 6], depth);
    let axes = sketch.graph.integers(&[1]);
    let rectified = sketch.graph.node("Relu", &[&x]);
    for value in [
        sketch.graph.node("MatMul", &[&x, &weights]),
        sketch.graph.node("ReduceMean", &[&rectified, &axes]),
        sketch.graph.node("Softmax", &[&x]),
    ] {
        sketch.output(&value);
    }
    let ran = sketch
        .finish()
        .assert_matches_reference("long", &Subject::present(&BOTH));
    ran.assert_reached(&["sum of", "mean", "softmax by workgroup"]);
    if ran.has_subgroups {
        ran.assert_reached(&["softmax by subgroups"]);
    }
}

#[test]
fn a_large_depthwise_convolution_shares_its_weights_between_pixels() {
    let mut sketch = Sketch::new(2);
    let x = sketch.input(&[1, 34, 175, 173]);
    let weights = sketch.weights(&[34, 1, 3, 3], 9);
    let attributes = [("group", 34.into()), ("pads", [1; 4].into())];
    let y = sketch.graph.node_with("Conv", &[&x, &weights], attributes);
    sketch.output(&y);
    let subjects = Subject::present(&[Subject::WGPU_TILED]);
    let ran = sketch
        .finish()
        .assert_matches_reference("depthwise", &subjects);
    ran.assert_reached(&["depthwise of 4 pixels"]);
}

#[test]
fn workgroups_beyond_one_axis_of_the_grid_all_run() {
    let mut sketch = Sketch::new(4);
    let x = sketch.input(&[1_100_003, 1]);
    let weights = sketch.weights(&[1, 1], 1);
    let y = sketch.graph.node("MatMul", &[&x, &weights]);
    sketch.output(&y);
    let example = sketch.finish();
    let subject = Subject::WGPU_DIRECT;
    let program = benchlab_wgpu::program(&subject.task(&example), &Target::baseline()).unwrap();
    assert_eq!(program.steps[0].launches[0].groups[1], 2);
    example.assert_matches_reference("tall", &Subject::present(&[subject]));
}

#[test]
fn a_window_too_long_for_one_invocation_is_refused() {
    let mut sketch = Sketch::new(3);
    let x = sketch.input(&[1, 1, 301, 301]);
    let y = sketch
        .graph
        .node_with("MaxPool", &[&x], [("kernel_shape", [300, 300].into())]);
    sketch.output(&y);
    let refusal = benchlab_wgpu::program(&sketch.finish().task, &Target::baseline());
    assert!(matches!(refusal, Err(EngineError::Unsupported(reason)) if reason.contains("maxpool")));
}
