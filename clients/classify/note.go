package classify

import (
	"bytes"

	"github.com/tierbound/tierbound/clients/classify/internal/notes"
)

// A note is a short text, JSON string or JSON object. It has little room for
// evidence, so less is asked of it than of a passage, and a model reads it too.
// A series follows the notes of one kind through a text.
type series struct {
	start  int // of the current one
	keys   int // in it so far
	judged int // how many the model has read
}

// minKeys tells a record from a wrapper around one string.
const minKeys = 3

// endString is called at the end of the text, and at each JSON key's colon.
func (s *scanner) endString(end int) {
	s.endSentence(end)
	p, start := &s.prose, s.strings.start
	if n := len(p.passage); n > 0 && p.passage[n-1].start >= start && end-start <= maxNote && p.context.informal() {
		// Without a sum, a short text about money is a customer's question.
		s.judgePassage(end, noteThreshold, 1<<ruleFinancialNarrative)
	}
	if p.topicEnd > start && s.strings.judged < maxJudged {
		s.judgeNote(&s.strings, s.keyStart(end))
	}
	s.strings.start = end
	if s.objects.judged < maxJudged {
		s.followObjects(s.keyStart(end))
	}
}

// followObjects ends an object where the next one, or the text's end, is at i.
func (s *scanner) followObjects(i int) {
	o := &s.objects
	if i == len(s.text) || s.at(spaces.skipBack(s.text, i, maxKey)-1) == '{' {
		if o.keys >= minKeys && s.prose.topicEnd > o.start {
			s.judgeNote(o, i)
		}
		o.start, o.keys = i, 0
	}
	o.keys++
}

// keyStart returns where the key before the colon at i opens, or i if there is none.
func (s *scanner) keyStart(i int) int {
	if i < len(s.text) {
		key := s.before(i-1, maxKey)
		if quote := bytes.LastIndexByte(key, '"'); quote >= 0 {
			return i - 1 - len(key) + quote
		}
	}
	return i
}

var jsonSyntax = newCharset("\":,{}[] \t\n")

// judgeNote asks the model about the current note of a series, which ends at end.
func (s *scanner) judgeNote(of *series, end int) {
	start := jsonSyntax.skip(s.text, of.start, maxKey)
	end = jsonSyntax.skipBack(s.text, end, maxKey)
	if end <= start || end-start > maxNote {
		return
	}
	topic, odds := notes.Judge(s.text[start:end])
	if topic == "" {
		return
	}
	enough := editorialOdds
	if s.prose.context.informal() {
		enough = informalOdds
	}
	// Each note is another chance to be wrong, so each needs better odds than the last.
	if of.judged++; odds < enough*float64(of.judged) {
		return
	}
	for _, rule := range narrativeRules {
		if builtinRules[rule].Category == topic {
			s.report(rule, start, end)
		}
	}
}
