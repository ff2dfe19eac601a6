//! The pieces of state that the pipeline's threads share with the server: the scene, health and statistics.

pub mod health;
pub mod liveness;
pub mod movement;
pub mod scene;
pub mod stats;
pub mod trial;
pub mod views;
