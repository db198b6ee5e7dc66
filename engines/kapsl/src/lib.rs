//! The Kapsl socket protocol, and the engine that is its client.

mod client;
mod engine;
mod model_client;
pub mod transport;
pub mod wire;

pub use client::Client;
pub use engine::Kapsl;
pub use model_client::ModelClient;
