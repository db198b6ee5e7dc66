//! Tiny programs that find a device's limits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::kernel::{Buffer, Kernel, Pass, Role, Source};
use crate::{DType, Task, TensorSpec, Work};

/// The floats in one row of a tile: four for each thread of a workgroup.
pub const TILE_WIDTH: usize = 4 * WORKGROUP;
/// Enough that the seeds and sums are under 2% of the bytes moved.
pub const TILE_ROWS: usize = 128;
/// Enough independent sums to fill two pipelines that are each six deep.
pub const CHAINS: usize = 12;
/// Few enough that f32 rounding stays far inside the tolerance, and one missed step far outside.
pub const STEPS: usize = 1024;

const WORKGROUP: usize = 128;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub program: Program,
    /// GPU engines run a probe as they would a user's kernel.
    pub kernel: Kernel,
}

/// Every program reads `seeds` first and writes `sums` last, which have one length.
///
/// All but `Arithmetic` also have a table of shape `[tiles, rows, TILE_WIDTH]`. To *spread* is to
/// set each entry to its column's seed plus its row number. To *gather* is to set each sum to its
/// seed plus its column of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Program {
    /// Gathers an input table of one row: as little work as can be checked.
    Launch,
    /// Gathers an input table.
    Upload,
    /// Spreads and gathers a table that is an output.
    Download,
    /// Spreads and gathers a table that stays in the device's memory.
    Memory,
    /// Chain `c` starts at `seed + c`, and `STEPS` times is multiplied by `1 - seed / STEPS` and
    /// lowered by `seed / STEPS`. The sum is that of all `CHAINS`.
    Arithmetic,
}

impl Program {
    pub fn rows(self) -> usize {
        match self {
            Self::Launch => 1,
            Self::Upload | Self::Download | Self::Memory => TILE_ROWS,
            Self::Arithmetic => 0,
        }
    }

    /// For each [`TILE_WIDTH`] of seeds.
    pub fn table_bytes_per_tile(self) -> usize {
        self.rows() * TILE_WIDTH * size_of::<f32>()
    }

    /// For each [`TILE_WIDTH`] of seeds; a fused multiply-add counts as two.
    pub fn operations_per_tile(self) -> usize {
        match self {
            Self::Arithmetic => 2 * STEPS * CHAINS * TILE_WIDTH,
            _ => self.rows() * TILE_WIDTH,
        }
    }

    fn table_role(self) -> Option<Role> {
        match self {
            Self::Launch | Self::Upload => Some(Role::Input),
            Self::Download => Some(Role::Output),
            Self::Memory => Some(Role::Scratch),
            Self::Arithmetic => None,
        }
    }

    fn entries(self) -> &'static [&'static str] {
        match self {
            Self::Launch | Self::Upload => &["gather"],
            Self::Download | Self::Memory => &["spread", "gather"],
            Self::Arithmetic => &["chains"],
        }
    }
}

impl Probe {
    /// With `tiles` times [`TILE_WIDTH`] seeds. They should lie between 0.5 and 1.5.
    pub fn new(program: Program, tiles: u16) -> Self {
        let tiles = usize::from(tiles);
        let floats = |name, shape: &[usize]| TensorSpec::new(name, DType::F32, shape);
        let table = floats("table", &[tiles, program.rows(), TILE_WIDTH]);
        let buffers = [
            Some((floats("seeds", &[tiles, TILE_WIDTH]), Role::Input)),
            program.table_role().map(|role| (table, role)),
            Some((floats("sums", &[tiles, TILE_WIDTH]), Role::Output)),
        ];
        let bind = |((spec, role), binding)| Buffer {
            spec,
            group: 0,
            binding,
            role,
            padding: Vec::new(),
        };
        let (name, wgsl, cuda, constant, threads) = match program {
            Program::Arithmetic => (
                "probe_arithmetic",
                include_str!("../kernels/probe_arithmetic.wgsl"),
                include_str!("../kernels/probe_arithmetic.cu"),
                ("STEPS", STEPS),
                tiles * TILE_WIDTH,
            ),
            _ => (
                "probe_table",
                include_str!("../kernels/probe_table.wgsl"),
                include_str!("../kernels/probe_table.cu"),
                ("ROWS", program.rows()),
                tiles * WORKGROUP,
            ),
        };
        let source = |extension, text: &str| Source {
            constants: BTreeMap::from([(constant.0.to_owned(), constant.1 as f64)]),
            ..Source::new(format!("{name}.{extension}"), text.to_owned())
        };
        let pass = |entry: &&str| Pass {
            entry: (*entry).to_owned(),
            threads: [threads as u32, 1, 1],
            workgroup: [WORKGROUP as u32, 1, 1],
            block: [WORKGROUP as u32, 1, 1],
            shared_bytes: 0,
        };
        let kernel = Kernel {
            wgsl: Some(source("wgsl", wgsl)),
            cuda: Some(source("cu", cuda)),
            buffers: buffers.into_iter().flatten().zip(0..).map(bind).collect(),
            passes: program.entries().iter().map(pass).collect(),
            // The threads cover the buffers exactly, and the checks would hide the limit.
            runtime_checks: false,
        };
        Self { program, kernel }
    }

    pub fn into_task(self) -> Task {
        let inputs = self.kernel.inputs().map(|buffer| buffer.spec.clone());
        let inputs = inputs.collect();
        Task::new(Work::Probe(self), inputs)
    }
}
