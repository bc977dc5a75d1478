//! The towers' description, run by tch.

use super::ops;
use crate::{
    Result,
    base::settings::Activation,
    model::tower::{Encoder, Layer, Noise, Tower},
};
use tch::{Kind, Tensor};

/// Encodes all items. Dropout applies only with a seed.
pub fn encode(encoder: &Encoder, parameters: &Tensor, inputs: &[Tensor], dropout_seed: Option<u32>) -> Result<Tensor> {
    let noise = dropout_seed.map(|seed| Noise { seed, first_row: 0 });
    let mut outputs = Vec::new();
    for (tower, input) in encoder.towers.iter().zip(inputs) {
        outputs.push(run(tower, parameters, input, noise)?);
    }
    let joined = Tensor::f_cat(&outputs, 1)?;
    match &encoder.fuser {
        Some(fuser) => run(fuser, parameters, &joined, None),
        None => Ok(joined),
    }
}

fn run(tower: &Tower, parameters: &Tensor, input: &Tensor, noise: Option<Noise>) -> Result<Tensor> {
    let mut rows = input.shallow_clone();
    for (position, &layer) in tower.layers.iter().enumerate() {
        let (weight_range, bias_range) = layer.ranges().unwrap_or_default();
        rows = match layer {
            Layer::Linear { inputs, outputs, .. } => {
                let biases = ops::slice(parameters, &bias_range)?;
                let weights = ops::slice(parameters, &weight_range)?.f_view([inputs as i64, outputs as i64])?;
                biases.f_addmm(&rows, &weights)?
            }
            Layer::Norm { width, epsilon, .. } => {
                let gains = ops::slice(parameters, &weight_range)?;
                let biases = ops::slice(parameters, &bias_range)?;
                let use_cudnn = false;
                rows.f_layer_norm([width as i64], Some(gains), Some(biases), epsilon.into(), use_cudnn)?
            }
            Layer::Activation(Activation::Tanh) => rows.f_tanh()?,
            Layer::Activation(Activation::Sigmoid) => rows.f_sigmoid()?,
            Layer::Activation(Activation::Relu) => rows.f_relu()?,
            Layer::Activation(Activation::LeakyRelu) => rows.f_leaky_relu()?,
            Layer::Dropout(rate) => match noise {
                Some(noise) => drop_out(&rows, noise.key(tower.layer_id(position)), rate)?,
                None => rows,
            },
        };
    }
    Ok(rows)
}

/// [`Noise`]'s dropout. libtorch's own would draw from a generator that the whole process shares.
fn drop_out(rows: &Tensor, key: u32, rate: f32) -> Result<Tensor> {
    let positions = Tensor::f_arange(rows.numel() as i64, (Kind::Int64, rows.device()))?;
    let keys = wrap_to_u32(&positions.f_add_scalar(i64::from(key))?)?;
    let hashes = mix(&mix(&keys)?)?;
    let kept = hashes.f_ge(i64::from(Noise::cutoff(rate)))?.f_view_as(rows)?;
    Ok(rows.f_mul(&kept)?.f_div_scalar(f64::from(1.0 - rate))?)
}

/// One round of [`Noise`]'s hash.
fn mix(hashes: &Tensor) -> Result<Tensor> {
    let folded = hashes.f_bitwise_xor_tensor(&hashes.f_bitwise_right_shift_tensor_scalar(16)?)?;
    wrap_to_u32(&folded.f_mul_scalar(i64::from(Noise::MIXER))?)
}

/// tch has no unsigned 32-bit tensors, so the hash is taken in 64 bits and masked.
fn wrap_to_u32(values: &Tensor) -> Result<Tensor> {
    Ok(values.f_bitwise_and(i64::from(u32::MAX))?)
}
