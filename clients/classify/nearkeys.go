package classify

import (
	"bytes"
	"slices"
)

var (
	// identifying words say that the random text after them opens nothing.
	identifying = newWordSet(`id ids kid uuid guid name type hash hashed sha sha1 sha256 sha512 md5 digest checksum sum commit
		fingerprint thumbprint etag integrity version nonce address contract mint public pub cursor page next
		recv keyserver encrypted test example basic create rm remove`)
	// keyWords name a key from any place in a word.
	keyWords = newWordList("secret passw apikey")
	// A webhook's address is its key, and its ID is shorter.
	hookWords = newWordList("webhook")
	// clauseEnders part one setting from the next.
	clauseEnders = newCharset(",;}\n")
	keyGaps      = newCharset(" \t\n\"'`=:>|({[]\\/.-_,?$@")
)

// keyNearName reads the random text at p if a name for a secret is among the few
// words before it. That finds keys in syntaxes that no other rule knows, as in
// `#define API_KEY "..."` and `token = env.TOKEN || '...'`.
func (s *scanner) keyNearName(p span) bool {
	const maxWords, maxGap = 3, 16
	text := bytes.TrimRight(s.text[p.start:p.end], ".")
	if len(text) < minKeyLength || len(text) > maxValue || s.saturated(ruleToken) {
		return false
	}
	end := keyGaps.skipBack(s.text, p.start, maxGap)
	if gap := s.text[end:p.start]; bytes.Count(gap, []byte("\n")) > 1 || hasPrefix(gap, ". ") || hasPrefix(gap, ".\n") || hasPrefix(gap, "@") {
		return false
	}
	for range maxWords {
		start := alnums.skipBack(s.text, end, maxKey)
		word := s.text[start:end]
		if len(word) == 0 || identifying.has(lastWord(word)) {
			return false
		}
		if name, at := s.lexicon.fieldBefore(s.text[:end]); name != nil || keyWords.within(word) || len(text) >= minVariableKeyLength && hookWords.within(word) {
			names := func(f *field) bool { return s.namesKey(f, span{at, end}, text) }
			found := (name == nil || slices.ContainsFunc(name.fields, names)) && isGenerated(text)
			if found {
				s.report(ruleToken, p.start, p.start+len(text))
			}
			return found
		}
		if end = keyGaps.skipBack(s.text, start, maxGap); clauseEnders.any(s.text[end:start]) {
			return false
		}
	}
	return false
}

// namesKey reports whether field f, named at p, would make a key of text. A
// "key" in JSON is more often a row's, and one in hex among code a test's.
func (s *scanner) namesKey(f *field, p span, text []byte) bool {
	if f.form == formKey {
		isMember := s.at(p.end) == '"' && s.at(p.end+1) == ':'
		return !isMember && (isMixedCase(text) || !s.code.last.within(p.start, codeReach))
	}
	return f.form == formToken || f.form == formPassword
}

// lastWord returns the last word of a name in snake or camel case.
func lastWord(name []byte) []byte {
	_, start := extendBack(0, name, len(name), 0, alnums)
	return name[start:]
}

// isGenerated reports whether text is random throughout, rather than a path or a
// name with numbers in it.
func isGenerated(text []byte) bool {
	return digits.count(text) >= 2 && !hasWords(text) && isRandom(text) && !hasSyllables(text) && !placeholders.within(text)
}

// hasSyllables reports whether most of text is long runs of small letters.
func hasSyllables(text []byte) bool {
	const minRun = 4
	inRuns := 0
	for i := 0; i < len(text); i++ {
		end := smallLetters.skip(text, i, len(text))
		if end-i >= minRun {
			inRuns += end - i
		}
		i = end
	}
	return isMixedCase(text) && 3*inRuns > len(text)
}
