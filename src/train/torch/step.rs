//! One step of a plan, on the device.

use super::{
    factory::TensorFactory,
    lists::{DeviceLinks, ListLayout},
};
use crate::{Result, train::plan::Step};
use tch::Tensor;

/// The fields are those of [`Step`].
pub struct DeviceStep {
    pub users: Tensor,
    pub positives: Tensor,
    /// Which of `users` each of `positives` belongs to.
    pub positive_layout: ListLayout,
    pub negatives: Tensor,
    pub batch_items: Tensor,
    pub batch_counts: Tensor,
    pub batch_links: DeviceLinks,
}

impl DeviceStep {
    pub fn new(factory: TensorFactory, step: &Step) -> Result<Self> {
        let indices = |values: &[u32]| factory.indices(values.iter().copied());
        Ok(Self {
            users: indices(&step.users)?,
            positives: indices(step.positives.values())?,
            positive_layout: ListLayout::new(factory, &step.positives)?,
            negatives: indices(&step.negatives)?,
            batch_items: indices(&step.batch.items)?,
            batch_counts: factory.floats(&step.batch.counts)?,
            batch_links: DeviceLinks::new(factory, &step.batch.links)?,
        })
    }

    pub fn interactions(&self) -> usize {
        self.positives.numel()
    }
}
