package tmlp

// #include "opaque.h"
import "C"

import (
	"context"
	"unsafe"
)

// Update is what [Model.Update] changes. Any of it may be left out.
type Update struct {
	// Dataset has the new events as its TrainPart. Its catalog and features are as in [Model.AddCatalog].
	Dataset *Dataset
	// RemoveItems are never returned again, unless their features are sent anew.
	RemoveItems IDs
	// RemoveUsers are forgotten, and nothing of them is saved.
	RemoveUsers IDs
}

// Update returns a new model that knows of these changes, and shares its storage with m. Events move trends, histories
// and links, and bring in the users and items that they are the first to name. Removals come last.
func (m *Model) Update(ctx context.Context, update Update, options ...Option) (*Model, error) {
	c := begin()
	defer c.end()
	model := use[C.tmlp_model](c, m.h)
	dataset, done := update.Dataset.lend(c)
	defer done()
	changes := one[C.tmlp_update](c)
	changes.struct_size = C.size_t(unsafe.Sizeof(*changes))
	changes.dataset = dataset
	changes.remove_items = c.ids(update.RemoveItems)
	changes.remove_users = c.ids(update.RemoveUsers)
	return newModel(ctx, c, options, func(raw *C.tmlp_options, out **C.tmlp_model) C.tmlp_status {
		return C.tmlp_model_update(model, changes, raw, out, c.cause)
	})
}
