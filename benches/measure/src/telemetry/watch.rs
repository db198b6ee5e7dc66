//! Whether the GPU was throttled or shared during a burst of samples.

use std::sync::Arc;

use benchlab_engine::Device;

use super::gpu::{self, Gpu};
use super::sharing;

/// Made once the task is loaded. With no NVIDIA GPU it costs nothing and sees nothing.
pub struct Watch {
    gpu: Option<Arc<dyn Gpu>>,
    was_disturbed: bool,
}

impl Watch {
    /// `pid` is the process that runs the task.
    pub fn new(device: &Device, pid: u32) -> Self {
        Self::on(gpu::find(device, pid).ok())
    }

    /// Whether the GPU is disturbed now or was at the last look: the two ends of the burst between.
    pub fn disturbed(&mut self) -> bool {
        let is_disturbed = self.gpu.as_deref().is_some_and(|gpu| {
            gpu.throttling().is_ok_and(|causes| !causes.is_empty())
                || sharing::neighbours(gpu, None).is_ok_and(|others| others.count > 0)
        });
        std::mem::replace(&mut self.was_disturbed, is_disturbed) || is_disturbed
    }

    fn on(gpu: Option<Arc<dyn Gpu>>) -> Self {
        let mut watch = Self {
            gpu,
            was_disturbed: false,
        };
        watch.disturbed();
        watch
    }
}

#[cfg(test)]
mod tests {
    use super::super::scripted::{Scripted, users};
    use super::*;

    #[test]
    fn a_burst_is_disturbed_if_either_of_its_ends_is() {
        let gpu = Arc::new(Scripted::default());
        let mut watch = Watch::on(Some(gpu.clone()));
        let mut after = |count: u32, throttling: &[&'static str]| {
            gpu.state().users = users((0..count).map(|id| (id, None)));
            gpu.state().throttling = throttling.to_vec();
            watch.disturbed()
        };
        assert!(!after(1, &[]));
        assert!(after(1, &["heat"]));
        assert!(after(1, &[]));
        assert!(!after(1, &[]));
        assert!(after(2, &[]));
    }
}
