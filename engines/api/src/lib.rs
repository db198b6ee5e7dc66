//! Tensors, tasks and the traits that every engine implements.

mod artifact;
mod device;
mod engine;
mod error;
mod facts;
pub mod generate;
pub mod kernel;
pub mod linucb;
pub mod probe;
pub mod remote;
pub mod stream;
mod task;
mod tensor;

pub use artifact::{Artifact, Companion};
pub use device::{Device, DeviceKind};
pub use engine::{CacheState, Engine, Instance, POISON, SelfTimed};
pub use error::{EngineError, Result};
pub use facts::{Facts, Step};
pub use task::{Onnx, Precision, Task, Work, WorkKind};
pub use tensor::{AlignedBytes, DType, Tensor, TensorSpec, TensorView};
