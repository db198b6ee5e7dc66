//! Seeded generators, pinned downloads and tensor files.

pub mod cache;
pub mod downloads;
pub mod fill;
pub mod gguf;
pub mod hash;
pub mod linucb;
pub mod networks;
pub mod nudge;
pub mod runtimes;
pub mod tensor_file;
