package classify

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tierbound/tierbound/attest/tier"
)

// A pattern is an operator's regular expression.
type pattern struct {
	rule ruleID
	*regexp.Regexp
}

// A customTerm is an operator's word, waiting for the lexicon to be built.
type customTerm struct {
	phrase string
	meaning
}

var (
	phraseBytes = newCharset(alnumChars + "_ -'")
	ruleIDBytes = newCharset(lowerChars + digitChars + "-_")
)

// customize adds the operator's domains, prefixes and rules.
func (c *Classifier) customize(config Config) error {
	for _, written := range config.InternalDomains {
		domain := strings.ToLower(strings.Trim(strings.TrimPrefix(written, "*"), "."))
		if domain == "" || !hostBytes.all([]byte(domain)) {
			return fmt.Errorf("internal_domains: %q is not a domain name such as corp.example.com", written)
		}
		c.domains = append(c.domains, domain)
	}
	var terms []customTerm
	for _, written := range config.TicketPrefixes {
		prefix := strings.TrimSuffix(written, "-")
		if prefix == "" || len(prefix) >= maxTermWord || !wordBytes.all([]byte(prefix)) {
			return fmt.Errorf("ticket_prefixes: %q is not a prefix such as OPS", written)
		}
		terms = append(terms, customTerm{prefix, meaning{kind: kindTicket}})
	}
	for _, rule := range config.Rules {
		words, err := c.addRule(rule)
		if err != nil {
			return fmt.Errorf("rule %q: %w", rule.ID, err)
		}
		terms = append(terms, words...)
	}
	if len(terms) > 0 {
		c.lexicon = sync.OnceValue(func() *lexicon {
			lex := loadLexicon()
			for _, t := range terms {
				lex.add(t.phrase, t.meaning)
			}
			return lex
		})
	}
	return nil
}

// addRule registers a rule and its patterns, and returns its words.
func (c *Classifier) addRule(custom CustomRule) ([]customTerm, error) {
	rule, err := custom.rule()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.rules, func(r Rule) bool { return r.ID == rule.ID }) {
		return nil, errors.New("another rule has this id")
	}
	id := ruleID(len(c.rules))
	c.rules = append(c.rules, rule)

	var terms []customTerm
	patterns := slices.Clone(custom.Patterns)
	for _, word := range custom.Words {
		var s scanner
		s.normalize([]byte(strings.TrimSpace(word)))
		text := s.padded
		switch {
		case !alnums.any(text):
			return nil, fmt.Errorf("the word %q has no letter or digit", word)
		case fitsLexicon(text):
			terms = append(terms, customTerm{string(text), meaning{kind: kindCustom, rule: id}})
		default: // the lexicon knows neither signs nor other scripts' letter case
			patterns = append(patterns, "(?i)"+regexp.QuoteMeta(strings.TrimSpace(string(text))))
		}
	}
	for _, source := range patterns {
		compiled, err := regexp.Compile(source)
		if err != nil {
			return nil, err
		}
		if compiled.MatchString("") {
			return nil, fmt.Errorf("the pattern %q matches empty text, so it would label everything", source)
		}
		c.patterns = append(c.patterns, pattern{id, compiled})
	}
	return terms, nil
}

func fitsLexicon(phrase []byte) bool {
	words := bytes.FieldsFunc(phrase, func(r rune) bool { return !wordBytes[r&0xff] })
	return phraseBytes.all(phrase) && len(words) <= maxPhraseWords &&
		!slices.ContainsFunc(words, func(word []byte) bool { return len(word) >= maxTermWord })
}

func (r CustomRule) rule() (Rule, error) {
	rule := Rule{ID: "custom." + r.ID, Level: r.Level, Description: "the operator's words or patterns"}
	if r.ID == "" || !ruleIDBytes.all([]byte(r.ID)) {
		return Rule{}, errors.New("an id needs lower-case letters, digits, - or _")
	}
	if len(r.Words)+len(r.Patterns) == 0 {
		return Rule{}, errors.New("give it words or patterns")
	}
	fallback := tier.Internal
	if r.Category != "" {
		names, err := tier.ParseNames(r.Category)
		if err != nil {
			return Rule{}, fmt.Errorf("category: %w", err)
		}
		rule.Category, fallback = names[0], levelOf(names[0])
	}
	if rule.Level == tier.Public {
		rule.Level = fallback
	}
	return rule, nil
}

// levelOf returns the level that data of a category has unless told otherwise.
func levelOf(category string) tier.Level {
	if category == tier.Credentials {
		return tier.Secret
	}
	return tier.Confidential
}

// matchPatterns runs the operator's patterns, each in a pass of its own.
func (s *scanner) matchPatterns() {
	for _, p := range s.classifier.patterns {
		for _, at := range p.FindAllIndex(s.text, maxFindingsPerRule) {
			s.report(p.rule, at[0], at[1])
		}
	}
}
