//! Padding in a kernel's outputs may hold anything, so it reads as zeros, in answers and outputs alike.

use benchlab_engine::kernel::Buffer;
use benchlab_engine::{
    CacheState, Facts, Instance, Result, SelfTimed, Step, Task, Tensor, TensorView, Work,
};
use serde::{Deserialize, Serialize};

/// The outputs that have any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Padding(Vec<Buffer>);

struct Cleared {
    instance: Box<dyn Instance>,
    padding: Padding,
    outputs: Vec<Tensor>,
}

impl Padding {
    pub(crate) fn of(task: &Task) -> Self {
        let Work::Kernel(kernel) = &task.work else {
            return Self::default();
        };
        let padded = kernel.outputs().filter(|buffer| !buffer.padding.is_empty());
        Self(padded.cloned().collect())
    }

    pub(crate) fn clear(&self, tensor: &mut Tensor) {
        let Some(Buffer { spec, padding, .. }) = self
            .0
            .iter()
            .find(|buffer| buffer.spec.name == tensor.spec.name)
        else {
            return;
        };
        if spec.dtype == tensor.spec.dtype {
            return padding.iter().for_each(|gap| gap.clear(&mut tensor.bytes));
        }
        // An answer may be of a wider type than the buffer, as NumPy's f64 is.
        let mut kept = vec![1; spec.byte_len()];
        padding.iter().for_each(|gap| gap.clear(&mut kept));
        let elements = tensor.bytes.chunks_mut(tensor.spec.dtype.size());
        for (element, kept) in elements.zip(kept.chunks(spec.dtype.size())) {
            if !kept.contains(&1) {
                element.fill(0);
            }
        }
    }

    /// The same instance, whose outputs are cleared as they are read, off the clock.
    pub(crate) fn cleared_in(self, instance: Box<dyn Instance>) -> Box<dyn Instance> {
        if self.0.is_empty() {
            return instance;
        }
        Box::new(Cleared {
            instance,
            padding: self,
            outputs: Vec::new(),
        })
    }
}

impl Instance for Cleared {
    fn outputs(&mut self) -> Result<Vec<TensorView<'_>>> {
        self.outputs = self
            .instance
            .outputs()?
            .into_iter()
            .map(TensorView::to_tensor)
            .collect();
        self.outputs
            .iter_mut()
            .for_each(|output| self.padding.clear(output));
        Ok(self.outputs.iter().map(Tensor::view).collect())
    }

    fn input_mut(&mut self, set: usize, index: usize) -> &mut [u8] {
        self.instance.input_mut(set, index)
    }

    fn poison(&mut self) -> Result<()> {
        self.instance.poison()
    }

    fn reset(&mut self) -> Result<()> {
        self.instance.reset()
    }

    fn run(&mut self, set: usize) -> Result<()> {
        self.instance.run(set)
    }

    fn self_timed(&mut self) -> Option<&mut dyn SelfTimed> {
        self.instance.self_timed()
    }

    fn device_times(&mut self, calls: usize, cache: CacheState) -> Result<Vec<f64>> {
        self.instance.device_times(calls, cache)
    }

    fn facts(&mut self) -> Facts {
        self.instance.facts()
    }

    fn profile(&mut self) -> Result<Vec<Step>> {
        self.instance.profile()
    }
}
