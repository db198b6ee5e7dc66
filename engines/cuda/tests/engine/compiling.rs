//! What the real NVRTC makes of our kernels and of users' mistakes. No driver is needed.

use std::fs;

use benchlab_cuda::{CheckedLaunch, Cuda, Target};
use benchlab_datasets::linucb::trained;
use benchlab_datasets::runtimes::{self, Runtime};
use benchlab_engine::kernel::Role;
use benchlab_engine::probe::{Probe, Program};
use benchlab_engine::{Precision, Task};
use benchlab_record::skip;

use crate::calls::{assert_mentions, refusal, with_option};
use crate::kernels::{task, two_passes};
use crate::models::{self, Model};

const TARGETS: [Target; 2] = [Target::A100, Target::H100];
const PRECISIONS: [Precision; 3] = [Precision::F32, Precision::Tf32, Precision::F16];

/// A few words are the compiler's choice; more would mean that a tile does not fit.
const MOST_SPILLED_BYTES: usize = 64;

/// The V100, T4, L4, B200 and RTX 5090.
const OTHER_TARGETS: [Target; 5] = [
    target(70, 80, 96),
    target(75, 40, 64),
    target(89, 58, 99),
    target(100, 148, 227),
    target(120, 170, 99),
];

const fn target(architecture: u32, multiprocessors: usize, shared_kibibytes: usize) -> Target {
    Target {
        architecture,
        multiprocessors,
        shared_bytes: shared_kibibytes << 10,
        ..Target::A100
    }
}

pub(crate) fn engine() -> Option<Cuda> {
    if let Err(error) = runtimes::install(Runtime::Nvrtc) {
        skip::missing(&format!("NVRTC, through pip: {error:#}"));
        return None;
    }
    Some(Cuda::new(runtimes::library_folders()))
}

#[track_caller]
fn assert_compiles(engine: &Cuda, task: &Task, target: Target) {
    let kernels = engine
        .check_task(task, target)
        .unwrap_or_else(|error| panic!("{error}"));
    assert!(!kernels.is_empty());
    for CheckedLaunch {
        name,
        source,
        kernel,
        ..
    } in kernels
    {
        assert!(kernel.registers.is_some());
        let spilled = kernel.spilled_bytes;
        assert!(
            spilled <= MOST_SPILLED_BYTES,
            "{name} spills {spilled} bytes on {target:?}:\n{source}"
        );
    }
}

#[test]
fn linucb_and_the_probes_compile() {
    let Some(engine) = engine() else { return };
    let linucb = with_option(trained(1 << 20, 1).into_task(), "variant", "search");
    let probes = [Program::Launch, Program::Memory, Program::Arithmetic];
    let probes = probes.map(|program| Probe::new(program, 4).into_task());
    for target in TARGETS {
        for task in probes.iter().chain([&linucb]) {
            assert_compiles(&engine, task, target);
        }
    }
}

fn assert_network_compiles(
    engine: &Cuda,
    name: &str,
    batch: usize,
    precision: Precision,
    variant: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let task = with_option(
        models::built_in(name, batch, precision, folder.path()),
        "variant",
        variant,
    );
    for target in TARGETS {
        assert_compiles(engine, &task, target);
    }
}

#[test]
fn mnist_compiles_at_each_precision() {
    let Some(engine) = engine() else { return };
    for precision in PRECISIONS {
        assert_network_compiles(&engine, "mnist", 1, precision, "0");
    }
}

/// With MNIST, these use every kernel in every form: gathered, chunked, split and Winograd.
#[test]
fn every_network_kernel_compiles() {
    let Some(engine) = engine() else { return };
    let folder = tempfile::tempdir().unwrap();
    let check = |build: fn(&mut Model), precision, target| {
        assert_compiles(
            &engine,
            &Model::task(build, precision, folder.path()),
            target,
        );
    };
    for target in TARGETS {
        check(
            models::wide,
            Precision::F32,
            Target {
                multiprocessors: 1,
                ..target
            },
        );
        check(models::deep, Precision::F16, target);
        check(models::matrices, Precision::Tf32, target);
        check(models::awkward, Precision::F16, target);
    }
    for target in OTHER_TARGETS {
        check(models::deep, Precision::F16, target);
    }
}

#[test]
#[ignore = "takes minutes"]
fn every_kernel_compiles_for_older_and_newer_devices() {
    let Some(engine) = engine() else { return };
    let folder = tempfile::tempdir().unwrap();
    for target in OTHER_TARGETS {
        let linucb = with_option(trained(1 << 20, 1).into_task(), "variant", "search");
        assert_compiles(&engine, &linucb, target);
        let check = |build: fn(&mut Model), precision, multiprocessors| {
            let task = Model::task(build, precision, folder.path());
            let target = Target {
                multiprocessors,
                ..target
            };
            assert_compiles(&engine, &task, target);
        };
        check(models::wide, Precision::F32, 1);
        check(models::wide, Precision::F16, 1);
        check(models::awkward, Precision::F16, target.multiprocessors);
        let rounded = match target.architecture {
            80.. => Precision::Tf32,
            _ => Precision::F32,
        };
        check(models::matrices, rounded, target.multiprocessors);
    }
}

#[test]
#[ignore = "takes many minutes"]
fn every_variant_of_every_built_in_network_compiles() {
    let Some(engine) = engine() else { return };
    for name in ["mnist", "squeezenet", "resnet18"] {
        for batch in [1, 64] {
            for precision in PRECISIONS {
                assert_network_compiles(&engine, name, batch, precision, "search");
            }
        }
    }
}

#[test]
fn a_file_gets_defines_and_cuda_headers() {
    let Some(engine) = engine() else { return };
    assert_compiles(&engine, &two_passes(), Target::A100);
    let text = "#include <cuda_fp16.h>
        __global__ void turn(__half *x, float by) {
            __shared__ __half line[N];
            line[threadIdx.x] = x[threadIdx.x] * __float2half(by * T);
            __syncthreads();
            x[threadIdx.x] = line[N - 1 - threadIdx.x];
        }
        __global__ void never_launched(int *x) {
            extern __shared__ int other[];
            other[threadIdx.x] = *x;
        }";
    let buffers = [("x", Role::InPlace), ("by", Role::Uniform(vec![1; 4]))];
    let task = task(text, &buffers, &["turn"]);
    let kernel = &engine.check_task(&task, Target::H100).unwrap()[0].kernel;
    assert_eq!(
        (&*kernel.parameter_bytes, kernel.shared_bytes),
        (&[8, 4][..], 2000)
    );
}

#[test]
fn tensor_cores_and_cooperative_groups_need_no_toolkit() {
    let Some(engine) = engine() else { return };
    // `task` defines `T`, which these headers use, as `nvcc -DT` would.
    let text = "#undef T
        #include <cooperative_groups.h>
        #include <cuda/std/cstdint>
        #include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void clear(float *x) {
            fragment<accumulator, 16, 16, 16, float> sums;
            fill_fragment(sums, 0.0f);
            cooperative_groups::this_thread_block().sync();
            store_matrix_sync(x, sums, cuda::std::uint32_t{16}, mem_row_major);
        }";
    let task = task(text, &[("x", Role::Output)], &["clear"]);
    assert_compiles(&engine, &task, Target::A100);
}

#[test]
fn headers_come_from_every_runtime_and_find_their_neighbours() {
    let Some(_) = engine() else { return };
    let toolkit = tempfile::tempdir().unwrap();
    let details = toolkit.path().join("include/details");
    fs::create_dir_all(&details).unwrap();
    fs::write(details.join("first.h"), "#include \"second.h\"\n").unwrap();
    fs::write(details.join("second.h"), "using Number = __half;\n").unwrap();
    let folders = [runtimes::library_folders(), vec![toolkit.path().into()]];
    let text = "#include <cuda_fp16.h>
        #include <details/first.h>
        __global__ void f(Number *x) {}";
    let task = task(text, &[("x", Role::Output)], &["f"]);
    assert_compiles(&Cuda::new(folders.concat()), &task, Target::A100);
}

#[test]
fn the_standard_libraries_are_there_with_or_without_their_headers() {
    let Some(engine) = engine() else { return };
    let of_c = "constexpr float lowest = -INFINITY;
        __global__ void f(float *x) {
            const uint n = UINT32_MAX + INT_MAX + uint64_t{SIZE_MAX};
            assert(!isnan(*x));
            *x = fmaxf(lowest, NAN) + FLT_MAX * M_PI + printf(\"%u\", n);
        }";
    let c_headers = "assert.h float.h limits.h math.h stdint.h stdio.h stdlib.h cuda.h sys/time.h";
    let of_cpp = "using namespace std;
        __global__ void f(float *x) {
            static_assert(std::is_same_v<std::int32_t, int>);
            *x = isnan(*x) ? std::sqrt(*x) : std::numeric_limits<float>::lowest();
        }";
    let cpp_headers = "cmath cstdint iostream limits type_traits vector cuda_fp16.h";
    let own_types = "typedef unsigned long long uint64_t, ulong; __global__ void f(ulong *x) {}";
    for (headers, body) in [
        ("", of_c),
        (c_headers, of_c),
        (cpp_headers, of_cpp),
        ("", own_types),
    ] {
        let includes = headers
            .split_whitespace()
            .map(|name| format!("#include <{name}>\n"));
        let text = includes.collect::<String>() + body;
        let task = task(&text, &[("x", Role::InPlace)], &["f"]);
        assert_compiles(&engine, &task, Target::A100);
    }
}

#[test]
fn each_mistake_is_named() {
    let Some(engine) = engine() else { return };
    let check = |text: &str, second: Role, entry, parts: &[&str]| {
        let task = task(text, &[("x", Role::Input), ("y", second)], &[entry]);
        let message = refusal(engine.check_task(&task, Target::A100));
        assert_mentions(&message, &["Invalid", "mine.cu"]);
        assert_mentions(&message, parts);
    };
    let pointers = "extern \"C\" __global__ void f(float *x, float *y) {}";
    let number = "__global__ void f(float *x, float y) {}";
    let three = "__global__ void f(float *x, float *y, int n) {}";
    let syntax = "// A comment.\n__global__ void f(float *x, float *y) {\n  y[0] = z;\n}";
    check(syntax, Role::Output, "f", &["mine.cu(3)", "z", "undefined"]);
    check(pointers, Role::Output, "g", &["`g`", "kernels are [f]"]);
    check("__device__ void f() {}", Role::Output, "f", &["__global__"]);
    check(three, Role::Output, "f", &["3 parameters", "gives 2: x, y"]);
    check(
        number,
        Role::Output,
        "f",
        &["4 bytes as parameter 2", "`y` is a pointer"],
    );
    check(number, Role::Uniform(vec![1; 8]), "f", &["`y` is 8 bytes"]);
    check(
        pointers,
        Role::Uniform(vec![1; 4]),
        "f",
        &["`y` is 4 bytes"],
    );
    check("\0/\0/", Role::Output, "f", &["UTF-8"]);
    check("#include <absent.h>", Role::Output, "f", &["absent.h"]);
    // It lies in the current folder, where neither the cache nor another host would look.
    let text = format!("#include \"kernels/intrinsics.cuh\"\n{pointers}");
    check(&text, Role::Output, "f", &["intrinsics.cuh", "`include`"]);
    let unsized_array = "__global__ void f(float *x, float *y) { extern __shared__ float line[];
        line[threadIdx.x] = *x; __syncthreads(); *y = line[blockIdx.x]; }";
    check(unsized_array, Role::Output, "f", &["`extern __shared__`"]);
    let hoard = "__global__ void f(float *x, float *y) { __shared__ float line[20000];
        line[threadIdx.x] = *x; __syncthreads(); *y = line[blockIdx.x]; }";
    check(hoard, Role::Output, "f", &["too much shared data"]);
}

#[test]
fn an_architecture_that_nvrtc_lacks_has_a_remedy() {
    let Some(engine) = engine() else { return };
    let future = Target {
        architecture: 990,
        ..Target::H100
    };
    let message = refusal(engine.check_task(&two_passes(), future));
    assert_mentions(&message, &["Unavailable", "sm_990", "benchlab setup cuda"]);
}
