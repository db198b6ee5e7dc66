//! Loading a task, calling it on seeded inputs and comparing what comes back.

use benchlab_datasets::fill::Fill;
use benchlab_engine::{Device, DeviceKind, Engine, Instance, Result, Task, Tensor};
use benchlab_record::skip;

use crate::simulator::Host;

impl Host {
    /// The simulator has three unlike devices; a real host may have only one.
    pub(crate) fn device(&self, index: usize) -> Device {
        let devices = self.engine.devices().unwrap();
        devices[index % devices.len()].clone()
    }

    pub(crate) fn is_simulated(&self) -> bool {
        self.device(0).kind == DeviceKind::Software
    }

    pub(crate) fn runs_slow_cases(&self) -> bool {
        skip::runs_slow_cases(!self.is_simulated())
    }

    pub(crate) fn load(&self, task: &Task, device: usize) -> Result<Box<dyn Instance>> {
        self.engine.load(task, &self.device(device), &self.cache)
    }
}

pub(crate) fn with_option(mut task: Task, name: &str, value: impl ToString) -> Task {
    task.options.insert(name.to_owned(), value.to_string());
    task
}

pub(crate) fn inputs(task: &Task, seed: u64) -> Vec<Tensor> {
    let fill = Fill::Uniform {
        low: -1.0,
        high: 1.0,
    };
    let specs = task.inputs.iter().zip(seed * 100..);
    specs
        .map(|(spec, seed)| fill.tensor(spec.clone(), seed))
        .collect()
}

pub(crate) fn call(
    instance: &mut dyn Instance,
    set: usize,
    inputs: &[Tensor],
) -> Result<Vec<Tensor>> {
    for (index, input) in inputs.iter().enumerate() {
        instance.input_mut(set, index).copy_from_slice(&input.bytes);
    }
    instance.poison()?;
    instance.run(set)?;
    let outputs = instance.outputs()?;
    Ok(outputs.into_iter().map(|view| view.to_tensor()).collect())
}

pub(crate) fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.view().values().collect()
}

/// Each element may be off by `share` of its own size and of the whole's root mean square.
#[track_caller]
pub(crate) fn assert_close(label: &str, found: &[f64], expected: &[f64], share: f64) {
    assert_eq!(found.len(), expected.len(), "{label}");
    let squares: f64 = expected.iter().map(|value| value * value).sum();
    let scale = (squares / expected.len() as f64).sqrt();
    assert!(scale > 0.0, "{label}: zeros would pass");
    let mut worst = 0f64;
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let error = (found - expected).abs() / (expected.abs() + scale);
        assert!(
            error <= share,
            "{label}: element {index} is {found}, not {expected}"
        );
        worst = worst.max(error);
    }
    println!("{label}: off by at most {worst:.1e}, of {share:.0e} allowed");
}

#[track_caller]
pub(crate) fn refusal<T>(result: Result<T>) -> String {
    match result {
        Ok(_) => panic!("it was not refused"),
        Err(error) => format!("{error:?}"),
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}
