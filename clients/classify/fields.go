package classify

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"
)

// A field is what a group of names says about the value that follows them.
type field struct {
	rule   ruleID
	weight float32
	form   form
}

// A fieldName is a name, or only the last words of one.
type fieldName struct {
	fields []*field
	whole  bool // it means nothing at the end of a longer name
}

// fieldSection returns the function that adds names for a field. A cue is a
// name that also announces its value in running text.
func (l *lexicon) fieldSection(isCue bool, weight float32, rule, formName string) (func(string), error) {
	id, err := ruleNamed(rule)
	if err != nil {
		return nil, err
	}
	form, ok := formNames[formName]
	if !ok {
		return nil, fmt.Errorf("unknown form %q", formName)
	}
	f := &field{id, weight, form}
	return func(entry string) {
		if proseOnly, ok := strings.CutPrefix(entry, "~"); ok {
			l.add(proseOnly, meaning{kindCue, casingOf(proseOnly), form, id, f.weight})
			return
		}
		entry, whole := strings.CutPrefix(entry, "=")
		if isCue && !whole {
			l.add(entry, meaning{kindCue, casingOf(entry), form, id, f.weight})
		}
		entry = strings.TrimRight(entry, digitChars+" ")
		lastWord := []byte(entry[strings.LastIndexByte(entry, ' ')+1:])
		l.endings[endingSketch(lastBytes(lastWord), min(len(lastWord), 4))] = 1
		var hash uint64
		for i := len(entry) - 1; i >= 0; i-- {
			if alnums[entry[i]] {
				hash = extend(hash, uint64(entry[i]|0x20))
			} else {
				l.fieldNamed(hash)
			}
		}
		name := l.fieldNamed(hash)
		name.fields, name.whole = append(name.fields, f), whole
	}, nil
}

func (l *lexicon) fieldNamed(hash uint64) *fieldName {
	name := l.fields.Get(hash)
	if name == nil {
		name = new(fieldName)
		l.fields.Set(hash, name)
	}
	return name
}

var (
	keySeparators = newCharset("_- ./'")
	currencies    = newWordSet("usd eur gbp chf cad aud nzd jpy cny hkd sgd inr krw brl mxn clp ars zar ngn kes sek nok dkk pln czk aed")
	keyClosers    = newCharset("\"'`*] \t#.")
)

// lastBytes returns the last four bytes of text, the last of them highest.
func lastBytes(text []byte) uint32 {
	if len(text) >= 4 {
		return binary.LittleEndian.Uint32(text[len(text)-4:])
	}
	var last [4]byte
	copy(last[4-len(text):], text)
	return binary.LittleEndian.Uint32(last[:])
}

const endingBits = 15

func endingSketch(last uint32, n int) uint32 {
	return last &^ (caseBit >> 32) >> (32 - 8*n) * (odd >> 32) >> (32 - endingBits)
}

// fieldBefore returns the longest known name that text ends with, and where it
// starts. It reads date_of_birth, dateOfBirth and "Date of birth" alike.
func (l *lexicon) fieldBefore(text []byte) (found *fieldName, start int) {
	i := len(text)
	if i > 0 && text[i-1] == '"' {
		i--
	}
	if i == 0 || !letters[text[i-1]] {
		i = endOfName(text)
	}
	if unit := i - len("usd"); unit > 1 && text[unit-1] == '_' && currencies.has(text[unit:i]) {
		i = unit - 1
	}
	last, known := lastBytes(text[:i]), &l.endings
	if known[endingSketch(last, 4)]|known[endingSketch(last, 3)]|known[endingSketch(last, 2)] == 0 {
		return nil, 0
	}
	var hash uint64
	for limit := max(0, i-maxKey); i > limit && alnums[text[i-1]]; {
		for i > limit && alnums[text[i-1]] {
			i--
			hash = extend(hash, uint64(text[i]|0x20))
			if isUpper(text[i]) && i > 0 && (isLower(text[i-1]) || i+1 < len(text) && isLower(text[i+1])) {
				break
			}
		}
		name := l.fields.Get(hash)
		if name == nil {
			break
		}
		next := keySeparators.skipBack(text, i, 1)
		last := next == 0 || !alnums[text[next-1]] || text[next] == '.'
		if len(name.fields) > 0 && (last || !name.whole) {
			found, start = name, i
		}
		i = next
	}
	return found, start
}

// endOfName steps back over the quotes, digits and units that may follow a
// name, as in "Salary (USD)" and "address2".
func endOfName(text []byte) int {
	i := keyClosers.skipBack(text, len(text), maxKey)
	if i > 0 && text[i-1] == ')' {
		from := max(0, i-maxKey/2)
		i = blanks.skipBack(text, from+max(0, bytes.LastIndexByte(text[from:i], '(')), 1)
	}
	return keySeparators.skipBack(text, digits.skipBack(text, i, 2), 1)
}

// assignment reads the field whose ":" or "=" is at i.
func (s *scanner) assignment(i int) {
	sign, next, previous := s.padded[i], s.padded[i+1], s.at(i-1)
	switch {
	case next == '/' && s.at(i+2) == '/':
		s.url(i)
		return
	case next == sign || previous == sign || isDigit(previous) && isDigit(next):
		return // a comparison, a scope or a time of day
	case previous == '"':
		if len(s.prose.sentence) > 0 || s.strings.due(s.prose.topicEnd) || s.objects.due(s.prose.topicEnd) {
			s.dropKey(i - 1)
			s.endString(i)
		}
		s.strings.end = i
		s.line = line{start: i + 1} // the string that follows may be a table
	}
	if name, start := s.fieldBefore(i); name != nil && s.wanted(name) {
		s.field(name, span{start, i}, s.valueAfter(i))
	}
}

// A keyMemo remembers what short JSON keys meant, since documents repeat them.
type keyMemo [512]struct {
	key    [2]uint64
	name   *fieldName
	length int
}

// fieldBefore returns the known name that ends at i, and where it starts.
func (s *scanner) fieldBefore(i int) (*fieldName, int) {
	if i <= 16 || s.text[i-1] != '"' {
		return s.lexicon.fieldBefore(s.text[:i])
	}
	low, high := load(s.text, i-17), load(s.text, i-9)
	if n := afterLastQuote(high); n > 0 {
		low, high = 0, high>>(n-8)
	} else if n := afterLastQuote(low); n > 0 {
		low >>= n - 8
	} else {
		return s.lexicon.fieldBefore(s.text[:i])
	}
	memo := &s.keys[extend(low, high)>>55]
	if memo.key != [2]uint64{low, high} {
		name, start := s.lexicon.fieldBefore(s.text[:i])
		memo.key, memo.name, memo.length = [2]uint64{low, high}, name, i-start
	}
	return memo.name, i - memo.length
}

// afterLastQuote returns the bit at which the lanes after x's last quote start,
// or zero if it has none.
func afterLastQuote(x uint64) int { return bits.Len64(lanesHolding(x, '"')) }

// wanted reports whether a field of this name could add to what has been found.
func (s *scanner) wanted(name *fieldName) bool {
	for _, f := range name.fields {
		if f.form != formNone && (!s.saturated(f.rule) || f.rule == rulePersonRecord || f.form == formResource) {
			return true
		}
	}
	return false
}

// element reads the field whose opening XML tag ends at i.
func (s *scanner) element(i int) {
	end := i
	if s.at(i-1) == '"' { // the tag has attributes
		from := max(0, i-maxKey)
		end = tagBytes.skip(s.text[:i], from+1+bytes.LastIndexByte(s.text[from:i], '<'), maxKey)
	}
	start := tagBytes.skipBack(s.text, end, maxKey)
	switch tag := s.text[start:end]; {
	case string(tag) == "tr" && s.at(start-1) == '/':
		s.htmlRow(i)
	case len(tag) == 0 || s.at(start-1) != '<':
	case string(tag) == "tr":
		s.table.rowStart = i + 1
	default:
		if name, at := s.lexicon.fieldBefore(tag); name != nil {
			s.field(name, span{start + at, end}, s.newValue(i+1, tagOpeners.find(s.text, i+1, maxValue), quoted))
		}
	}
}

var (
	tagBytes   = newCharset(alnumChars + "_-:")
	tagOpeners = newCharset("<\n")
)

// field weighs a value whose name is at key.
func (s *scanner) field(name *fieldName, key span, v value) {
	if v.start >= v.end {
		return
	}
	for _, f := range name.fields {
		switch {
		case f.form == formResource:
			s.fhirResource(v)
		case f.form == formPair:
			s.namedValue(pairClosers.skipBack(s.text, key.start, maxKey), v)
		case f.rule == rulePhone && s.listed(v.start):
		case f.form == formLabel:
			s.declaredLabel(v)
		case f.rule == ruleAddress && s.accepts(f.form, key, v):
			s.addressField(f, v.span)
		case f.rule != ruleAddress && (!s.saturated(f.rule) || f.rule == rulePersonRecord) && s.accepts(f.form, key, v):
			s.recordField(name, f, v.span)
		}
	}
}

var pairClosers = newCharset(" \t\n,\"':{")

// namedValue reads v as the value of the name that ends at i, as in
// {"name": "DB_PASSWORD", "value": "..."}.
func (s *scanner) namedValue(i int, v value) {
	if name, start := s.lexicon.fieldBefore(s.text[:i]); name != nil && name.fields[0].form != formPair && name.fields[0].form != formKey {
		s.field(name, span{start, i}, v)
	}
}

// definition reads define('DB_PASSWORD', '...') after the function's name at p.
func (s *scanner) definition(p span) {
	if comma := bytes.IndexByte(s.after(p.end, maxKey), ','); comma > 0 && s.at(p.end) == '(' {
		if v := s.valueAfter(p.end + comma); v.style == quoted {
			s.namedValue(p.end+comma, v)
		}
	}
}

// announce acts on a cue: a term such as "passport number".
func (s *scanner) announce(cue hit) {
	switch {
	case cue.form == formLogin:
		s.loginPassword(cue.span)
	case cue.form == formLock:
		s.lockCode(cue.span)
	case cue.form == formPassword || cue.form == formToken || cue.form == formSession || cue.form == formMnemonic:
		s.spokenSecret(cue)
	case cue.start <= s.cue.start || !s.cue.within(cue.start, cueReach/2) || cue.rule != rulePhone:
		s.cue = cue
	}
}

var readingMeaning = meaning{kind: kindMark, weight: 3.5, rule: ruleHealthNarrative}

// answerCue tests whether the word at p, which holds a digit, starts the value
// that the last cue announced.
func (s *scanner) answerCue(p span) {
	c := s.cue
	if c.rule == ruleHealthRecord {
		if c.within(p.start, readingReach) && isDigit(s.text[p.start]) {
			s.hear(hit{&readingMeaning, c.term, p})
		}
		s.cue = hit{}
		return
	}
	if bytes.ContainsAny(s.text[min(c.end, p.start):p.start], "{}$") || s.nearby.example.start > c.start && s.introduces(s.nearby.example, p.start) {
		s.cue = hit{} // a schema's description, or a sum of money
		return
	}
	if s.saturated(c.rule) {
		return
	}
	wanted := c.form
	if wanted == formNumericDate && (s.prose.firstPerson() || s.at(c.start-2) == ',' || s.at(c.start-2) == ':') {
		wanted = formDate // elsewhere a written date is a biography's
	}
	if wanted == formDate {
		p.start = s.monthBefore(p.start)
	}
	v := value{span{p.start, min(len(s.text), p.start+maxShape)}, spoken}
	if s.accepts(wanted, c.span, v) && (c.rule != rulePhone || !s.corporate(p.start)) {
		s.report(c.rule, p.start, max(p.end, s.identifierEnd(p.start)))
		s.cue = hit{}
	}
}
