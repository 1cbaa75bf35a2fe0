package classify

import (
	"math"
	"slices"
)

// evidence is a topical hit whose sentence has ended.
type evidence struct {
	hit
	own      float32 // the share of its weight that its own sentence earns it
	openness float32 // the share of the passage's voice that it may borrow
}

// remember adds e to the passage. A term counts once, at its best.
func (p *prose) remember(e evidence) {
	for i := range p.passage {
		if old := &p.passage[i]; old.term == e.term && old.rule == e.rule {
			if e.start-old.end <= passageReach {
				e.own, e.openness = larger(e.own, old.own), larger(e.openness, old.openness)
				if old.weight > e.weight {
					e.meaning = old.meaning
				}
			}
			p.passage = slices.Delete(p.passage, i, i+1)
			break
		}
	}
	if len(p.passage) == 2*maxEvidence {
		p.passage = slices.Delete(p.passage, 0, 1)
	}
	p.passage = append(p.passage, e)
}

// weakWeight is the most that an everyday word weighs. Such words support
// other evidence, but no number of them makes a finding.
const weakWeight = 2

// judgePassage reports each topic that has enough evidence before end.
func (s *scanner) judgePassage(end int) {
	p := &s.prose
	p.forgetBefore(end - passageReach)
	judged := s.full
	for i := range p.passage {
		if e := &p.passage[i]; e.weight > weakWeight && judged>>e.rule&1 == 0 {
			judged |= 1 << e.rule
			if g := p.grounds(e.rule); s.passageIsPrivate(e.rule, g, end) {
				s.report(e.rule, g.start, g.end)
			}
		}
	}
}

func (p *prose) forgetBefore(i int) {
	stale := 0
	for stale < len(p.passage) && p.passage[stale].end < i {
		stale++
	}
	p.passage = slices.Delete(p.passage, 0, stale)
}

// grounds is what a passage holds on one topic.
type grounds struct {
	span
	score     float32 // the terms' weights, as far as each is about someone
	strongest float32 // the most that one term adds to it
	marks     float32 // the weight of phrasing that only notes and memos have
}

// grounds adds up the passage's evidence for one topic.
func (p *prose) grounds(rule ruleID) grounds {
	c := &p.context
	particular := c[kindSelf] + 0.7*(c[kindThird]+c[kindGroup]+c[kindEpisode])
	if rule == ruleStrategicNarrative {
		particular = 0.5*c[kindSelf] + 1.5*c[kindGroup] + c[kindEpisode]
	}
	borrowed := particular / (particular + 0.25 + 0.6*c[kindGeneral] + 2.5*c[kindPublic] + 3*c[kindFrame])
	var strong, weak, pooled float32
	g := grounds{span: span{start: math.MaxInt}}
	for i := range p.passage {
		e := &p.passage[i]
		if e.rule != rule {
			if e.weight > weakWeight && rule != ruleStrategicNarrative && e.rule != ruleStrategicNarrative {
				pooled += e.weight * e.own
			}
			continue
		}
		if points := e.weight * larger(e.own, borrowed*e.openness); e.weight > weakWeight {
			strong, g.strongest = strong+points, larger(g.strongest, points)
		} else {
			weak += points
		}
		if e.kind == kindMark {
			g.marks += e.weight
		}
		g.span = span{min(g.start, e.start), max(g.end, e.end)}
	}
	// Troubles come together, so other personal topics lend a little support.
	g.score = strong + min(weak, 1.5*strong, 0.65*threshold) + min(0.3*pooled, strong/2)
	return g
}
