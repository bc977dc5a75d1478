//! The product, as its users meet it. It is one program, so that it links once.

mod clients;
mod command;
mod common;
mod faults;
mod format;
mod graph;
mod hostile;
mod input;
mod methods;
mod serving;
mod training;
