//go:build cgo

package tmlp

import (
	"context"
	"sync"
	"unsafe"
)

// Holder is the current model of a service, which can be swapped under load. The zero Holder is empty.
// A [Filter] or [Rules] serves whichever model is current.
type Holder struct {
	lock    sync.RWMutex
	current *lease
	// Updates and swaps take turns by it, so that none is lost.
	changing sync.Mutex
}

type lease struct {
	model *Model
	// It closes the model once the model is swapped out and its last user is done.
	users *handle
}

// Use runs work with the current model, which stays open until work returns. It returns ErrClosed if there is none.
func (h *Holder) Use(work func(*Model) error) error {
	h.lock.RLock()
	current := h.current
	held := current != nil && current.users.acquire()
	h.lock.RUnlock()
	if !held {
		return ErrClosed
	}
	defer current.users.release()
	return work(current.model)
}

// Swap makes model, which the holder now owns, the current one. It doesn't wait for the previous one's users.
func (h *Holder) Swap(model *Model) {
	h.changing.Lock()
	defer h.changing.Unlock()
	h.replace(model)
}

// Update updates the current model. It waits for other updates and swaps, but [Holder.Use] waits for neither.
func (h *Holder) Update(ctx context.Context, update Update, options ...Option) error {
	h.changing.Lock()
	defer h.changing.Unlock()
	return h.Use(func(current *Model) error {
		updated, err := current.Update(ctx, update, options...)
		if err == nil {
			h.replace(updated)
		}
		return err
	})
}

func (h *Holder) replace(model *Model) {
	var next *lease
	h.lock.Lock()
	previous := h.current
	if previous != nil && previous.model == model {
		h.lock.Unlock()
		return
	}
	if model != nil {
		next = &lease{model, newHandle(nil, func(unsafe.Pointer) { model.Close() })}
	}
	h.current = next
	h.lock.Unlock()
	if previous != nil {
		previous.users.close()
	}
}

// Close empties the holder.
func (h *Holder) Close() error {
	h.Swap(nil)
	return nil
}
