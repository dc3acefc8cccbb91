//! Tests of the real binary.

mod activities;
mod add;
mod calls;
mod commands;
mod crash;
mod decisions;
mod definitions;
mod harness;
mod http;
mod http_service;
mod kills;
mod predictive;
mod retries;
mod rule_calls;
mod runs;
mod runs_data_sets;
mod runs_support;
mod served;
mod server;
mod streams;
mod targets;
mod text;
mod trust;
mod versions;
