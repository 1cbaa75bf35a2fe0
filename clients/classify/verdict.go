package classify

import (
	"math"

	"github.com/tierbound/tierbound/clients/classify/internal/notes"
)

// A verdict on prose weighs the lexicon's evidence, the voices around it and the
// word model's opinion. It is a sum of log odds, and above zero it is a finding.
// The weights were fitted by logistic regression, as docs/classifier.md says.

// handicaps holds what each topic must make up for. Sums of money are in many
// harmless questions, so a short note about one must say more.
var handicaps = [...]struct{ passage, note float32 }{
	ruleHealthNarrative:        {1.25, 3.1},
	ruleFinancialNarrative:     {1.4, 5.05},
	ruleRelationshipsNarrative: {1.35, 3.25},
	ruleLegalNarrative:         {1.3, 4.05},
	ruleParentingNarrative:     {1.35, 3.55},
	ruleStrategicNarrative:     {1.7, 3.95},
}

// passageIsPrivate gives the verdict on the passage that ends at end. The model is
// dear, so it may add little, and is asked only if the rest comes that close.
func (s *scanner) passageIsPrivate(rule ruleID, g grounds, end int) bool {
	const leastScore, modelWeight, leastOpinion, mostOpinion = 4, 0.45, -5, 1
	if g.score < leastScore {
		return false
	}
	c, marks := &s.prose.context, capped(g.marks/threshold)
	// An illness named of someone in particular is enough, outside news and stories.
	const namedIllness = 6
	if rule == ruleHealthNarrative && g.strongest >= namedIllness && c[kindPublic]+c[kindFrame] < 0.1 {
		return true
	}
	doubt := 1 - capped(larger(0, g.marks-threshold)/6) // no essay around a chart or a memo lowers it
	sum := 1.75*logOf(g.score/threshold) + 1.1*g.strongest/threshold + 1.1*marks +
		1.1*capped(c[kindSelf]/3) + 1.65*capped(c[kindGroup]/2) + 2.05*capped(c[kindEpisode]/2) -
		doubt*(4.75*capped(c[kindPublic]/2)+capped(c[kindFrame])) - handicaps[rule].passage
	if s.code.last.within(end, codeReach) { // where "refills" and "runway" mean other things
		sum -= 1.5 * doubt
	}
	return sum+modelWeight*leastOpinion*doubt > 0 ||
		sum+modelWeight*mostOpinion > 0 && sum+modelWeight*s.opinionBefore(end) > 0
}

// noteIsPrivate gives the verdict on the nth note of a series, of which the model
// has the given opinion. Each note is another chance to be wrong, so each needs
// better odds than the last.
func (p *prose) noteIsPrivate(rule ruleID, opinion float32, n int) bool {
	g, c := p.grounds(rule), &p.context
	return 0.75*(opinion-logOf(float32(n)))+3.15*capped(g.score/(1.5*threshold))+1.75*capped(g.marks/threshold)+
		2.4*capped(c[kindSelf]+c[kindGroup]+c[kindThird]+c[kindEpisode])-
		2.9*capped(c[kindPublic]/2)-2.2*capped(c[kindFrame]) > handicaps[rule].note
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
