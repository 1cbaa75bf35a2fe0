package classify

import (
	"bytes"
	"math"
	"slices"
	"unicode"
)

var (
	tokenBytes = newCharset(alnumChars + "_-.+/=~")
	// placeholders mark a value that a document shows in place of a secret.
	placeholders = newWordList(`your example changeme change_me change-me changeit placeholder redacted xxxx **** ....
		dummy sample replace insert _here -here fake todo notreal ](../ ](./ ](http required| keyvault( env!( ${ {{ $( %s %v %( <%`)
	// stockPasswords name the thing rather than give it.
	stockPasswords = newWordSet(`password passwd pass pwd secret mypassword mysecret newpassword oldpassword testpass
		testpassword wrongpassword 1password postgres username
		supersecret mysecretpassword hidden masked encrypted incorrect invalid`)
	// fixturePasswords are real enough in a message, and not in a test's code.
	fixturePasswords = newWordSet("password1 password123 secret123 pass123 test123 abc123 123456")
	countedOff       = newWordList("12345678 abcdefg")
	passwordSigns    = newCharset("!@#$%^&*+?~")
	callSigns        = newCharset("()[]{}<>\\")
	plainBytes       = newCharset(lowerChars + upperChars + "_-./:").withHighBytes()
)

// The shortest values that count as each kind of secret.
const minPasswordLength, minTokenLength, minKeyLength, minVariableKeyLength = 6, 12, 20, 32

// secretIn returns the secret that v would hold: all of it if it is quoted, and
// otherwise its first word.
func (s *scanner) secretIn(v value) []byte {
	if v.style == quoted {
		return s.text[v.start:v.end]
	}
	return bytes.TrimRight(s.text[v.start:wordEnders.find(s.text[:v.end], v.start, maxValue)], ".):")
}

func isPlaceholder(text []byte) bool {
	return len(text) == 0 || text[0] == '<' || text[0] == '[' || text[0] == '{' || text[0] == '%' || text[0] == '/' ||
		text[0] == '$' && wordBytes.all(text[1:]) || hasPrefix(text, "#{") && bytes.IndexByte(text, '}') > 0 || hasSuffix(text, "...") ||
		stockPasswords.has(text) || emptyWords.has(text) || placeholders.within(text)
}

var secretNames = newWordList("pass pwd secret token key test auth")

// isPassword reports whether v is a password rather than the code that gets one.
func (s *scanner) isPassword(key span, v value) bool {
	const minPlainLength = 8
	text := s.secretIn(v)
	switch {
	case len(text) < minPasswordLength || !alnums.any(text) || isPlaceholder(text) || bytes.Contains(text, []byte("://")):
		return false
	case spaces.any(text) || fixturePasswords.has(text) && s.code.last.within(v.start, codeReach):
		return false
	case v.style != quoted && (callSigns.any(text) && (v.style == expression || !passwordSigns.any(text)) || text[0] == '*' || text[0] == '&' || text[0] == '!' || text[0] == '@'):
		return false
	case plainBytes.all(text) || v.style == spoken && letters.all(bytes.TrimSuffix(text, []byte("?"))) || v.style == expression && plainBytes.all(bytes.TrimRight(text, "?!*")):
		// Without a digit or a sign, only its setting tells it from a word.
		envStyle := v.style == setting && !hasLower(s.text[key.start:key.end])
		return s.isSpokenWord(text, v) || len(text) >= minPlainLength && !secretNames.within(text) && hasLower(text) && isASCII(text) &&
			(envStyle && !bytes.ContainsAny(text, "./") || len(text) >= 2*minPlainLength && isRandom(text) ||
				v.style == quoted && key.end > 0 && isLower(text[0]) && !bytes.ContainsAny(text, "._/") ||
				v.style != expression && bytes.Count(text, []byte("-")) >= 3)
	case v.style != quoted && !passwordSigns.any(text) && (v.style == expression || s.code.last.within(v.start, codeReach)):
		return isRandom(text) || !bytes.ContainsAny(text, "._") && !secretNames.within(text) && digits.count(text) >= 3
	}
	return v.style != spoken || letters.any(text) && !technicalWords.within(text)
}

// describingEndings close the words that say something about a password, as in
// "the password is expired".
var describingEndings = newWordList(`ed ing ly ble ive al ent ant ry ous ure ct id ong ort ty ion ic ful less er
	ex own lt se ate ew et en ds ld ng om ue here`)

// isSpokenWord recognizes "the password is swordfish." outside code.
func (s *scanner) isSpokenWord(text []byte, v value) bool {
	end := v.start + len(text)
	return (v.style == spoken || v.style == bare) && mnemonicBytes.all(text) && !secretNames.within(text) &&
		(v.style == bare || hasSuffix(s.text[:v.start], " is ")) && !s.code.last.within(v.start, codeReach) &&
		(s.at(end) == '\n' || s.at(end) == '"' || s.at(end) == '.' && !letters[s.at(end+1)]) &&
		!slices.ContainsFunc(describingEndings, func(ending string) bool { return hasSuffix(text, ending) })
}

var technicalWords = newWordList(`sha1 sha2 sha5 sha- md5 base64 utf argon2 pbkdf aes- aes1 aes2 oauth pkcs -char -bit -byte -digit
	x509 int8 int16 int32 int64 time64 iso8 1alpha 1beta`)

func isASCII(text []byte) bool {
	return !bytes.ContainsFunc(text, func(r rune) bool { return r >= 0x80 })
}

// isToken reports whether v is a key.
func (s *scanner) isToken(f form, key span, v value) bool {
	text := s.secretIn(v)
	if f == formToken && (v.style == quoted || v.style == setting && !hasLower(s.text[key.start:key.end])) && isMadeUp(text) && isMixedCase(text) && digits.any(text) {
		return !isPlaceholder(text) && !technicalWords.within(text) // people choose these as they do passwords
	}
	if len(text) < minTokenLength || callSigns.any(text) && (v.style != quoted || len(text) < 2*minKeyLength) || spaces.any(text) {
		return false
	}
	return s.looksGenerated(f, key, v, text) && !isPlaceholder(text) && (len(text) >= minVariableKeyLength || !countedOff.within(text)) && !bytes.Contains(text, []byte("://"))
}

// looksGenerated reports whether text is random enough. A field that is only
// called "key" more often holds an ID, so it must also look like a setting, open a
// query, or be a variable such as vendorKey.
func (s *scanner) looksGenerated(f form, key span, v value, text []byte) bool {
	if f == formKey {
		isSetting := key.end > 0 && !hasLower(s.text[key.start:key.end]) || (s.at(key.start-1) == '_' || s.at(key.start-1) == '?') && !hexBytes.all(text)
		isVariable := key.end > 0 && (v.style == setting || bytes.IndexByte(s.text[key.end:max(key.end, v.start)], '=') >= 0) && isUpper(s.text[key.start])
		return (isSetting && len(text) >= minKeyLength || isVariable && len(text) >= minVariableKeyLength) && isRandom(text)
	}
	return isRandom(text) || v.style != spoken && v.style != expression && len(text) < minKeyLength*2 &&
		digits.count(text) >= 2 && letters.any(text) && bytes.IndexByte(text, '.') < 0 && !secretNames.within(text) && !technicalWords.within(text)
}

var (
	bodyBytes = newCharset(alnumChars + "_-")
	// secretPrefixes open keys so often that any random text after one counts,
	// though it is cut short or newer than gitleaks' rule for it.
	secretPrefixes = newWordSet("sk rk ghp gho ghs ghu ghr glpat xoxb xoxp xoxa xapp whsec shpat hvs hf gsk xai sbp pat secret")
	// idPrefixes open the long IDs of objects, and hashes.
	idPrefixes = newWordSet(`toolu srvtoolu mcptoolu call msg msgbatch resp req rs fc ws chatcmpl cmpl file thread run asst conv id user
		org pk pub public cs sha1 sha256 sha384 sha512 test cursor page evt trace cid img image doc item`)
)

// isPrefixedKey recognizes the common form of keys that have no rule of their
// own yet: a short prefix, then a long random body.
func isPrefixedKey(token []byte) bool {
	const maxPrefix, minBody, minUnknownBody, maxBody = 8, 16, 32, 200
	token = token[bytes.LastIndexByte(token[:min(len(token), maxKey)], '=')+1:]
	n := alnums.skip(token, 0, maxPrefix)
	if n < 2 || len(token)-n <= minBody || token[n] != '_' && token[n] != '-' || isDigit(token[0]) || isMixedCase(token[:n]) {
		return false
	}
	body := bytes.TrimRight(token[n+1:], ".")
	if len(body) > maxBody || !bodyBytes.all(body) || !digits.any(body) || !isRandom(body) || placeholders.within(body) {
		return false
	}
	return isLower(token[0]) && secretPrefixes.has(token[:n]) || hasPrefix(body, "pat_") ||
		len(body) >= minUnknownBody && !idPrefixes.has(token[:n]) && isMixedCase(body) && entropy(body) > 4.3 && !hasWords(body)
}

func isMixedCase(text []byte) bool {
	return hasLower(text) && bytes.ContainsFunc(text, unicode.IsUpper)
}

// hasWords reports whether text has more separators than chance would give it.
func hasWords(text []byte) bool { return 10*(len(text)-alnums.count(text)) > len(text) }

// isRandom tells generated text from words run together, by how often it
// changes between digits, capitals and small letters.
func isRandom(text []byte) bool {
	changes, counted := 0, 0
	for i := 1; i < len(text); i++ {
		a, b := text[i-1], text[i]
		if !alnums[a] || !alnums[b] {
			continue
		}
		counted++
		if isDigit(a) != isDigit(b) {
			changes += 3
		} else if isLower(a) && isUpper(b) || isUpper(a) && isUpper(b) && hasLower(text[i:min(len(text), i+2)]) {
			changes += 2
		}
	}
	return counted >= 7 && 100*changes >= 48*counted && entropy(text) >= 2.9
}

// entropy is Shannon's, in bits a byte.
func entropy(text []byte) (bits float64) {
	var counts [256]uint16
	for _, b := range text {
		counts[b]++
	}
	for _, b := range text {
		if n := counts[b]; n > 0 {
			share := float64(n) / float64(len(text))
			bits -= share * math.Log2(share)
			counts[b] = 0
		}
	}
	return bits
}

var mnemonicBytes = newCharset(lowerChars + " ")

// isMnemonic reports whether text starts with a wallet's twelve or more words.
func isMnemonic(text []byte) bool {
	const minWords, shortest, longest = 12, 3, 8
	count := 0
	for word := range bytes.FieldsSeq(text[:mnemonicBytes.skip(text, 0, len(text))]) {
		if len(word) < shortest || len(word) > longest || commonWords.has(word) && string(word) != "this" {
			break
		}
		count++
	}
	return count >= minWords
}

var secretLinks = newWordSet("is was to now still just s be as it's ist lautet es est c'est è é är er")

// spokenSecret reads "the password for the VPN is hunter2!" after the cue at p.
func (s *scanner) spokenSecret(cue hit) {
	maxWords := 12
	if cue.form == formPassword { // which many other words resemble
		maxWords = 8
	}
	if s.saturated(cue.rule) || hasSuffix(s.text[:cue.end], "$PWD") { // the shell's folder
		return
	}
	s.argumentAfter(cue)
	linked, i := true, cue.end
	if hasPrefix(s.padded[i:], "'s ") {
		i += len("'s")
	}
	if s.at(i) == ',' && cue.form == formMnemonic || s.at(i) == '?' || s.at(i) == ':' && hasFoldedPrefix(s.text[cue.start:], "cred") {
		i++
	}
	for n := 0; n < maxWords && s.at(i) == ' '; n++ {
		start := i + 1
		i = spaces.find(s.text, start, maxValue)
		v := value{span{start, min(len(s.text), start+maxValue)}, spoken}
		if quotes[s.at(start)] {
			v.start++
		}
		if linked && v.start < v.end && (i-start >= minPasswordLength || cue.form == formMnemonic) && s.accepts(cue.form, cue.span, v) {
			s.report(cue.rule, v.start, v.start+max(1, len(s.secretIn(v))))
			return
		}
		if linked && s.at(start) == '"' && s.quotedPassphrase(cue, start+1) {
			return
		}
		word := s.text[min(start, i):i]
		if hasSuffix(word, ".") && !s.goesOn(i) {
			return
		}
		linked = secretLinks.has(word) || hasSuffix(word, ":") || string(word) == "-" || string(word) == "/" ||
			cue.form == formMnemonic && hasSuffix(word, "?")
	}
}

// goesOn reports whether the sentence after i is about the last: "It's hunter2".
func (s *scanner) goesOn(i int) bool {
	return hasFoldedPrefix(s.padded[i:], " it's ") || hasFoldedPrefix(s.padded[i:], " it is ")
}

// quotedPassphrase reads the words in quotes at start. A password with spaces in
// it is more often an error's text, so only a passphrase may have them.
func (s *scanner) quotedPassphrase(cue hit, start int) bool {
	const minWords = 3
	words, _, closed := bytes.Cut(s.after(start, loginReach), []byte(`"`))
	if !closed || !hasFoldedPrefix(s.text[cue.start:], "passphrase") || bytes.Count(words, []byte(" ")) < minWords-1 ||
		isPlaceholder(words) || secretNames.within(words) {
		return false
	}
	s.report(cue.rule, start, start+len(words))
	return true
}

// authorization reads the credentials after "Bearer" or "Basic" at p.
func (s *scanner) authorization(p span) {
	const minLength = 16
	if s.at(p.end) != ' ' {
		return
	}
	end := tokenBytes.skip(s.text, p.end+1, maxSecret)
	text := s.text[p.end+1 : end]
	if len(text) < minLength*3/4 || isPlaceholder(text) {
		return
	}
	if s.text[p.start+1]|0x20 == 'e' {
		if len(text) >= minLength && isRandom(text) {
			s.report(ruleToken, p.end+1, end)
		}
	} else if pair := decodeBase64(nil, text); isText(pair) && isUserAndPassword(pair) {
		s.report(rulePassword, p.end+1, end)
	}
}

func isUserAndPassword(pair []byte) bool {
	user, password, _ := bytes.Cut(pair, []byte(":"))
	return len(password) >= 4 && !isPlaceholder(password) && !bytes.Equal(user, password) && password[0] != '$'
}

var (
	authorityEnders = newCharset(" \t\n/\"'`<>")
	passwordOption  = lazyRegexp(` (?:(?:-u|--user)[ =]?['"]?([^\s:'"]*:[^\s'"]+)|-p ?['"]?([^\s'"]{6,}))`)
)

// commandPassword reads a password among the options of the command named at p.
func (s *scanner) commandPassword(p span) {
	command, _, _ := bytes.Cut(s.after(p.end, maxValue), []byte("\n"))
	if !hasPrefix(command, " ") || !bytes.Contains(command, []byte("-u")) && !bytes.Contains(command, []byte(" -p")) {
		return
	}
	switch m := passwordOption().FindSubmatchIndex(command); {
	case m == nil:
	case m[2] >= 0 && isUserAndPassword(command[m[2]:m[3]]):
		s.report(rulePassword, p.end+m[2], p.end+m[3])
	case m[4] >= 0 && s.isPassword(p, value{span{p.end + m[4], p.end + m[5]}, spoken}):
		s.report(rulePassword, p.end+m[4], p.end+m[5])
	}
}

// url looks for a password in the URL whose "://" is at i.
func (s *scanner) url(i int) {
	start := i + len("://")
	if bytes.IndexByte(s.after(start, maxValue), '@') < 0 {
		return
	}
	authority := s.text[start:authorityEnders.find(s.text, start, maxValue)]
	if at := bytes.LastIndexByte(authority, '@'); at > 0 && isUserAndPassword(authority[:at]) {
		s.report(ruleURLPassword, start, start+at)
	}
}

var passwordHash = lazyRegexp(`^\$(?:2[abxy]\$\d\d\$[./\w]{50}|(?:1|5|6|y|apr1)\$[./\w$=]{2,40}\$[./\w]{20}|argon2(?:id|i|d)\$v=\d+\$[\w=,]+\$[\w+/]{8})`)

// hashedPassword looks for a crypt(3) hash that the token at i is part of.
func (s *scanner) hashedPassword(i int) {
	start := hashBytes.skipBack(s.text, i, maxKey)
	start += max(0, bytes.IndexByte(s.text[start:i], '$'))
	if m := passwordHash().Find(s.after(start, maxValue)); m != nil {
		s.report(rulePassword, start, start+len(m))
	}
}

var hashBytes = newCharset(alnumChars + "$./=,")
