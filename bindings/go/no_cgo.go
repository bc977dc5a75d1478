//go:build !cgo

package tmlp

// Without cgo, Go leaves out every other file of this package. The compiler's error for this line says what to do.
const _ int = "tmlp needs cgo: set CGO_ENABLED=1 and install a C compiler"
