//! LinUCB against plain f64, and the stopwatch and the cache on that small program.

use std::collections::BTreeSet;
use std::fs;

use benchlab_datasets::linucb::trained;
use benchlab_engine::linucb::{FEATURES, LinUcb};
use benchlab_engine::{CacheState, DeviceKind, Engine, POISON, Precision, Tensor};

use crate::calls::{assert_close, assert_mentions, call, inputs, refusal, values, with_option};
use crate::simulator::host;

fn check(work: &LinUcb, features: &Tensor, outputs: &[Tensor]) {
    let dot = |row: &[f32], state: &[f64]| -> f64 {
        row.iter().zip(state).map(|(&a, b)| f64::from(a) * b).sum()
    };
    let mut scores = Vec::new();
    for (state, action) in values(features).chunks(FEATURES).zip(values(&outputs[0])) {
        let estimates = work.weights.iter().map(|row| dot(row, state));
        let best = estimates.fold(f64::MIN, f64::max);
        assert!(action >= 0.0 && best - dot(&work.weights[action as usize], state) < 1e-5);
        let terms = work.inverse.iter().zip(state);
        let variance: f64 = terms.map(|(row, x)| x * dot(row, state)).sum();
        scores.push(best + f64::from(work.alpha) * variance.max(0.0).sqrt());
    }
    assert_close("scores", &values(&outputs[1]), &scores, 1e-5);
}

#[test]
fn answers_are_right_when_mapped_copied_and_sent_in_pieces() {
    let Some(host) = host() else { return };
    for (states, device) in [(1, 0), (2047, 0), (33_001, 1), (262_147, 1)] {
        let mut work = trained(states, 5);
        // Training keeps the matrix symmetric, which the kernel must not rely on.
        work.inverse[1][6] += 0.01;
        let task = work.clone().into_task();
        let mut instance = host.load(&task, device).unwrap();
        for set in 0..2 {
            let features = inputs(&task, set as u64);
            check(
                &work,
                &features[0],
                &call(&mut *instance, set, &features).unwrap(),
            );
        }
    }
}

#[test]
fn the_lowest_action_wins_a_tie() {
    let Some(host) = host() else { return };
    let mut work = trained(500, 5);
    work.weights.copy_within(..20, 20);
    let task = work.into_task();
    let outputs = call(&mut *host.load(&task, 0).unwrap(), 0, &inputs(&task, 1)).unwrap();
    let highest = values(&outputs[0]).into_iter().fold(0.0, f64::max);
    assert!((10.0..20.0).contains(&highest));
}

#[test]
fn every_launch_setting_gives_the_same_bytes() {
    let Some(host) = host() else { return };
    let work = trained(4099, 5);
    // For one multiprocessor these are many states, which threads take several at a time.
    let task = with_option(work.clone().into_task(), "multiprocessors", 1);
    let (features, mut kernels) = (inputs(&task, 1), BTreeSet::new());
    let mut answer = |name, value: &str| {
        let mut instance = host.load(&with_option(task.clone(), name, value), 0)?;
        kernels.insert(instance.facts().details["entry-points"].clone());
        call(&mut *instance, 0, &features)
    };
    let first = answer("variant", "0").unwrap();
    check(&work, &features[0], &first);
    for variant in ["1", "2", "3", "search"] {
        assert_eq!(answer("variant", variant).unwrap(), first);
    }
    for size in ["1", "100", "1024"] {
        assert_eq!(answer("workgroup-size", size).unwrap(), first);
    }
    assert_mentions(
        &refusal(answer("workgroup-size", "1025")),
        &["Unsupported", "1024"],
    );
    assert_mentions(
        &refusal(answer("workgroup-size", "0")),
        &["Invalid", "workgroup-size"],
    );
    assert_mentions(&refusal(answer("tiles", "3")), &["Unsupported", "`tiles`"]);
    assert_mentions(
        &refusal(answer("multiprocessors", "0")),
        &["Invalid", "multiprocessors"],
    );
    let each = [1, 2, 4].map(|states| format!("select_actions<{states}>"));
    assert_eq!(kernels, each.into());
}

#[test]
fn what_cannot_run_is_unsupported() {
    let Some(host) = host() else { return };
    let mut halved = trained(8, 5).into_task();
    halved.precision = Precision::F16;
    assert_mentions(&refusal(host.load(&halved, 0)), &["Unsupported", "f16"]);
    let endless = trained(1 << 40, 5).into_task();
    assert_mentions(&refusal(host.load(&endless, 0)), &["Unsupported", "states"]);
    if host.is_simulated() {
        let huge = trained(1 << 26, 5).into_task();
        assert_mentions(
            &refusal(host.load(&huge, 0)),
            &["Unsupported", "2147483648 bytes"],
        );
    }
}

#[test]
fn poison_shows_until_the_next_call_and_memory_is_counted() {
    let Some(host) = host() else { return };
    let task = trained(2048, 5).into_task();
    let mut instance = host.load(&task, 0).unwrap();
    call(&mut *instance, 0, &inputs(&task, 1)).unwrap();
    instance.poison().unwrap();
    for output in instance.outputs().unwrap() {
        assert!(output.bytes.iter().all(|&byte| byte == POISON));
    }
    // Features on the device and in two sets on the host; both outputs on each side.
    assert_eq!(instance.facts().buffer_bytes, Some(2048 * (3 * 32 + 2 * 8)));
}

#[test]
fn device_times_cover_the_kernel_and_nothing_else() {
    let Some(host) = host() else { return };
    let task = trained(300, 5).into_task();
    let mut instance = host.load(&task, 0).unwrap();
    call(&mut *instance, 1, &inputs(&task, 1)).unwrap();
    // The simulator's clock is scripted: these for a kernel, and a million for a fill or a copy.
    for (cache, scripted) in [(CacheState::Flushed, 300.0), (CacheState::Hot, 100.0)] {
        let times = instance.device_times(7, cache).unwrap();
        assert_eq!(times.len(), 7);
        if host.is_simulated() {
            assert_close("times", &times, &[scripted; 7], 1e-5);
        }
    }
    assert_ne!(instance.facts().details["launches-in-a-reading"], "1");
}

#[test]
fn the_simulator_is_never_a_gpu() {
    let Some(host) = host() else { return };
    for device in host.engine.devices().unwrap() {
        assert_eq!(
            device.name.starts_with("Simulated"),
            device.kind != DeviceKind::Gpu
        );
    }
}

#[test]
fn the_cache_is_reused_and_mended() {
    let Some(host) = host() else { return };
    let cache = tempfile::tempdir().unwrap();
    let work = trained(100, 5);
    let task = with_option(work.clone().into_task(), "variant", "search");
    let run = || {
        let mut instance = host
            .engine
            .load(&task, &host.device(0), cache.path())
            .unwrap();
        let features = inputs(&task, 1);
        check(
            &work,
            &features[0],
            &call(&mut *instance, 0, &features).unwrap(),
        );
        let files = fs::read_dir(cache.path())
            .unwrap()
            .map(|file| file.unwrap().path());
        let dated = files.map(|path| (fs::metadata(&path).unwrap().modified().unwrap(), path));
        dated.collect::<BTreeSet<_>>()
    };
    let first = run();
    assert_eq!(
        first.len(),
        3,
        "the kernel, the stream's hold, and the choice"
    );
    assert_eq!(run(), first);
    for (_, path) in &first {
        let bytes = fs::read(path).unwrap();
        fs::write(path, &bytes[..bytes.len() - 9]).unwrap();
    }
    assert!(run().is_disjoint(&first));
}
