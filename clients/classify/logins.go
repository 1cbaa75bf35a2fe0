package classify

import (
	"bytes"
	"slices"
)

var (
	loginBreaks  = newCharset(" \t,;:=\"'`()")
	loginOpeners = newCharset(" (:,")
	loginEnders  = newCharset("\n{}<>[]")
	addressSigns = newCharset("./\\")
)

// loginPassword reads the rest of the line after a term such as "sign in as" or
// "redis-cli" at p. Nothing there names a password, so it must look like one.
func (s *scanner) loginPassword(p span) {
	if s.saturated(rulePassword) || !loginOpeners[s.at(p.end)] && !s.goesOn(p.end+1) {
		return
	}
	line := s.lineWithDigit(p.end)
	for i := p.end; i < len(line); {
		start := loginBreaks.skip(line, i, loginReach)
		i = loginBreaks.find(line, start, loginReach)
		word := bytes.TrimRight(line[start:i], ".?")
		if i < p.end+loginReach && looksLikePassword(word) && (quotes[s.at(i)] || !s.code.last.within(start, codeReach)) {
			s.report(rulePassword, start, start+len(word))
			return
		}
	}
}

// lineWithDigit returns the text up to the end of the line at i, or only up to i
// if no digit is left in the line.
func (s *scanner) lineWithDigit(i int) []byte {
	line := s.text[:loginEnders.find(s.text, i, loginReach)]
	if !digits.any(line[i:]) {
		return line[:i]
	}
	return line
}

// looksLikePassword asks for both letter cases and a digit, and then for a sign
// or randomness, which "Office365" lacks.
func looksLikePassword(word []byte) bool {
	const minLength, maxLength = 8, 24
	return len(word) >= minLength && len(word) <= maxLength && alnums[word[0]] && digits.any(word) && isASCII(word) &&
		isMixedCase(word) && !isPlaceholder(word) && !technicalWords.within(word) &&
		(!addressSigns.any(word) && (passwordSigns.any(word) || alnums.all(word) && isRandom(word) || isWordChain(word)) ||
			wordsAndNumber().Match(word))
}

// wordsAndNumber is how people make up a password: Berezka_7741, Cobalt_Heron19.
var wordsAndNumber = lazyRegexp(`^[A-Z][a-z]{3,}(?:[!@#$%&*_][A-Z][a-z]{3,}[!@#$%&*_]?\d{2,4}|\.\d{4}|_\d{2,4})$`)

// isWordChain recognizes what password managers make up: "maple-Otter-42".
func isWordChain(word []byte) bool {
	const minParts, minWord = 3, 4
	parts := bytes.Split(word, []byte("-"))
	last := len(parts) - 1
	return len(parts) >= minParts && digits.all(parts[last]) &&
		!slices.ContainsFunc(parts[:last], func(part []byte) bool { return len(part) < minWord || !hasLower(part) })
}

// pgpass reads a line of PostgreSQL's password file, whose port is at p:
// host:port:database:user:password.
func (s *scanner) pgpass(p span) {
	if s.at(p.start-1) != ':' || s.at(p.end) != ':' {
		return
	}
	rest := s.text[p.end+1 : wordEnders.find(s.text, p.end+1, maxValue)]
	_, pair, _ := bytes.Cut(rest, []byte(":"))
	if bytes.Count(pair, []byte(":")) == 1 && letters.any(pair) && !hexBytes.all(pair[:bytes.IndexByte(pair, ':')]) && isUserAndPassword(pair) {
		s.report(rulePassword, p.end+1+len(rest)-len(pair), p.end+1+len(rest))
	}
}
