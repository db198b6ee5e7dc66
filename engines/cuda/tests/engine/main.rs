//! The engine from outside: compiled by the real NVRTC, and run on a GPU or on the simulator.

mod calls;
mod compiling;
mod kernels;
mod linucb;
mod machine_code;
mod models;
mod networks;
mod simulator;
