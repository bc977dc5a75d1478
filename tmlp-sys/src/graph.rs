//! The item graph.

use crate::{
    dataset::tmlp_dataset,
    error::{tmlp_error, tmlp_status},
    ffi::{In, Out},
    guard::guard,
    ids::tmlp_text,
    options::tmlp_options,
};
use std::ffi::c_char;
use tmlp::{ItemGraph, ensure};

/// The item graph, before and after pruning. It is immutable, and threads may share it.
pub struct tmlp_graph(pub(crate) ItemGraph);

/// An edge of the pruned graph, between two of the graph's rows.
#[repr(C)]
pub struct tmlp_edge {
    pub item: u32,
    pub neighbor: u32,
    pub weight: f32,
}

/// Finds each item's neighbours in every modality, fuses them, and prunes the result. It needs no interactions.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_prune(
    dataset: In<tmlp_dataset>,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_graph>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        out.create(|| {
            let dataset = &dataset.get("dataset")?.0;
            let options = options.or_defaults()?;
            tmlp::prune(dataset, &options).map(tmlp_graph)
        })
    })
}

/// Writes the pruned edges as a table: item_id, neighbor_id, weight. The neighbours before pruning go
/// to a second file, whose name is `path` followed by ".neighbors".
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_graph_save(
    graph: In<tmlp_graph>,
    path: In<c_char>,
    options: In<tmlp_options>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let graph = &graph.get("graph")?.0;
        let path = path.path("path")?;
        let options = options.or_defaults()?;
        graph.save(path, &options)
    })
}

/// Reads such a table, with the neighbours beside it. If they are missing, or the table has been edited,
/// training uses its edges as they are.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_graph_load(
    path: In<c_char>,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_graph>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        out.create(|| {
            let path = path.path("path")?;
            let options = options.or_defaults()?;
            ItemGraph::load(path, &options).map(tmlp_graph)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_graph_item_count(graph: In<tmlp_graph>) -> usize {
    graph.read(|graph| graph.0.item_count())
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_graph_edge_count(graph: In<tmlp_graph>) -> usize {
    graph.read(|graph| graph.0.edge_count())
}

/// The id of one of the graph's rows; `data` is NULL if there is no such row.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_graph_item_id(graph: In<tmlp_graph>, row: u32) -> tmlp_text {
    graph.read(|graph| graph.0.item_id(row).into())
}

/// Writes all tmlp_graph_edge_count edges, ordered by item and then by neighbour.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_graph_edges(
    graph: In<tmlp_graph>,
    out: Out<tmlp_edge>,
    capacity: usize,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let graph = &graph.get("graph")?.0;
        let count = graph.edge_count();
        ensure!(capacity >= count, InvalidArgument, "capacity is {capacity}, but there are {count} edges");
        let edges = out.slice(count, "out")?;
        for (edge, (item, neighbor, weight)) in edges.iter_mut().zip(graph.edges()) {
            *edge = tmlp_edge { item, neighbor, weight: weight as f32 };
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_graph_free(graph: Out<tmlp_graph>) {
    graph.free();
}
