//! Tests of the real binary.

mod add;
mod calls;
mod commands;
mod crash;
mod definitions;
mod harness;
mod predictive;
mod runs;
mod runs_data_sets;
mod runs_support;
mod served;
mod server;
mod streams;
mod trust;
