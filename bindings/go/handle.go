//go:build cgo

package tmlp

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// A handle's state packs two things into one atomic: its lowest bit is set while the handle is open, and the other bits
// count the calls under way. The object is freed when the state reaches zero.
const (
	openBit = 1
	oneCall = 2
)

// handle owns a C object, and frees it when it is closed and the last call that uses it has ended.
type handle struct {
	raw   unsafe.Pointer
	free  func(unsafe.Pointer)
	state atomic.Int64
}

func newHandle(raw unsafe.Pointer, free func(unsafe.Pointer)) *handle {
	h := &handle{raw: raw, free: free}
	h.state.Store(openBit)
	runtime.SetFinalizer(h, (*handle).close)
	return h
}

func (h *handle) acquire() bool {
	for h != nil {
		state := h.state.Load()
		if state&openBit == 0 {
			break
		}
		if h.state.CompareAndSwap(state, state+oneCall) {
			return true
		}
	}
	return false
}

func (h *handle) release() {
	if h.state.Add(-oneCall) == 0 {
		h.free(h.raw)
	}
}

func (h *handle) close() error {
	if h.acquire() {
		state := h.state.Load()
		for !h.state.CompareAndSwap(state, state&^openBit) {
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
