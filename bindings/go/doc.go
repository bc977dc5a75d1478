// Package tmlp is a multimodal recommender that lives inside your process.
//
// Build a [Dataset], [Train] a [Model] or [Load] one, and ask it with [Model.TopN]. The library is found by pkg-config.
// By default the package links libtmlp, which can train. With the build tag tmlp_serve it links the serving library
// statically instead: everything works but Train, and the binary needs no shared library of tmlp.
//
// Every type with a Close method holds memory outside Go's heap. Close is safe at any time, also while other goroutines
// use the value: calls under way finish, and later ones return [ErrClosed].
package tmlp

// #include "opaque.h"
import "C"

// Version is the version of the linked library.
func Version() string { return C.GoString(C.tmlp_version()) }

// CanTrain reports whether the linked library can train.
func CanTrain() bool { return C.tmlp_can_train() != 0 }
