package classify

import (
	"math"
	"slices"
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
	candidates := s.sieve.sift(s.window, s.padded, &s.lexicon.filter, s.openUses())
	q := &s.mentions
	waiting := max(0, copy(q.queue, q.queue[q.next:])-1)
	queue := slices.Grow(q.queue[:waiting], 2*len(candidates)+1)
	n := waiting + s.window.lookUp(candidates, queue[waiting:cap(queue)], s.padded, s.lexicon.terms)
	q.queue, q.next = queue[:n+1], 0
	q.queue[n] = mention{end: math.MaxInt32}
	for i := waiting - 1; i >= 0; i-- {
		q.sink(i)
	}
	q.due = int(q.queue[0].end)
}

// lookUp searches for each candidate, alone and after the word before it, and
// returns how many terms it put in found. No branch depends on the outcome, so
// the searches overlap.
func (w *window) lookUp(candidates []candidate, found []mention, text []byte, terms index[term]) (n int) {
	for i := range candidates {
		c := &candidates[i]
		start := int(uint32(c.starts))
		end := w.wordEnd(start)
		hash := hashWord(c.head, text, start, end)
		m := &found[n]
		m.hash, m.term, m.start, m.lastWord, m.end = hash, terms.get(hash), int32(start), int32(start), int32(end)
		n += oneIfKnown(m.term)

		hash = extend(c.previousHead, hash)
		m = &found[n]
		m.hash, m.term, m.start, m.lastWord, m.end = hash, terms.get(hash), int32(c.starts>>32), int32(start), int32(end)
		n += oneIfKnown(m.term)
	}
	return n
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
	hash = extend(hash, hashWord(headOf(s.padded, start, end), s.padded, start, end))
	if t := s.lexicon.terms.get(hash); t != noTerm && end > start {
		q := &s.mentions
		q.next--
		q.queue[q.next] = mention{hash, t, int32(p.start), int32(start), int32(end)}
		q.sink(q.next)
	}
}
