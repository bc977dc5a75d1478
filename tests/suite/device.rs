//! Asking for a device or a backend that the build or the machine doesn't have.

use crate::common::*;
use tmlp::ErrorKind;

#[track_caller]
fn assert_train_and_prune_fail(pairs: &str, kind: ErrorKind, words: &str) {
    assert_fails(try_train(&DATASET, pairs), kind, words);
    assert_fails(tmlp::prune(&DATASET, &small(pairs)), kind, words);
}

#[test]
#[cfg(not(feature = "torch"))]
fn the_default_build_refuses_a_gpu_and_says_how_to_get_one() {
    assert_train_and_prune_fail("device=cuda", ErrorKind::Device, "make CUDA=1");
}

#[test]
#[cfg(not(feature = "torch"))]
fn the_default_build_refuses_the_other_backend_and_says_how_to_get_it() {
    assert_train_and_prune_fail("backend=torch", ErrorKind::Unsupported, "make CUDA=1");
}

#[test]
#[cfg(not(feature = "torch"))]
fn the_default_build_names_the_gpu_that_it_refuses() {
    assert_train_and_prune_fail("device=cuda:99", ErrorKind::Device, "cuda:99");
}

#[test]
#[cfg(feature = "torch")]
fn a_build_with_libtorch_names_a_gpu_that_is_not_there() {
    assert_train_and_prune_fail("device=cuda:99", ErrorKind::Device, "cuda:99");
}
