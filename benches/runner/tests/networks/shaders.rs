//! Every shader that the wgpu engine makes passes the gates for users' shaders, with no GPU.

use benchlab_engine::Task;
use benchlab_engine::kernel::Source;
use benchlab_engine::probe::{Probe, Program};
use benchlab_suite::kinds::kernel::shader::Shader;
use benchlab_wgpu::program::{Target, Tuning};

use crate::{edges, models, random};

#[test]
fn built_in_shaders_translate() {
    let linucb = benchlab_datasets::linucb::trained(2048, 0).into_task();
    assert_translates(&linucb, &Target::baseline());
    for program in [Program::Launch, Program::Memory, Program::Arithmetic] {
        assert_translates(&Probe::new(program, 1).into_task(), &Target::baseline());
    }
}

#[test]
fn network_shaders_translate() {
    let gpu = Target::baseline();
    let software = Target {
        tuning: Tuning::Software,
        ..Target::baseline()
    };
    for (_, example) in edges::products() {
        assert_translates(&example.task, &gpu);
    }
    for seed in 0..8 {
        let example = random::graph(seed);
        assert_translates(&example.task, &software);
        assert_translates(&example.halved().task, &gpu);
    }
    for name in ["mnist", "squeezenet", "resnet18"] {
        assert_translates(&models::generated(name, 64).task, &gpu);
    }
}

fn assert_translates(task: &Task, target: &Target) {
    let mut target = target.clone();
    target.limits.max_buffer_size = 1 << 30;
    target.limits.max_storage_buffer_binding_size = 1 << 30;
    for shader in benchlab_wgpu::program(task, &target).unwrap().shaders {
        let gate = Shader::new(Source::new(shader.name.clone(), shader.text));
        let report = gate.inspect(&shader.overrides, Some(&[&shader.entry]));
        let report = report.unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(report.translations.len(), 3);
        for (language, error) in &report.translations {
            assert_eq!(*error, None, "{} to {language}", shader.name);
        }
        let entry = &report.entry_points[0];
        assert!(entry.workgroup_bytes <= target.limits.max_compute_workgroup_storage_size);
        let invocations: u32 = entry.workgroup_size.iter().product();
        assert!(invocations <= target.limits.max_compute_invocations_per_workgroup);
    }
}
