//! The clients of outside systems. They know nothing of runs, rules or trust: the host gives each an address that it
//! may use, and repeats what fails for a passing reason.

mod address;
#[cfg(feature = "aws")]
pub mod aws;
#[cfg(feature = "elasticsearch")]
mod elasticsearch;
#[cfg(feature = "feed")]
mod feed;
mod follower;
#[cfg(feature = "hbase")]
mod hbase;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(any(feature = "elasticsearch", feature = "hbase"))]
mod keyed;
#[cfg(feature = "kinesis")]
mod kinesis;
pub mod messages;
pub mod objects;
#[cfg(feature = "postgres")]
mod postgres;
mod server;
mod stop;
mod trouble;
pub mod web;

use std::sync::Arc;

use flowloom_model::remote::System;
use flowloom_model::{Result, bail};

pub use address::Address;
pub use follower::{Arrivals, Beginning, Carried, Follower, Sharing};
pub use server::{Column, Permission, Probe, RemoteTable, Server, Shape, SharedTurn, Transaction, Whereabouts};
pub use stop::Stop;
pub use trouble::{Attempt, Trouble};

/// It uses no network. It refuses an address that is wrong, and asks for all that it needs besides the hosts.
pub fn server(system: System, address: &Address, permission: &dyn Permission) -> Result<Arc<dyn Server>> {
    match system {
        #[cfg(feature = "postgres")]
        System::Postgres => postgres::server(address, permission),
        #[cfg(feature = "kafka")]
        System::Kafka => Ok(Arc::new(kafka::Cluster::new(address, permission)?)),
        #[cfg(feature = "kinesis")]
        System::Kinesis => Ok(Arc::new(kinesis::Kinesis::new(address, permission)?)),
        #[cfg(feature = "feed")]
        System::Feed => Ok(Arc::new(feed::Feed::new(address, permission)?)),
        #[cfg(feature = "elasticsearch")]
        System::Elasticsearch => Ok(Arc::new(elasticsearch::Elasticsearch::new(address, permission)?)),
        #[cfg(feature = "hbase")]
        System::Hbase => Ok(Arc::new(hbase::Hbase::new(address, permission)?)),
        #[allow(unreachable_patterns, reason = "a build may leave features out")]
        left_out => bail!("this build of Flowloom leaves out {}", left_out.title()),
    }
}
