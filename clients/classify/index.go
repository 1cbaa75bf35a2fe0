package classify

import "math/bits"

// An index maps 64-bit hashes to values. It is filled once and then only read.
// It is a cuckoo table: a key is in one of two slots, so a search never loops,
// and many searches can wait for memory at once.
type index[V any] struct {
	slots []slot[V] // a power of two
}

type slot[V any] struct {
	hash  uint64 // zero if the slot is free
	value V
}

func newIndex[V any](capacity uint) index[V] {
	return index[V]{slots: make([]slot[V], 1<<bits.Len(2*capacity-1))}
}

func (x index[V]) slotsFor(hash uint64) (first, second *slot[V]) {
	// Only a product's top bits depend on all of its factors' bits.
	size := uint64(len(x.slots))
	return &x.slots[hash>>32*size>>32], &x.slots[hash*odd>>32*size>>32]
}

// get returns the value for hash, or the zero value.
func (x index[V]) get(hash uint64) (value V) {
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

func (x *index[V]) set(hash uint64, value V) {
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
			x.set(s.hash, s.value)
		}
	}
	x.set(homeless.hash, homeless.value)
}

const odd = 0x9e3779b97f4a7c15

// wordLanes selects the lanes that a word of up to eight bytes fills, without
// the bit that gives a letter its case.
var wordLanes = func() (table [9]uint64) {
	for n := range table {
		table[n] = (1<<(8*n) - 1) &^ caseBit
	}
	return table
}()

// hashHead hashes a word's first eight bytes, in any letter case.
func hashHead(bytes, lanes uint64) uint64 { return bytes & lanes * odd }

func headOf(text []byte, start, end int) uint64 {
	return hashHead(load(text, start), wordLanes[min(end-start, 8)])
}

// hashWord adds a long word's length and last eight bytes to its head.
func hashWord(head uint64, length int, tail uint64) uint64 {
	if whole := extend(head+uint64(length), tail&^caseBit); length > 8 {
		head = whole
	}
	return head
}

// wordOf hashes text[start:end], which seven more bytes must follow.
func wordOf(text []byte, start, end int) uint64 {
	return hashWord(headOf(text, start, end), end-start, load(text, max(0, end-8)))
}

// extend adds one more word or byte to a hash.
func extend(hash, next uint64) uint64 { return (bits.RotateLeft64(hash, 29) + next) * odd }
