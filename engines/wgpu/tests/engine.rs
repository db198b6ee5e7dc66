//! LinUCB and users' kernels, on whatever adapter the host has.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use benchlab_engine::kernel::{Buffer, Kernel, Pass, Role, Source};
use benchlab_engine::linucb::{ACTIONS, FEATURES, LinUcb};
use benchlab_engine::{CacheState, DType, Engine, EngineError, Instance, POISON};
use benchlab_engine::{Precision, Result, Task, TensorSpec, Work};
use benchlab_record::skip;
use benchlab_wgpu::Wgpu;
use benchlab_wgpu::program::Target;

const TWO_PASSES: &str = include_str!("two_passes.wgsl");

static ENGINE: LazyLock<Wgpu> = LazyLock::new(Wgpu::new);

fn load(task: &Task) -> Option<Result<Box<dyn Instance>>> {
    let Ok(devices) = ENGINE.devices() else {
        skip::missing("a Vulkan driver, such as lavapipe");
        return None;
    };
    let cache = tempfile::tempdir().unwrap();
    Some(ENGINE.load(task, &devices[0], cache.path()))
}

fn output<T: bytemuck::Pod>(instance: &mut dyn Instance, index: usize) -> Vec<T> {
    bytemuck::cast_slice(instance.outputs().unwrap()[index].bytes).to_vec()
}

/// Small multiples of 1/8, so that products are exact and actions often tie.
fn eighth(index: usize) -> f32 {
    ((index as u32).wrapping_mul(2_654_435_761) >> 13) as f32 % 9.0 / 8.0 - 0.5
}

fn linucb(states: usize) -> LinUcb {
    let row = |first: usize| std::array::from_fn(|column| eighth(first + column));
    LinUcb {
        states,
        weights: (0..ACTIONS).map(|action| row(action * 11)).collect(),
        inverse: std::array::from_fn(|index| row(999 + index * FEATURES)),
        alpha: 1.5,
    }
}

fn select(work: &LinUcb, state: &[f32]) -> (i32, f32) {
    let dot = |row: &[f32]| row.iter().zip(state).map(|(w, x)| w * x).sum::<f32>();
    let products: Vec<_> = work.weights.iter().map(|row| dot(row)).collect();
    let best = products.iter().copied().fold(f32::MIN, f32::max);
    let action = products
        .iter()
        .position(|&product| product == best)
        .unwrap();
    let variance = dot(&work.inverse.map(|row| dot(&row)));
    (action as i32, best + work.alpha * variance.max(0.0).sqrt())
}

fn kernel(text: &str, workgroup: u32) -> Task {
    let buffer = |name, group, binding, role| Buffer {
        spec: TensorSpec::new(name, DType::U32, [5]),
        group,
        binding,
        role,
        padding: Vec::new(),
    };
    let pass = |entry: &str| Pass {
        entry: entry.to_owned(),
        threads: [5, 1, 1],
        workgroup: [workgroup, 1, 1],
        block: [1; 3],
        shared_bytes: 0,
    };
    let kernel = Kernel {
        wgsl: Some(Source {
            name: "mine.wgsl".to_owned(),
            text: text.to_owned(),
            constants: BTreeMap::from([("WIDTH".to_owned(), workgroup.into())]),
            headers: Vec::new(),
        }),
        cuda: None,
        buffers: vec![
            buffer("values", 2, 7, Role::InPlace),
            buffer("totals", 0, 1, Role::Scratch),
            buffer("factor", 0, 3, Role::Uniform(10_u32.to_ne_bytes().into())),
            buffer("result", 0, 0, Role::Output),
            buffer("unused", 1, 0, Role::Input),
        ],
        passes: vec![pass("accumulate"), pass("scale")],
        runtime_checks: true,
    };
    let inputs = kernel.inputs().map(|buffer| buffer.spec.clone()).collect();
    Task::new(Work::Kernel(kernel), inputs)
}

#[test]
fn linucb_picks_the_lowest_best_action_at_any_workgroup_size() {
    // At size 1 this takes two launches, and at any size an upload in several pieces.
    let work = linucb(70_001);
    let states: Vec<_> = (0..work.states * FEATURES)
        .map(|at| eighth(at * 7))
        .collect();
    let expected = states.chunks(FEATURES).map(|state| select(&work, state));
    let (actions, scores): (Vec<_>, Vec<_>) = expected.unzip();
    for option in [("workgroup-size", "1"), ("runtime-checks", "true")] {
        let mut task = work.clone().into_task();
        task.options.insert(option.0.into(), option.1.into());
        let Some(instance) = load(&task) else { return };
        let mut instance = instance.unwrap();
        instance
            .input_mut(1, 0)
            .copy_from_slice(bytemuck::cast_slice(&states));
        instance.run(0).unwrap();
        instance.run(1).unwrap();
        assert!(output::<i32>(&mut *instance, 0) == actions, "{option:?}");
        let found = output::<f32>(&mut *instance, 1);
        assert!(found.iter().zip(&scores).all(|(a, b)| (a - b).abs() < 1e-5));

        instance.poison().unwrap();
        assert!(
            output::<u8>(&mut *instance, 1)
                .iter()
                .all(|&byte| byte == POISON)
        );
    }
}

#[test]
fn the_largest_linucb_batch_is_covered_once_within_the_binding_limit() {
    let mut target = Target::baseline();
    target.limits.max_buffer_size = 1 << 30;
    let program = benchlab_wgpu::program(&linucb(1 << 24).into_task(), &target).unwrap();
    let mut covered = 0;
    for launch in &program.steps[0].launches {
        assert_eq!(launch.arguments[0].bytes.start, covered);
        covered = launch.arguments[0].bytes.end;
    }
    assert_eq!(covered, 32 << 24);
}

#[test]
fn every_call_and_timed_launch_starts_from_the_same_buffers() {
    let Some(instance) = load(&kernel(TWO_PASSES, 4)) else {
        return;
    };
    let mut instance = instance.unwrap();
    instance
        .input_mut(0, 0)
        .copy_from_slice(bytemuck::cast_slice(&[1_u32, 2, 3, 4, 5]));
    for cache in [CacheState::Hot, CacheState::Flushed] {
        instance.run(0).unwrap();
        assert_eq!(output::<u32>(&mut *instance, 0), [2, 3, 4, 5, 6]);
        assert_eq!(output::<u32>(&mut *instance, 1), [10, 20, 30, 40, 50]);
        let times = instance.device_times(3, cache).unwrap();
        assert!((1..=3).contains(&times.len()), "{times:?}");
    }
    let steps = instance.profile().unwrap();
    let names: Vec<_> = steps.iter().map(|step| step.name.as_str()).collect();
    assert_eq!(names, ["accumulate", "scale"]);
    // Two sets of two inputs, four staging buffers, and the four arrays and the uniform.
    assert_eq!(instance.facts().buffer_bytes, Some(12 * 20 + 4));
}

#[test]
fn faults_and_limits_are_results() {
    let edited = |from, to| kernel(&TWO_PASSES.replace(from, to), 4);
    let with_option = |name: &str, value: &str| {
        let mut task = linucb(8).into_task();
        task.options.insert(name.into(), value.into());
        task
    };
    let mut tf32 = linucb(8).into_task();
    tf32.precision = Precision::Tf32;
    for (task, is_fault, mention) in [
        (edited("+= 1;", "+= ;"), true, "mine.wgsl:13"),
        (edited("@binding(7)", "@binding(8)"), true, "@binding(8)"),
        (edited("fn scale", "fn other"), true, "\"scale\""),
        (
            edited("totals: array<u32>", "totals: array<u32, 9>"),
            true,
            "36",
        ),
        (with_option("workgroup-size", "0"), true, "above 0"),
        (kernel(TWO_PASSES, 1 << 20), false, "invocations"),
        (
            with_option("workgroup-size", "1048576"),
            false,
            "invocations",
        ),
        (with_option("speed", "high"), false, "\"speed\""),
        (linucb(1 << 50).into_task(), false, "\"features\""),
        (tf32, false, "tf32"),
    ] {
        let Some(instance) = load(&task) else { return };
        match (instance.and_then(|mut instance| instance.run(0)), is_fault) {
            (Err(EngineError::Invalid(reason)), true)
            | (Err(EngineError::Unsupported(reason)), false) => {
                assert!(reason.contains(mention), "{reason}");
            }
            (other, _) => panic!("{mention}: {other:?}"),
        }
    }
}
