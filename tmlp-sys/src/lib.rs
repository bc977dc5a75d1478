//! The C ABI of tmlp: pointer checks and a panic guard around the `tmlp` crate, and no logic.
//!
//! Every exported function has the same safety contract, which the header's preamble states: each pointer is NULL or
//! valid for what its type and count say, and a handle is not freed or changed while another call uses it.
#![allow(non_camel_case_types)]

mod ffi;
mod guard;

// The header lists the public modules in this order. The blank lines keep rustfmt from sorting them.
pub mod error;

pub mod ids;

pub mod options;

pub mod features;

pub mod catalog;

pub mod dataset;

pub mod graph;

pub mod model;

pub mod update;

pub mod filter;

pub mod rules;

pub mod query;

pub mod result;

pub mod eval;

use std::ffi::c_char;
use tmlp::kernels::reserve;

/// It is this library's alone: the host's own allocations never pass through it.
#[global_allocator]
static ALLOCATOR: reserve::Allocator = reserve::Allocator;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// 1 in libtmlp, and 0 in libtmlp_serve.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_can_train() -> i32 {
    cfg!(feature = "train").into()
}
