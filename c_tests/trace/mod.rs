//! Runs the programs in `scenarios.cc` under `KEEL_TRACE`, and reads the files that they leave.

mod contents;
mod files;
mod folder;
mod parsed;
