package tmlp

// #include "opaque.h"
import "C"

import (
	"context"
	"encoding/json"
	"unsafe"
)

// Model is a trained model. It is immutable, and any number of goroutines may use it at once.
type Model struct {
	h                   *handle
	width, items, users int
}

func newModel(ctx context.Context, c *call, options []Option, function func(*C.tmlp_options, **C.tmlp_model) C.tmlp_status) (*Model, error) {
	h, err := create(ctx, c, options, func(raw *C.tmlp_model) { C.tmlp_model_free(raw) }, function)
	if err != nil {
		return nil, err
	}
	raw := (*C.tmlp_model)(h.raw)
	return &Model{
		h:     h,
		width: int(C.tmlp_model_width(raw)),
		items: int(C.tmlp_model_item_count(raw)),
		users: int(C.tmlp_model_user_count(raw)),
	}, nil
}

// Train trains a model. If graph is nil, it builds and prunes one itself.
func Train(ctx context.Context, dataset *Dataset, graph *Graph, options ...Option) (*Model, error) {
	c := begin()
	defer c.end()
	data, done := dataset.lend(c)
	defer done()
	var rawGraph *C.tmlp_graph
	if graph != nil {
		rawGraph = use[C.tmlp_graph](c, graph.h)
	}
	return newModel(ctx, c, options, func(raw *C.tmlp_options, out **C.tmlp_model) C.tmlp_status {
		return C.tmlp_train(data, rawGraph, raw, out, c.cause)
	})
}

// Load reads and checks a model file, which is not needed afterwards.
func Load(ctx context.Context, path string, options ...Option) (*Model, error) {
	c := begin()
	defer c.end()
	rawPath := c.string(path)
	return newModel(ctx, c, options, func(raw *C.tmlp_options, out **C.tmlp_model) C.tmlp_status {
		return C.tmlp_model_load(rawPath, raw, out, c.cause)
	})
}

// FromVectors serves vectors that were trained elsewhere. users may be nil; so may seen, which gives their histories.
func FromVectors(ctx context.Context, items, users *Features, seen *Dataset, options ...Option) (*Model, error) {
	c := begin()
	defer c.end()
	data, done := seen.lend(c)
	defer done()
	rawItems := use[C.tmlp_features](c, items.handle())
	var rawUsers *C.tmlp_features
	if users != nil {
		rawUsers = use[C.tmlp_features](c, users.h)
	}
	return newModel(ctx, c, options, func(raw *C.tmlp_options, out **C.tmlp_model) C.tmlp_status {
		return C.tmlp_model_from_vectors(rawItems, rawUsers, data, raw, out, c.cause)
	})
}

// Save writes the model atomically: even after a crash, path holds either the previous file or the whole new one.
func (m *Model) Save(ctx context.Context, path string, options ...Option) error {
	c := begin()
	defer c.end()
	model := use[C.tmlp_model](c, m.h)
	rawPath := c.string(path)
	return c.runLong(ctx, options, func(raw *C.tmlp_options) C.tmlp_status {
		return C.tmlp_model_save(model, rawPath, raw, c.cause)
	})
}

// Close frees the model once the calls under way have ended.
func (m *Model) Close() error { return m.h.close() }

// Width is the length of a user's or an item's vector.
func (m *Model) Width() int { return m.width }

// ItemCount is the number of items.
func (m *Model) ItemCount() int { return m.items }

// UserCount is the number of stored users.
func (m *Model) UserCount() int { return m.users }

// ItemID is the id of an item's row, or "" if there is none.
func (m *Model) ItemID(row uint32) string {
	return read(m.h, func(raw *C.tmlp_model) string { return string(bytesOf(C.tmlp_model_item_id(raw, C.uint32_t(row)))) })
}

// UserID is the id of a user's row, or "" if there is none.
func (m *Model) UserID(row uint32) string {
	return read(m.h, func(raw *C.tmlp_model) string { return string(bytesOf(C.tmlp_model_user_id(raw, C.uint32_t(row)))) })
}

// ItemRow is an item's row, if the model knows it.
func (m *Model) ItemRow(item ID) (row uint32, known bool) {
	c := begin()
	defer c.end()
	model := use[C.tmlp_model](c, m.h)
	out := one[C.uint32_t](c)
	err := c.run(func() C.tmlp_status { return C.tmlp_model_item_rows(model, c.id(item), out, 1, c.cause) })
	return uint32(*out), err == nil && *out != C.TMLP_NO_ROW
}

// Metadata is the value that the option meta.NAME had when the model was made, or "".
func (m *Model) Metadata(name string) string {
	c := begin()
	defer c.end()
	return read(m.h, func(raw *C.tmlp_model) string { return string(bytesOf(C.tmlp_model_metadata(raw, c.string(name)))) })
}

// Describe returns the model's sizes, features, options, learning curve and figures.
func (m *Model) Describe() json.RawMessage {
	return read(m.h, func(raw *C.tmlp_model) []byte { return append([]byte(nil), bytesOf(C.tmlp_model_describe(raw))...) })
}

// Evaluation holds a model's figures. Each array has the metric at 10, 20 and 50.
type Evaluation struct {
	// Unknown users, and interactions with unknown items, count as misses.
	Users, UnknownUsers, UnknownItems      int
	Recall, NDCG, Precision, MAP, Coverage [3]float64
	// Repeats are test interactions whose user the model knows to have seen the item. They count only with the option
	// include_seen.
	Repeats int
}

// Evaluate measures the model on the dataset's TestPart.
func (m *Model) Evaluate(ctx context.Context, dataset *Dataset, options ...Option) (Evaluation, error) {
	c := begin()
	defer c.end()
	data, done := dataset.lend(c)
	defer done()
	model := use[C.tmlp_model](c, m.h)
	out := one[C.tmlp_evaluation](c)
	out.struct_size = C.sizeof_tmlp_evaluation
	err := c.runLong(ctx, options, func(raw *C.tmlp_options) C.tmlp_status {
		return C.tmlp_evaluate(model, data, raw, out, c.cause)
	})
	metric := func(values *[3]C.double) [3]float64 { return *(*[3]float64)(unsafe.Pointer(values)) }
	return Evaluation{
		Users:        int(out.users),
		UnknownUsers: int(out.unknown_users),
		UnknownItems: int(out.unknown_items),
		Recall:       metric(&out.recall),
		NDCG:         metric(&out.ndcg),
		Precision:    metric(&out.precision),
		MAP:          metric(&out._map),
		Coverage:     metric(&out.coverage),
		Repeats:      int(out.repeats),
	}, err
}
