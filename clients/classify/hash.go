package classify

import (
	"math/bits"

	"github.com/tierbound/tierbound/clients/classify/internal/cuckoo"
)

const odd = cuckoo.Odd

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
