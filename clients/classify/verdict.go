package classify

import (
	"math"

	"github.com/tierbound/tierbound/clients/classify/internal/notes"
)

// A verdict on prose weighs the lexicon's evidence, the voices around it and the
// word model's opinion. It is a sum of log odds, and above zero it is a finding.
// The weights were fitted by logistic regression, as docs/classifier.md says.

// grounds is what a passage holds on one topic.
type grounds struct {
	span
	score     float32 // the terms' weights, as far as each is about someone
	strongest float32 // the most that one term adds to it
	marks     float32 // the weight of phrasing that only notes and memos have
}

// handicaps holds what each topic must make up for. Sums of money are in many
// harmless questions, so a short note about one must say more.
var handicaps = [...]struct{ passage, note float32 }{
	ruleHealthNarrative:        {0.8, 3.3},
	ruleFinancialNarrative:     {0.95, 5.15},
	ruleRelationshipsNarrative: {0.9, 3.75},
	ruleLegalNarrative:         {0.9, 4.35},
	ruleParentingNarrative:     {1.05, 3.8},
	ruleStrategicNarrative:     {1.45, 4.25},
}

// passageIsPrivate gives the verdict on the passage that ends at end. The model is
// dear, so it may add little, and is asked only if the rest comes that close.
func (s *scanner) passageIsPrivate(rule ruleID, g grounds, end int) bool {
	const leastScore, modelWeight, leastOpinion, mostOpinion = 4, 0.45, -5, 1
	if g.score < leastScore {
		return false
	}
	c, marks := &s.prose.context, capped(g.marks/threshold)
	doubt := 1 - marks // no essay around a note or a memo lowers it
	sum := 1.6*logOf(g.score/threshold) + 0.8*g.strongest/threshold + marks +
		1.2*capped(c[kindSelf]/3) + 1.45*capped(c[kindGroup]/2) + 1.55*capped(c[kindEpisode]/2) -
		doubt*(4.75*capped(c[kindPublic]/2)+0.8*capped(c[kindFrame])) - handicaps[rule].passage
	return sum+modelWeight*leastOpinion*doubt > 0 ||
		sum+modelWeight*mostOpinion > 0 && sum+modelWeight*s.opinionBefore(end) > 0
}

// noteIsPrivate gives the verdict on the nth note of a series, of which the model
// has the given opinion. Each note is another chance to be wrong, so each needs
// better odds than the last.
func (p *prose) noteIsPrivate(rule ruleID, opinion float32, n int) bool {
	g, c := p.grounds(rule), &p.context
	return 0.8*(opinion-logOf(float32(n)))+3*capped(g.score/(1.5*threshold))+2*capped(g.marks/threshold)+
		2.75*capped(c[kindSelf]+c[kindGroup]+c[kindThird]+c[kindEpisode])-
		3.15*capped(c[kindPublic]/2)-2.3*capped(c[kindFrame]) > handicaps[rule].note
}

// An opinion is the model's log odds on the text before end.
type opinion struct {
	end     int
	logOdds float32
}

// opinionBefore asks the model about a note's length of text, unless it has just
// read much the same.
func (s *scanner) opinionBefore(end int) float32 {
	last, start := &s.prose.opinion, min(end, max(s.strings.end, end-maxNote))
	if last.end == 0 || 4*(end-last.end) > end-start {
		_, logOdds := notes.Judge(s.text[start:end])
		*last = opinion{end, float32(logOdds)}
	}
	return last.logOdds
}

func logOf(x float32) float32 { return float32(math.Log(float64(x))) }
