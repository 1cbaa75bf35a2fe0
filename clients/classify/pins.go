package classify

import "bytes"

var (
	pinBreaks = newCharset(" \t,;:=\"'`()#")
	// pinLinks lead up to a code, in several languages.
	pinLinks = newWordSet(`is s it now be to with on use uses using enter type punch press dial try takes says code pin
		combination combo ist lautet es est e er ay ni je este adalah`)
	// pinUnits follow a number that measures something.
	pinUnits = newWordSet(`ms s seconds minutes hours days digits bytes bits times users requests rows mm cm g kg
		dollars euros pounds each units`)
)

// lockCode reads the rest of the line after a term such as "keypad" at p,
// as in "the keypad on the side door is 7391".
func (s *scanner) lockCode(p span) {
	if s.saturated(rulePassword) || s.at(p.end) == '(' || s.code.last.within(p.start, codeReach) {
		return
	}
	s.codeBefore(p.start)
	line := s.lineWithDigit(p.end)
	linked := true
	for i := p.end; i < len(line); {
		start := pinBreaks.skip(line, i, loginReach)
		linked = linked || bytes.IndexByte(line[i:start], ':') >= 0
		i = pinBreaks.find(line, start, loginReach)
		word := bytes.TrimRight(line[start:i], ".?!")
		if linked && i < p.end+loginReach {
			if end := s.pinEnd(start, word); end > start {
				s.report(rulePassword, start, end)
				return
			}
		}
		linked = pinLinks.has(word) || !isASCII(word)
	}
}

// codeBefore reads "739605 is your login code" before the term at i.
func (s *scanner) codeBefore(i int) {
	text := s.before(i, cueReach)
	link := max(bytes.LastIndex(text, []byte(" is your ")), bytes.LastIndex(text, []byte(" as your ")))
	if link < 0 {
		return
	}
	end := i - len(text) + link
	if start := alnums.skipBack(s.text, end, maxShape); start < end && s.pinEnd(start, s.text[start:end]) == end {
		s.report(rulePassword, start, end)
	}
}

// pinEnd returns the end of the code that the word at start opens, or start if
// it opens none. A code has four to eight digits: 7391, 9-2-6-4 or 683 204.
func (s *scanner) pinEnd(start int, word []byte) int {
	const shortest, longest, half = 4, 8, 3
	end := start + len(word)
	if len(word) == half && s.at(end) == ' ' && digits.skip(s.text, end+1, half+1) == end+1+half {
		end += 1 + half
	}
	code := s.text[start:end]
	n := digits.count(code)
	joiners := bytes.Count(code, []byte("-")) + bytes.Count(code, []byte(" "))
	if n < shortest || n > longest || n+joiners < len(code) || joiners > 0 && joiners != n-1 && n != 2*half ||
		isYear(code) || isDummyNumber(code) || hasSuffix(code, "000") || hasPrefix(code, "1234") ||
		s.at(end) == ',' && isDigit(s.at(end+1)) || s.followedBy(end, pinUnits) {
		return start
	}
	return end
}
