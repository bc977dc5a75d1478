//! The product, as its users meet it. It is one program, so that it links once.
//!
//! The Makefile picks tests by name. One that needs libtorch is behind the feature `torch` and has `torch` in its
//! name; one that needs a GPU is also ignored, and has `cuda` in its name.

mod catalog;
mod clients;
mod command;
mod common;
mod device;
mod effects;
mod exactness;
mod exports;
mod faults;
mod feedback;
mod folder;
mod format;
mod graph;
mod hostile;
mod input;
mod item_exports;
mod limits;
mod logs;
mod methods;
mod nightly;
mod options;
mod output;
mod products;
mod random_rules;
mod reading;
mod rules;
mod serving;
mod time;
mod training;
mod unsold;
mod updates;
