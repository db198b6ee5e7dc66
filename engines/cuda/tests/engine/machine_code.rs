//! What the simulator cannot see, read from the machine code that NVRTC makes for an H100.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::OnceLock;

use benchlab_cuda::{CheckedLaunch, Target};
use benchlab_datasets::runtimes::DISASSEMBLER;
use benchlab_engine::Precision::{F16, F32, Tf32};
use benchlab_record::skip;

use crate::compiling::engine;
use crate::models::{self, Model};

struct Kernel {
    name: String,
    source: String,
    instructions: Vec<Instruction>,
}

struct Instruction {
    /// With its modifiers, as `LDG.E.128`.
    operation: String,
    /// For a branch, the place of the instruction that it leads to.
    target: Option<usize>,
}

const INSTRUCTION_BYTES: usize = 16;

/// Every kind of network kernel, with the largest tile and split products in each arithmetic.
fn kernels() -> &'static [Kernel] {
    static KERNELS: OnceLock<Result<Vec<Kernel>, String>> = OnceLock::new();
    let Some(engine) = engine() else { return &[] };
    let kernels = KERNELS.get_or_init(|| {
        let tools = DISASSEMBLER
            .fetched()
            .map_err(|error| format!("{error:#}"))?;
        let largest: fn(&mut Model) = |model| models::product(model, [126, 312, 250]);
        let cases = [
            (largest, F16, 1),
            (largest, Tf32, 1),
            (largest, F32, 1),
            (models::deep, F16, 132),
            (models::deep, F32, 132),
            (models::wide, F32, 1),
            (models::classifier, F16, 132),
            (models::matrices, Tf32, 132),
        ];
        let (folder, mut kernels) = (tempfile::tempdir().unwrap(), Vec::new());
        for (build, precision, multiprocessors) in cases {
            let task = Model::task(build, precision, folder.path());
            let target = Target {
                multiprocessors,
                ..Target::H100
            };
            for CheckedLaunch {
                source,
                kernel,
                cubin,
                ..
            } in engine.check_task(&task, target).unwrap()
            {
                let path = folder.path().join("kernel.cubin");
                std::fs::write(&path, cubin).unwrap();
                let mut command = Command::new(tools.join("bin/nvdisasm"));
                let output = command.arg("--print-code").arg(&path).output().unwrap();
                assert!(output.status.success(), "{output:?}");
                kernels.push(Kernel {
                    name: kernel.symbol,
                    source,
                    instructions: read(&String::from_utf8_lossy(&output.stdout)),
                });
            }
        }
        Ok(kernels)
    });
    let missing = |error: &&String| skip::missing(&format!("nvdisasm, through pip: {error}"));
    kernels
        .as_ref()
        .inspect_err(missing)
        .map_or(&[], Vec::as_slice)
}

/// A line is a label, as `.L_x_3:`, or an instruction, as ``/*01a0*/ @!P0 BRA `(.L_x_3) ;``.
fn read(listing: &str) -> Vec<Instruction> {
    let (mut labels, mut lines) = (Vec::new(), Vec::new());
    for line in listing.lines().map(str::trim) {
        if let Some(label) = line.strip_suffix(':') {
            labels.push((format!("`({label})"), lines.len()));
        } else if let Some((address, text)) = line
            .strip_prefix("/*")
            .and_then(|line| line.split_once("*/"))
        {
            assert_eq!(
                usize::from_str_radix(address, 16),
                Ok(lines.len() * INSTRUCTION_BYTES)
            );
            lines.push(text);
        }
    }
    let instruction = |text: &str| {
        let mut words = text.split([' ', ';']).filter(|word| !word.is_empty());
        let operation = words.find(|word| !word.starts_with('@')).unwrap();
        let label = labels
            .iter()
            .find(|(label, _)| operation.starts_with("BRA") && text.contains(label));
        Instruction {
            operation: operation.to_owned(),
            target: label.map(|&(_, place)| place),
        }
    };
    lines.into_iter().map(instruction).collect()
}

impl Kernel {
    /// The places of the instructions that start with any of `starts`.
    fn places(&self, starts: &[&str]) -> Vec<usize> {
        let is_wanted = |place: &usize| self.instructions[*place].is_any(starts);
        (0..self.instructions.len()).filter(is_wanted).collect()
    }

    /// Of the loops that hold any of `starts`, the one with the most of them for its length.
    fn loop_of(&self, starts: &[&str]) -> Option<(&[Instruction], f64)> {
        let loops = self
            .instructions
            .iter()
            .enumerate()
            .filter_map(|(end, instruction)| {
                let body =
                    &self.instructions[instruction.target.filter(|&start| start < end)?..=end];
                let count = body
                    .iter()
                    .filter(|instruction| instruction.is_any(starts))
                    .count();
                (count > 0).then_some((body, count as f64 / body.len() as f64))
            });
        loops.max_by(|one, other| one.1.total_cmp(&other.1))
    }

    fn constant(&self, name: &str) -> usize {
        let (_, rest) = self.source.split_once(&format!(" {name} = ")).unwrap();
        rest.split(';').next().unwrap().parse().unwrap()
    }
}

impl Instruction {
    fn is_any(&self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.operation.starts_with(start))
    }
}

/// Under an early launch, what comes before the wait runs beside the kernel that writes the inputs.
#[test]
fn only_constant_weights_are_touched_before_the_wait_for_inputs() {
    for kernel in kernels() {
        let name = &kernel.name;
        let waits = kernel.places(&["ACQBULK"]);
        let wait = *waits
            .first()
            .unwrap_or_else(|| panic!("{name} never waits"));
        let before = |starts: &[&str]| {
            kernel
                .places(starts)
                .iter()
                .filter(|&&place| place < wait)
                .count()
        };
        assert_eq!(
            before(&["LDG.", "LD.", "STG", "ST.", "ATOM", "RED"]),
            0,
            "{name}"
        );
        // A thread's share of the weights' copies, for all the stages that start ahead.
        let allowed = match kernel.source.contains("CONSTANT_WEIGHTS = true") {
            true => {
                let chunks = kernel.constant("TILE_COLUMNS") * kernel.constant("CHUNKS");
                chunks.div_ceil(kernel.constant("THREADS")) * (kernel.constant("STAGES") - 1)
            }
            false => 0,
        };
        assert!(
            before(&["LDGSTS"]) <= allowed,
            "{name} copies more than its weights"
        );
    }
}

/// Such a load may return what the memory held when the kernel started, before the wait.
#[test]
fn no_load_goes_through_the_cache_that_is_not_coherent() {
    for kernel in kernels() {
        let loads = kernel.places(&["LDG"]);
        let is_stale = |&place: &usize| kernel.instructions[place].operation.contains("CONSTANT");
        assert!(
            !loads.is_empty() && !loads.iter().any(is_stale),
            "{}",
            kernel.name
        );
    }
}

#[test]
fn splits_publish_their_sums_before_they_count_their_arrival() {
    let split = kernels()
        .iter()
        .filter(|kernel| kernel.name.ends_with("_split"));
    for kernel in split.clone() {
        let [arrival] = kernel.places(&["ATOMG"])[..] else {
            panic!("{} does not count its arrival once", kernel.name);
        };
        let kinds = ["STG", "MEMBAR.SC.GPU", "BAR", "CCTL.IVALL", "LDG."];
        let kind =
            |instruction: &Instruction| kinds.into_iter().find(|kind| instruction.is_any(&[kind]));
        let (before, after) = kernel.instructions.split_at(arrival);
        let since_stores = before
            .iter()
            .rev()
            .filter_map(kind)
            .take_while(|&kind| kind != "STG");
        let mut since_stores = Vec::from_iter(since_stores.filter(|&kind| kind != "CCTL.IVALL"));
        since_stores.reverse();
        assert_eq!(since_stores, ["MEMBAR.SC.GPU", "BAR"], "{}", kernel.name);
        let until_loads = after
            .iter()
            .filter_map(kind)
            .take_while(|&kind| kind != "LDG.");
        assert_eq!(
            Vec::from_iter(until_loads),
            ["MEMBAR.SC.GPU", "CCTL.IVALL", "BAR"],
            "{}",
            kernel.name
        );
    }
    assert!(split.count() >= 2 || kernels().is_empty());
}

#[test]
fn the_largest_tiles_spend_their_loops_on_arithmetic_of_the_right_kind() {
    // With the least share of the loop's instructions that it must have.
    let arithmetics = [
        ("product_f16_", "HMMA.16816.F32", 0.3),
        ("product_tf32_", "HMMA.1688.F32.TF32", 0.2),
        ("product_plain_", "FFMA", 0.8),
    ];
    let mut largest = BTreeSet::new();
    for kernel in kernels() {
        let name = &kernel.name;
        let Some(&(_, operation, least)) = arithmetics
            .iter()
            .find(|(start, ..)| name.starts_with(start))
        else {
            continue;
        };
        let own = kernel.places(&[operation]);
        let on_tensor_cores = kernel.places(&["HMMA"]);
        assert!(
            !own.is_empty() && on_tensor_cores.iter().all(|place| own.contains(place)),
            "{name}"
        );
        // A shallow product has no loop.
        let Some((body, share)) = kernel.loop_of(&[operation]) else {
            continue;
        };
        let spills = body
            .iter()
            .any(|instruction| instruction.is_any(&["LDL", "STL"]));
        assert!(!spills, "{name} spills registers in its loop");
        if name.ends_with("128x256") {
            println!("{name}: {operation} is {share:.2} of the loop");
            assert!(
                share >= least,
                "{name}: {operation} is {share:.2} of the loop"
            );
            largest.insert(operation);
        }
    }
    assert!(largest.len() == arithmetics.len() || kernels().is_empty());
}
