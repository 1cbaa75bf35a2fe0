package classify

import (
	"encoding/binary"
	"math/bits"
)

// The text is read a window at a time, each class of byte as a bit mask. Most
// words mean nothing, and this way they cost no mispredicted branch.
const (
	blockSize   = 64
	windowSize  = 63 * blockSize
	windowReach = windowSize + blockSize // a window's last word may run on
)

// longWord is the length from which a word with no digit may be base64 or a key.
const longWord = 15

// A window holds the words and signs of a stretch of text.
type window struct {
	base, size                     int
	text                           *windowText
	letters, signs, digits, starts mask
	blocks                         [windowSize / blockSize]block
	open                           openWord
}

// windowText has room to load eight bytes from any place.
type windowText [windowReach + 8]byte

// A mask has a bit for each byte of a window.
type mask [windowReach/8 + 8]byte

// from returns the bits that start with that of byte i: 64 if i is a multiple
// of eight, and otherwise at least 57.
func (m *mask) from(i int) uint64 {
	return binary.LittleEndian.Uint64(m[uint(i)%windowReach/8:]) >> (i & 7)
}

// set stores the bits of the nth 16 bytes.
func (m *mask) set(n uint, bits uint16) { m[2*n], m[2*n+1] = byte(bits), byte(bits>>8) }

// A block has a bit for each of its bytes in each mask.
type block struct {
	base      int
	lastStart int    // of the last word that started before the block
	starts    uint64 // the first byte of each word
	numeric   uint64 // the byte after each word that holds a digit
	unusual   uint64 // those, and the byte after each long word
	events    uint64 // those, and the signs
}

// An openWord is what one block tells the next about its last word.
type openWord struct {
	start    int
	length   int // so far, or zero if it has ended
	hasDigit uint64
}

// A classTable gives, at [i][b], the classes of byte b as bit i of three masks,
// 16 bits apart.
type classTable [8][256]uint64

var byteClasses = func() (classes classTable) {
	for b, rule := range signRules {
		for class, isMember := range [...]bool{wordBytes[b], rule != nil, digits[b]} {
			for i := range classes {
				if isMember {
					classes[i][b] |= 1 << (16*class + i)
				}
			}
		}
	}
	return classes
}()

// read moves the window to base. The text's end is the last place in it.
func (w *window) read(padded []byte, base, end int) {
	w.base, w.size = base, min(windowSize, end+1-base)
	w.text = (*windowText)(padded[base : base+len(windowText{})])
	w.classify(w.text, &byteClasses)
	w.markWords()
}

func (w *window) usedBlocks() []block { return w.blocks[:(w.size+blockSize-1)/blockSize] }

// classify fills in the masks. Inlined, it would find the table anew for each byte.
//
//go:noinline
func (w *window) classify(text *windowText, c *classTable) {
	_, _ = text[0], c[0] // one check for nil, rather than one in each round
	for i := range min(uint(w.size+blockSize+15), windowReach) / 16 {
		at := i * 16 % windowReach
		low := c[0][text[at]] | c[1][text[at+1]] | c[2][text[at+2]] | c[3][text[at+3]] |
			c[4][text[at+4]] | c[5][text[at+5]] | c[6][text[at+6]] | c[7][text[at+7]]
		high := c[0][text[at+8]] | c[1][text[at+9]] | c[2][text[at+10]] | c[3][text[at+11]] |
			c[4][text[at+12]] | c[5][text[at+13]] | c[6][text[at+14]] | c[7][text[at+15]]
		classes := low | high<<8
		w.letters.set(i, uint16(classes))
		w.signs.set(i, uint16(classes>>16))
		w.digits.set(i, uint16(classes>>32))
	}
}

// markWords finds where words start, and where the unusual ones end.
func (w *window) markWords() {
	open := w.open
	for n := range w.usedBlocks() {
		b, i := &w.blocks[n], n*blockSize
		letters := w.letters.from(i)
		b.base, b.lastStart = w.base+i, open.start
		b.starts = letters &^ (letters<<1 | uint64(-open.length)>>63)
		binary.LittleEndian.PutUint64(w.starts[uint(i)%windowReach/8:], b.starts)

		// Adding any of a word's bits to the word carries into the bit after it.
		sum, carry := bits.Add64(letters, w.digits.from(i), open.hasDigit)
		b.numeric = sum &^ letters

		run := letters & (letters << 1)
		run &= run << 2
		run &= run << 4
		run &= run << (longWord - 8)
		long := run << 1
		if longer := long | (letters+1)&^letters; open.length+bits.TrailingZeros64(^letters) >= longWord {
			long = longer
		}
		b.unusual = (sum | long) &^ letters
		b.events = b.unusual | w.signs.from(i)
		open = openWord{b.lastOf(b.starts), bits.LeadingZeros64(^letters), carry}
	}
	w.open = open
}

// startBefore returns the start of the last word before bit i.
func (b *block) startBefore(i int) int { return b.lastOf(b.starts & (1<<(i&63) - 1)) }

func (b *block) lastOf(starts uint64) int {
	start := b.base + bits.Len64(starts) - 1
	if earlier := b.lastStart; starts == 0 {
		start = earlier
	}
	return start
}

// wordEnd returns the end of the word at start, or of its first maxTermWord bytes.
func (w *window) wordEnd(start int) int {
	return start + w.letters.run(start-w.base)
}

// run counts the one bits from that of byte i, up to maxTermWord.
func (m *mask) run(i int) int { return bits.TrailingZeros64(^m.from(i) | 1<<maxTermWord) }
