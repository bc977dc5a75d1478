package tmlp

// #include "opaque.h"
import "C"

import (
	"errors"
	"fmt"
)

// The kinds of failure, for [errors.Is].
var (
	ErrInvalidArgument = errors.New("tmlp: invalid argument")
	ErrBadInput        = errors.New("tmlp: bad input")
	ErrNotFound        = errors.New("tmlp: not in the model")
	ErrIO              = errors.New("tmlp: a file could not be read or written")
	ErrNotAModel       = errors.New("tmlp: not a model file")
	ErrTruncated       = errors.New("tmlp: truncated model file")
	ErrCorrupt         = errors.New("tmlp: corrupt model file")
	ErrNewerVersion    = errors.New("tmlp: model file from a later release")
	ErrMismatch        = errors.New("tmlp: made for another model")
	ErrUnsupported     = errors.New("tmlp: unsupported")
	ErrNoMemory        = errors.New("tmlp: out of memory")
	ErrCancelled       = errors.New("tmlp: cancelled")
	ErrDiverged        = errors.New("tmlp: training diverged")
	ErrDevice          = errors.New("tmlp: device failure")
	ErrLimit           = errors.New("tmlp: past a limit")
	ErrInternal        = errors.New("tmlp: internal error")
	ErrClosed          = errors.New("tmlp: use of a closed or nil value")
)

var kinds = map[C.tmlp_status]error{
	C.TMLP_INVALID_ARGUMENT: ErrInvalidArgument,
	C.TMLP_BAD_INPUT:        ErrBadInput,
	C.TMLP_NOT_FOUND:        ErrNotFound,
	C.TMLP_IO:               ErrIO,
	C.TMLP_NOT_A_MODEL:      ErrNotAModel,
	C.TMLP_TRUNCATED:        ErrTruncated,
	C.TMLP_CORRUPT:          ErrCorrupt,
	C.TMLP_NEWER_VERSION:    ErrNewerVersion,
	C.TMLP_MISMATCH:         ErrMismatch,
	C.TMLP_UNSUPPORTED:      ErrUnsupported,
	C.TMLP_NO_MEMORY:        ErrNoMemory,
	C.TMLP_CANCELLED:        ErrCancelled,
	C.TMLP_DIVERGED:         ErrDiverged,
	C.TMLP_DEVICE:           ErrDevice,
	C.TMLP_LIMIT:            ErrLimit,
}

func kindOf(status C.tmlp_status) error {
	if kind, known := kinds[status]; known {
		return kind
	}
	return ErrInternal
}

// failure is a kind with the library's account of the cause.
type failure struct {
	kind    error
	message string
}

func (f *failure) Error() string { return "tmlp: " + f.message }
func (f *failure) Unwrap() error { return f.kind }

func invalid(format string, values ...any) error {
	return &failure{ErrInvalidArgument, fmt.Sprintf(format, values...)}
}
