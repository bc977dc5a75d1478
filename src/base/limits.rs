//! Sizes past which input is refused. All sit far above real use.

/// Bytes in a user or item id.
pub const ID_BYTES: usize = 1024;
/// Bytes in one row of a text table.
pub const LINE_BYTES: usize = 1 << 20;
/// Users in a dataset, and items in a dataset or model.
pub const ROWS: usize = 1_000_000_000;
/// Interactions in a dataset.
pub const INTERACTIONS: usize = 2_000_000_000;
/// Numbers in a feature row or a served vector.
pub const WIDTH: usize = 32_768;
/// Modalities in a dataset.
pub const MODALITIES: usize = 16;
/// Entries in one item's neighbour list.
pub const NEIGHBORS: usize = 1000;
/// A query's N plus its offset.
pub const HITS: usize = 10_000_000;
/// The Euclidean length of a served or query vector. The product of two such lengths, 1e36, still fits in an f32.
pub const NORM: f64 = 1e18;
/// Kinds of event, such as view and purchase, in one dataset.
pub const EVENT_KINDS: usize = 255;
/// Columns in a catalog.
pub const COLUMNS: usize = 1000;
/// Conditions, caps and boosts in one set of rules, together.
pub const RULES: usize = 1000;
