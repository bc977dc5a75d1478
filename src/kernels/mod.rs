//! The inner loops. The only module of this crate with `unsafe`, apart from the CUDA loader.
#![allow(unsafe_code)]

mod dispatch;
pub mod float;
pub mod int8;
pub mod pages;
pub mod reserve;

pub use dispatch::Isa;
pub(crate) use dispatch::{Level, vectorized};
