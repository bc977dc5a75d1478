//! Products with Â, and LayerGCN's refinement of them.

use super::{autograd, factory::TensorFactory, ops};
use crate::{
    Result,
    base::lists::Lists,
    train::{backend::MIN_LENGTH_IN_COSINE, plan::LabelFilter},
};
use tch::{Kind, Tensor};

/// A node's edges are summed in bags of at most this many, so that a popular item doesn't hold up a GPU.
const BAG_EDGES: usize = 256;
/// The `mode` in which libtorch's `embedding_bag` sums each bag.
const SUM_MODE: i64 = 0;

/// Â, as a list of edges.
pub struct DeviceAdjacency {
    factory: TensorFactory,
    nodes: usize,
    sources: Tensor,
    targets: Tensor,
    labels: Tensor,
    /// Before normalisation. A single number stands for all edges.
    given_weights: Tensor,
    /// Zero for an edge that is hidden.
    weights: Tensor,
    /// Each bag's first edge, and the node that its edges leave.
    bag_starts: Tensor,
    bag_nodes: Tensor,
}

impl DeviceAdjacency {
    /// `edge_weights` is empty if all are one.
    pub fn new(factory: TensorFactory, adjacency: &Lists<u32>, edge_weights: &[f32]) -> Result<Self> {
        let mut bag_starts = Vec::new();
        let mut bag_nodes = Vec::new();
        for node in 0..adjacency.len() {
            for start in adjacency.range(node).step_by(BAG_EDGES) {
                bag_starts.push(start as u32);
                bag_nodes.push(node as u32);
            }
        }
        Ok(Self {
            factory,
            nodes: adjacency.len(),
            sources: factory.indices(adjacency.pairs().map(|(source, _)| source))?,
            targets: factory.indices(adjacency.values().iter().copied())?,
            labels: Tensor::f_zeros([adjacency.values().len() as i64], (Kind::Int, factory.device))?,
            given_weights: factory.floats(if edge_weights.is_empty() { &[1.0] } else { edge_weights })?,
            weights: factory.zeros(&[0])?,
            bag_starts: factory.indices(bag_starts.into_iter())?,
            bag_nodes: factory.indices(bag_nodes.into_iter())?,
        })
    }

    pub fn set_labels(&mut self, labels: &[u16]) -> Result<()> {
        self.labels = self.factory.integers(labels.iter().map(|&label| label.into()))?;
        Ok(())
    }

    pub fn set_weights(&mut self, filter: LabelFilter) -> Result<()> {
        let is_other_label = self.labels.f_ne(i64::from(filter.hidden))?;
        let is_below_limit = self.labels.f_lt(i64::from(filter.limit))?;
        let visible = is_other_label.f_logical_and(&is_below_limit)?.f_to_kind(Kind::Float)?;
        let visible = visible.f_mul(&self.given_weights)?;

        let degrees = self.factory.zeros(&[self.nodes as i64])?.f_index_add(0, &self.sources, &visible)?;
        let scales = degrees.f_clamp_min(1.0)?.f_rsqrt()?;
        let half_scaled = visible.f_mul(&scales.f_index_select(0, &self.sources)?)?;
        self.weights = half_scaled.f_mul(&scales.f_index_select(0, &self.targets)?)?;
        Ok(())
    }

    /// Adds Â `input` to `output`.
    pub fn add_product(&self, input: &Tensor, output: &mut Tensor) -> Result<()> {
        // A weighted embedding bag is a CSR product, and unlike a sparse tensor it prints no warning.
        let scale_grad_by_freq = false;
        let sparse_gradient = false;
        let include_last_offset = false;
        let (bag_sums, ..) = Tensor::f_embedding_bag(
            input,
            &self.targets,
            &self.bag_starts,
            scale_grad_by_freq,
            SUM_MODE,
            sparse_gradient,
            Some(&self.weights),
            include_last_offset,
        )?;
        ops::add_to_rows(output, &self.bag_nodes, &bag_sums)
    }
}

/// Each row of `layer`, times `epsilon` plus its cosine with `ego`'s.
pub fn refine(epsilon: f32, layer: &Tensor, ego: &Tensor) -> Result<Tensor> {
    let layer_lengths = ops::row_lengths(layer, MIN_LENGTH_IN_COSINE)?;
    let ego_lengths = ops::row_lengths(ego, MIN_LENGTH_IN_COSINE)?;
    let length_products = layer_lengths.f_mul(&ego_lengths)?;
    let cosines = ops::row_dots(layer, ego)?.f_unsqueeze(1)?.f_div(&length_products)?;
    Ok(layer.f_mul(&cosines.f_add_scalar(f64::from(epsilon))?)?)
}

/// Repeats the forward pass under autograd, which is cheaper in memory than keeping each layer's graph.
pub fn refine_backward(
    epsilon: f32,
    layer: &Tensor,
    ego: &Tensor,
    gradient: &mut Tensor,
    ego_gradient: &mut Tensor,
) -> Result<()> {
    let layer = autograd::leaf(layer)?;
    let ego = autograd::leaf(ego)?;
    let refined = refine(epsilon, &layer, &ego)?;
    let [layer_gradient, ego_share] = autograd::backward(&refined, gradient, [&layer, &ego])?;
    *gradient = layer_gradient;
    let _ = ego_gradient.f_add_(&ego_share)?;
    Ok(())
}
