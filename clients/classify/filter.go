package classify

// A filter says which words and which pairs of words may open a term. It is
// sometimes wrong in favour of a word, and cheap enough to ask about them all.
type filter struct{ words, pairs [1 << sketchBits]uses }

const sketchBits = 17

// sketch shortens a hash to a position in a filter.
func sketch(hash uint64) uint32 { return uint32(hash >> (64 - sketchBits)) }

func sketchPair(first, second uint64) uint32 { return sketch(5*first + second) }

// uses has a bit for each narrative rule that a term serves, and one for all
// other uses. A clinical note is dense with terms about health, and after its
// first finding they need not be looked up.
type uses uint8

const allUses uses = 1<<(len(narrativeRules)+1) - 1

// continues marks the pair of a phrase and a word that makes a longer one of it.
const continues = ^allUses

var narrativeRules = [...]ruleID{
	ruleFinancialNarrative, ruleHealthNarrative, ruleRelationshipsNarrative,
	ruleStrategicNarrative, ruleLegalNarrative, ruleParentingNarrative,
}

func (m meaning) use() uses {
	for i, rule := range narrativeRules {
		if m.rule == rule {
			return 1 << i
		}
	}
	return 1 << len(narrativeRules)
}

// openUses returns the uses that could still add a finding.
func (s *scanner) openUses() uses {
	open := allUses
	for i, rule := range narrativeRules {
		if s.saturated(rule) {
			open &^= 1 << i
		}
	}
	return open
}
