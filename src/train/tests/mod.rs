//! Each backend against the definitions and against PyTorch, and the two backends against each other.
//!
//! A check that any backend can take is written once. It is run on the fused backend where it is defined, and on
//! libtorch in `torch.rs`.

mod gradients;
mod optimizer;
mod problems;
mod reference;
mod sampling;
mod ten_steps;
#[cfg(feature = "torch")]
mod torch;
