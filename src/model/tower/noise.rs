//! Dropout without a stored mask: whether a value is kept is a hash of the seed, the layer and the value's position.
//!
//! The backward pass and both training backends can therefore compute the same mask for themselves.

use crate::kernels::vectorized;

/// 2³² over the golden ratio, whose multiples spread consecutive layers' keys over the whole range.
const LAYER_STRIDE: u32 = 0x9e37_79b9;

/// The dropout of one training step, for a block of rows.
#[derive(Debug, Clone, Copy)]
pub struct Noise {
    pub seed: u32,
    /// Where the block starts among all items, so that the mask doesn't depend on how rows are cut into blocks.
    pub first_row: usize,
}

impl Noise {
    /// The multiplier of a common 32-bit xorshift-multiply hash. Times any `u32`, it fits in libtorch's `i64`.
    pub const MIXER: u32 = 0x045d_9f3b;

    /// What is added to the positions of a layer's values before they are hashed.
    pub fn key(self, layer_id: usize) -> u32 {
        self.seed.wrapping_add((layer_id as u32).wrapping_mul(LAYER_STRIDE))
    }

    /// A value is dropped if its hash is below this.
    pub fn cutoff(rate: f32) -> u32 {
        (f64::from(rate) * f64::from(u32::MAX)) as u32
    }

    /// Applies a layer's dropout to rows of `width`, or to their gradient.
    pub fn apply(self, layer_id: usize, rate: f32, values: &mut [f32], width: usize) {
        let first_position = (self.first_row * width) as u32;
        drop_out(values, self.key(layer_id).wrapping_add(first_position), rate);
    }
}

#[inline(always)]
fn mix(hash: u32) -> u32 {
    (hash ^ (hash >> 16)).wrapping_mul(Noise::MIXER)
}

vectorized! {
    fn drop_out(values: &mut [f32], first_key: u32, rate: f32) {
        let cutoff = Noise::cutoff(rate);
        let gain = 1.0 / (1.0 - rate);
        for (position, value) in values.iter_mut().enumerate() {
            let hash = mix(mix(first_key.wrapping_add(position as u32)));
            *value *= if hash >= cutoff { gain } else { 0.0 };
        }
    }
}
