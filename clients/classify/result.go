package classify

import (
	"slices"

	"github.com/tierbound/tierbound/attest/tier"
)

// Options vary one call of [Classifier.Classify].
type Options struct {
	// Disabled lists rule IDs, or globs such as "pii.*", that are switched off.
	Disabled []string
}

// A Result is what the classifier made of some content.
type Result struct {
	// Label joins what every enabled rule found.
	Label tier.Label `json:"label"`
	// Findings holds the first few findings of each rule, in order of position.
	Findings []Finding `json:"findings,omitempty"`
	// Suppressed names the disabled rules that would have fired.
	Suppressed []string `json:"suppressed,omitempty"`
	// Opaque is set if part of the content is not text (an image, a PDF, an
	// archive), raw or in base64. Label says nothing about that part.
	Opaque bool `json:"opaque,omitempty"`
}

// A Finding says which rule fired and where. It never holds the matched text,
// so it is safe to log.
type Finding struct {
	Rule     string     `json:"rule"`
	Category string     `json:"category,omitempty"`
	Level    tier.Level `json:"level"`
	// Start and End are byte offsets in the content as it was given. A finding
	// inside base64 spans the whole encoded run.
	Start int `json:"start"`
	End   int `json:"end"`
}

// A match is a finding whose position is still in the normalized text.
type match struct {
	rule       ruleID
	category   string
	level      tier.Level
	start, end int
}

// report records that a rule fired on text[start:end].
func (s *scanner) report(id ruleID, start, end int) {
	rule := &s.classifier.rules[id]
	s.record(match{id, rule.Category, rule.Level, start, end})
}

// reportLabel is for the rules whose label depends on what they found.
func (s *scanner) reportLabel(id ruleID, label tier.Label, start, end int) {
	if len(label.Categories) == 0 && label.Level > tier.Public {
		s.record(match{id, "", label.Level, start, end})
	}
	for _, category := range label.Categories {
		s.record(match{id, category, label.Level, start, end})
	}
}

// record keeps m unless it repeats or overlaps what its rule has found.
func (s *scanner) record(m match) {
	if s.saturated(m.rule) {
		return
	}
	alike := 0
	for _, old := range s.matches {
		if old.rule == m.rule && old.category == m.category && old.level == m.level {
			if alike++; alike == maxFindingsPerRule || m.start < old.end && old.start < m.end {
				return
			}
		}
	}
	s.matches = append(s.matches, m)
	if m.rule < ruleDeclared && (alike+1 == maxFindingsPerRule || oneIsEnough>>m.rule&1 != 0) {
		s.full |= 1 << m.rule
	}
}

// oneIsEnough holds the rules that describe a whole text rather than a place in
// it, and are costly to keep running.
const oneIsEnough uint64 = 1<<ruleSourceCode | 1<<ruleRepository | 1<<rulePersonRecord |
	1<<ruleFinancialRecord | 1<<ruleFinancialNarrative | 1<<ruleHealthRecord | 1<<ruleHealthNarrative |
	1<<ruleRelationshipsNarrative | 1<<ruleStrategicNarrative | 1<<ruleLegalNarrative | 1<<ruleParentingNarrative

// saturated reports whether a built-in rule has nothing more to add.
func (s *scanner) saturated(id ruleID) bool { return s.full>>uint32(id)&1 != 0 }

// result applies opts last, so that switching off one rule never changes what
// another finds.
func (s *scanner) result(content []byte, opts Options) Result {
	result := Result{Opaque: s.opaque}
	for _, m := range s.matches {
		rule := s.classifier.rules[m.rule]
		if slices.ContainsFunc(opts.Disabled, rule.matches) {
			result.Suppressed = append(result.Suppressed, rule.ID)
			continue
		}
		if result.Findings == nil {
			result.Findings = make([]Finding, 0, len(s.matches))
		}
		result.Findings = append(result.Findings, Finding{rule.ID, m.category, m.level, s.locate(content, m.start), s.locate(content, m.end)})
		result.Label.Level = max(result.Label.Level, m.level)
		if m.category != "" && !slices.Contains(result.Label.Categories, m.category) {
			result.Label.Categories = append(result.Label.Categories, m.category)
		}
	}
	result.Suppressed = sortedSet(result.Suppressed)
	slices.Sort(result.Label.Categories)
	slices.SortStableFunc(result.Findings, func(a, b Finding) int { return a.Start - b.Start })
	return result
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
