package classify

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tierbound/tierbound/clients/classify/internal/cuckoo"
)

// The lexicon's files are lists of entries under headings; lexicon/README.md
// gives the format.
//
//go:embed lexicon/*.txt
var lexiconFiles embed.FS

// A lexicon knows words and phrases in running text, and the names of fields.
type lexicon struct {
	terms    cuckoo.Table[term]
	meanings [][]meaning // of each term
	filter   filter
	fields   cuckoo.Table[*fieldName]
	hints    cuckoo.Table[*fieldName]
	endings  [1 << endingBits]uint8 // marks the last few letters of each field's name
	shared   map[termStep]term
}

// A term stands for what a word or a phrase means. Those that mean the same
// share one, which keeps it in the processor's cache.
type term uint32

const noTerm term = 0

// A meaning is one thing that a term can say.
type meaning struct {
	kind   kind
	casing casing
	form   form   // of the value that a cue announces
	rule   ruleID // for a topic, a mark, a cue or an operator's word
	weight float32
}

type kind uint8

const (
	// Voices say whom a sentence is about. They come first: see [voices].
	kindSelf    kind = iota // the writer
	kindGroup               // the writer's firm or family
	kindThird               // some particular other person
	kindName                // one with a given name
	kindEpisode             // a particular time
	kindGeneral             // nobody in particular
	kindPublic              // someone in the news or in history
	kindFrame               // the subject of an essay, a story or a question

	kindOwner   // ties the next few words to the voice: "my", "she has"
	kindNeutral // cancels the terms inside it: "child process"
	kindTopic   // evidence, if the voice is particular
	kindParty   // whom or what an event may befall: "my wife", "the warehouse"
	kindEvent   // a topic, but only near a party of its category: "begged", "closing"
	kindMark    // evidence in any voice: the phrasing of a note or a memo
	kindCue     // announces a value: "passport number"
	kindStreet
	kindUnit
	kindResidence
	kindOrganization
	kindAttribution
	kindExample
	kindTrigger // has a rule of its own in triggers
	kindTicket
	kindCustom
	kindOpening // the first words of a longer phrase

	voiceCount = kindFrame + 1
)

var kindNames = map[string]kind{
	"self": kindSelf, "group": kindGroup, "third": kindThird, "episode": kindEpisode,
	"general": kindGeneral, "public": kindPublic, "frame": kindFrame, "owner": kindOwner,
	"name": kindName, "neutral": kindNeutral, "topic": kindTopic, "mark": kindMark,
	"party": kindParty, "event": kindEvent,
	"street": kindStreet, "unit": kindUnit, "residence": kindResidence,
	"organization": kindOrganization, "attribution": kindAttribution, "example": kindExample,
	"trigger": kindTrigger,
}

// A casing is the letter case that an entry demands of the text.
type casing uint8

const (
	anyCase casing = iota
	capitalized
	upperCase
)

func casingOf(entry string) casing {
	switch {
	case !isUpper(entry[0]):
		return anyCase
	case len(entry) > 1 && entry == strings.ToUpper(entry):
		return upperCase
	}
	return capitalized
}

func (c casing) fits(text []byte) bool {
	return c == anyCase || isUpper(text[0]) && (c == capitalized || !hasLower(text))
}

var builtinLexicon = sync.OnceValue(loadLexicon)

// loadLexicon panics on a fault in the embedded files, which any test finds.
func loadLexicon() *lexicon {
	lex := &lexicon{terms: cuckoo.New[term](1 << 14), meanings: [][]meaning{noTerm: nil},
		fields: cuckoo.New[*fieldName](1 << 11), hints: cuckoo.New[*fieldName](1 << 10), shared: map[termStep]term{}}
	err := fs.WalkDir(lexiconFiles, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := lexiconFiles.ReadFile(name)
		if err != nil {
			return err
		}
		return lex.read(string(data))
	})
	if err != nil {
		panic(err)
	}
	return lex
}

func (l *lexicon) read(file string) error {
	var add func(entry string)
	for line := range strings.Lines(file) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			var err error
			if add, err = l.section(strings.Fields(strings.Trim(line, "[]"))); err != nil {
				return fmt.Errorf("lexicon heading %s: %w", line, err)
			}
		default:
			for entry := range strings.SplitSeq(line, "|") {
				expand(strings.TrimSpace(entry), add)
			}
		}
	}
	return nil
}

// section returns the function that adds the entries under a heading.
func (l *lexicon) section(heading []string) (func(entry string), error) {
	weight, err := strconv.ParseFloat(heading[1], 32)
	if err != nil {
		return nil, err
	}
	if heading[0] == "field" || heading[0] == "hint" || heading[0] == "cue" {
		return l.fieldSection(heading[0], float32(weight), heading[2], heading[3])
	}
	kind, ok := kindNames[heading[0]]
	if !ok {
		return nil, fmt.Errorf("unknown kind %q", heading[0])
	}
	meanings := []meaning{{kind: kind, weight: float32(weight)}}
	if categories := heading[2:]; len(categories) > 0 {
		meanings = nil
		for _, category := range categories {
			rule, err := ruleNamed(category + ".narrative")
			if err != nil {
				return nil, err
			}
			meanings = append(meanings, meaning{kind: kind, weight: float32(weight), rule: rule})
		}
	}
	return func(entry string) {
		for _, m := range meanings {
			m.casing = casingOf(entry)
			l.add(entry, m)
		}
	}, nil
}

func ruleNamed(id string) (ruleID, error) {
	i := slices.IndexFunc(builtinRules[:], func(r Rule) bool { return r.ID == id })
	if i < 0 {
		return 0, fmt.Errorf("unknown rule %q", id)
	}
	return ruleID(i), nil
}

// expand calls add with each reading of an entry such as "tumo{r,ur}{,s}".
func expand(entry string, add func(string)) {
	before, rest, found := strings.Cut(entry, "{")
	if !found {
		add(entry)
		return
	}
	choices, after, _ := strings.Cut(rest, "}")
	for choice := range strings.SplitSeq(choices, ",") {
		expand(before+choice+after, add)
	}
}

// add gives a term a meaning. A phrase's first word is known by its head alone.
func (l *lexicon) add(phrase string, m meaning) {
	var buffer [2 * maxKey]byte
	text := append(append(buffer[:0], phrase...), padding[:8]...)
	var hash, firstHead uint64
	for words, start := 1, wordBytes.find(text, 0, len(text)); start < len(text); words++ {
		end := wordBytes.skip(text, start, len(text))
		head := headOf(text, start, end)
		word := wordOf(text, start, end)
		switch words {
		case 1:
			hash, firstHead = word, head
		case 2:
			hash = extend(firstHead, word)
			l.filter.pairs[sketchPair(firstHead, head)] |= m.use()
		default:
			l.filter.pairs[sketchPair(hash, head)] |= continues
			hash = extend(hash, word)
		}
		start = wordBytes.find(text, end, len(text))
		isLast := start == len(text)
		if words == 1 && isLast {
			l.filter.words[sketch(head)] |= m.use()
		}
		if isLast {
			l.grow(hash, m)
		} else if words > 1 {
			l.grow(hash, meaning{kind: kindOpening})
		}
	}
}

// A termStep adds a meaning to a term.
type termStep struct {
	from    term
	meaning meaning
}

func (l *lexicon) grow(hash uint64, m meaning) {
	step := termStep{l.terms.Get(hash), m}
	old := l.meanings[step.from]
	if slices.Contains(old, m) {
		return
	}
	next, known := l.shared[step]
	if !known {
		next = term(len(l.meanings))
		l.meanings, l.shared[step] = append(l.meanings, append(slices.Clip(old), m)), next
	}
	l.terms.Set(hash, next)
}
