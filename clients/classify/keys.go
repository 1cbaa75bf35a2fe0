package classify

import "bytes"

// privateKey reads the armoured key whose header ends with the term at p. It
// asks for less than gitleaks does, since a key's first lines are secret too.
func (s *scanner) privateKey(p span) {
	const minBody = 24
	rest := s.after(p.end, 2*maxValue)
	if !hasPrefix(rest, "-") && !hasPrefix(rest, " -") && !hasPrefix(rest, " BLOCK-") && s.text[p.start+1] != 'u' ||
		bytes.Contains(s.before(p.start, len("END ENCRYPTED ")), []byte("END ")) {
		return
	}
	for i := 0; i < len(rest); i++ {
		end := base64Bytes.skip(rest, i, len(rest))
		if body := rest[i:end]; len(body) >= minBody && !placeholders.within(body) && (isRandom(body) || hasPrefix(body, "MII") || hasPrefix(body, "b3Bl")) {
			s.report(rulePrivateKey, p.start, p.end+end)
			return
		}
		i = end
	}
}

// isDERPrivateKey recognizes the start of a key that has lost its armour. PKCS #1,
// #8 and #12 and SEC 1 all open a sequence with a version, and then with what no
// certificate or public key has there.
func isDERPrivateKey(der []byte) bool {
	const sequence, longForm, minLength = 0x30, 0x80, 46
	if len(der) < 8 || der[0] != sequence || der[1] < minLength || der[1] > longForm+2 {
		return false
	}
	body := der[2+max(der[1], longForm)-longForm:]
	return hasPrefix(body, "\x02\x01\x00\x30") || hasPrefix(body, "\x02\x01\x00\x02") ||
		hasPrefix(body, "\x02\x01\x01\x04") || hasPrefix(body, "\x02\x01\x03\x30")
}

var (
	braces        = newCharset("{}")
	privateMember = lazyRegexp(`"[dk]" ?: ?"([\w-]{22,})`)
)

// jsonWebKey looks for a private part in the object whose "kty" is at p.
func (s *scanner) jsonWebKey(p span) {
	if s.at(p.end) != '"' || s.saturated(rulePrivateKey) || p.start < s.webKeyEnd {
		return
	}
	start := max(0, p.start-maxSecret, s.webKeyEnd)
	start += 1 + bytes.LastIndexByte(s.text[start:p.start], '{')
	s.webKeyEnd = braces.find(s.text, p.end, maxSecret)
	if m := privateMember().FindSubmatchIndex(s.text[start:s.webKeyEnd]); m != nil && !isPlaceholder(s.text[start+m[2]:start+m[3]]) {
		s.report(rulePrivateKey, start+m[2], start+m[3])
	}
}
