package classify

import (
	"math"
	"slices"
)

// Prose is judged by passage. A topical term says what a passage is about, and
// the voice of its sentence says whether that concerns someone in particular:
// "diabetes" counts in "I have diabetes", and not in "diabetes is common".
type prose struct {
	start     int        // of the current sentence
	sentence  []hit      // its terms so far
	passage   []evidence // from the sentences within passageReach
	context   voices     // of earlier sentences, fading with distance
	parties   uint64     // a bit for each rule that had a party in the last sentence with any
	partiesAt span       // the last of those parties
	topicEnd  int        // of the last topical term
	opinion   opinion    // the model's last
	heardAt   int        // where context was last brought up to date
}

// A hit is one meaning of a term in the current sentence.
type hit struct {
	*meaning
	term uint64 // its hash
	span
}

// voices holds how strongly each voice is heard.
type voices [voiceCount]float32

// firstPerson reports whether the writer speaks in the current sentence.
func (p *prose) firstPerson() bool { return p.has(kindSelf) || p.has(kindGroup) }

// privateName reports whether the current sentence names someone, and no office or art.
func (p *prose) privateName() bool { return p.has(kindName) && !p.has(kindPublic) }

func (p *prose) has(k kind) bool {
	return slices.ContainsFunc(p.sentence, func(h hit) bool { return h.kind == k })
}

// hear adds h to the sentence, in place of the shorter terms that it refines.
func (s *scanner) hear(h hit) {
	p := &s.prose
	if h.kind <= kindName {
		if !s.isVoice(h) {
			return
		}
		if h.kind == kindSelf || h.kind == kindName {
			s.nearby.person = h.span
		}
	}
	if h.kind >= kindTopic {
		if h.kind == kindMark && s.padded[h.end] == '\'' && isUpper(s.padded[h.end+1]) || hasPrefix(s.padded[h.start:], "my-") || hasPrefix(s.padded[h.start:], "S&P") {
			return // "R O'Brien" is not "r/o", "S&P" is not "s/p", nor is "my-client" a lawyer's
		}
		p.topicEnd = h.end
	}
	if len(p.sentence) == 0 {
		p.start = h.start
	} else if h.start-p.start > maxSentence {
		s.endSentence(h.start)
		p.start = h.start
	}
	if n := len(p.sentence); n > 0 && p.sentence[n-1].end > h.start {
		p.dropInside(h)
	}
	p.sentence = append(p.sentence, h)
}

func (p *prose) dropInside(h hit) {
	inside := len(p.sentence)
	for inside > 0 && p.sentence[inside-1].end > h.start {
		inside--
	}
	kept := p.sentence[:inside]
	for _, old := range p.sentence[inside:] {
		if !h.replaces(old) {
			kept = append(kept, old)
		}
	}
	p.sentence = kept
}

func (h hit) replaces(old hit) bool {
	if old.start < h.start || old.span == h.span {
		return false
	}
	switch h.kind {
	case kindNeutral, kindGeneral, kindFrame, kindPublic:
		return true
	case kindTopic, kindMark:
		return old.rule == h.rule && old.weight <= h.weight && old.kind != kindParty && old.kind != kindEvent || old.kind == kindGeneral
	case kindParty, kindEvent:
		return old.kind == h.kind && old.rule == h.rule
	default:
		return old.kind == h.kind || old.kind == kindGeneral
	}
}

// isVoice tells "I" from a numeral or a loop counter, and
// a person from a city or a disease named after one.
func (s *scanner) isVoice(h hit) bool {
	next := s.padded[h.end:]
	switch {
	case h.kind == kindName:
		return s.at(h.start-1) != '-' && !hasSuffix(s.text[:h.start], "San ") && !hasPrefix(next, " syndrome") && !hasPrefix(next, " disease")
	case h.end-h.start == 1:
		return (next[0] == ' ' || next[0] == '\'') && letters[next[1]] && s.at(h.start-1) != '-'
	}
	return true
}

// endSentence weighs the sentence that ends at i, then the passage.
func (s *scanner) endSentence(i int) {
	if len(s.prose.sentence) > 0 {
		s.weighSentence(i)
	}
}

// fading[n] is the share of the context that is left after n steps.
var fading = func() (shares [128]float32) {
	for n := range len(shares) - 1 {
		shares[n] = float32(math.Exp2(-float64(n*fadeStep) / contextHalfLife))
	}
	return shares
}()

const fadeStep = 16 // bytes

// silence keeps a fading voice above the subnormal floats, which are slow.
const silence = 1e-20

// dropKey forgets the terms in the JSON key that ends at i. Keys are judged as
// fields, by their values.
func (s *scanner) dropKey(i int) {
	p := &s.prose
	for n := len(p.sentence); n > 0 && i-p.sentence[n-1].start < maxKey && quotes.find(s.text, p.sentence[n-1].end, maxKey) == i; n-- {
		p.sentence = p.sentence[:n-1]
	}
}

func (s *scanner) weighSentence(end int) {
	p := &s.prose
	var weights [kindMark + 1]float32
	var kinds uint32
	for i := range p.sentence {
		m := p.sentence[i].meaning
		kinds |= 1 << (m.kind % 32)
		weights[m.kind] += m.weight
	}
	heard := (*voices)(weights[:])
	heard[kindThird] += heard[kindName]
	if kinds&(1<<kindParty|1<<kindEvent) != 0 && p.pairEvents() {
		kinds |= 1 << kindTopic
	}
	if kinds&(1<<kindMark) != 0 && heard[kindGeneral] == 0 {
		heard[kindEpisode] += 0.3 // the phrasing of a note suggests a subject
	}
	if s.code.last.within(end, codeReach) {
		heard[kindGeneral]++
	} else if s.records.person.within(end, subjectReach) { // a record's values are about its person
		heard[kindThird], kinds = larger(heard[kindThird], 1), kinds|1<<kindThird
	}
	fade := fading[min((end-p.heardAt+fadeStep/2)/fadeStep, len(fading)-1)]
	for v := range heard {
		p.context[v] = p.context[v]*fade + heard[v] + silence
	}
	p.heardAt = end

	// Most sentences have no topic, or are deep in text that is about nobody.
	const particular = 1<<kindSelf | 1<<kindGroup | 1<<kindThird | 1<<kindName | 1<<kindEpisode | 1<<kindMark
	c := &p.context
	editorial := kinds&particular == 0 && c[kindGeneral] > 8*(c[kindSelf]+c[kindGroup]+c[kindThird])+0.5
	if !editorial && kinds&(1<<kindTopic|1<<kindMark) != 0 {
		p.weigh(heard)
		s.judgePassage(end)
	} else if kinds&particular != 0 && len(p.passage) > 0 {
		s.judgePassage(end)
	}
	p.sentence = p.sentence[:0]
}

// pairEvents drops the sentence's parties, and the events that have no party in
// it or shortly before it. It reports whether any event is left.
func (p *prose) pairEvents() (paired bool) {
	if !p.partiesAt.within(p.start, partyReach) {
		p.parties = 0
	}
	var own uint64
	for i := range p.sentence {
		if h := &p.sentence[i]; h.kind == kindParty {
			own, p.partiesAt = own|1<<h.rule, h.span
		}
	}
	kept := p.sentence[:0]
	for _, h := range p.sentence {
		if h.kind == kindParty || h.kind == kindEvent && (own|p.parties)>>h.rule&1 == 0 {
			continue
		}
		kept, paired = append(kept, h), paired || h.kind == kindEvent
	}
	p.sentence = kept
	if own != 0 {
		p.parties = own
	}
	return paired
}

// weigh decides how much of its weight each topical hit earns in its sentence.
func (p *prose) weigh(heard *voices) {
	c := &p.context
	// The "you" of a message with a date in it is a particular reader.
	openness := 1 / (1 + larger(0, heard[kindGeneral]-heard[kindEpisode]/2)/2 + heard[kindPublic] + 2*heard[kindFrame])
	// "He" is a private person in a first-person account, and seldom in the news.
	published := 1.5*c[kindPublic] + c[kindFrame] + c[kindGeneral]/4
	private := openness / (1 + published/(1+2*c[kindSelf]))
	var self float32
	if heard[kindSelf] > 0 {
		self = 1.15 / (1 + heard[kindGeneral]/8 + heard[kindPublic]/4 + 2*heard[kindFrame] + c[kindFrame]/4)
	}
	group, third, episode := capped(heard[kindGroup]), capped(heard[kindThird]), 0.9*capped(heard[kindEpisode])
	personal := larger(self, private*larger(episode, larger(0.95*group, 1.05*third)))
	corporate := larger(self, private*larger(episode, larger(1.2*group, 0.5*third)))

	var owner span
	for i := range p.sentence {
		h := &p.sentence[i]
		if h.kind == kindOwner {
			owner = h.span
		}
		if h.kind < kindTopic {
			continue
		}
		own := personal
		if h.rule == ruleStrategicNarrative {
			own = corporate
		}
		if owner.within(h.start, ownerReach) {
			own *= 1.3
		}
		if h.kind == kindMark {
			own = larger(own, openness)
		}
		p.remember(evidence{*h, own, openness})
	}
}

// larger and capped stand in for max and min, which are slow on floats.
func larger(a, b float32) float32 {
	if a > b {
		return a
	}
	return b
}

func capped(a float32) float32 { return -larger(-a, -1) }
