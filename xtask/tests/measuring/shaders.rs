//! Standard WGSL that must run as it is, from the workload that `init` drafts.

use benchlab_datasets::tensor_file;
use benchlab_engine::{DType, Tensor, TensorSpec};

use crate::support::{Sandbox, assert_mentions, case, text};

const BRIEFLY: &str = "--engine wgpu --iterations 2 --threads 1";

/// `y` is an output of type `Out`.
fn shader(declarations: &str, body: &str) -> String {
    format!(
        "{declarations}
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: Out;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x; {body} }}"
    )
}

#[test]
fn drafts_of_right_shaders_verify() {
    let sandbox = Sandbox::new();
    if !sandbox.has("wgpu") {
        return;
    }
    let product = "alias Out = array<f32>; struct Sizes { m: u32, n: u32, k: u32 }
        @group(0) @binding(2) var<uniform> sizes: Sizes;";
    let shaders = [
        ("matrices", "alias Out = array<mat3x3f>;", "y[i] = mat3x3f(vec3f(x[i]), vec3f(1), vec3f(2));"),
        (
            "structs",
            "struct Hit { id: u32, at: vec3f, flags: vec2u } struct Out { count: u32, hits: array<Hit> }",
            "y.count = 1; y.hits[i] = Hit(i, vec3f(x[i]), vec2u(i));",
        ),
        (
            "product",
            product,
            "if i >= sizes.m * sizes.n { return; } var sum = 0.0;
             for (var k = 0u; k < sizes.k; k++) { sum += x[i / sizes.n * sizes.k + k] * x[k * sizes.n + i % sizes.n]; }
             y[i] = sum;",
        ),
        (
            "pairs",
            "alias Out = array<f32>;",
            "var sum = 0.0; for (var k = 0u; k < arrayLength(&x); k++) { sum += x[k] * x[i]; } y[i] = sum;",
        ),
    ];
    for (name, declarations, body) in shaders {
        sandbox.write(&format!("{name}.wgsl"), shader(declarations, body));
        sandbox.run(&format!("init {name}.wgsl")).expect(0);
    }
    for targets in ["matrices structs --set n=128", "product pairs"] {
        let result = sandbox.json(&format!("verify {targets} {BRIEFLY} --timeout 30s"), 0);
        for name in targets.split(' ').take(2) {
            assert_eq!(case(&result, name)["status"], "verified");
        }
    }
}

#[test]
fn only_padding_goes_unchecked() {
    let sandbox = Sandbox::new();
    if !sandbox.has("wgpu") {
        return;
    }
    let workload =
        "name = 'points'\nkind = 'kernel'\nwgsl = 'points.wgsl'\nentry = 'main'\nthreads = 64
        [[buffer]]\nname = 'x'\ndtype = 'f32'\nlen = 64\nfill = 'ones'
        [[buffer]]\nname = 'y'\ndtype = 'f32'\nlen = 256\noutput = true\nexpect = 'y.npy'";
    sandbox.write("points.toml", workload);
    for (dtype, body, words) in [
        (DType::F32, "y[i] = x[i] * vec3f(1, 2, 3);", ""),
        (DType::F64, "y[i] = x[i] * vec3f(1, 2, 3);", ""),
        (DType::F32, "y[i] = x[i] * vec3f(1, 2, 4);", "64 of 256"),
        (DType::F32, "y[i].x = x[i]; y[i].y = 2;", "never written"),
    ] {
        let values = [1.0, 2.0, 3.0, 99.0].repeat(64);
        let answer = Tensor::from_values(TensorSpec::new("", dtype, [256]), values);
        tensor_file::write_npy(&sandbox.project.join("y.npy"), answer.view()).unwrap();
        sandbox.write("points.wgsl", shader("alias Out = array<vec3f>;", body));
        let result = sandbox.json(
            &format!("verify points.toml {BRIEFLY}"),
            (!words.is_empty()).into(),
        );
        assert_mentions(text(&case(&result, "points")["reason"]), &[words]);
    }
}

#[test]
fn subgroups_may_be_enabled_in_any_spelling() {
    let sandbox = Sandbox::new();
    for (directives, code) in [
        ("enable subgroups;", 0),
        ("/* é */ enable\n subgroups , ; // both\nenable f16;", 0),
        ("enable subgroups, f16;", 0),
        ("enable f16, subgroups;", 0),
        ("enable subgroups, nonsense;", 1),
    ] {
        let declarations = format!("{directives} alias Out = array<f32>;");
        sandbox.write(
            "sum.wgsl",
            shader(&declarations, "y[i] = subgroupAdd(x[i]);"),
        );
        sandbox.run("verify sum.wgsl").expect(code);
    }
}
