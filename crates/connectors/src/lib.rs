//! The clients of outside systems. They know nothing of runs, rules or trust: the host gives each an address that it
//! may use, and repeats what fails for a passing reason.

mod address;
mod server;
mod trouble;
pub mod web;

use std::sync::Arc;

use flowloom_model::remote::System;
use flowloom_model::{Result, bail};

pub use address::Address;
pub use server::{Column, Leave, Probe, RemoteTable, Server, Shape};
pub use trouble::{Attempt, Trouble};

/// It uses no network. It refuses an address that is wrong, and asks for all that it needs besides the hosts.
pub fn server(system: System, address: &Address, leave: &dyn Leave) -> Result<Arc<dyn Server>> {
    let _ = (address, leave);
    match system {
        left_out => bail!("this build of Flowloom leaves out {}", left_out.title()),
    }
}
