//! Tests of the real binary.

mod add;
mod commands;
mod definitions;
mod crash;
mod harness;
mod predictive;
mod runs;
mod runs_data_sets;
mod runs_support;
mod trust;
mod server;
