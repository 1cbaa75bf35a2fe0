// Package cuckoo maps 64-bit hashes to values. A key is in one of two slots, so
// a search never loops, and many searches can wait for memory at once.
package cuckoo

import "math/bits"

// Odd spreads a number's bits upwards when it multiplies them. A table needs
// hashes whose top bits differ.
const Odd = 0x9e3779b97f4a7c15

// A Table is filled once and then only read.
type Table[V any] struct {
	slots []slot[V] // a power of two
}

type slot[V any] struct {
	hash  uint64 // zero if the slot is free
	value V
}

// New returns a table that grows if it needs more than capacity.
func New[V any](capacity uint) Table[V] {
	return Table[V]{slots: make([]slot[V], 1<<bits.Len(2*capacity-1))}
}

func (x Table[V]) slotsFor(hash uint64) (first, second *slot[V]) {
	// Only a product's top bits depend on all of its factors' bits.
	size := uint64(len(x.slots))
	return &x.slots[hash>>32*size>>32], &x.slots[hash*Odd>>32*size>>32]
}

// Get returns the value for hash, or the zero value.
func (x Table[V]) Get(hash uint64) (value V) {
	first, second := x.slotsFor(hash)
	a, b := first.value, second.value // read before the tests, which then need no branch
	if first.hash == hash {
		value = a
	}
	if second.hash == hash {
		value = b
	}
	return value
}

// Set gives hash, which must not be zero, a value.
func (x *Table[V]) Set(hash uint64, value V) {
	const maxMoves = 256
	homeless := slot[V]{hash, value}
	place, second := x.slotsFor(hash)
	if second.hash == hash || second.hash == 0 && place.hash != hash {
		place = second
	}
	for moves := range maxMoves {
		if *place, homeless = homeless, *place; homeless.hash == 0 || moves == 0 && homeless.hash == hash {
			return
		}
		if first, second := x.slotsFor(homeless.hash); place == first {
			place = second
		} else {
			place = first
		}
	}
	old := x.slots
	x.slots = make([]slot[V], 2*len(old))
	for _, s := range old {
		if s.hash != 0 {
			x.Set(s.hash, s.value)
		}
	}
	x.Set(homeless.hash, homeless.value)
}
