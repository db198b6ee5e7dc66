// The kernel that nvbench times, for wgpu's clock.

@group(0) @binding(0) var<storage, read> x: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4<f32>>;
@group(0) @binding(2) var<uniform> n: u32;

// With 256, the largest size would need one workgroup more than a grid may have.
@compute @workgroup_size(512)
fn scale(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < n {
        y[id.x] = 2.0 * x[id.x];
    }
}
