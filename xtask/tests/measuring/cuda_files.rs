//! `.cu` files as people write them for nvcc, on a host that may have no GPU.

use benchlab_datasets::runtimes::Runtime;
use benchlab_record::skip;
use serde_json::Value;

use crate::support::{Ran, Sandbox, assert_mentions, case, gate, text, tool};

const GEMM: &str = "#include <cuda_runtime.h>
namespace blas {
template <typename Number, const int T>
__global__ void __launch_bounds__(256)
gemm(int m, int n, size_t k, float scale, const Number* __restrict__ a, const Number* b, Number* c) {
    const uint row = blockIdx.y * T + threadIdx.y, col = blockIdx.x * T + threadIdx.x;
    if (row >= m || col >= n) return;
    Number sum = 0;
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + col];
    c[row * n + col] = scale * sum;
}
}
";
const FILL: &str = "__global__ void fill(float* y) { y[threadIdx.x] = VALUE; }\n";
const MAIN: &str =
    "int main() { fill<<<1, 32>>>(0); printf(\"%d\", (int)cudaDeviceSynchronize()); }\n";

fn sandbox() -> Option<Sandbox> {
    if !Runtime::Nvrtc.is_installed() {
        skip::missing("NVRTC; run `benchlab setup nvrtc`");
        return None;
    }
    Some(Sandbox::new())
}

fn write_fill(sandbox: &Sandbox, source: &str, keys: &str) {
    sandbox.write("src/fill.cu", source);
    let buffer = "[[buffer]]\nname = 'y'\ndtype = 'f32'\nlen = 256\noutput = true";
    let start =
        "name = 'fill'\nkind = 'kernel'\ncuda = 'src/fill.cu'\nentry = 'fill'\nthreads = 256";
    sandbox.write("fill.toml", format!("{start}\n{keys}\n{buffer}"));
}

/// A host with a GPU runs the kernel, and has no need of the `compile` gate.
#[track_caller]
fn assert_compiled(result: &Value, name: &str, words: &[&str]) {
    if case(result, name)["status"] != "verified" {
        let compile = gate(result, name, "compile");
        assert_eq!(compile["verdict"], "pass");
        assert_mentions(text(&compile["detail"]), words);
        assert_eq!(gate(result, name, "parity")["verdict"], "skipped");
    }
}

#[test]
fn a_file_alone_passes_or_fails_the_compile_gate() {
    let Some(sandbox) = sandbox() else { return };
    let tiled = include_str!("../../../benches/suite/examples/matmul.cu");
    let files: [(_, _, &[_]); 5] = [
        (GEMM, 0, &["`blas::gemm` is a template"]),
        (
            tiled,
            0,
            &["kernel `matmul`", "registers", "`TILE` was taken"],
        ),
        (FILL, 1, &["k.cu(1)", "VALUE"]),
        ("// __global__ void gone() {}", 1, &["no __global__"]),
        (
            "#include \"absent.h\"\n__global__ void k() {}",
            1,
            &["absent.h", "`include`"],
        ),
    ];
    for (source, code, words) in files {
        sandbox.write("k.cu", source);
        let result = sandbox.json("verify k.cu", code);
        assert_mentions(text(&gate(&result, "k.cu", "compile")["detail"]), words);
    }
    assert_mentions(
        &sandbox.run("bench k.cu").expect(2).stderr,
        &["benchlab init"],
    );
}

#[test]
fn init_drafts_workloads_whose_arguments_fit() {
    let Some(sandbox) = sandbox() else { return };
    let turn = "typedef unsigned long long Key;
        __global__ void turn(Key *keys, const float4 *, bool is_backward) {
            extern __shared__ Key line[];
            line[threadIdx.x] = keys[threadIdx.x];
            __syncthreads();
            keys[threadIdx.x] = line[is_backward ? blockDim.x - 1 - threadIdx.x : 0];
        }";
    sandbox.write("gemm.cu", GEMM);
    sandbox.write("turn.cu", turn);
    sandbox.write(
        "reduce.cu",
        include_str!("../../../benches/suite/examples/reduce.cu"),
    );
    sandbox.run("init gemm.cu turn.cu reduce.cu").expect(0);
    let result = sandbox.json("verify", 0);
    for name in ["gemm", "turn", "reduce"] {
        assert_compiled(&result, name, &["NVRTC", "registers"]);
    }
    let draft = |name| std::fs::read_to_string(sandbox.project.join("bench").join(name)).unwrap();
    assert_mentions(
        &draft("gemm.toml"),
        &["blas::gemm<float, 16>", "block = [16, 16]"],
    );
    assert_eq!(draft("gemm.toml").matches("output = true").count(), 1);
    assert_mentions(&draft("turn.toml"), &["\"u64\"", "\"4 * n\""]);
}

#[test]
fn own_headers_are_found_as_nvcc_finds_them_and_count_in_the_hash() {
    let Some(sandbox) = sandbox() else { return };
    let includes = "#include \"parts/a.h\"\n#include <common.h>\n#include \"math.h\"\n";
    write_fill(
        &sandbox,
        &format!("{includes}{FILL}"),
        "include = ['inc']\n[axes]\nSCALE = 2",
    );
    sandbox.write("src/math.h", "#define VALUE (ONE * SCALE + Two().value)\n");
    sandbox.write(
        "src/parts/a.h",
        "#pragma once\n#include \"math.h\"\n#include \"../../inc/common.h\"\n",
    );
    sandbox.write("src/parts/math.h", "#include \"a.h\"\n#define ONE 1\n");
    let hash_with = |value| {
        sandbox.write(
            "inc/common.h",
            format!("#pragma once\nstruct Two {{ int value = {value}; }};\n"),
        );
        let record = format!("record-{value}");
        sandbox.run(&format!("bench fill.toml --quick --record {record}"));
        let file = std::fs::read_dir(sandbox.project.join(record))
            .unwrap()
            .next();
        let bytes = std::fs::read(file.unwrap().unwrap().path()).unwrap();
        benchlab_record::Part::read(&bytes[..]).unwrap().cases[0].hashes["kernel"].clone()
    };
    assert_ne!(hash_with(2), hash_with(3));
    assert_compiled(&sandbox.json("verify fill.toml", 0), "fill", &["fill"]);

    sandbox.write("src/parts/math.h", "\nnonsense;\n");
    let result = sandbox.json("verify fill.toml", 1);
    assert_mentions(text(&case(&result, "fill")["reason"]), &["parts/math.h(2)"]);
}

#[test]
fn host_code_with_no_nvcc_gets_the_advice_that_mends_it() {
    let Some(sandbox) = sandbox() else { return };
    let verify = |host_code: &str, code| {
        write_fill(
            &sandbox,
            &format!("#include <stdio.h>\n{FILL}{host_code}"),
            "[axes]\nVALUE = 1",
        );
        let mut command = sandbox.command("verify fill.toml --format json");
        command
            .env("PATH", &sandbox.project)
            .env("CUDA_PATH", &sandbox.project);
        Ran::from(command.output().unwrap()).json(code)
    };
    let refused = verify(MAIN, 1);
    let reason = text(&case(&refused, "fill")["reason"]);
    assert_mentions(reason, &["fill.cu(3)", "#ifndef __CUDACC_RTC__"]);
    assert!(!reason.contains("default-device"));
    let guarded = verify(&format!("#ifndef __CUDACC_RTC__\n{MAIN}#endif\n"), 0);
    assert_compiled(&guarded, "fill", &["NVRTC"]);
}

#[test]
fn host_code_goes_to_nvcc_where_there_is_one() {
    let Some(sandbox) = tool("nvcc").and(sandbox()) else {
        return;
    };
    let source = format!("#include <stdio.h>\n#include \"value.h\"\n{FILL}{MAIN}");
    sandbox.write("src/value.h", "#define VALUE 1\n");
    write_fill(&sandbox, &source, "");
    assert_compiled(
        &sandbox.json("verify fill.toml", 0),
        "fill",
        &["nvcc", "registers"],
    );
    for (wrong, words) in [
        ("float* y, int n", "takes 2 parameters"),
        ("flaot* y", "fill.cu(3)"),
    ] {
        write_fill(
            &sandbox,
            &source.replace("float* y", wrong).replace("(0)", "(0, 0)"),
            "",
        );
        let result = sandbox.json("verify fill.toml", 1);
        assert_mentions(text(&case(&result, "fill")["reason"]), &[words]);
    }
}
