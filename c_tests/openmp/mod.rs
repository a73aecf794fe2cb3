//! Programs for libgomp, on Keel. The steps of a script are in `loader.c`, `teams.c` and `steps.h`.

mod binding;
mod comparison;
mod copies;
mod process;
mod recipes;
mod refusals;
mod reports;
mod scripts;
mod settings;
mod teams;
