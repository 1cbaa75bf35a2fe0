package classify

import (
	"bytes"

	"github.com/tierbound/tierbound/clients/classify/internal/notes"
)

// A series follows the notes of one kind through a text. A note is a short text,
// JSON string or JSON object. It has little room for evidence, so the model reads
// it even if no term in it is telling.
type series struct {
	end    int // of the last one
	judged int // how many the model has read
}

// due reports whether the model should read the note that holds a topical term up to i.
func (n *series) due(i int) bool { return i > n.end && n.judged < maxJudged }

// endString is called at the end of the text, and at a JSON key's colon if any
// prose is waiting to be judged.
func (s *scanner) endString(end int) {
	s.endSentence(end)
	if s.strings.due(s.prose.topicEnd) {
		s.judgeNote(&s.strings, s.strings.end, s.keyStart(end))
	}
	if s.objects.due(s.prose.topicEnd) {
		s.endObject(s.keyStart(end))
	}
}

// endObject judges the object before i, if the next one's keys or the text's end are there.
func (s *scanner) endObject(i int) {
	const minKeys = 3 // fewer only wrap a string
	if i < len(s.text) && s.at(spaces.skipBack(s.text, i, maxKey)-1) != '{' {
		return
	}
	end := jsonSyntax.skipBack(s.text, i, maxKey)
	text := s.before(end, maxNote)
	if open := bytes.LastIndexByte(text, '{'); open >= 0 && bytes.Count(text[open:], []byte(`":`)) >= minKeys {
		s.judgeNote(&s.objects, end-len(text)+open, end)
	}
	s.objects.end = i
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

// judgeNote asks the model about text[start:end], the next note of a series.
func (s *scanner) judgeNote(of *series, start, end int) {
	start, end = jsonSyntax.skip(s.text, start, maxKey), jsonSyntax.skipBack(s.text, end, maxKey)
	if end-start < minNote || end-start > maxNote || s.code.last.within(start, codeReach) { // the model knows no code
		return
	}
	of.judged++
	if isNumberTable(s.text[start:end]) {
		return
	}
	s.prose.forgetBefore(end - passageReach)
	topic, logOdds := notes.Judge(s.text[start:end])
	for _, rule := range narrativeRules {
		if builtinRules[rule].Category == notes.Topics[topic] && s.prose.noteIsPrivate(rule, float32(logOdds), of.judged) {
			s.report(rule, start, end)
		}
	}
}

// isNumberTable recognizes what the model would take for accounts, whatever its subject.
func isNumberTable(note []byte) bool {
	_, rows, _ := bytes.Cut(note, []byte("\n"))
	return 2*digits.count(rows) > len(rows) && 4*len(rows) > len(note)
}
