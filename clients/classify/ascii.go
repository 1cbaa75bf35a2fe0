package classify

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
)

// A charset is a set of bytes.
type charset [256]bool

func newCharset(members string) *charset {
	var set charset
	for i := range len(members) {
		set[members[i]] = true
	}
	return &set
}

// withHighBytes adds every byte of a multi-byte character. Normalized text
// holds those only in letters.
func (c *charset) withHighBytes() *charset {
	for b := 0x80; b < len(c); b++ {
		c[b] = true
	}
	return c
}

const (
	digitChars = "0123456789"
	lowerChars = "abcdefghijklmnopqrstuvwxyz"
	upperChars = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alnumChars = digitChars + lowerChars + upperChars
)

var (
	digits       = newCharset(digitChars)
	letters      = newCharset(lowerChars + upperChars).withHighBytes()
	smallLetters = newCharset(lowerChars)
	alnums       = newCharset(alnumChars).withHighBytes()
	wordBytes    = newCharset(alnumChars + "_").withHighBytes()
	hostBytes    = newCharset(alnumChars + "-.")
	hexBytes     = newCharset(digitChars + "abcdefABCDEF-")
	blanks       = newCharset(" \t")
	spaces       = newCharset(" \t\n")
	quotes       = newCharset("\"'`")
)

// skip returns the end of the run of members that starts at text[i], looking
// at no more than limit bytes.
func (c *charset) skip(text []byte, i, limit int) int {
	for end := i + limit; uint(i) < uint(len(text)) && c[text[i]] && i < end; {
		i++
	}
	return i
}

// skipBack returns the start of the run of members that ends before text[i].
func (c *charset) skipBack(text []byte, i, limit int) int {
	last := i - 1
	for uint(last) < uint(len(text)) && c[text[last]] && last >= i-limit {
		last--
	}
	return last + 1
}

// find returns the position of the first member at or after text[i], or where
// the search stopped.
func (c *charset) find(text []byte, i, limit int) int {
	for text = text[:min(len(text), i+limit)]; uint(i) < uint(len(text)) && !c[text[i]]; {
		i++
	}
	return i
}

func (c *charset) all(text []byte) bool { return c.skip(text, 0, len(text)) == len(text) }
func (c *charset) any(text []byte) bool { return c.find(text, 0, len(text)) < len(text) }

func (c *charset) count(text []byte) (n int) {
	for _, b := range text {
		if c[b] {
			n++
		}
	}
	return n
}

func isDigit(b byte) bool { return b-'0' < 10 }
func isUpper(b byte) bool { return b-'A' < 26 }
func isLower(b byte) bool { return b-'a' < 26 }

func hasLower(text []byte) bool {
	for _, b := range text {
		if isLower(b) {
			return true
		}
	}
	return false
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

func hasSuffix(text []byte, suffix string) bool {
	return len(text) >= len(suffix) && string(text[len(text)-len(suffix):]) == suffix
}

// appendLower appends text to dst in ASCII lower case.
func appendLower(dst, text []byte) []byte {
	for _, b := range text {
		if isUpper(b) {
			b += 'a' - 'A'
		}
		dst = append(dst, b)
	}
	return dst
}

// A wordList is a few lower-case words, matched in any letter case.
type wordList []string

func newWordList(words string) wordList { return strings.Fields(words) }

// within reports whether any of the words is part of text.
func (l wordList) within(text []byte) bool {
	var buffer [maxValue]byte
	lower := appendLower(buffer[:0], text[:min(len(text), maxValue)])
	for _, word := range l {
		if bytes.Contains(lower, []byte(word)) {
			return true
		}
	}
	return false
}

// A wordSet is a set of lower-case words, matched whole in any letter case.
type wordSet struct {
	words   map[string]bool
	lengths [32]uint64 // a bit for each word's length, by its first letter: a quick first test
}

func newWordSet(words string) *wordSet {
	set := &wordSet{words: map[string]bool{}}
	for word := range strings.FieldsSeq(words) {
		set.words[word] = true
		set.lengths[word[0]%32] |= 1 << len(word)
	}
	return set
}

func (s *wordSet) has(word []byte) bool {
	if len(word) == 0 || s.lengths[word[0]%32]>>len(word)&1 == 0 {
		return false
	}
	var buffer [maxKey]byte
	return s.words[string(appendLower(buffer[:0], word))]
}

// The scanner tests eight bytes at a time, each in its own lane of a uint64.
// A test leaves its answer in each lane's top bit.
const (
	lanes   = 0x0101010101010101
	topBits = 0x80 * lanes
	caseBit = 0x20 * lanes
)

func load(text []byte, i int) uint64 { return binary.LittleEndian.Uint64(text[i : i+8]) }

// lanesHolding marks the lanes of x that hold b.
func lanesHolding(x uint64, b byte) uint64 {
	x ^= uint64(b) * lanes
	return ^(x&^topBits + (topBits - lanes) | x) & topBits
}

// firstLane returns the number of the first lane with any bit set, or 8.
func firstLane(x uint64) int { return bits.TrailingZeros64(x) / 8 }

// laneBits gathers the lanes' top bits into one byte.
func laneBits(x uint64) uint64 { return x * 0x0002040810204081 >> 56 }
