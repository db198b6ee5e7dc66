//! Network kernels against ONNX Runtime on the CPU.

use std::collections::{BTreeMap, BTreeSet};

use benchlab_datasets::{networks, runtimes};
use benchlab_engine::Precision::{self, F16, F32, Tf32};
use benchlab_engine::{CacheState, EngineError, Task, Tensor};
use benchlab_record::skip;

use crate::calls::{assert_close, assert_mentions, call, inputs, refusal, values, with_option};
use crate::models::{self, Model};
use crate::simulator::{Host, host};

/// One of the simulator's devices, or else the host's GPU, and the size that kernels are chosen
/// for. Many multiprocessors draw out small tiles and splits; one, large tiles and Winograd.
#[derive(Clone, Copy, Debug)]
struct Gpu {
    device: usize,
    multiprocessors: Option<usize>,
}

const fn gpu(device: usize, multiprocessors: usize) -> Gpu {
    Gpu {
        device,
        multiprocessors: Some(multiprocessors),
    }
}

const MANY_MULTIPROCESSORS: Gpu = gpu(0, 132);
const ONE_MULTIPROCESSOR: Gpu = gpu(1, 1);
const NO_TENSOR_CORES: Gpu = gpu(2, 4);
const AS_IT_IS: Gpu = Gpu {
    device: 0,
    multiprocessors: None,
};

const EVERY_VARIANT: [&str; 5] = [
    "variant=0",
    "variant=1",
    "variant=2",
    "variant=3",
    "variant=4",
];

/// What the engine says of each instance that gave the right answer.
#[derive(Debug)]
struct Ran(Vec<BTreeMap<String, String>>);

impl Ran {
    fn entry_points(&self) -> BTreeSet<&str> {
        let lists = self.0.iter().map(|details| &details["entry-points"]);
        lists.flat_map(|list| list.split(", ")).collect()
    }

    /// Each of `parts` is in the name of a kernel that ran.
    #[track_caller]
    fn assert_reached(&self, parts: &[&str]) {
        assert_mentions(&format!("{:?}", self.entry_points()), parts);
    }
}

/// A fifth of the default tolerance for `f32` and `f16`.
fn share_of_a_few_layers(precision: Precision) -> f64 {
    if precision == F32 { 2e-5 } else { 4e-3 }
}

fn reference(host: &Host, task: &Task, inputs: &[Tensor]) -> Option<Vec<Tensor>> {
    if let Err(error) = runtimes::prepare(&[runtimes::Runtime::OnnxRuntime]) {
        skip::missing(&format!("ONNX Runtime, through pip: {error:#}"));
        return None;
    }
    let engines = benchlab_ort::engines(runtimes::library_folders());
    let engine = engines.iter().find(|engine| engine.name() == "ort-cpu")?;
    let mut task = task.clone();
    // On a GPU the tests take turns, so each has the processor to itself.
    task.threads = host.is_simulated().then_some(1);
    if task.precision == Tf32 {
        task.precision = F32;
    }
    let cache = tempfile::tempdir().unwrap();
    let instance = engine.load(&task, &engine.devices().unwrap()[0], cache.path());
    Some(call(&mut *instance.unwrap(), 0, inputs).unwrap())
}

/// Runs the task under each of `settings`, which are options as `name=value`, with spaces between.
/// All must agree to the bit. Nothing is returned if this host cannot run them.
fn check_task(host: &Host, task: &Task, gpu: Gpu, settings: &[&str], share: f64) -> Option<Ran> {
    let (other, inputs) = (inputs(task, 2), inputs(task, 1));
    let expected = reference(host, task, &inputs)?;
    let (mut first, mut ran) = (None, Vec::new());
    for setting in settings {
        let label = format!("{}, {gpu:?}, {setting}", task.precision);
        let mut task = task.clone();
        if let Some(count) = gpu.multiprocessors {
            task = with_option(task, "multiprocessors", count);
        }
        for (name, value) in setting
            .split(' ')
            .map(|option| option.split_once('=').unwrap())
        {
            task = with_option(task, name, value);
        }
        let mut instance = match host.load(&task, gpu.device) {
            Err(EngineError::Unsupported(reason))
                if reason.contains(" or later") && !host.is_simulated() =>
            {
                skip::missing(&format!("a newer GPU or driver: {reason}"));
                return None;
            }
            loaded => loaded.unwrap(),
        };
        let outputs = call(&mut *instance, 0, &inputs).unwrap();
        assert_eq!(outputs.len(), expected.len());
        for (found, expected) in outputs.iter().zip(&expected) {
            assert_eq!(found.spec, expected.spec);
            let label = format!("{} at {label}", found.spec);
            assert_close(&label, &values(found), &values(expected), share);
        }
        // A race shows only on a GPU, and only now and then. Other inputs in between leave stale
        // values in the workspaces and caches for it to read.
        for _ in 0..if host.is_simulated() { 0 } else { 10 } {
            call(&mut *instance, 1, &other).unwrap();
            assert!(
                call(&mut *instance, 0, &inputs).unwrap() == outputs,
                "{label}"
            );
        }
        if first.is_none() {
            assert!(
                call(&mut *instance, 1, &inputs).unwrap() == outputs,
                "{label}"
            );
        }
        assert!(*first.get_or_insert(outputs.clone()) == outputs, "{label}");
        let details = instance.facts().details;
        println!("{label}: ran {}", details["entry-points"]);
        ran.push(details);
    }
    Some(Ran(ran))
}

fn check(
    build: impl FnOnce(&mut Model),
    precision: Precision,
    gpu: Gpu,
    settings: &[&str],
) -> Option<Ran> {
    let folder = tempfile::tempdir().unwrap();
    check_task(
        host()?,
        &Model::task(build, precision, folder.path()),
        gpu,
        settings,
        share_of_a_few_layers(precision),
    )
}

#[test]
fn a_classifier_is_right_on_each_kind_of_arithmetic() {
    for (precision, gpu) in [(F32, MANY_MULTIPROCESSORS), (F16, ONE_MULTIPROCESSOR)] {
        let Some(ran) = check(models::classifier, precision, gpu, &["variant=0"]) else {
            return;
        };
        ran.assert_reached(&["product", "slide", "mean", "softmax"]);
    }
}

#[test]
fn split_products_are_right_and_alike_on_every_tile() {
    let Some(host) = host() else { return };
    let few = if host.runs_slow_cases() { 5 } else { 1 };
    let slow = host
        .runs_slow_cases()
        .then_some((Tf32, MANY_MULTIPROCESSORS, 5));
    let cases = [
        (F16, MANY_MULTIPROCESSORS, 5),
        (F32, MANY_MULTIPROCESSORS, few),
    ];
    for (precision, gpu, variants) in cases.into_iter().chain(slow) {
        if let Some(ran) = check(models::deep, precision, gpu, &EVERY_VARIANT[..variants]) {
            let mut split = ran.entry_points();
            split.retain(|name| name.ends_with("_split"));
            assert!(split.len() >= variants.min(3), "{ran:?}");
        }
    }
    check(models::deep, F16, NO_TENSOR_CORES, &["variant=0"]);
}

/// Each tile, and the rows and columns for which it wastes least.
const TILES: [(&str, [usize; 2]); 13] = [
    ("128x256", [126, 250]),
    ("96x256", [94, 248]),
    ("128x128", [126, 124]),
    ("256x64", [250, 61]),
    ("96x128", [94, 120]),
    ("128x64", [126, 60]),
    ("64x64", [61, 62]),
    ("128x32", [125, 30]),
    ("128x16", [127, 15]),
    ("64x32", [61, 28]),
    ("32x32", [29, 31]),
    ("64x16", [60, 12]),
    ("16x64", [13, 58]),
];

#[test]
fn every_tile_is_right_and_alike() {
    let Some(host) = host() else { return };
    // The simulator's first device has many multiprocessors, as a real one does.
    let cases = [
        (F16, "f16", 0),
        (F32, "plain", 0),
        (Tf32, "tf32", 0),
        (F16, "f16", NO_TENSOR_CORES.device),
    ];
    let count = if host.runs_slow_cases() { 4 } else { 1 };
    for (precision, arithmetic, device) in cases.into_iter().take(count) {
        let build = |model: &mut Model| {
            for (_, [rows, columns]) in TILES {
                models::product(model, [rows, 312, columns]);
            }
        };
        let Some(ran) = check(build, precision, gpu(device, 1), &["variant=0"]) else {
            return;
        };
        let architecture: u32 = ran.0[0]["architecture"]["sm_".len()..].parse().unwrap();
        // The engine never offers these: the largest need too many registers, and in plain
        // arithmetic the threads of 96x256 could not share its rows evenly.
        let (arithmetic, left_out) = match (architecture, precision) {
            (..80, _) | (120.., F32) => ("plain", &["128x256", "96x256", "128x128", "256x64"][..]),
            (_, F32) => ("plain", &["96x256"][..]),
            _ => (arithmetic, &[][..]),
        };
        for (tile, _) in TILES.iter().filter(|(tile, _)| !left_out.contains(tile)) {
            ran.assert_reached(&[&format!("product_{arithmetic}_{tile}")]);
        }
    }
    check(models::wide, Tf32, ONE_MULTIPROCESSOR, &EVERY_VARIANT[..2]);
}

#[test]
fn winograd_is_as_right_as_a_direct_sum_must_be() {
    if let Some(ran) = check(models::wide, F32, ONE_MULTIPROCESSOR, &EVERY_VARIANT[..2]) {
        ran.assert_reached(&["spread", "collect"]);
    }
}

#[test]
fn every_order_of_launches_gives_the_same_bytes() {
    let Some(host) = host() else { return };
    let orders = [
        "variant=0 launch-order=branches",
        "variant=0 launch-order=early-branches",
        "variant=0 launch-order=early-chain",
    ];
    type Case = (fn(&mut Model), Precision, Gpu);
    // Branches that join, split products, Winograd, and weights that are packed in each call.
    let cases: [Case; 5] = [
        (models::classifier, F32, MANY_MULTIPROCESSORS),
        (models::classifier, F16, MANY_MULTIPROCESSORS),
        (models::deep, F16, MANY_MULTIPROCESSORS),
        (models::wide, F32, gpu(0, 1)),
        (models::matrices, Tf32, MANY_MULTIPROCESSORS),
    ];
    let count = if host.runs_slow_cases() { 5 } else { 1 };
    for (build, precision, gpu) in cases.into_iter().take(count) {
        let Some(Ran(ran)) = check(build, precision, gpu, &orders) else {
            return;
        };
        let started_early = ran.iter().map(|details| details["early-edges"] != "0");
        assert_eq!(Vec::from_iter(started_early), [false, true, true]);
    }
}

#[test]
fn an_order_of_launches_that_cannot_be_had_is_refused() {
    let Some(host) = host() else { return };
    let folder = tempfile::tempdir().unwrap();
    let task = Model::task(models::matrices, F32, folder.path());
    let refused = |order| {
        let task = with_option(task.clone(), "launch-order", order);
        refusal(host.load(&task, ONE_MULTIPROCESSOR.device))
    };
    assert_mentions(&refused("early"), &["Invalid", "`early-chain`"]);
    if host.is_simulated() {
        assert_mentions(&refused("early-chain"), &["Unsupported", "sm_90"]);
    }
}

#[test]
fn awkward_shapes_are_right() {
    check(models::awkward, F32, NO_TENSOR_CORES, &["variant=0"]);
    check(models::awkward, F16, MANY_MULTIPROCESSORS, &["variant=0"]);
}

#[test]
fn padding_that_kernels_cannot_index_is_refused() {
    let Some(host) = host() else { return };
    let folder = tempfile::tempdir().unwrap();
    let task = Model::task(models::far_flung, F32, folder.path());
    assert_mentions(&refusal(host.load(&task, 0)), &["Unsupported", "padding"]);
}

#[test]
fn batched_products_and_strided_reductions_are_right() {
    check(models::matrices, F32, ONE_MULTIPROCESSOR, &["variant=0"]);
    check(
        models::matrices,
        Tf32,
        MANY_MULTIPROCESSORS,
        &["variant=0", "variant=search"],
    );
}

fn check_built_in(
    (name, batch): (&str, usize),
    precision: Precision,
    gpu: Gpu,
    settings: &[&str],
) -> Option<Ran> {
    // What a user's case gets, as rounding adds up over dozens of layers.
    let share = if precision == F32 { 1e-4 } else { 2e-2 };
    println!("{name} at batch {batch} in {precision}");
    let folder = tempfile::tempdir().unwrap();
    let task = models::built_in(name, batch, precision, folder.path());
    check_task(host()?, &task, gpu, settings, share)
}

/// As the default suite runs them on a GPU. The simulator has time only for a little of MNIST.
#[test]
fn built_in_networks_are_right_with_the_tiles_that_the_search_picks() {
    let Some(host) = host() else { return };
    let cases: Vec<_> = match host.is_simulated() {
        true => vec![(("mnist", 1), F16)],
        false => {
            let names = ["mnist", "squeezenet", "resnet18"].into_iter();
            let sizes = names.flat_map(|name| [(name, 1), (name, 64)]);
            sizes.flat_map(|size| [(size, F32), (size, F16)]).collect()
        }
    };
    for (size, precision) in cases {
        let settings = ["variant=search", "variant=0"];
        let Some(ran) = check_built_in(size, precision, AS_IT_IS, &settings) else {
            return;
        };
        assert_eq!(ran.0[0]["searched"], "true", "launches block the host");
        if (size, precision) == (("resnet18", 64), F32) {
            ran.assert_reached(&["spread", "collect"]);
        }
    }
}

/// Their kernels last long enough for each to start while the one before still runs.
#[test]
fn built_in_networks_are_right_with_early_launches() {
    let Some(host) = host() else { return };
    let cases = match host.is_simulated() {
        true => &[(("mnist", 3), F16)][..],
        false => &[
            (("squeezenet", 1), F32),
            (("squeezenet", 64), F16),
            (("resnet18", 1), F16),
            (("resnet18", 64), F32),
        ],
    };
    for &(size, precision) in cases {
        let settings = ["launch-order=early-branches", "launch-order=early-chain"];
        let Some(Ran(ran)) = check_built_in(size, precision, AS_IT_IS, &settings) else {
            return;
        };
        assert!(ran.iter().all(|details| details["early-edges"] != "0"));
    }
}

#[test]
#[ignore = "takes minutes on the simulator"]
fn every_built_in_network_is_right() {
    for network in networks::NETWORKS {
        for (precision, gpu) in [(F32, ONE_MULTIPROCESSOR), (F16, MANY_MULTIPROCESSORS)] {
            check_built_in((network.name, 1), precision, gpu, &["variant=0"]);
        }
    }
}

#[test]
fn a_network_is_timed_whole_and_step_by_step() {
    let Some(host) = host() else { return };
    let folder = tempfile::tempdir().unwrap();
    let task = Model::task(models::matrices, F32, folder.path());
    let mut instance = host.load(&task, ONE_MULTIPROCESSOR.device).unwrap();
    call(&mut *instance, 0, &inputs(&task, 1)).unwrap();
    let steps = instance.profile().unwrap();
    let operations: BTreeSet<_> = steps.iter().map(|step| &*step.operation).collect();
    assert!(operations.is_superset(&["pack weights", "MatMul", "Softmax", "Mean"].into()));
    let times = instance.device_times(1, CacheState::Hot).unwrap();
    if host.is_simulated() {
        let sum = steps.iter().map(|step| step.nanoseconds).sum();
        assert_close("the whole", &times, &[sum], 1e-5);
        let task = Task {
            precision: Tf32,
            ..task
        };
        assert_mentions(
            &refusal(host.load(&task, NO_TENSOR_CORES.device)),
            &["Unsupported", "sm_75"],
        );
    }
}
