package classify

import (
	"bytes"
	"strings"
)

// codeEvidence holds the last line that looked like source code.
type codeEvidence struct{ last span }

// opensCode reports whether a word is one that statements start with.
func opensCode(word []byte) bool {
	switch string(word) {
	case "import", "from", "package", "def", "class", "func", "fn", "pub", "return", "const", "let", "var", "#include",
		"#define", "export", "public", "private", "using", "async", "function", "if", "for", "SELECT", "CREATE", "diff", "@@":
		return true
	}
	return false
}

// codeLine notes a line that looks like code. Two close together are a finding.
func (s *scanner) codeLine(p span) {
	if last := s.code.last; last.within(p.start, codeReach) {
		s.report(ruleSourceCode, last.start, p.end)
	}
	s.code.last = p
	if s.stockMail.within(p.start, codeReach) {
		s.stockMail = span{}
	}
}

var codePunctuation = newCharset("(=_\"<*{")

// isCode judges a line, whose first eight bytes are given again as head.
func isCode(line []byte, head uint64) bool {
	last := line[len(line)-1]
	switch {
	case last == '.' || last == ',' || line[0] == '"':
		return false
	case last == '{' || last == ';':
		if tail := line[max(0, len(line)-maxValue):]; bytes.IndexByte(tail, '=') > 0 || bytes.IndexByte(tail, ')') >= len(tail)-3 && len(tail) > 3 {
			return true
		}
	case last == ')' && len(line) < maxValue:
		if i := bytes.IndexByte(line, '('); i > 0 && wordBytes[line[i-1]] && (bytes.Contains(line[:i], []byte("= ")) || !blanks.any(line[:i])) {
			return true
		}
	}
	if space := firstLane(lanesHolding(head, ' ')); space >= len(line) || line[space] != ' ' || len(line) > maxValue || !opensCode(line[:space]) {
		return hasPrefix(line, "#!/")
	}
	return last == '{' || last == ';' || !isLower(line[0]) || bytes.Count(line, []byte(" ")) <= 3 ||
		!letters[last] && codePunctuation.any(line)
}

var (
	privateSuffixes = []string{"internal", "corp", "intranet", "lan", "cluster.local"}
	privateEndings  = newWordSet(strings.ReplaceAll(strings.Join(privateSuffixes, " "), ".", " "))
	sourceSuffixes  = newWordSet("go py js ts tsx jsx java kt rs rb c cc cpp h cs swift php scala")
	pathBytes       = newCharset(alnumChars + "_-./")
	sourceFolders   = newWordList("src/ pkg/ cmd/ lib/ internal/ app/ services/ packages/ /home/ /users/")
)

// dotted looks at the full stop at i, inside a host's or a file's name.
func (s *scanner) dotted(i int) {
	if !isLower(s.text[i+1]) && len(s.classifier.domains) == 0 {
		return
	}
	end := alnums.skip(s.text, i+1, maxKey)
	if next := s.at(end); next == '.' && alnums[s.at(end+1)] || next == '(' || next == '_' {
		return
	}
	suffix := s.text[i+1 : end]
	if !s.saturated(ruleDomain) && (privateEndings.has(suffix) || len(s.classifier.domains) > 0) && s.internalHost(s.before(end, maxValue)) {
		s.report(ruleDomain, hostBytes.skipBack(s.text, i, maxValue), end)
	}
	if len(suffix) <= len("swift") && !s.saturated(ruleRepository) && sourceSuffixes.has(suffix) {
		if start := pathBytes.skipBack(s.text, i, maxValue); s.at(start-1) != ':' && sourceFolders.within(s.text[start:i]) &&
			!s.introduces(s.nearby.example, start) {
			s.report(ruleRepository, start, end)
		}
	}
}

// internalHost reports whether the host name that text ends with is in a private or an operator's domain.
func (s *scanner) internalHost(text []byte) bool {
	return inDomains(text, privateSuffixes) || inDomains(text, s.classifier.domains)
}

func inDomains(host []byte, domains []string) bool {
	for _, domain := range domains {
		if n := len(host) - len(domain); n >= 0 && (n == 0 || !alnums[host[n-1]] && host[n-1] != '-') && hasFoldedPrefix(host[n:], domain) {
			return true
		}
	}
	return false
}
