//! Users' own kernels, and the probes that run like them.

use std::collections::BTreeMap;

use benchlab_engine::kernel::{Buffer, Header, Kernel, Pass, Role, Source};
use benchlab_engine::probe::{Probe, Program, TILE_ROWS, TILE_WIDTH};
use benchlab_engine::{CacheState, DType, Task, TensorSpec, Work};

use crate::calls::{assert_close, assert_mentions, call, inputs, refusal, values};
use crate::simulator::host;

pub(crate) const LENGTH: usize = 1000;

/// Buffers of [`LENGTH`] floats, and passes of as many threads in blocks of 128.
pub(crate) fn task(text: &str, buffers: &[(&str, Role)], entries: &[&str]) -> Task {
    let buffer = |(name, role): &(&str, Role)| Buffer {
        spec: TensorSpec::new(*name, DType::F32, [LENGTH]),
        group: 0,
        binding: 0,
        role: role.clone(),
        padding: Vec::new(),
    };
    let pass = |entry: &&str| Pass {
        entry: (*entry).to_owned(),
        threads: [LENGTH as u32, 1, 1],
        workgroup: [128, 1, 1],
        block: [128, 1, 1],
        shared_bytes: 0,
    };
    let constants = [("N", LENGTH as f64), ("T", -0.5)];
    let kernel = Kernel {
        wgsl: None,
        cuda: Some(Source {
            name: "mine.cu".to_owned(),
            text: text.to_owned(),
            constants: BTreeMap::from(constants.map(|(name, value)| (name.to_owned(), value))),
            headers: Vec::new(),
        }),
        buffers: buffers.iter().map(buffer).collect(),
        passes: entries.iter().map(pass).collect(),
        runtime_checks: true,
    };
    let inputs = kernel.inputs().map(|buffer| buffer.spec.clone()).collect();
    Task::new(Work::Kernel(kernel), inputs)
}

/// `x` becomes `x * factor - T * (x + 1)`, but only if `x` is restored and `count` is zeroed.
pub(crate) fn two_passes() -> Task {
    let text = "\u{feff}struct Settings { float factor; unsigned length; };\r
        extern \"C\" __global__ void tally(float *x, float *count, Settings settings) {
            const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < N) count[i] += x[i] + 1;
            if (i < N && (count[i] != x[i] + 1 || x[i] > 1)) __trap();
        }
        namespace steps {
        template <int SIGN> __global__ void scale(float *x, float *count, Settings settings) {
            const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < settings.length) x[i] = x[i] * settings.factor + SIGN * (0-T) * count[i];
        }
        }";
    let settings = [3f32.to_bits(), LENGTH as u32, 0, 0];
    let settings = Role::Uniform(bytemuck::cast_slice(&settings).to_vec());
    let buffers = [
        ("x", Role::InPlace),
        ("count", Role::Scratch),
        ("settings", settings),
    ];
    task(text, &buffers, &["tally", "steps::scale<1>"])
}

fn copy(statement: &str) -> Task {
    let text = format!(
        "__global__ void copy(const float *x, float *y) {{
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            {statement};
        }}"
    );
    task(&text, &[("x", Role::Input), ("y", Role::Output)], &["copy"])
}

#[test]
fn passes_see_defines_uniforms_and_restored_buffers() {
    let Some(host) = host() else { return };
    let task = two_passes();
    let mut instance = host.load(&task, 0).unwrap();
    for seed in 0..3 {
        let x = inputs(&task, seed);
        let expected: Vec<_> = values(&x[0])
            .iter()
            .map(|x| 3.0 * x + 0.5 * (x + 1.0))
            .collect();
        let outputs = call(&mut *instance, seed as usize % 2, &x).unwrap();
        assert_close("x", &values(&outputs[0]), &expected, 1e-6);
    }
    // The first pass traps on buffers that were not restored.
    let times = instance.device_times(3, CacheState::Hot).unwrap();
    let steps = instance.profile().unwrap();
    let names: Vec<_> = steps.iter().map(|step| &step.name).collect();
    assert_eq!(names, ["tally", "steps::scale<1>"]);
    if host.is_simulated() {
        assert_close("two kernels", &times, &[200.0; 3], 1e-5);
        assert_close("one kernel", &[steps[1].nanoseconds], &[100.0], 1e-5);
    }
}

#[test]
fn writes_out_of_bounds_are_located() {
    let Some(host) = host() else { return };
    let outcome = |statement| {
        let task = copy(statement);
        call(&mut *host.load(&task, 0).unwrap(), 0, &inputs(&task, 1))
    };
    assert_eq!(
        values(&outcome("if (i < N) y[i] = x[i]").unwrap()[0]).len(),
        LENGTH
    );
    assert_mentions(
        &refusal(outcome("y[i] = x[i]")),
        &["Misbehaved", "`y`", "4000 to 4095"],
    );
    assert_mentions(
        &refusal(outcome("if (i < N) y[i - 1] = 0")),
        &["`y`", "-4 to -1"],
    );
    // On a GPU a fault would spoil the context for the tests that run beside this one.
    if host.is_simulated() {
        assert_mentions(
            &refusal(outcome("__trap()")),
            &["Misbehaved", "LAUNCH_FAILED"],
        );
    }
}

#[test]
fn two_devices_take_turns_on_one_thread() {
    let Some(host) = host() else { return };
    let task = copy("if (i < N) y[i] = x[i]");
    let mut instances = [0, 1].map(|device| host.load(&task, device).unwrap());
    for turn in 0..4 {
        let x = inputs(&task, turn as u64);
        assert_eq!(
            call(&mut *instances[turn % 2], 0, &x).unwrap()[0].bytes,
            x[0].bytes
        );
    }
}

#[test]
fn the_memory_probe_sums_its_table() {
    let Some(host) = host() else { return };
    let task = Probe::new(Program::Memory, 2).into_task();
    let seeds = inputs(&task, 1);
    let rows = TILE_ROWS as f64;
    let sum = |seed: &f64| seed * (rows + 1.0) + rows * (rows - 1.0) / 2.0;
    let expected: Vec<_> = values(&seeds[0]).iter().map(sum).collect();
    assert_eq!(expected.len(), 2 * TILE_WIDTH);
    let outputs = call(&mut *host.load(&task, 0).unwrap(), 0, &seeds).unwrap();
    assert_close("sums", &values(&outputs[0]), &expected, 1e-5);
}

#[test]
fn an_edit_to_a_header_gets_past_the_cache() {
    let Some(host) = host() else { return };
    let [first, second] =
        [0, 1].map(|index| format!("#include \"{}\"\n", Header::included_as(index)));
    let text = format!(
        "{first}__global__ void fill(float *y) {{
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < N) y[i] = VALUE;
        }}"
    );
    for value in [2.0, 3.0] {
        let mut task = task(&text, &[("y", Role::Output)], &["fill"]);
        let Work::Kernel(Kernel {
            cuda: Some(source), ..
        }) = &mut task.work
        else {
            unreachable!()
        };
        let texts = [second.clone(), format!("#define VALUE {value}\n")];
        source.headers = texts
            .map(|text| Header {
                name: "mine.h".into(),
                text,
            })
            .into();
        let outputs = call(&mut *host.load(&task, 0).unwrap(), 0, &[]).unwrap();
        assert_eq!(values(&outputs[0]), [value; LENGTH]);
    }
}
