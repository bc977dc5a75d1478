package tmlp

// #include "opaque.h"
import "C"

import "unsafe"

// ID is one user's or item's id. The zero ID means none. An integer equals its canonical decimal: 42 is "42", not "0042".
type ID struct {
	text            string
	number          uint64
	isSet, isNumber bool
}

// Int is an integer id.
func Int(id uint64) ID { return ID{number: id, isSet: true, isNumber: true} }

// String is a text id.
func String(id string) ID { return ID{text: id, isSet: true} }

// IDs is a list of ids. The zero IDs means no list, which differs from an empty one such as Ints().
type IDs struct {
	texts   []string
	numbers []uint64
	isSet   bool
}

// Ints is a list of integer ids. It keeps the slice that it is given.
func Ints(ids ...uint64) IDs { return IDs{numbers: ids, isSet: true} }

// Strings is a list of text ids. It keeps the slice that it is given.
func Strings(ids ...string) IDs { return IDs{texts: ids, isSet: true} }

// Len is the number of ids.
func (ids IDs) Len() int { return len(ids.texts) + len(ids.numbers) }

func (c *call) id(id ID) *C.tmlp_ids {
	switch {
	case !id.isSet:
		return nil
	case id.isNumber:
		return c.ids(Ints(id.number))
	}
	return c.ids(Strings(id.text))
}

func (c *call) ids(ids IDs) *C.tmlp_ids {
	if !ids.isSet {
		return nil
	}
	raw := one[C.tmlp_ids](c)
	raw.count = C.size_t(ids.Len())
	if len(ids.texts) == 0 {
		raw.data = unsafe.Pointer(copied(c, ids.numbers))
		return raw
	}
	offsets := allocate[C.uint64_t](c, len(ids.texts)+1)
	for at, text := range ids.texts {
		offsets[at+1] = offsets[at] + C.uint64_t(len(text))
	}
	bytes := allocate[byte](c, int(offsets[len(ids.texts)]))
	for at, text := range ids.texts {
		copy(bytes[offsets[at]:], text)
	}
	raw.data = unsafe.Pointer(unsafe.SliceData(bytes))
	raw.offsets = &offsets[0]
	return raw
}
