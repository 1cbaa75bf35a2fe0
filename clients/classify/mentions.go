package classify

import (
	"math"

	"github.com/tierbound/tierbound/clients/classify/internal/cuckoo"
)

// A mention is a term in the text.
type mention struct {
	hash                 uint64
	term                 term
	start, lastWord, end int32
}

// mentions queues the terms that the scanner has yet to reach, in order of
// their ends and shortest first. The last entry is one that it never reaches.
type mentions struct {
	queue []mention
	next  int
	due   int // the end of the next one
}

// oneIfKnown returns 0 for noTerm and 1 for any other.
func oneIfKnown(t term) int { return int(-t >> 31) }

// findMentions adds the window's terms to those that are still waiting.
func (s *scanner) findMentions() {
	q := &s.mentions
	waiting := max(0, copy(q.queue, q.queue[q.next:])-1)
	q.queue = s.sieve.sift(q.queue[:waiting], s.window, &s.lexicon.filter, s.openUses())
	known := lookUp(q.queue[waiting:], s.lexicon.terms)
	q.queue, q.next = append(q.queue[:waiting+known], mention{end: math.MaxInt32}), 0
	for i := waiting - 1; i >= 0; i-- {
		q.sink(i)
	}
	q.due = int(q.queue[0].end)
}

// lookUp finds each mention's term, and moves those that have one to the front.
// No branch depends on the outcome, so the searches overlap.
//
//go:noinline
func lookUp(mentions []mention, terms cuckoo.Table[term]) (known int) {
	for i := range mentions {
		m := &mentions[i]
		m.term = terms.Get(m.hash)
	}
	for i := range mentions {
		t := mentions[i].term
		mentions[known] = mentions[i]
		known += oneIfKnown(t)
	}
	return known
}

// sink moves entry i back to its place in the queue.
func (q *mentions) sink(i int) {
	m := q.queue[i]
	for next := &q.queue[i+1]; next.end < m.end || next.end == m.end && next.start > m.start; next = &q.queue[i+1] {
		q.queue[i] = *next
		i++
	}
	q.queue[i] = m
}

// joiners may stand between the words of a phrase.
var joiners = newCharset(" -'*&#/.\n")

// joined reports whether the word at i may continue the one before it.
func (s *scanner) joined(i int) bool {
	if wordBytes[s.at(i-2)] {
		return joiners[s.at(i-1)]
	}
	gap := joiners.skipBack(s.text, i, len(" & "))
	return wordBytes[s.at(gap-1)] && s.text[gap] != '.'
}

// follow queues the phrase that the next word makes of the one at p, if there
// is one. It takes the place in the queue that the shorter has just left.
func (s *scanner) follow(hash uint64, p span) {
	start := joiners.skip(s.text, p.end, len(" & "))
	var end int
	if w := s.window; start < w.base+windowSize {
		end = w.wordEnd(start)
	} else {
		end = wordBytes.skip(s.text, start, maxTermWord)
	}
	if s.lexicon.filter.pairs[sketchPair(hash, headOf(s.padded, start, end))]&continues == 0 {
		return
	}
	hash = extend(hash, wordOf(s.padded, start, end))
	if t := s.lexicon.terms.Get(hash); t != noTerm && end > start {
		q := &s.mentions
		q.next--
		q.queue[q.next] = mention{hash, t, int32(p.start), int32(start), int32(end)}
		q.sink(q.next)
	}
}
