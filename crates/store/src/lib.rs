mod atomic;
pub mod database;
pub mod project;
pub mod target;

pub use atomic::write_atomically;
