package tmlp

// #include "opaque.h"
// extern int32_t tmlpGoProgress(tmlp_progress *, void *);
import "C"

import (
	"context"
	"errors"
	"fmt"
	"runtime/cgo"
	"unsafe"
)

// Option is a setting or a progress callback for one call.
type Option struct {
	key, value string
	listen     func(Progress)
}

// Set sets one of the options of docs/options.md. A wrong key or value is the error of the call that is given it.
func Set(key string, value any) Option { return Option{key: key, value: fmt.Sprint(value)} }

// OnProgress has the call report to listen, on the calling goroutine.
func OnProgress(listen func(Progress)) Option { return Option{listen: listen} }

// ProgressKind says which fields of a [Progress] have meaning.
type ProgressKind int

const (
	// Phase: Done of Total units of the phase named Text are finished.
	Phase ProgressKind = C.TMLP_PROGRESS_PHASE
	// Epoch: epoch Done of at most Total has ended, with Loss and ValidRecall (NaN without validation).
	Epoch ProgressKind = C.TMLP_PROGRESS_EPOCH
	// Note: Text is a fact about the input or the run.
	Note ProgressKind = C.TMLP_PROGRESS_NOTE
	// Warning: Text is something that is probably a mistake.
	Warning ProgressKind = C.TMLP_PROGRESS_WARNING
)

// Progress is one report from a long call.
type Progress struct {
	Kind              ProgressKind
	Text              string
	Done, Total       uint64
	Loss, ValidRecall float64
}

type listener struct {
	listen   func(Progress)
	panicked any
}

//export tmlpGoProgress
func tmlpGoProgress(raw *C.tmlp_progress, context unsafe.Pointer) (stop C.int32_t) {
	l := (*(*cgo.Handle)(context)).Value().(*listener)
	// A panic must not unwind through the library, so it cancels the call, and runLong raises it again afterwards.
	defer func() {
		if l.panicked = recover(); l.panicked != nil {
			stop = 1
		}
	}()
	l.listen(Progress{
		Kind:        ProgressKind(raw.kind),
		Text:        C.GoString(raw.text),
		Done:        uint64(raw.done),
		Total:       uint64(raw.total),
		Loss:        float64(raw.loss),
		ValidRecall: float64(raw.valid_recall),
	})
	return 0
}

// runLong calls a C function that takes options, and cancels it with ctx.
func (c *call) runLong(ctx context.Context, options []Option, function func(*C.tmlp_options) C.tmlp_status) error {
	raw := one[*C.tmlp_options](c)
	cancel := one[*C.tmlp_cancel](c)
	l := &listener{}
	C.tmlp_options_new(raw, nil)
	defer C.tmlp_options_free(*raw)
	C.tmlp_cancel_new(cancel, nil)
	token := newHandle(unsafe.Pointer(*cancel), func(raw unsafe.Pointer) { C.tmlp_cancel_free((*C.tmlp_cancel)(raw)) })
	defer token.close()
	C.tmlp_options_set_cancel(*raw, *cancel, nil)
	stopWatching := context.AfterFunc(ctx, func() {
		// This runs on another goroutine, perhaps as the call ends and closes the token.
		if token.acquire() {
			defer token.release()
			C.tmlp_cancel_request((*C.tmlp_cancel)(token.raw))
		}
	})
	defer stopWatching()
	if ctx.Err() != nil {
		C.tmlp_cancel_request(*cancel)
	}

	for _, option := range options {
		if option.listen != nil {
			l.listen = option.listen
		} else if option.key != "" || option.value != "" {
			status := C.tmlp_options_set(*raw, c.string(option.key), c.string(option.value), c.cause)
			c.fail(c.check(status))
		}
	}
	if l.listen != nil {
		registered := one[cgo.Handle](c)
		*registered = cgo.NewHandle(l)
		defer registered.Delete()
		C.tmlp_options_set_progress(*raw, C.tmlp_progress_callback(C.tmlpGoProgress), unsafe.Pointer(registered), nil)
	}
	err := c.run(func() C.tmlp_status { return function(*raw) })
	if l.panicked != nil {
		panic(l.panicked)
	}
	if errors.Is(err, ErrCancelled) && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", err, ctx.Err())
	}
	return err
}

// create calls a C function that takes options and makes a handle.
func create[T any](ctx context.Context, c *call, options []Option, free func(*T), function func(*C.tmlp_options, **T) C.tmlp_status) (*handle, error) {
	out := one[*T](c)
	if err := c.runLong(ctx, options, func(raw *C.tmlp_options) C.tmlp_status { return function(raw, out) }); err != nil {
		return nil, err
	}
	return newHandle(unsafe.Pointer(*out), func(raw unsafe.Pointer) { free((*T)(raw)) }), nil
}
