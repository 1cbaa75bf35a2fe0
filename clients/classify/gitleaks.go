package classify

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/zricethezav/gitleaks/v8/config"

	"github.com/tierbound/tierbound/clients/classify/internal/cuckoo"
)

// A vendorRule is one of gitleaks' rules. Only its data is used: its detector
// is slow, and would let a "gitleaks:allow" in a payload hide a secret.
type vendorRule struct {
	ID          string
	Regex       string
	Path        string
	Keywords    []string
	Entropy     float64
	SecretGroup int
	Allowlists  []allowlist

	pattern func() *regexp.Regexp
	named   bool // its keyword is in the secret's name rather than in the secret
}

type allowlist struct {
	Regexes     []string
	RegexTarget string
	Paths       []string
	Stopwords   []string

	patterns []func() *regexp.Regexp
}

type keyword struct {
	text string
	rule *vendorRule
}

// vendorRules finds keywords by their first two bytes.
type vendorRules struct {
	keywords cuckoo.Table[[]keyword]
	openings [1 << 15]bool // by their first three bytes: a quick first test
}

// namePrefix opens the patterns that match an assignment. It never changes
// whether one matches, and makes it many times slower.
const namePrefix = `[\w.-]{0,50}?`

// ownRules are covered by credentials.token and credentials.private-key.
var ownRules = []string{"generic-api-key", "private-key"}

// loadVendorRules runs when content first holds something that looks random.
// Patterns are compiled when their keyword first appears.
var loadVendorRules = sync.OnceValue(func() *vendorRules {
	var file struct{ Rules []*vendorRule }
	if err := toml.Unmarshal([]byte(config.DefaultConfig), &file); err != nil {
		panic(err) // the file is embedded, and any test reads it
	}
	rules := &vendorRules{keywords: cuckoo.New[[]keyword](1 << 10)}
	for _, rule := range file.Rules {
		if rule.Path != "" || slices.Contains(ownRules, rule.ID) {
			continue
		}
		rule.named = strings.Contains(rule.Regex, namePrefix)
		rule.pattern = lazyRegexp(strings.ReplaceAll(rule.Regex, namePrefix, ""))
		for i := range rule.Allowlists {
			list := &rule.Allowlists[i]
			for _, pattern := range list.Regexes {
				list.patterns = append(list.patterns, lazyRegexp(pattern))
			}
		}
		for _, text := range rule.Keywords {
			pair := hashPair(text[0], text[1])
			rules.keywords.Set(pair, append(rules.keywords.Get(pair), keyword{strings.ToLower(text), rule}))
			for third := range byte(32) {
				if len(text) == 2 || text[2]&31 == third {
					rules.openings[slide(slide(slide(0, text[0]), text[1]), third)] = true
				}
			}
		}
	}
	return rules
})

// slide adds a byte to a window that holds five bits of each of the last three.
func slide(window int, b byte) int { return (window<<5 | int(b&31)) & (1<<15 - 1) }

func hashPair(a, b byte) uint64 { return extend(0, uint64(a|0x20)<<8|uint64(b|0x20)) }

// vendorToken tries the rules whose keywords are in the token at p, or in the
// name that it is assigned to. No keyword starts at or after limit.
func (s *scanner) vendorToken(p span, limit int) (found bool) {
	const shortKeyword = 4
	if s.saturated(ruleVendorToken) {
		return true
	}
	from := p.start
	if assigned := valueClosers.skipBack(s.text, p.start, 5); assignSigns[s.at(assigned-1)] {
		from = nameChars.skipBack(s.text, assigned-1, vendorReach)
	}
	rules := loadVendorRules()
	var buffer [8]*vendorRule
	tried := buffer[:0]
	text, window := s.text[:min(limit+2, p.end)], 0
	for last := from; last < len(text); last++ {
		if window = slide(window, text[last]); !rules.openings[window] || last < from+2 {
			continue
		}
		i := last - 2
		for _, k := range rules.keywords.Get(hashPair(text[i], text[i+1])) {
			switch {
			case i < p.start && !k.rule.named, !hasFoldedPrefix(s.text[i:p.end], k.text):
			case len(k.text) < shortKeyword && letters[s.at(i-1)], slices.Contains(tried, k.rule):
			case k.rule.matches(s.text[from:p.end]):
				s.report(ruleVendorToken, p.start, p.end)
				return true
			default:
				tried = append(tried, k.rule)
			}
		}
	}
	return false
}

var (
	valueClosers = newCharset(" \t\"'`")
	assignSigns  = newCharset("=:>")
	nameChars    = newCharset(alnumChars + "_-. \"'=:")
)

func hasFoldedPrefix(text []byte, lower string) bool {
	if len(text) < len(lower) {
		return false
	}
	for i := range len(lower) {
		if text[i]|0x20 != lower[i]|0x20 {
			return false
		}
	}
	return true
}

func (r *vendorRule) matches(window []byte) bool {
	// A token may run into a full stop or a slash, which the patterns do not expect.
	groups := r.pattern().FindSubmatch(bytes.TrimRight(window, "./"))
	if groups == nil {
		return false
	}
	secret := groups[min(r.SecretGroup, len(groups)-1)]
	if r.SecretGroup == 0 && len(groups) > 1 && len(groups[1]) > len(groups[0])/4 {
		secret = groups[1]
	}
	if entropy(secret) <= r.Entropy || bytes.Contains(bytes.ToLower(secret), []byte("xxxxxxxx")) {
		return false
	}
	return !slices.ContainsFunc(r.Allowlists, func(list allowlist) bool { return list.allows(secret, groups[0]) })
}

// allows ignores lists that look at a whole line or a file's path, since the
// sender of a payload chooses those.
func (l allowlist) allows(secret, match []byte) bool {
	if l.RegexTarget == "line" || len(l.Paths) > 0 && len(l.Regexes) == 0 {
		return false
	}
	if l.RegexTarget == "match" {
		secret = match
	}
	return wordList(l.Stopwords).within(secret) ||
		slices.ContainsFunc(l.patterns, func(pattern func() *regexp.Regexp) bool { return pattern().Match(secret) })
}
