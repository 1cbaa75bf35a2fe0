// Package classify labels content by what it holds: identifiers by their form
// and checksum, secrets by gitleaks' rules, records by their field names, and
// prose by evidence that it is about a particular person or firm.
//
// Content is never parsed as a document. Escapes are undone, then the text is
// read a window at a time: its words and signs are marked (window.go), the words
// sifted (sieve.go) and looked up in a lexicon (mentions.go). Each term, number
// or sign may then trigger a rule, which looks a bounded distance around it. So
// JSON inside a string, a table inside a prompt and a truncated file all read
// alike, and time is linear in the input.
package classify

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// A Classifier labels content. It is safe for concurrent use.
type Classifier struct {
	rules    []Rule
	lexicon  func() *lexicon
	patterns []pattern
	domains  []string
	analyzer *analyzer
	scanners sync.Pool
}

// New checks config and returns a classifier. Tables are built on first use.
func New(config Config) (*Classifier, error) {
	c := &Classifier{rules: slices.Clone(builtinRules[:]), lexicon: builtinLexicon}
	if err := c.customize(config); err != nil {
		return nil, fmt.Errorf("classifier: %w", err)
	}
	if config.Analyzer != nil {
		var err error
		if c.analyzer, err = newAnalyzer(*config.Analyzer); err != nil {
			return nil, fmt.Errorf("classifier: analyzer: %w", err)
		}
	}
	return c, nil
}

// Classify labels content, which may be any text: prose, a table, a whole
// JSON-RPC message or a whole request to a model. An error means that the
// content must be withheld.
func (c *Classifier) Classify(ctx context.Context, content []byte, opts Options) (Result, error) {
	if len(content) > maxContent {
		return Result{}, fmt.Errorf("classifier: content of %d bytes is over the limit of %d", len(content), maxContent)
	}
	s := c.newScanner(content, 0)
	defer s.release()
	if err := s.scan(ctx); err != nil {
		return Result{}, fmt.Errorf("classifier: %w", err)
	}
	if c.analyzer != nil {
		if err := s.consult(ctx, c.analyzer); err != nil {
			return Result{}, fmt.Errorf("classifier: analyzer: %w", err)
		}
	}
	return s.result(content, opts), nil
}
