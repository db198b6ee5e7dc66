//! Pooling and depthwise convolution, which slide a window over each channel apart.

use benchlab_graph::plan::{Conv, Pool, Pooling, Step, View, Window};

use super::draft::{Draft, Sink};
use super::matrices::Matrices;
use super::tiling::BUSY_INVOCATIONS;
use super::workspace::Workspace;

const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

pub(super) fn pool(step: &Step, pool: &Pool) -> Draft {
    let draft = Draft::new("pool", &[include_str!("../../kernels/pool.wgsl")]);
    let (mut draft, quads) = by_channel(draft, step, &pool.input, &pool.window);
    draft.cover(quads);
    draft.iterations = pool.window.taps();
    draft
        .header
        .constant("TAKES_MAXIMUM", pool.pooling == Pooling::Max)
        .constant("COUNTS_PADDING", pool.pooling == Pooling::MeanWithPadding);
    draft
}

pub(super) fn depthwise(step: &Step, conv: &Conv, workspace: &mut Workspace<'_>) -> Draft {
    let draft = Draft::new("depthwise", &[include_str!("../../kernels/depthwise.wgsl")]);
    let (mut draft, quads) = by_channel(draft, step, &conv.input, &conv.window);
    let weights = Matrices::new(conv.weights.permuted(&[1, 2, 3, 0]), 0);
    draft.read("weights", &workspace.packed(weights));

    let rows_each = if quads >= 4 * BUSY_INVOCATIONS { 4 } else { 1 };
    if rows_each > 1 {
        draft.name = format!("depthwise of {rows_each} pixels");
    }
    let across = conv.groups.div_ceil(4);
    draft.cover((quads / across).div_ceil(rows_each) * across);
    draft.header.count("ROWS_EACH", rows_each);
    draft.iterations = conv.window.taps() * (rows_each + 2);
    draft
}

/// Adds `window.wgsl` and the sizes that it needs.
pub(super) fn slide(draft: &mut Draft, input: &View, output: &View, window: &Window) {
    draft.include(&[include_str!("../../kernels/window.wgsl")]);
    draft
        .header
        .count("IMAGES", input.shape[0])
        .pair("INPUT_SIZE", [input.shape[2], input.shape[3]])
        .pair("OUTPUT_SIZE", [output.shape[2], output.shape[3]])
        .pair("WINDOW", window.size)
        .pair("STRIDE", window.stride)
        .pair("DILATION", window.dilation)
        .pair("BEFORE", window.before)
        .pair("AFTER", window.after);
}

/// Binds input and output with channels as columns, and counts the output's quads.
fn by_channel(mut draft: Draft, step: &Step, input: &View, window: &Window) -> (Draft, usize) {
    slide(&mut draft, input, &step.output, window);
    draft.read("input", &Matrices::new(input.permuted(&CHANNELS_LAST), 1));
    let sink = Sink::of(step, |view| Matrices::new(view.permuted(&CHANNELS_LAST), 0));
    draft.store(&sink);
    (draft, sink.quads_in_all())
}
