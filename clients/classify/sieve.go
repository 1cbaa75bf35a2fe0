package classify

import "math/bits"

// A sieve passes a window's words through a filter.
type sieve struct {
	wanted     uses
	candidates [maxWords]candidate
	count      uint
	last       candidate // the last word so far, whether or not it is one
	offset     uint64    // of the bytes being sifted
}

const maxWords = windowReach / 2

// A candidate is a word that the filter may know, alone or as the second of two.
type candidate struct {
	head, previousHead uint64
	starts             uint64 // its own in the low half, and the previous word's above
}

// A stride leaves eight of a mask's 64 bits for a word that runs on. A window
// holds a whole number of them.
const stride = 56

// sift lists the window's words that may have one of the wanted uses.
func (v *sieve) sift(w *window, padded []byte, known *filter, wanted uses) []candidate {
	v.count, v.wanted = 0, wanted
	var inWord uint64
	if w.base > 0 && wordBytes[padded[w.base-1]] {
		inWord = 1
	}
	for i := 0; i < w.size; i += stride {
		at, letters := w.base+i, w.letters.from(i)
		v.offset = uint64(at)
		v.siftStride((*[64 + 8]byte)(padded[at:]), letters&^(letters<<1|inWord)&(1<<stride-1), letters, known)
		inWord = letters >> (stride - 1) & 1
	}
	return v.candidates[:v.count]
}

// siftStride writes each word down, and keeps it by counting it: no branch.
func (v *sieve) siftStride(text *[64 + 8]byte, starts, letters uint64, known *filter) {
	_, _ = known.words[0], text[0] // one check for nil, rather than one for each word
	count, previous, trail := v.count, v.last.head, v.last.starts
	for starts != 0 {
		i := uint64(bits.TrailingZeros64(starts)) & 63
		starts &= starts - 1
		head := hashHead(load(text[:], int(i)), leadingLanes[letters>>i&0xff])
		trail = trail<<32 + i + v.offset
		v.candidates[count%maxWords] = candidate{head, previous, trail}
		if next := count + 1; (known.words[sketch(head)]|known.pairs[sketchPair(previous, head)])&v.wanted != 0 {
			count = next
		}
		previous = head
	}
	v.count, v.last.head, v.last.starts = count, previous, trail
}

// leadingLanes selects a lane for each of the low one bits in its index.
var leadingLanes = func() (table [256]uint64) {
	for i := range table {
		table[i] = wordLanes[bits.TrailingZeros(uint(^i))]
	}
	return table
}()
