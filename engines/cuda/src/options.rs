//! The task options that this engine knows.

use benchlab_engine::{EngineError, Result, Task, Work};

use crate::Target;
use crate::schedule::Order;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    /// LinUCB's threads in a block.
    pub(crate) workgroup_size: Option<u32>,
    /// By default, a search on a GPU and the first variant elsewhere.
    pub(crate) variant: Option<Selection>,
    /// By default, the one that the search finds fastest.
    pub(crate) launch_order: Option<Order>,
    /// Replaces the device's own count when kernels are chosen.
    multiprocessors: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    Search,
    /// This variant of every launch, counting round again where a launch has fewer.
    Fixed(usize),
}

impl Options {
    pub(crate) fn read(task: &Task) -> Result<Self> {
        let mut options = Self::default();
        for (name, value) in &task.options {
            let invalid = |expected: &str| {
                EngineError::invalid(format!("the option {name} is `{value}`; give {expected}"))
            };
            match name.as_str() {
                "workgroup-size" if matches!(task.work, Work::LinUcb(_)) => {
                    let size = value.parse().ok().filter(|&size| size > 0);
                    options.workgroup_size = Some(size.ok_or_else(|| invalid("a count from 1"))?);
                }
                "variant" if value == "search" => options.variant = Some(Selection::Search),
                "variant" => {
                    let index = value.parse().map_err(|_| invalid("`search` or a number"))?;
                    options.variant = Some(Selection::Fixed(index));
                }
                "launch-order" if matches!(task.work, Work::Onnx(_)) => {
                    let order = serde_json::from_value(value.as_str().into());
                    let orders = "`branches`, `early-branches` or `early-chain`";
                    options.launch_order = Some(order.map_err(|_| invalid(orders))?);
                }
                "multiprocessors" if matches!(task.work, Work::Onnx(_) | Work::LinUcb(_)) => {
                    let count = value.parse().ok().filter(|&count| count > 0);
                    options.multiprocessors =
                        Some(count.ok_or_else(|| invalid("a count from 1 to 65535"))?);
                }
                _ => {
                    return Err(EngineError::unsupported(format!(
                        "cuda has no option `{name}` here; it knows `variant`, for networks \
                         `launch-order`, for LinUCB `workgroup-size`, and for both `multiprocessors`"
                    )));
                }
            }
        }
        Ok(options)
    }

    /// The device that kernels are chosen for.
    pub(crate) fn applied_to(self, mut target: Target) -> Target {
        if let Some(count) = self.multiprocessors {
            target.multiprocessors = count.into();
        }
        target
    }
}
