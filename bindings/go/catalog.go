package tmlp

// #include "opaque.h"
import "C"

import (
	"context"
	"unsafe"
)

// Catalog is a shop's product table: a row for each item, and any columns. It is immutable.
type Catalog struct{ h *handle }

// Column is one column of a catalog. Set Text or Numbers, with a value for each item.
type Column struct {
	Name string
	// Text holds values as a table would: text, labels, lists of labels such as a|b, numbers, flags or dates. An empty
	// value is a missing one.
	Text []string
	// Numbers holds NaN for a missing value, and 0 or 1 for a flag.
	Numbers []float64
}

func freeCatalog(raw *C.tmlp_catalog) { C.tmlp_catalog_free(raw) }

// NewCatalog copies a table of distinct items.
func NewCatalog(items IDs, columns ...Column) (*Catalog, error) {
	c := begin()
	defer c.end()
	h, err := create(context.Background(), c, nil, freeCatalog, func(_ *C.tmlp_options, out **C.tmlp_catalog) C.tmlp_status {
		return C.tmlp_catalog_new(c.ids(items), out, c.cause)
	})
	if err != nil {
		return nil, err
	}
	for _, column := range columns {
		if err := c.addColumn((*C.tmlp_catalog)(h.raw), column); err != nil {
			h.close()
			return nil, err
		}
	}
	return &Catalog{h}, nil
}

func (c *call) addColumn(catalog *C.tmlp_catalog, column Column) error {
	if column.Text != nil && column.Numbers != nil {
		return invalid("the column %q has both Text and Numbers", column.Name)
	}
	name := c.string(column.Name)
	return c.run(func() C.tmlp_status {
		if column.Text != nil {
			return C.tmlp_catalog_add_text(catalog, name, c.ids(Strings(column.Text...)), c.cause)
		}
		numbers := (*C.double)(unsafe.SliceData(column.Numbers))
		return C.tmlp_catalog_add_numbers(catalog, name, numbers, C.size_t(len(column.Numbers)), c.cause)
	})
}

// ReadCatalog reads delimited text with a header, or Parquet.
func ReadCatalog(ctx context.Context, path string, options ...Option) (*Catalog, error) {
	c := begin()
	defer c.end()
	rawPath := c.string(path)
	h, err := create(ctx, c, options, freeCatalog, func(raw *C.tmlp_options, out **C.tmlp_catalog) C.tmlp_status {
		return C.tmlp_catalog_read(rawPath, raw, out, c.cause)
	})
	if err != nil {
		return nil, err
	}
	return &Catalog{h}, nil
}

func (t *Catalog) handle() *handle {
	if t == nil {
		return nil
	}
	return t.h
}

// Close frees the catalog. A dataset that holds it keeps its share.
func (t *Catalog) Close() error { return t.handle().close() }

// AddCatalog gives the dataset its one product table, whose columns become modalities and attributes.
func (d *Dataset) AddCatalog(catalog *Catalog) error {
	return d.change(func(c *call, dataset *C.tmlp_dataset) error {
		raw := use[C.tmlp_catalog](c, catalog.handle())
		return c.run(func() C.tmlp_status { return C.tmlp_dataset_add_catalog(dataset, raw, c.cause) })
	})
}

// AddCatalog returns a new model that has the catalog's values, and shares its storage with m. A known item gets the
// values of the columns that are given, and keeps its vector. Any other is added, if the catalog has the text or the
// labels that the model was trained on. The features are as in [Model.AddItems], and may be nil.
func (m *Model) AddCatalog(ctx context.Context, catalog *Catalog, features []*Features, options ...Option) (*Model, error) {
	c := begin()
	defer c.end()
	model := use[C.tmlp_model](c, m.h)
	table := use[C.tmlp_catalog](c, catalog.handle())
	handles, count := c.modalities(features)
	return newModel(ctx, c, options, func(raw *C.tmlp_options, out **C.tmlp_model) C.tmlp_status {
		return C.tmlp_model_add_catalog(model, table, handles, count, raw, out, c.cause)
	})
}

// ItemTitle is the title that a catalog gave the item of a row, or "".
func (m *Model) ItemTitle(row uint32) string {
	return read(m.h, func(raw *C.tmlp_model) string { return string(bytesOf(C.tmlp_model_item_title(raw, C.uint32_t(row)))) })
}
