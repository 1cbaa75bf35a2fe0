package classify

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A sieve passes a window's words through a filter. No branch depends on a word.
//
// Each step is a short loop, so that many words are in flight at once. The steps
// are not inlined, and take their tables as arguments and touch them first: so
// the tables stay in registers, and are checked for nil only once.
type sieve struct {
	// Words are numbered from one. Word zero is the last before the window.
	lastStart int // of word zero, in the text

	starts     places // of the words in the window
	heads      heads
	answers    answers
	candidates places // among the answers
}

const maxWords = windowReach / 2

type heads [maxWords + 1]uint64

// answers holds at 2n what the filter says of word n, and at 2n+1 what it says
// of the pair that ends with it.
type answers [2*maxWords + 8]byte

// sift appends the window's words and pairs that may have one of the wanted
// uses, as mentions whose terms are yet to be looked up.
func (v *sieve) sift(queue []mention, w *window, known *filter, wanted uses) []mention {
	words := listWords(&v.starts, &w.starts, &bitPlaces, uint(len(w.usedBlocks())))
	hashHeads(&v.heads, &v.starts, words, w.text, &w.letters, &leadingLanes)
	known.ask(&v.answers, &v.heads, words)
	count := int(listCandidates(&v.candidates, &v.answers, &bitPlaces, words, wanted))
	queue = slices.Grow(queue, count)[:len(queue)+count]
	v.describe(queue[len(queue)-count:], w)
	if words > 0 {
		v.lastStart, v.heads[0] = w.base+int(v.starts.at(words)), v.heads[words]
	}
	return queue
}

// listWords needs four places for each byte of the mask, since no two starts are neighbours.
//
//go:noinline
func listWords(into *places, starts *mask, table *bitTable, blocks uint) (count uint) {
	_, _, _ = into[0], starts[0], table.counts[0]
	next, offset := uint(1), uint64(0)
	list := func(eight uint8) {
		into.setFour(next, table.places[0][eight]+offset)
		next, offset = next+uint(table.counts[eight]), offset+8*everyPlace
	}
	for i, end := uint(0), blocks*blockSize%windowReach/8; i < end; i += 4 {
		list(starts[i])
		list(starts[i+1])
		list(starts[i+2])
		list(starts[i+3])
	}
	return next - 1
}

//go:noinline
func hashHeads(into *heads, starts *places, count uint, text *windowText, letters *mask, lanes *[256]uint64) {
	_, _, _, _, _ = into[0], starts[0], text[0], letters[0], lanes[0]
	for n := range min(count, maxWords) {
		start := starts.at(n + 1)
		word := uint8(binary.LittleEndian.Uint32(letters[start/8:]) >> (start % 8))
		into[n+1] = hashHead(binary.LittleEndian.Uint64(text[start:]), lanes[word])
	}
}

// leadingLanes selects a lane for each of the low one bits in its index.
var leadingLanes = func() (table [256]uint64) {
	for i := range table {
		table[i] = wordLanes[bits.TrailingZeros(uint(^i))]
	}
	return table
}()

//go:noinline
func (f *filter) ask(into *answers, words *heads, count uint) {
	_, _, _ = f.words[0], into[0], words[0]
	for n := range count % maxWords {
		previous, head := words[n], words[n+1]
		binary.LittleEndian.PutUint16(into[2*n+2:], uint16(f.words[sketch(head)])|uint16(f.pairs[sketchPair(previous, head)])<<8)
	}
}

//go:noinline
func listCandidates(into *places, from *answers, table *bitTable, words uint, wanted uses) (count uint) {
	_, _ = into[0], table.counts[0]
	end, keep := (words+1)%maxWords*2, uint64(wanted)*lanes
	clear(from[end : end+8])
	for i, offset := uint(0), uint64(0); i < end; i, offset = i+8, offset+8*everyPlace {
		// Adding to a lane that is not zero carries into its top bit.
		eight := uint8(laneBits((load(from[:], int(i%windowReach))&keep + (topBits - lanes)) & topBits))
		into.setFour(count, table.places[0][eight]+offset)
		if table.counts[eight] > 4 {
			into.setFour(count+4, table.places[1][eight]+offset)
		}
		count += uint(table.counts[eight])
	}
	return count
}

// describe gives each candidate's place and hash.
//
//go:noinline
func (v *sieve) describe(into []mention, w *window) {
	const firstPair = 3
	base, text := int32(w.base), w.text
	for i := range into {
		c, m := v.candidates.at(uint(i)), &into[i]
		n, isPair := c/2, c%2
		start := int(v.starts.at(n))
		end := start + w.letters.run(start)
		m.start, m.lastWord, m.end = base+int32(v.starts.at(n-isPair)), base+int32(start), base+int32(end)
		if c == firstPair {
			m.start = int32(v.lastStart)
		}
		hash := hashWord(v.heads[n], end-start, load(text[:], int(uint(end-8)%windowReach)))
		if pair := extend(v.heads[(n-1)%maxWords], hash); isPair != 0 {
			hash = pair
		}
		m.hash = hash
	}
}
