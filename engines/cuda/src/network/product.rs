//! Convolutions and matrix products, both lowered to `product.cuh`.

use benchlab_engine::{DType, EngineError, Result};
use benchlab_graph::plan::{Conv, MOST_ELEMENTS, MatMul, Step, View, Window};

use super::builder::Builder;
use super::finish::Finish;
use super::pack::pack;
use super::text::{Pointer, Text, per_chunk, widest_run};
use super::tiles::{Arithmetic, Extent, LINE_CHUNKS, Tile};
use crate::Target;
use crate::program::Variant;

pub(super) struct Product {
    /// `[batch.., one group's channels, height, width]`
    input: View,
    window: Window,
    output_size: [usize; 2],
    /// An expression of `group` and `image`.
    image_start: String,
    groups: usize,
    /// Whether each group has its own rows of the output, rather than its own columns.
    stacked: bool,
    finish: Finish,
}

/// One row of the pitch that [`packed_depth`] gives for each column of each group.
pub(super) struct Weights {
    pub(super) packed: View,
    pub(super) constant: bool,
}

const SINGLE_TAP: Window = Window {
    size: [1, 1],
    stride: [1, 1],
    dilation: [1, 1],
    before: [0, 0],
    after: [0, 0],
};

pub(super) fn add_conv(builder: &mut Builder<'_>, step: &Step, conv: &Conv) -> Result<()> {
    // A gather finds a window's corner by a signed 32-bit distance.
    let padding = [0, 1].map(|axis| conv.window.before[axis] * conv.input.strides[2 + axis]);
    if padding[0] + padding[1] > MOST_ELEMENTS {
        return Err(EngineError::unsupported(format!(
            "{}: its padding spans more than {MOST_ELEMENTS} elements",
            step.name
        )));
    }
    let channels = conv.weights.shape[1];
    let group_stride = channels * conv.input.strides[1];
    let product = Product {
        input: conv.input.sliced(1, 0..channels),
        window: conv.window,
        output_size: [step.output.shape[2], step.output.shape[3]],
        image_start: format!(
            "group * {group_stride}u + {}",
            conv.input.distance(0..1, "image")
        ),
        groups: conv.groups,
        stacked: false,
        finish: Finish::by_pixel(step),
    };
    product.pack_and_launch(builder, "Conv", &conv.weights.permuted(&[0, 2, 3, 1]))
}

pub(super) fn add_matmul(builder: &mut Builder<'_>, step: &Step, matmul: &MatMul) -> Result<()> {
    let batch_axes = matmul.left.rank() - 2;
    let order: Vec<_> = (0..batch_axes)
        .chain([batch_axes + 1, batch_axes])
        .collect();
    let mut right = matmul.right.permuted(&order);
    // Trailing batch axes that share their right matrix are just more rows.
    let varies = |axis: &usize| right.shape[*axis] > 1 && right.strides[*axis] != 0;
    let group_axes = (0..batch_axes).rfind(varies).map_or(0, |axis| axis + 1);
    right.shape[group_axes..batch_axes].fill(1);
    let product = Product::of_matrices(&matmul.left, group_axes, Finish::in_order(step));
    product.pack_and_launch(builder, "MatMul", &right)
}

pub(super) fn packed_depth(depth: usize, dtype: DType) -> usize {
    depth.next_multiple_of(LINE_CHUNKS * per_chunk(dtype))
}

impl Product {
    /// The last axis of `left` is the depth, its first `group_axes` are groups, the rest rows.
    pub(super) fn of_matrices(left: &View, group_axes: usize, finish: Finish) -> Self {
        let mut input = left.clone();
        input.shape.extend([1, 1]);
        input.strides.extend([0, 0]);
        let group = left.distance(0..group_axes, "group");
        let image = left.distance(group_axes..left.rank() - 1, "image");
        Self {
            input,
            window: SINGLE_TAP,
            output_size: [1, 1],
            image_start: format!("{group} + {image}"),
            groups: left.shape[..group_axes].iter().product(),
            stacked: true,
            finish,
        }
    }

    pub(super) fn launch(
        &self,
        builder: &mut Builder<'_>,
        operation: &str,
        weights: &Weights,
    ) -> Result<()> {
        let extent = self.extent(builder);
        let splits = extent
            .chunks
            .div_ceil(extent.chunks_in_a_split(builder.target));
        let tiles = extent.candidates(builder.target);

        let mut text = self.text(&extent, weights);
        text.numbers(&[("SPLITS", splits)]);
        if splits > 1 {
            let counts = tiles.iter().map(|tile| extent.tile_count(tile));
            let areas = counts
                .clone()
                .zip(&tiles)
                .map(|(count, tile)| count * tile.rows * tile.columns);
            let partials = builder.workspace(&[splits, areas.fold(0, usize::max)])?;
            let arrivals = builder.persistent(DType::U32, &[counts.fold(0, usize::max)])?;
            text.pointer(Pointer::writing("partials", &partials));
            text.pointer(Pointer::to_buffer("unsigned", "arrivals", arrivals.buffer));
        }
        let variant = |tile: &Tile| self.variant(text.clone(), &extent, tile, builder.target);
        let variants = tiles.iter().map(variant).collect();
        builder.launch(operation, variants, text.arguments(Some(&self.finish)));
        Ok(())
    }

    fn pack_and_launch(
        &self,
        builder: &mut Builder<'_>,
        operation: &str,
        weights: &View,
    ) -> Result<()> {
        let (depth, to_tf32) = (self.depth(), self.arithmetic(builder) == Arithmetic::Tf32);
        let weights = Weights {
            packed: pack(
                builder,
                weights,
                depth,
                packed_depth(depth, weights.dtype),
                to_tf32,
            )?,
            constant: builder.plan.is_constant(weights),
        };
        self.launch(builder, operation, &weights)
    }

    fn channel_axis(&self) -> usize {
        self.input.rank() - 3
    }

    fn depth(&self) -> usize {
        self.input.shape[self.channel_axis()] * self.window.taps()
    }

    fn arithmetic(&self, builder: &Builder<'_>) -> Arithmetic {
        match self.input.dtype {
            DType::F16 if builder.target.has_tensor_cores() => Arithmetic::F16,
            DType::F32 if builder.tf32 => Arithmetic::Tf32,
            _ => Arithmetic::Plain,
        }
    }

    fn extent(&self, builder: &Builder<'_>) -> Extent {
        let (down, across) = if self.stacked {
            (self.groups, 1)
        } else {
            (1, self.groups)
        };
        Extent {
            groups: self.groups,
            rows: self.finish.rows() / down,
            columns: self.finish.columns() / across,
            chunks: self.depth().div_ceil(per_chunk(self.input.dtype)),
            arithmetic: self.arithmetic(builder),
            chunked: self
                .input
                .is_vector(self.channel_axis(), per_chunk(self.input.dtype)),
        }
    }

    /// All that does not depend on the tile.
    fn text(&self, extent: &Extent, weights: &Weights) -> Text {
        let (axis, dtype) = (self.channel_axis(), self.input.dtype);
        let mut text = Text::new("product.cuh", "product");
        text.input(&self.input)
            .pointer(Pointer::reading("weights", &weights.packed))
            .window(
                &self.input,
                &self.window,
                self.output_size,
                &self.image_start,
            )
            .constant(
                "Arithmetic",
                "ARITHMETIC",
                format!("Arithmetic::{:?}", extent.arithmetic),
            )
            .flag("CHUNKED", extent.chunked)
            .flag("CONSTANT_WEIGHTS", weights.constant)
            .numbers(&[
                ("GROUPS", extent.groups),
                ("ROWS", extent.rows),
                ("COLUMNS", extent.columns),
                ("CHANNELS", self.input.shape[axis]),
                ("PACKED_DEPTH", packed_depth(self.depth(), dtype)),
                ("GROUP_ROWS", if self.stacked { extent.rows } else { 0 }),
                (
                    "GROUP_COLUMNS",
                    if self.stacked { 0 } else { extent.columns },
                ),
            ]);
        text
    }

    fn variant(&self, mut text: Text, extent: &Extent, tile: &Tile, target: Target) -> Variant {
        let split_chunks = extent.chunks_in_a_split(target);
        let widest = per_chunk(self.finish.output().dtype).min(tile.warp_columns / 4);
        let finish = self
            .finish
            .clone()
            .with_width(widest_run(extent.columns, widest));
        let stages_in_all = extent.chunks.div_ceil(tile.chunks);
        let stages_in_a_split = stages_in_all.min(split_chunks / tile.chunks);
        text.numbers(&[
            ("TILE_ROWS", tile.rows),
            ("TILE_COLUMNS", tile.columns),
            ("WARP_ROWS", tile.warp_rows),
            ("WARP_COLUMNS", tile.warp_columns),
            ("RUN", finish.width.max(2)),
            ("CHUNKS", tile.chunks),
            ("STAGES", tile.stages),
            ("STAGES_IN_A_SPLIT", stages_in_a_split),
            ("STAGES_IN_ALL", stages_in_all),
        ]);
        let splits = extent.chunks.div_ceil(split_chunks);
        let split = if splits > 1 { "_split" } else { "" };
        let form = format!(
            "{:?}_{}x{}{split}",
            extent.arithmetic, tile.rows, tile.columns
        );
        text.form = form.to_lowercase();
        let blocks = extent.tile_count(tile) * splits;
        Variant {
            shared_bytes: (tile.stages.min(stages_in_a_split) * tile.stage_bytes()) as u32,
            ..text.variant(
                Some(&finish),
                blocks,
                tile.threads(),
                tile.resident_blocks(target),
            )
        }
    }
}
