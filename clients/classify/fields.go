package classify

import "bytes"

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
	if name, start := s.fieldBefore(i); name != nil && s.wanted(name, i) {
		s.field(name, span{start, i}, s.valueAfter(i))
	}
}

// wanted reports whether a field of this name, at i, could add to what has been found.
func (s *scanner) wanted(name *fieldName, i int) bool {
	for _, f := range name.fields {
		if f.isHint && !s.records.subject.within(i, subjectReach) {
			continue
		}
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
	case s.at(start-2) == ':' && s.at(i+1) == '@': // a URL's pattern, as in <user>:<password>@host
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
		case f.form == formSubject:
			if s.literal(v) {
				s.records.subject = v.span
			}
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

var (
	readingMeaning = meaning{kind: kindMark, weight: 3.5, rule: ruleHealthNarrative}
	maskedMeaning  = meaning{kind: kindMark, weight: threshold, rule: ruleFinancialNarrative}
	cueBreakers    = newCharset("{}$")
)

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
	if cueBreakers.any(s.text[min(c.end, p.start):p.start]) || s.nearby.example.start > c.start && s.introduces(s.nearby.example, p.start) {
		s.cue = hit{} // a schema's description, or a sum of money
		return
	}
	if (c.rule == ruleCard || c.rule == ruleAccount) && s.isMasked(p) {
		s.hear(hit{&maskedMeaning, 'x', p})
	}
	if s.saturated(c.rule) {
		return
	}
	wanted := c.form
	if wanted == formNumericDate && (s.prose.firstPerson() || hasSuffix(s.text[:c.start], " was ") && s.prose.privateName() || s.at(c.start-2) == ',' || s.at(c.start-2) == ':') {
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

var maskBytes = newCharset("xX")

// isMasked recognizes the end of a number as a bank's alert shows it: XX4821 or **4821.
func (s *scanner) isMasked(p span) bool {
	const fewest, most = 4, 6
	start := maskBytes.skip(s.text, p.start, maxShape)
	shown := s.text[start:max(start, p.end)]
	return len(shown) >= fewest && len(shown) <= most && digits.all(shown) && (start > p.start || hasSuffix(s.text[:start], "**"))
}
