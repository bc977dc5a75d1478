//! The file that models, checkpoints and neighbour lists are kept in: a header, a JSON manifest, then named arrays.
//!
//! Every byte is checked. docs/model-file.md describes the layout. It is not safetensors, which has no checksums and
//! no padding between arrays, and whose reader wants the whole file in memory.

mod layout;
mod read;
mod write;

pub use layout::Format;
pub use read::{Archive, Reader};
pub use write::Writer;
