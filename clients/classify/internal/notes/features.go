package notes

import (
	"encoding/binary"
	"iter"
	"math"
	"strings"

	"github.com/tierbound/tierbound/clients/classify/internal/cuckoo"
)

// stemLength is how much of a word counts, so that "diagnosed" and "diagnosis" are one.
const stemLength = 6

// A stem holds the start of a word in lower case, first letter lowest.
type stem uint64

// A Feature is a word, or a word and the one before it.
type Feature struct{ before, word stem }

// folded maps each byte of a word to what stands for it, and any other byte to zero.
var folded = func() (to [256]byte) {
	for c := byte('a'); c <= 'z'; c++ {
		to[c], to[c-'a'+'A'] = c, c
	}
	for c := '0'; c <= '9'; c++ {
		to[c] = '0'
	}
	to['$'] = '$' // the scanner turns every currency sign into this one
	return to
}()

// Features yields each word of text, and each pair of neighbours.
func Features(text []byte) iter.Seq[Feature] {
	return func(yield func(Feature) bool) {
		var before stem
		for i := 0; i < len(text); i++ {
			var word stem
			for n := 0; i < len(text) && folded[text[i]] != 0; i, n = i+1, n+1 {
				if n < stemLength {
					word |= stem(folded[text[i]]) << (8 * n)
				}
			}
			if word == 0 {
				continue
			}
			if !yield(Feature{word: word}) || before != 0 && !yield(Feature{before, word}) {
				return
			}
			before = word
		}
	}
}

func (f Feature) key() uint64 { return (uint64(f.before)*cuckoo.Odd + uint64(f.word)) * cuckoo.Odd }

// Share is how much each feature counts in a text that has count of them.
func Share(count int) float64 { return 1 / math.Sqrt(float64(count)) }

// String returns the feature's stems, parted by a space.
func (f Feature) String() string {
	return strings.TrimSpace(f.before.String() + " " + f.word.String())
}

func (s stem) String() string {
	return strings.TrimRight(string(binary.LittleEndian.AppendUint64(nil, uint64(s))), "\x00")
}
