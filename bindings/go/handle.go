package tmlp

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// handle owns a C object, and frees it when it is closed and the last call that uses it has ended.
type handle struct {
	raw  unsafe.Pointer
	free func(unsafe.Pointer)
	// Twice the calls under way, plus one while open.
	state atomic.Int64
}

func newHandle(raw unsafe.Pointer, free func(unsafe.Pointer)) *handle {
	h := &handle{raw: raw, free: free}
	h.state.Store(1)
	runtime.SetFinalizer(h, (*handle).close)
	return h
}

func (h *handle) acquire() bool {
	for h != nil {
		state := h.state.Load()
		if state&1 == 0 {
			break
		}
		if h.state.CompareAndSwap(state, state+2) {
			return true
		}
	}
	return false
}

func (h *handle) release() {
	if h.state.Add(-2) == 0 {
		h.free(h.raw)
	}
}

func (h *handle) close() error {
	if h.acquire() {
		for state := h.state.Load(); !h.state.CompareAndSwap(state, state&^1); {
			state = h.state.Load()
		}
		h.release()
	}
	return nil
}

// read returns a getter's result, or zero once closed.
func read[C, T any](h *handle, getter func(*C) T) (value T) {
	if h.acquire() {
		defer h.release()
		value = getter((*C)(h.raw))
	}
	return value
}
