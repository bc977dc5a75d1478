//! Refusing, before it starts, a job that can't fit in memory.

use super::{
    problem::MAX_MULTI_HOP_NEIGHBORS,
    recipe::{Aggregation, Ranking, Recipe},
};
use crate::{
    Result,
    base::{job::Job, memory, memory::readable},
    ensure, error,
    model::tower::Encoder,
};
use sysinfo::{CGroupLimits, ProcessRefreshKind, ProcessesToUpdate, System};

/// Copies of the embedding tables: the values, AdamW's two moments, the moving average and the best epoch's.
const TABLE_COPIES: usize = 5;
/// Arrays with a row for each user and item: encoded, aggregated, their gradient, and a spare.
const NODE_ARRAYS: usize = 4;
/// Numbers that each item's links of evidence take while they are built: some 300 links of two numbers, twice.
const LINK_NUMBERS: usize = 1200;
/// Numbers for an edge of a modality: while its lists are kept, in two copies; while they are fused; while the fused
/// graph is pruned; while paths are followed for the alignment; and while it is made a link of evidence, both ways.
const LISTED_EDGE_NUMBERS: usize = 4;
const FUSED_EDGE_NUMBERS: usize = 10;
const PRUNED_EDGE_NUMBERS: usize = 14;
const REACHED_EDGE_NUMBERS: usize = 9;
const LINKED_EDGE_NUMBERS: usize = 12;
/// A thread multiplies at least this many users with all negatives at once.
const USERS_PER_TILE: usize = 96;
/// An interaction's share of the histories, the adjacency, an epoch's plan and the counts of co-occurrence.
const BYTES_PER_INTERACTION: usize = 48;

pub struct Size {
    pub users: usize,
    pub items: usize,
    pub interactions: usize,
    /// The numbers kept of each item's features.
    pub inputs: usize,
    /// The numbers in a row of the widest features that are given.
    pub widest_features: usize,
    /// An item's neighbours in all modalities together, before pruning and after.
    pub neighbors: usize,
    pub kept_neighbors: usize,
    pub tower_parameters: usize,
}

/// The numbers that finding neighbours and pruning them hold at once.
fn while_pruning(size: &Size) -> usize {
    // One modality at a time is copied at length one, and gets two codes of a byte for each number.
    let searching = size.items * size.widest_features * 3 / 2;
    let fusing = size.items * (FUSED_EDGE_NUMBERS * size.neighbors + PRUNED_EDGE_NUMBERS * size.kept_neighbors);
    searching.max(fusing)
}

/// The numbers that finding each item's neighbours within the alignment's hops holds at once.
fn for_alignment(size: &Size, recipe: &Recipe) -> usize {
    let reached = match recipe.alignment.map_or(0, |alignment| alignment.hops) {
        0 => 0,
        1 => size.kept_neighbors,
        2 => size.kept_neighbors * size.kept_neighbors,
        _ => size.kept_neighbors * size.kept_neighbors.max(MAX_MULTI_HOP_NEIGHBORS),
    };
    REACHED_EDGE_NUMBERS * size.items * reached.min(size.items)
}

/// The numbers that the epochs hold at once.
fn while_learning(size: &Size, encoder: &Encoder, recipe: &Recipe) -> usize {
    let width = encoder.width + recipe.id_width(encoder);
    let kept_layers = match recipe.aggregation {
        Aggregation::Refined { layers, .. } => layers + 1,
        Aggregation::Sum { .. } => 0,
    };
    let step_users = match recipe.ranking {
        Ranking::Softmax(softmax) => size.users.min(size.interactions / softmax.steps),
        Ranking::Bpr(bpr) => bpr.batch,
    };
    let layers = encoder.towers.iter().flat_map(|tower| &tower.layers);
    let activations: usize = layers.filter_map(|layer| layer.ranges()).map(|(_, biases)| biases.len()).sum();

    let node_arrays = (NODE_ARRAYS + kept_layers) * (size.users + size.items) * width;
    let step_rows = 2 * step_users * width;
    // Validation copies the items' vectors, and indexes them.
    let item_rows = size.items * (activations + encoder.width + 3 * width);
    let threads = rayon::current_num_threads();
    let negatives = match recipe.ranking {
        Ranking::Softmax(softmax) => {
            softmax.negatives * (softmax.steps + 2 * width + threads * (width + USERS_PER_TILE))
        }
        Ranking::Bpr(_) => 0,
    };
    // Each thread has a gradient of its own.
    let towers = (TABLE_COPIES + 1 + threads) * size.tower_parameters;
    let tables = TABLE_COPIES * table_numbers(size, encoder, recipe);
    tables + towers + node_arrays + step_rows + item_rows + negatives
}

/// The numbers that building the model holds at once: the vectors twice, and the anchors' keys with their index.
fn while_building(size: &Size, encoder: &Encoder, recipe: &Recipe) -> usize {
    let width = encoder.width + recipe.id_width(encoder);
    let vectors = 2 * (size.users + size.items) * width;
    table_numbers(size, encoder, recipe)
        + vectors
        + size.items * (2 * size.inputs + LINK_NUMBERS + LINKED_EDGE_NUMBERS * size.neighbors)
}

fn table_numbers(size: &Size, encoder: &Encoder, recipe: &Recipe) -> usize {
    let id_width = recipe.id_width(encoder);
    size.users * (encoder.width + id_width) + size.items * id_width
}

/// The bytes that training allocates on the host, beyond the dataset itself.
pub fn estimate(size: &Size, encoder: &Encoder, recipe: &Recipe, on_gpu: bool) -> u64 {
    let learning = if on_gpu { 0 } else { while_learning(size, encoder, recipe) };
    let throughout = size.items * (size.inputs + LISTED_EDGE_NUMBERS * (size.neighbors + size.kept_neighbors));
    let phases = [while_pruning(size), for_alignment(size, recipe), learning, while_building(size, encoder, recipe)];
    let numbers = throughout + phases.into_iter().max().unwrap_or(0);
    (numbers * size_of::<f32>() + BYTES_PER_INTERACTION * size.interactions) as u64
}

fn available() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory();
    let on_machine = match system.available_memory() {
        0 => u64::MAX,
        bytes => bytes,
    };
    // A group's page cache counts against its limit but gives way, so only the resident part is taken off.
    let in_group = own_cgroup(&mut system).map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    on_machine.min(in_group)
}

/// Only in a container is that the root group. systemd and Slurm put a job into one further down.
fn own_cgroup(system: &mut System) -> Option<CGroupLimits> {
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    system.process(pid)?.cgroup_limits()
}

pub fn check(size: &Size, needed: u64, job: &Job) -> Result<()> {
    let allowed = job.settings.memory_gb.0.map_or_else(available, |gigabytes| (gigabytes * 1e9) as u64);
    ensure!(
        needed <= allowed,
        NoMemory,
        "training {} users and {} items needs about {}, but only {} are available; lower width, hidden, neighbors or negatives, raise core, or set memory_gb",
        size.users,
        size.items,
        readable(needed),
        readable(allowed)
    );
    // A limit on the address space shows only when memory is asked for.
    if memory::check_room(needed as usize).is_err() {
        return Err(error!(NoMemory, "training needs about {}, which this process may not allocate", readable(needed)));
    }
    job.note(format!("training will take about {} of memory", readable(needed)))
}
