//! The probes from their workload files, checked against the reference on real engines.

use benchlab_cpu::Cpu;
use benchlab_engine::Engine;
use benchlab_measure::check::Answers;
use benchlab_measure::plan::Job;
use benchlab_measure::{Trial, telemetry};
use benchlab_record::{Evidence, metric, skip};
use benchlab_suite::{Catalog, Request, Suite};
use benchlab_wgpu::Wgpu;

const SMALL: [&str; 3] = ["mebibytes=1", "gigaflop=1", "direction=upload,download"];

#[test]
fn every_probe_is_right_on_the_processor() {
    check_on(&Cpu);
}

#[test]
fn every_probe_is_right_on_wgpu() {
    if Wgpu::new().devices().is_err() {
        return skip::missing("a Vulkan, Metal or DX12 adapter; Mesa's lavapipe will do");
    }
    check_on(&Wgpu::new());
}

#[test]
fn amounts_follow_the_axes() {
    let amount = |target, setting| jobs(target, &[setting]).unwrap().remove(0).recipe.amount;
    let is_near = |found: Option<f64>, asked: f64| (0.98..1.02).contains(&(found.unwrap() / asked));
    let mebibyte = f64::from(1 << 20);
    assert!(is_near(
        amount("probe-arithmetic", "gigaflop=3").operations,
        3e9
    ));
    assert!(is_near(
        amount("probe-memory", "mebibytes=64").bytes,
        2.0 * 64.0 * mebibyte
    ));
    assert!(is_near(
        amount("probe-transfer", "mebibytes=8").transferred,
        8.0 * mebibyte
    ));
}

#[test]
fn a_size_past_the_limit_is_refused() {
    let error = jobs("probe-memory", &["mebibytes=9000000000000000000"]).unwrap_err();
    assert!(
        format!("{error:#}").contains("the limit is 4095"),
        "{error:#}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn peak_memory_holds_a_table_that_was_freed_again() {
    let job = jobs("probe-memory", &["mebibytes=96"]).unwrap().remove(0);
    let device = Cpu.devices().unwrap().remove(0);
    let baseline = telemetry::memory_before(&device, std::process::id(), true);
    let mut call = || Cpu.load(&job.recipe.task, &device, "".as_ref())?.run(0);
    let found = telemetry::resources(baseline, &mut call, &mut Evidence::default()).unwrap();
    let peak = found.iter().find(|one| one.metric == metric::PEAK_MEMORY);
    assert!(peak.unwrap().samples[0] > f64::from(96 << 20));
}

fn check_on(engine: &dyn Engine) {
    let (cache, device) = (
        tempfile::tempdir().unwrap(),
        engine.devices().unwrap().remove(0),
    );
    let jobs = jobs("probe-*", &SMALL).unwrap();
    assert_eq!(jobs.len(), 5);
    for job in &jobs {
        let answers = Answers::for_job(job, &[]).unwrap();
        let trial = Trial::load(job, engine, &device, cache.path(), answers);
        trial.unwrap().check_every_set(&job.point()).unwrap();
    }
}

fn jobs(target: &str, settings: &[&str]) -> anyhow::Result<Vec<Job>> {
    let workloads = Catalog::built_in()?.select(&[target.into()], Suite::Default, "".as_ref())?;
    let settings = settings.iter().map(|text| text.parse().unwrap()).collect();
    Request {
        settings,
        ..Request::default()
    }
    .jobs(&workloads)
}
