package tmlp

// #include "opaque.h"
import "C"

import (
	"context"
	"unsafe"
)

// Vectors holds vectors, row by row.
type Vectors struct {
	Values []float32
	Width  int
}

// Row is one vector.
func (v Vectors) Row(row int) []float32 { return v.Values[row*v.Width : (row+1)*v.Width] }

func (v Vectors) raw() (*C.float, C.size_t) {
	return (*C.float)(unsafe.SliceData(v.Values)), C.size_t(len(v.Values))
}

func (c *call) modalities(features []*Features) (**C.tmlp_features, C.size_t) {
	handles := allocate[*C.tmlp_features](c, len(features))
	for at, modality := range features {
		handles[at] = use[C.tmlp_features](c, modality.handle())
	}
	return unsafe.SliceData(handles), C.size_t(len(features))
}

// EmbedItems returns a vector for each item of the features, in the order in which the items are first listed.
func (m *Model) EmbedItems(ctx context.Context, features []*Features, options ...Option) (Vectors, error) {
	c := begin()
	defer c.end()
	model := use[C.tmlp_model](c, m.h)
	rows := one[C.size_t](c)
	width := one[C.size_t](c)
	handles, count := c.modalities(features)
	var found Vectors
	err := c.runLong(ctx, options, func(raw *C.tmlp_options) C.tmlp_status {
		if status := C.tmlp_embed_shape(model, handles, count, raw, rows, width, c.cause); status != C.TMLP_OK {
			return status
		}
		found = Vectors{Values: make([]float32, (*rows)*(*width)), Width: int(*width)}
		out, capacity := found.raw()
		return C.tmlp_embed_items(model, handles, count, raw, out, capacity, c.cause)
	})
	if err != nil {
		return Vectors{}, err
	}
	return found, nil
}

// AddItems returns a new model with these items too, which shares its storage with m. A known id keeps what was
// learned about it, and its vector moves only as far as its features have changed.
func (m *Model) AddItems(ctx context.Context, features []*Features, options ...Option) (*Model, error) {
	c := begin()
	defer c.end()
	model := use[C.tmlp_model](c, m.h)
	handles, count := c.modalities(features)
	return newModel(ctx, c, options, func(raw *C.tmlp_options, out **C.tmlp_model) C.tmlp_status {
		return C.tmlp_model_add_items(model, handles, count, raw, out, c.cause)
	})
}

// ItemVectors returns the served vectors of some items, or of all by row for the zero IDs.
func (m *Model) ItemVectors(items IDs) (Vectors, error) { return m.vectors(items, m.items, false) }

// UserVectors is ItemVectors for users.
func (m *Model) UserVectors(users IDs) (Vectors, error) { return m.vectors(users, m.users, true) }

func (m *Model) vectors(ids IDs, rows int, ofUsers bool) (Vectors, error) {
	c := begin()
	defer c.end()
	if ids.isSet {
		rows = ids.Len()
	}
	model := use[C.tmlp_model](c, m.h)
	found := Vectors{make([]float32, rows*m.width), m.width}
	out, capacity := found.raw()
	err := c.run(func() C.tmlp_status {
		if ofUsers {
			return C.tmlp_model_user_vectors(model, c.ids(ids), out, capacity, c.cause)
		}
		return C.tmlp_model_item_vectors(model, c.ids(ids), out, capacity, c.cause)
	})
	if err != nil {
		return Vectors{}, err
	}
	return found, nil
}
