package classify

// signRules holds the rule that each sign triggers, given its position.
var signRules = [256]func(*scanner, int){
	'\n': (*scanner).lineEnd,
	'.':  (*scanner).stop, '?': (*scanner).stop, '!': (*scanner).stop,
	':': (*scanner).assignment, '=': (*scanner).assignment,
	'>': (*scanner).element,
	'@': (*scanner).email,
	']': (*scanner).closeList, ')': (*scanner).closeList,
}

func (s *scanner) lineEnd(i int) {
	s.endLine(i)
	if len(s.prose.sentence) > 0 && !isLower(s.padded[i+1]) { // else the line was only wrapped
		s.weighSentence(i)
	}
}

// stop handles a sign that may end a sentence.
func (s *scanner) stop(i int) {
	if next := s.padded[i+1]; letters[next] {
		s.dotted(i)
	} else if len(s.prose.sentence) > 0 && !isDigit(next) && !s.abbreviation(i) {
		s.weighSentence(i)
	}
}

// abbreviation reports whether the full stop at i leaves its sentence open.
func (s *scanner) abbreviation(i int) bool {
	switch string(s.text[letters.skipBack(s.text, i, len("Mrs")+1):i]) {
	case "Mr", "Mrs", "Ms", "Dr", "St", "vs", "No", "Apt", "e", "g", "o", "v", "m":
		return true
	}
	return false
}
