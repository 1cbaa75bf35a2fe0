package classify

import "bytes"

// A password in code or in a command often has no name of its own:
// connect(host, "app", "kil0watt"). It is known by its look and its company.

// These words may be any part of a name.
var (
	passwordWords = newWordList("passw pwd")
	secretWords   = newWordList("pass pwd _pw secret cred")
	signInWords   = newWordList("auth login connect open( pdo( sign( crypt wifi totp certificate keystore")
)

var (
	literalBytes = newCharset(alnumChars + "!#$%&*+?@^~_-")
	madeUpBytes  = newCharset(alnumChars + "!#$&*+?@^~")
	nameGaps     = newCharset(" \t\"':=>-")
	// holders take their meaning from a name on one of the lines above.
	holders = newWordSet("default value parametervalue string")
	// literalOpeners come before a quoted value that is assigned, compared or fallen back on.
	literalOpeners = newCharset(alnumChars + "=|?")
)

// literalPassword looks at the literal around the word at p, which holds a digit.
func (s *scanner) literalPassword(p span) {
	if s.saturated(rulePassword) || isDigit(s.text[p.start]) && !passwordSigns[s.at(p.start-1)] {
		return
	}
	p = span{literalBytes.skipBack(s.text, p.start, maxShape), literalBytes.skip(s.text, p.end, maxShape)}
	if s.at(p.start-1) == ':' && s.text[p.start] == '-' { // a shell's fallback
		p.start++
	}
	text := s.text[p.start:p.end]
	inPath := addressSigns[s.at(p.start-1)] || addressSigns[s.at(p.end)] && !spaces[s.at(p.end+1)]
	if !inPath && isMadeUp(text) && s.standsForPassword(p) && !isPlaceholder(text) && !technicalWords.within(text) &&
		(passwordSigns.any(text) || !secretNames.within(text) && !secretWords.within(text)) {
		s.report(rulePassword, p.start, p.end)
	}
}

// isMadeUp reports whether word could be a password that a person chose, rather
// than an ID in hex or a name made of parts.
func isMadeUp(word []byte) bool {
	const minLength, maxLength, minSmall = 8, 32, 3
	return len(word) >= minLength && len(word) <= maxLength && letters[word[0]] && madeUpBytes.all(word) &&
		!hexBytes.all(word) && smallLetters.count(word) >= minSmall
}

// standsForPassword reports whether the literal at p is where a password would be.
func (s *scanner) standsForPassword(p span) bool {
	nameEnd := nameGaps.skipBack(s.text, p.start, maxKey)
	name, gap, next := s.text[literalBytes.skipBack(s.text, nameEnd, maxKey):nameEnd], s.text[nameEnd:p.start], s.at(p.end)
	switch {
	case holders.has(name):
		above := s.before(nameEnd, loginReach)
		return secretWords.within(above[bytes.LastIndexByte(above, '}')+1:])
	case identifying.has(lastWord(name)):
		return false
	case bytes.IndexByte(gap, ':') >= 0 && next != '(' && next != ':' && passwordWords.within(name):
		return quotes[next] || !s.code.last.within(p.start, codeReach)
	case quotes[next] && s.at(p.start-1) != ' ':
		return s.isSecretArgument(p)
	}
	return len(gap) > 0 && s.isPasswordOption(name, nameEnd)
}

// isSecretArgument judges the literal at p, which a quote closes.
func (s *scanner) isSecretArgument(p span) bool {
	open := p.start - 1
	if s.at(open) == ':' { // "user:password"
		open = literalBytes.skipBack(s.text, open, maxKey) - 1
	}
	if s.at(open) != s.at(p.end) {
		return false
	}
	opener := s.at(blanks.skipBack(s.text, open, 2) - 1)
	if opener == ':' || s.at(p.end+1) == ':' { // a member, which its name decides
		return false
	}
	if rest := s.after(p.end+1, cueReach); hasPrefix(rest, " | ") || hasPrefix(rest, ".equals(") {
		return secretWords.within(rest) || hasPrefix(rest, " | sudo -S")
	}
	statement := s.lineBefore(open)
	if inCall := bytes.LastIndexByte(statement, '(') > bytes.LastIndexByte(statement, ')'); !inCall {
		return literalOpeners[opener] && secretWords.within(statement[max(0, len(statement)-maxKey):])
	}
	return !hasSuffix(statement, "Id(") && (secretWords.within(statement) || signInWords.within(statement))
}

// isPasswordOption reports whether the word that ends at i announces a password, as
// in "ENV DB_PASS ...", "login -u app -p ..." or "signtool /p ...".
func (s *scanner) isPasswordOption(word []byte, i int) bool {
	switch string(word) {
	case "-p", "-P":
		return bytes.Contains(s.lineBefore(i), []byte(" -u "))
	case "p", "rp":
		return hasSuffix(s.text[:i-len(word)], " /")
	}
	name, _ := s.lexicon.fieldBefore(word)
	return name != nil && name.fields[0].form == formPassword && (!letters.all(word) || !hasLower(word))
}

// lineBefore returns the end of the line up to i.
func (s *scanner) lineBefore(i int) []byte {
	text := s.before(i, loginReach)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}

// argumentAfter reads the value in password("...") or put("db.password", "...").
func (s *scanner) argumentAfter(cue hit) {
	i := cue.end
	if s.at(i) != '(' {
		name := pathBytes.skipBack(s.text, cue.start, maxKey)
		if i++; s.at(i) != ',' || !quotes[s.at(name-1)] || s.at(name-2) != '(' || !letters[s.at(name-3)] {
			return
		}
	}
	if v := s.valueAfter(i); v.style == quoted && s.accepts(cue.form, span{}, v) {
		s.report(cue.rule, v.start, v.end)
	}
}
