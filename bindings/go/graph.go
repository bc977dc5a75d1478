package tmlp

// #include "opaque.h"
import "C"

import (
	"context"
	"unsafe"
)

// Graph is the item graph, before and after pruning.
type Graph struct{ h *handle }

// Edge is an edge of the pruned graph.
type Edge struct {
	Item, Neighbor string
	Weight         float32
}

func newGraph(ctx context.Context, c *call, options []Option, function func(*C.tmlp_options, **C.tmlp_graph) C.tmlp_status) (*Graph, error) {
	h, err := create(ctx, c, options, func(raw *C.tmlp_graph) { C.tmlp_graph_free(raw) }, function)
	if err != nil {
		return nil, err
	}
	return &Graph{h}, nil
}

// Prune finds each item's neighbours in every modality, fuses them, and prunes the result. It needs no interactions.
func Prune(ctx context.Context, dataset *Dataset, options ...Option) (*Graph, error) {
	c := begin()
	defer c.end()
	data, done := dataset.lend(c)
	defer done()
	return newGraph(ctx, c, options, func(raw *C.tmlp_options, out **C.tmlp_graph) C.tmlp_status {
		return C.tmlp_prune(data, raw, out, c.cause)
	})
}

// LoadGraph reads what Save wrote. A table alone, or an edited one, gives a graph whose edges are used as they are.
func LoadGraph(ctx context.Context, path string, options ...Option) (*Graph, error) {
	c := begin()
	defer c.end()
	rawPath := c.string(path)
	return newGraph(ctx, c, options, func(raw *C.tmlp_options, out **C.tmlp_graph) C.tmlp_status {
		return C.tmlp_graph_load(rawPath, raw, out, c.cause)
	})
}

// Save writes the pruned edges as a table, and the neighbours before pruning to path + ".neighbors".
func (g *Graph) Save(ctx context.Context, path string, options ...Option) error {
	c := begin()
	defer c.end()
	graph := use[C.tmlp_graph](c, g.h)
	rawPath := c.string(path)
	return c.runLong(ctx, options, func(raw *C.tmlp_options) C.tmlp_status {
		return C.tmlp_graph_save(graph, rawPath, raw, c.cause)
	})
}

// Edges returns the pruned edges, or nil once the graph is closed.
func (g *Graph) Edges() []Edge {
	return read(g.h, func(graph *C.tmlp_graph) []Edge {
		raw := make([]C.tmlp_edge, C.tmlp_graph_edge_count(graph))
		ids := make([]string, C.tmlp_graph_item_count(graph))
		C.tmlp_graph_edges(graph, unsafe.SliceData(raw), C.size_t(len(raw)), nil)
		for row := range ids {
			ids[row] = string(bytesOf(C.tmlp_graph_item_id(graph, C.uint32_t(row))))
		}
		edges := make([]Edge, len(raw))
		for at, edge := range raw {
			edges[at] = Edge{ids[edge.item], ids[edge.neighbor], float32(edge.weight)}
		}
		return edges
	})
}

// Close frees the graph.
func (g *Graph) Close() error { return g.h.close() }
