package tmlp

// #include <stdlib.h>
// #include "opaque.h"
import "C"

import (
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

// A call keeps this much C memory for the next one; what a larger call needs is freed at its end.
const keptBytes = 64 << 10

// call holds what one C call needs. Its arguments are built in C memory, so that they may point to each other.
type call struct {
	kept    unsafe.Pointer
	used    uintptr
	extra   []unsafe.Pointer
	handles []*handle
	// The first thing that went wrong while building the arguments. The C function is then not called.
	err   error
	cause **C.tmlp_error
	text  []byte
}

var calls = sync.Pool{New: func() any {
	c := &call{kept: C.malloc(keptBytes)}
	runtime.SetFinalizer(c, func(c *call) { C.free(c.kept) })
	return c
}}

func begin() *call {
	c := calls.Get().(*call)
	c.cause = one[*C.tmlp_error](c)
	return c
}

func (c *call) end() {
	for _, h := range c.handles {
		h.release()
	}
	for _, memory := range c.extra {
		C.free(memory)
	}
	clear(c.handles)
	c.used = 0
	c.extra = nil
	c.handles = c.handles[:0]
	c.err = nil
	calls.Put(c)
}

func (c *call) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// check turns a C function's status into an error.
func (c *call) check(status C.tmlp_status) error {
	if status == C.TMLP_OK {
		return nil
	}
	defer C.tmlp_error_free(*c.cause)
	return &failure{kindOf(status), C.GoString(C.tmlp_error_message(*c.cause))}
}

// run calls the C function, unless building its arguments failed.
func (c *call) run(function func() C.tmlp_status) error {
	if c.err != nil {
		return c.err
	}
	return c.check(function())
}

// allocate returns zeroed C memory that lasts until the call ends.
func allocate[T any](c *call, count int) []T {
	// The next multiple of 8 above the size keeps every block aligned, and gives an empty one an address of its own.
	size := (unsafe.Sizeof(*new(T))*uintptr(count) + 8) &^ 7
	var memory unsafe.Pointer
	if c.used+size <= keptBytes {
		memory = unsafe.Add(c.kept, c.used)
		c.used += size
	} else {
		memory = C.malloc(C.size_t(size))
		c.extra = append(c.extra, memory)
	}
	clear(unsafe.Slice((*byte)(memory), size))
	return unsafe.Slice((*T)(memory), count)
}

func one[T any](c *call) *T { return &allocate[T](c, 1)[0] }

func copied[T any](c *call, values []T) *T {
	memory := allocate[T](c, len(values))
	copy(memory, values)
	return unsafe.SliceData(memory)
}

// use keeps a handle open until the call ends.
func use[T any](c *call, h *handle) *T {
	if !h.acquire() {
		c.fail(ErrClosed)
		return nil
	}
	c.handles = append(c.handles, h)
	return (*T)(h.raw)
}

func (c *call) string(text string) *C.char {
	if strings.ContainsRune(text, 0) {
		c.fail(invalid("%q holds a zero byte", text))
	}
	memory := allocate[byte](c, len(text)+1)
	copy(memory, text)
	return (*C.char)(unsafe.Pointer(&memory[0]))
}

// optionalString is NULL for "".
func (c *call) optionalString(text string) *C.char {
	if text == "" {
		return nil
	}
	return c.string(text)
}

func bytesOf(text C.tmlp_text) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(text.data)), text.size)
}
