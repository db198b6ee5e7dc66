//! The vendors' switches that have no interface but the environment.
//!
//! Changing the environment while another thread reads it is undefined behaviour on Unix, so a
//! worker is given these as it starts. A program that holds the engines itself gets them only
//! while it has one thread.

use std::env;

use benchlab_engine::{EngineError, Result};

pub(crate) type Variable = (&'static str, String);

/// ONNX Runtime reads the first as it loads, before its own switch can be reached. Without the
/// second, the WebGPU provider offers no device where the system shows no GPU, as in a container.
const DEFAULTS: [&str; 2] = [
    "ORT_DISABLE_TELEMETRY",
    "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER",
];

pub(crate) fn set_defaults() {
    for name in DEFAULTS {
        try_set(name, "1");
    }
}

/// Without these variables a task could run in the wrong precision, or on the wrong device.
pub(crate) fn require(variables: Vec<Variable>) -> Result<()> {
    let mut missing = Vec::new();
    for (name, value) in variables {
        if !try_set(name, &value) {
            missing.push(format!("{name}='{value}'"));
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    Err(EngineError::unavailable(
        "a program with several threads cannot change its environment",
        format!("start it with {}", missing.join(" ")),
    ))
}

/// Returns whether the variable now has this value.
fn try_set(name: &str, value: &str) -> bool {
    if env::var_os(name).is_some_and(|current| current == value) {
        return true;
    }
    let is_safe = cfg!(windows) || has_one_thread();
    if is_safe {
        // SAFETY: this is always safe on Windows. Elsewhere this thread is the only one, so no
        // other can read the environment meanwhile.
        unsafe { env::set_var(name, value) };
    }
    is_safe
}

#[cfg(not(target_os = "macos"))]
fn has_one_thread() -> bool {
    std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1)
}

#[cfg(target_os = "macos")]
fn has_one_thread() -> bool {
    unsafe extern "C" {
        /// Whether the process has ever started a thread.
        safe fn pthread_is_threaded_np() -> std::ffi::c_int;
    }
    pthread_is_threaded_np() == 0
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_environment_is_left_alone_while_another_thread_runs() {
        let name = "BENCHLAB_TEST_SWITCH";
        let second_thread = std::thread::spawn(move || require(vec![(name, "0".into())]));
        let error = second_thread.join().unwrap().unwrap_err().to_string();
        assert!(error.contains("BENCHLAB_TEST_SWITCH='0'"), "{error}");
        assert_eq!(env::var_os(name), None);
    }
}
