package classify

import (
	"context"
	"math/bits"
	"slices"
)

// A scanner holds the state of one pass over one text.
type scanner struct {
	classifier *Classifier
	lexicon    *lexicon
	depth      int    // layers of base64 around this text
	text       []byte // normalized content
	padded     []byte // text, then spaces, so that loads need no care at the end

	window *window
	sieve  *sieve
	keys   *keyMemo
	shifts []shift
	cells  []span // room for one row's

	matches []match
	full    uint64 // the saturated rules
	opaque  bool
	encoded []span // base64 that holds text, to be scanned next
	decoded []byte // what that held, kept only for the analyzer

	resume    int // nothing before this is looked at: it is base64, a UUID or a date
	tokenEnd  int // end of the last run checked for secrets
	base64End int // of the last run that held text
	binaryEnd int // of the last run that did not
	webKeyEnd int // of the last JSON Web Key that was read
	listEnd   int // of the last bracketed list that was read
	mentions  mentions
	cue       hit // the last term that announced a value
	line      line
	table     table
	code      codeEvidence
	prose     prose
	strings   series
	objects   series
	records   records
	address   addressEvidence
	nearby    nearby
	stockMail span // an address such as alice@example.com, unless code follows
}

// A span is text[start:end]. The zero value is no span.
type span struct{ start, end int }

// within reports whether the span exists and ends at most reach bytes before i.
func (p span) within(i, reach int) bool { return p.end > 0 && i-p.end <= reach }

func (c *Classifier) newScanner(content []byte, depth int) *scanner {
	s, ok := c.scanners.Get().(*scanner)
	if !ok {
		s = &scanner{window: new(window), sieve: new(sieve), keys: new(keyMemo), cells: make([]span, maxColumns+3)}
	}
	*s = scanner{
		classifier: c, lexicon: c.lexicon(), depth: depth, window: s.window, sieve: s.sieve, keys: s.keys, cells: s.cells,
		padded: s.padded[:0], shifts: s.shifts[:0], matches: s.matches[:0], encoded: s.encoded[:0],
		mentions: mentions{queue: s.mentions.queue[:0]},
		prose:    prose{sentence: s.prose.sentence[:0], passage: s.prose.passage[:0]},
		records:  records{fields: s.records.fields[:0]},
		table:    table{columns: s.table.columns[:0]},
	}
	s.normalize(content)
	size := len(s.padded)
	s.padded = append(slices.Grow(s.padded, len(windowText{})), padding...) // a window is always read whole
	s.text = s.padded[:size]
	return s
}

const padding = "\n                                                                        "

func (s *scanner) release() {
	if cap(s.padded) <= maxPooledBuffer {
		s.classifier.scanners.Put(s)
	}
}

// at returns text[i], or a line end outside the text.
func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.text)) {
		return s.text[i]
	}
	return '\n'
}

// before returns up to n bytes that end at i, and after those that start there.
func (s *scanner) before(i, n int) []byte { return s.text[max(0, i-n):i] }
func (s *scanner) after(i, n int) []byte {
	return s.text[min(i, len(s.text)):min(i+n, len(s.text))]
}

// followedBy reports whether a space and one of the words stand at i.
func (s *scanner) followedBy(i int, words *wordSet) bool {
	return s.at(i) == ' ' && words.has(s.text[i+1:letters.skip(s.text, i+1, maxKey)])
}

// scan hands each word and each sign that may matter to the rules, in order.
func (s *scanner) scan(ctx context.Context) error {
	s.window.open, s.sieve.heads[0], s.sieve.lastStart = openWord{}, 0, 0
	for base := 0; base <= len(s.text); base += windowSize {
		if err := ctx.Err(); err != nil {
			return err
		}
		if base+windowSize+blockSize > s.resume {
			s.window.read(s.padded, base, len(s.text))
			s.findMentions()
			s.visit()
		}
	}
	s.endString(len(s.text))
	s.settleStockMail()
	s.matchPatterns()
	return s.scanEncoded(ctx)
}

// visit goes through the window's signs and unusual words, and the mentions between them.
func (s *scanner) visit() {
	w := s.window
	for n := range w.usedBlocks() {
		b := &w.blocks[n]
		for events := b.events; events != 0; events &= events - 1 {
			i := bits.TrailingZeros64(events) & 63
			at := b.base + i
			if s.mentions.due <= at {
				s.meanUpTo(at)
			}
			if b.unusual>>i&1 != 0 && at > s.resume {
				s.unusualWord(b.startBefore(i), at, b.numeric>>i&1 != 0)
			}
			if rule := signRules[s.padded[at]]; rule != nil && at >= s.resume {
				rule(s, at)
			}
		}
	}
	s.meanUpTo(w.base + windowSize - 1)
}

// unusualWord handles a word that holds a digit or is long. Of the long ones,
// those with few capitals are names in code.
func (s *scanner) unusualWord(start, end int, hasDigit bool) {
	const minCapitals = 5
	if hasDigit {
		s.numeric(start, end)
	} else if end-start > 2*longWord || bits.OnesCount64(^load(s.padded, start)&caseBit|^load(s.padded, end-8)&caseBit>>1) >= minCapitals {
		s.token(start, end)
	}
}
