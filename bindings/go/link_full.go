//go:build !tmlp_serve

package tmlp

// #cgo pkg-config: tmlp
import "C"
