//! The towers' description, run by tch.

use crate::{
    Result,
    base::settings::Activation,
    model::tower::{Encoder, Layer, Noise, Tower},
};
use tch::{Kind, Tensor};

pub fn encode(encoder: &Encoder, parameters: &Tensor, inputs: &[Tensor], noise: Option<u32>) -> Result<Tensor> {
    let outputs = encoder.towers.iter().zip(inputs).map(|(tower, input)| run(tower, parameters, input, noise));
    let joined = Tensor::f_cat(&outputs.collect::<Result<Vec<_>>>()?, 1)?;
    match &encoder.fuser {
        Some(fuser) => run(fuser, parameters, &joined, None),
        None => Ok(joined),
    }
}

fn run(tower: &Tower, parameters: &Tensor, input: &Tensor, noise: Option<u32>) -> Result<Tensor> {
    tower.layers.iter().enumerate().try_fold(input.shallow_clone(), |rows, (position, &layer)| {
        let (weights, biases) = layer.ranges().unwrap_or_default();
        let part = |range: std::ops::Range<usize>| parameters.f_narrow(0, range.start as i64, range.len() as i64);
        Ok(match (layer, noise) {
            (Layer::Linear { inputs, .. }, _) => {
                part(biases)?.f_addmm(&rows, &part(weights)?.f_view([inputs as i64, -1])?)?
            }
            (Layer::Norm { width, epsilon, .. }, _) => {
                rows.f_layer_norm([width as i64], Some(part(weights)?), Some(part(biases)?), epsilon.into(), false)?
            }
            (Layer::Activation(Activation::Tanh), _) => rows.f_tanh()?,
            (Layer::Activation(Activation::Sigmoid), _) => rows.f_sigmoid()?,
            (Layer::Activation(Activation::Relu), _) => rows.f_relu()?,
            (Layer::Activation(Activation::LeakyRelu), _) => rows.f_leaky_relu()?,
            (Layer::Dropout(rate), Some(seed)) => {
                drop_out(&rows, Noise { seed, first_row: 0 }.key(position, tower), rate)?
            }
            (Layer::Dropout(_), None) => rows,
        })
    })
}

/// [`Noise`]'s hash in 64-bit integers: libtorch's own generator is shared by the whole process.
fn drop_out(rows: &Tensor, key: u32, rate: f32) -> Result<Tensor> {
    let low_half = i64::from(u32::MAX);
    let mix = |hash: Tensor| {
        hash.f_bitwise_xor_tensor(&hash.f_bitwise_right_shift_tensor_scalar(16)?)?
            .f_mul_scalar(i64::from(Noise::MIXER))?
            .f_bitwise_and(low_half)
    };
    let places = Tensor::f_arange(rows.numel() as i64, (Kind::Int64, rows.device()))?
        .f_add_scalar(i64::from(key))?
        .f_bitwise_and(low_half)?;
    let kept = mix(mix(places)?)?.f_ge(i64::from(Noise::cutoff(rate)))?.f_view_as(rows)?;
    Ok(rows.f_mul(&kept)?.f_div_scalar(f64::from(1.0 - rate))?)
}
