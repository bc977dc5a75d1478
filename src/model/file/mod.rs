//! The model file. docs/model-file.md lists its arrays.

mod catalog;
mod load;
mod manifest;
mod save;
mod updates;
mod vectors;
