package classify

// nearby holds the last mention of things that change what an address or a
// number after them means.
type nearby struct {
	organization, attribution, example, person, listing span

	objectBody  int  // just inside the last JSON object that held contact details
	isDirectory bool // whether it describes a public place
}

// meanUpTo acts on the mentions that end by i.
func (s *scanner) meanUpTo(i int) {
	q := &s.mentions
	m := &q.queue[q.next]
	for ; int(m.end) <= i; m = &q.queue[q.next] {
		q.next++
		if int(m.lastWord) >= s.resume && (m.start == m.lastWord || s.joined(int(m.lastWord))) {
			s.meanAll(m.term, m.hash, span{int(m.start), int(m.end)})
		}
	}
	q.due = int(m.end)
}

// meanAll acts on each meaning of the term at p.
func (s *scanner) meanAll(t term, hash uint64, p span) {
	meanings := s.lexicon.meanings[t]
	for i := range meanings {
		switch m := &meanings[i]; {
		case m.casing != anyCase && !m.casing.fits(s.text[p.start:p.end]):
		case m.kind == kindOpening:
			s.follow(hash, p)
		case m.kind > kindMark:
			s.mean(hit{m, hash, p})
		case m.kind < kindTopic || !s.saturated(m.rule):
			s.hear(hit{m, hash, p})
		}
	}
}

// mean acts on a meaning that is no part of judging prose.
func (s *scanner) mean(h hit) {
	m, p := h.meaning, h.span
	switch m.kind {
	case kindCue:
		s.announce(h)
	case kindStreet, kindUnit, kindResidence:
		s.addressWord(m, p)
	case kindOrganization:
		s.nearby.organization = p
	case kindAttribution:
		s.nearby.attribution = p
	case kindExample:
		s.nearby.example = p
	case kindTrigger:
		s.trigger(p)
	case kindTicket:
		if s.at(p.end) == '-' && isDigit(s.at(p.end+1)) {
			s.report(ruleTicket, p.start, digits.skip(s.text, p.end+1, maxShape))
		}
	default:
		s.report(m.rule, p.start, p.end)
	}
}

// trigger handles the terms that open a format of their own.
func (s *scanner) trigger(p span) {
	var buffer [maxKey]byte
	switch word := appendLower(buffer[:0], s.text[p.start:min(p.end, p.start+maxKey)]); string(word) {
	case "pid", "obx", "dg1", "al1", "rxa":
		s.hl7Segment(p)
	case "clinicaldocument", "patientrole", "recordtarget":
		if s.at(p.start-1) == '<' {
			s.report(ruleHealthRecord, p.start, p.end)
		}
	case "define", "setenv", "getenv", "setproperty", "environ.get", "env":
		s.definition(p)
	case "5432", "5433", "6432":
		s.pgpass(p)
	case "assets", "liabilities", "expenses":
		s.ledgerAccount(p)
	case "kty":
		s.jsonWebKey(p)
	case "bearer", "basic":
		s.authorization(p)
	case "curl", "mysql", "sshpass", "mysqldump":
		s.commandPassword(p)
	default:
		s.privateKey(p)
	}
}
