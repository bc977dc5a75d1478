//! Input past a limit is refused as soon as it is seen, before it can fill the memory.

use crate::common::*;
use std::{fs, path::Path};
use tempfile::TempDir;
use tmlp::Features;

/// Far less than any of these inputs would need, so a command that takes one in whole fails in another way.
const MEMORY_CAP_KIB: usize = 400_000;

#[track_caller]
fn assert_exits_under_cap(folder: &Path, command: &str, code: i32, words: &str) {
    // Thread stacks count against the cap, so their number must not depend on the machine.
    let script = format!("ulimit -d {MEMORY_CAP_KIB}; {command} --set threads=2");
    assert_exits(folder, &script, code, words);
}

#[track_caller]
fn assert_refused(command: &str, words: &str) {
    let folder = tempfile::tempdir().unwrap();
    assert_exits_under_cap(folder.path(), command, 2, words);
}

/// Trains on the table that the script `producer` prints.
#[track_caller]
fn assert_table_refused(producer: &str, words: &str) {
    assert_refused(&format!("tmlp train --out model --interactions <({producer})"), words);
}

const PRUNE: &str = "tmlp prune --out graph --features text=huge.npy";

/// Holds `huge.npy`, which is only a header that claims this shape.
fn folder_with_npy(rows: u64, width: u64) -> TempDir {
    let description = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {width}), }}");
    // Padded so that the data would start at byte 128, as NumPy does it.
    let header = format!("{description:117}\n");
    let mut bytes = b"\x93NUMPY\x01\x00".to_vec();
    bytes.extend((header.len() as u16).to_le_bytes());
    bytes.extend(header.as_bytes());

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("huge.npy"), bytes).unwrap();
    folder
}

#[test]
fn an_endless_row_is_refused() {
    let endless_row = "echo user,item; echo 1,2; tr '\\0' x </dev/zero";
    assert_table_refused(endless_row, "line 3: the row is longer than 1048576 bytes");
}

#[test]
fn a_quote_that_never_closes_is_refused() {
    let endless_quote = "echo user,item; echo '1,\"'; yes 2,3";
    assert_table_refused(endless_quote, "line 2: the row is longer");
}

#[test]
fn too_long_an_id_is_refused() {
    let long_id = "printf '1,%01025d\\n' 1";
    assert_table_refused(long_id, "line 1: item: an id is 1025 bytes long; the limit is 1024");
}

#[test]
fn too_large_a_shop_is_refused() {
    assert_refused("tmlp synth --out shop --users 2000000000", "past the limits");
}

#[test]
fn too_many_hits_are_refused() {
    assert_refused("tmlp topn $ROOT/tests/data/model-v1.tmlp --user 1 -n 10000001", "the limit is 10000000");
}

#[test]
fn too_wide_an_array_is_refused() {
    let folder = folder_with_npy(5, 32_769);
    assert_exits_under_cap(folder.path(), PRUNE, 2, "the limit is 32768");
}

#[test]
fn too_long_an_array_is_refused() {
    let folder = folder_with_npy(1_000_000_001, 2);
    assert_exits_under_cap(folder.path(), PRUNE, 2, "the limit is 1000000000");
}

#[test]
fn an_array_within_the_limits_but_past_the_memory_is_an_error() {
    let folder = folder_with_npy(9_000_000, 768);
    assert_exits_under_cap(folder.path(), PRUNE, 1, "could not allocate 27.6 GB");
}

/// The megabytes that training says it will take.
fn estimate(features: Vec<Features>, pairs: &str) -> f64 {
    let refusal = try_train(&dataset_of(shop_pairs(), features), &format!("memory_gb=0.001 {pairs}")).unwrap_err();
    let (_, from_size) = refusal.message().split_once("needs about ").unwrap();
    let (size, unit) = from_size.split_once(' ').unwrap();
    size.parse::<f64>().unwrap() * if unit.starts_with("GB") { 1000.0 } else { 1.0 }
}

#[test]
fn the_memory_estimate_grows_with_all_that_takes_memory() {
    let usual = || shop_features(0..SHOP_ITEMS, |row| row);
    let wide = Features::new("text", None, noise(SHOP_ITEMS as usize, 8000, "wide")).unwrap();
    let base = estimate(usual(), "");

    assert!(estimate(vec![wide], "") > 2.0 * base);
    assert!(estimate(usual(), "negatives=50000") > 2.0 * base);
    assert!(estimate(usual(), "hops=3") > 1.2 * base);
    assert!(estimate(usual(), "neighbors=400") > 2.0 * base);
    assert!(estimate(usual(), "neighbors=400 keep=800") > 1.2 * estimate(usual(), "neighbors=400"));
}
