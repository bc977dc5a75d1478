//! Refusing, before it starts, a job that can't fit in memory.

use super::recipe::Recipe;
use crate::{
    Result,
    base::{job::Job, memory, memory::readable, settings::Aggregator},
    ensure, error,
    model::tower::Encoder,
};

pub struct Size {
    pub users: usize,
    pub items: usize,
    pub interactions: usize,
    /// The numbers kept of each item's features.
    pub inputs: usize,
}

/// The bytes that training allocates, beyond the dataset itself. With a GPU, the host holds only what goes and comes back.
fn estimate(size: &Size, encoder: &Encoder, recipe: &Recipe, on_gpu: bool, job: &Job) -> u64 {
    let (settings, nodes) = (&job.settings, size.users + size.items);
    let id_width = recipe.id_width(encoder);
    let (width, layers) =
        (encoder.width + id_width, if settings.aggregator == Aggregator::LayerGcn { settings.layers + 1 } else { 0 });
    let tables = size.users * width + size.items * id_width;
    let tapes: usize = encoder
        .towers
        .iter()
        .flat_map(|tower| &tower.layers)
        .filter_map(|layer| layer.ranges())
        .map(|(_, biases)| biases.len())
        .sum();
    let step_users = size.users.min(size.interactions / settings.steps);
    let learning =
        5 * tables + ((4 + layers) * nodes + 2 * step_users) * width + size.items * (tapes + encoder.width + 3 * width);
    let finishing = tables + 2 * nodes * width + size.items * (2 * size.inputs + 1200);
    let floats = size.items * size.inputs + if on_gpu { finishing } else { learning.max(finishing) };
    4 * floats as u64 + 48 * size.interactions as u64
}

fn available() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory();
    // A container's page cache counts against its limit but gives way, so only the resident part is taken off.
    let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    Some(system.available_memory()).filter(|&bytes| bytes > 0).unwrap_or(u64::MAX).min(container)
}

pub fn check(size: &Size, encoder: &Encoder, recipe: &Recipe, on_gpu: bool, job: &Job) -> Result<()> {
    let (needed, allowed) = (
        estimate(size, encoder, recipe, on_gpu, job),
        job.settings.memory_gb.0.map_or_else(available, |gb| (gb * 1e9) as u64),
    );
    ensure!(
        needed <= allowed,
        NoMemory,
        "training {} users and {} items needs about {}, but only {} are available; lower width or hidden, raise core, or set memory_gb",
        size.users,
        size.items,
        readable(needed),
        readable(allowed)
    );
    // A limit on the address space shows only when memory is asked for.
    memory::with_capacity::<u8>(needed as usize).map_err(|_| {
        error!(NoMemory, "training needs about {}, which this process may not allocate", readable(needed))
    })?;
    job.note(format!("training will take about {} of memory", readable(needed)))
}
