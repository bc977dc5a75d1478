package tmlp

// #include "opaque.h"
import "C"

import "context"

// Filter is a reusable set of items by their ids. It serves any model, also after a [Holder.Swap]: the first query to a
// newly trained one looks the ids up again.
type Filter struct{ h *handle }

// Allow returns a filter that only these items pass.
func (m *Model) Allow(items IDs) (*Filter, error) { return m.filter(C.TMLP_ALLOW, items) }

// Deny returns a filter that all but these items pass.
func (m *Model) Deny(items IDs) (*Filter, error) { return m.filter(C.TMLP_DENY, items) }

func (m *Model) filter(kind C.int32_t, items IDs) (*Filter, error) {
	c := begin()
	defer c.end()
	model := use[C.tmlp_model](c, m.h)
	free := func(raw *C.tmlp_filter) { C.tmlp_filter_free(raw) }
	h, err := create(context.Background(), c, nil, free, func(_ *C.tmlp_options, out **C.tmlp_filter) C.tmlp_status {
		return C.tmlp_filter_new(model, kind, c.ids(items), out, c.cause)
	})
	if err != nil {
		return nil, err
	}
	return &Filter{h}, nil
}

// Unknown is how many of the ids given were not in the model that made the filter.
func (f *Filter) Unknown() int {
	return read(f.handle(), func(raw *C.tmlp_filter) int { return int(C.tmlp_filter_unknown_count(raw)) })
}

func (f *Filter) handle() *handle {
	if f == nil {
		return nil
	}
	return f.h
}

// Close frees the filter.
func (f *Filter) Close() error { return f.handle().close() }
