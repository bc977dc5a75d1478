package tmlp

// #include "opaque.h"
import "C"

import (
	"context"
	"sync"
	"unsafe"
)

// Features is a named matrix with a row for each item. A row of zeros means that the item has none.
type Features struct{ h *handle }

func newFeatures(ctx context.Context, c *call, options []Option, function func(*C.tmlp_options, **C.tmlp_features) C.tmlp_status) (*Features, error) {
	h, err := create(ctx, c, options, func(raw *C.tmlp_features) { C.tmlp_features_free(raw) }, function)
	if err != nil {
		return nil, err
	}
	return &Features{h}, nil
}

func (c *call) rows(numbers, width int) C.size_t {
	if width <= 0 || numbers%width != 0 {
		c.fail(invalid("%d numbers are not rows of %d", numbers, width))
		return 0
	}
	return C.size_t(numbers / width)
}

// NewFeatures copies values, row by row. With the zero IDs, an item's id is its row number.
func NewFeatures(name string, ids IDs, values []float32, width int) (*Features, error) {
	c := begin()
	defer c.end()
	rawName := c.string(name)
	rows := c.rows(len(values), width)
	return newFeatures(context.Background(), c, nil, func(_ *C.tmlp_options, out **C.tmlp_features) C.tmlp_status {
		return C.tmlp_features_new(rawName, c.ids(ids), unsafe.Pointer((*C.float)(unsafe.SliceData(values))), C.TMLP_F32, rows, C.size_t(width), out, c.cause)
	})
}

// ReadFeatures reads .npy, safetensors or Parquet. itemsPath lists each row's id, and may be "".
func ReadFeatures(ctx context.Context, name, path, itemsPath string, options ...Option) (*Features, error) {
	c := begin()
	defer c.end()
	rawName := c.string(name)
	rawPath := c.string(path)
	rawItems := c.optionalString(itemsPath)
	return newFeatures(ctx, c, options, func(raw *C.tmlp_options, out **C.tmlp_features) C.tmlp_status {
		return C.tmlp_features_read(rawName, rawPath, rawItems, raw, out, c.cause)
	})
}

func (f *Features) handle() *handle {
	if f == nil {
		return nil
	}
	return f.h
}

// Close frees the features. A dataset that holds them keeps its share.
func (f *Features) Close() error { return f.handle().close() }

// Part says what interactions are for. Without ValidPart ones, training holds some out itself.
type Part int

// The parts of a dataset.
const (
	TrainPart Part = C.TMLP_TRAIN
	ValidPart Part = C.TMLP_VALID
	TestPart  Part = C.TMLP_TEST
)

// Dataset is what training reads. Goroutines may share it; a change waits for the calls that are reading it.
type Dataset struct {
	h    *handle
	lock sync.RWMutex
}

// NewDataset returns an empty dataset.
func NewDataset() *Dataset {
	var raw *C.tmlp_dataset
	C.tmlp_dataset_new(&raw, nil)
	free := func(raw unsafe.Pointer) { C.tmlp_dataset_free((*C.tmlp_dataset)(raw)) }
	return &Dataset{h: newHandle(unsafe.Pointer(raw), free)}
}

// lend keeps the dataset open and unchanged until done is called.
func (d *Dataset) lend(c *call) (raw *C.tmlp_dataset, done func()) {
	if d == nil {
		return nil, func() {}
	}
	d.lock.RLock()
	return use[C.tmlp_dataset](c, d.h), d.lock.RUnlock
}

func (d *Dataset) change(work func(*call, *C.tmlp_dataset) error) error {
	d.lock.Lock()
	defer d.lock.Unlock()
	c := begin()
	defer c.end()
	return work(c, use[C.tmlp_dataset](c, d.h))
}

// Interactions are events in columns: Users[i] chose Items[i]. The other columns are unset, or have a value for each event.
type Interactions struct {
	Users, Items IDs
	// Times are seconds, milliseconds, microseconds or nanoseconds since 1970; their size tells which.
	Times []int64
	// Amounts are quantities, ratings or weights. Zero means seen but not chosen, less takes back, and NaN means unknown.
	Amounts []float32
	// Kinds are names such as "view" and "purchase", whose strengths are learned, or set with the option strength.NAME.
	Kinds IDs
}

// Add adds events to a part.
func (d *Dataset) Add(part Part, events Interactions) error {
	count := events.Users.Len()
	if events.Times != nil && len(events.Times) != count {
		return invalid("there are %d interactions but %d times", count, len(events.Times))
	}
	if events.Amounts != nil && len(events.Amounts) != count {
		return invalid("there are %d interactions but %d amounts", count, len(events.Amounts))
	}
	return d.change(func(c *call, dataset *C.tmlp_dataset) error {
		raw := one[C.tmlp_interactions](c)
		raw.struct_size = C.sizeof_tmlp_interactions
		raw.users = c.ids(events.Users)
		raw.items = c.ids(events.Items)
		raw.kinds = c.ids(events.Kinds)
		if len(events.Times) > 0 {
			raw.times = (*C.int64_t)(copied(c, events.Times))
		}
		if len(events.Amounts) > 0 {
			raw.amounts = (*C.float)(copied(c, events.Amounts))
		}
		return c.run(func() C.tmlp_status { return C.tmlp_dataset_add(dataset, C.int32_t(part), raw, c.cause) })
	})
}

// AddInteractions is Add for events without amounts and kinds.
func (d *Dataset) AddInteractions(part Part, users, items IDs, times []int64) error {
	return d.Add(part, Interactions{Users: users, Items: items, Times: times})
}

// ReadInteractions adds a delimited or Parquet table to a part.
func (d *Dataset) ReadInteractions(ctx context.Context, part Part, path string, options ...Option) error {
	return d.change(func(c *call, raw *C.tmlp_dataset) error {
		rawPath := c.string(path)
		return c.runLong(ctx, options, func(options *C.tmlp_options) C.tmlp_status {
			return C.tmlp_dataset_read_interactions(raw, C.int32_t(part), rawPath, options, c.cause)
		})
	})
}

// AddFeatures adds a modality.
func (d *Dataset) AddFeatures(features *Features) error {
	return d.change(func(c *call, raw *C.tmlp_dataset) error {
		rawFeatures := use[C.tmlp_features](c, features.handle())
		return c.run(func() C.tmlp_status { return C.tmlp_dataset_add_features(raw, rawFeatures, c.cause) })
	})
}

// AddNeighbors gives a modality's neighbours, width row numbers for each item, instead of having them searched.
func (d *Dataset) AddNeighbors(name string, ids IDs, neighbors []int64, width int) error {
	return d.change(func(c *call, raw *C.tmlp_dataset) error {
		rawName := c.string(name)
		rows := c.rows(len(neighbors), width)
		return c.run(func() C.tmlp_status {
			return C.tmlp_dataset_add_neighbors(raw, rawName, c.ids(ids), (*C.int64_t)(unsafe.SliceData(neighbors)), rows, C.size_t(width), c.cause)
		})
	})
}

// ReadNeighbors is AddNeighbors from an integer .npy file. itemsPath may be "".
func (d *Dataset) ReadNeighbors(ctx context.Context, name, path, itemsPath string, options ...Option) error {
	return d.change(func(c *call, raw *C.tmlp_dataset) error {
		rawName := c.string(name)
		rawPath := c.string(path)
		rawItems := c.optionalString(itemsPath)
		return c.runLong(ctx, options, func(options *C.tmlp_options) C.tmlp_status {
			return C.tmlp_dataset_read_neighbors(raw, rawName, rawPath, rawItems, options, c.cause)
		})
	})
}

// Close frees the dataset.
func (d *Dataset) Close() error { return d.h.close() }
