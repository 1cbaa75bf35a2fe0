package classify

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"
)

// A field is what a group of names says about the value that follows them.
type field struct {
	rule   ruleID
	weight float32
	form   form
	isHint bool // its names count anywhere in a longer one, but only in someone's record
}

// A fieldName is a name, or only the last words of one.
type fieldName struct {
	fields  []*field
	whole   bool // it means nothing at the end of a longer name
	saysWho bool // one of its fields is about the record's subject
}

// fieldSection returns the function that adds names for a field, a hint or a cue.
// A cue is a name that also announces its value in running text.
func (l *lexicon) fieldSection(heading string, weight float32, rule, formName string) (func(string), error) {
	id, err := ruleNamed(rule)
	if err != nil {
		return nil, err
	}
	form, ok := formNames[formName]
	if !ok {
		return nil, fmt.Errorf("unknown form %q", formName)
	}
	f := &field{id, weight, form, heading == "hint"}
	if f.isHint {
		return func(word string) { l.addHint(word, f) }, nil
	}
	return func(entry string) {
		if proseOnly, ok := strings.CutPrefix(entry, "~"); ok {
			l.add(proseOnly, meaning{kindCue, casingOf(proseOnly), form, id, f.weight})
			return
		}
		entry, whole := strings.CutPrefix(entry, "=")
		if heading == "cue" && !whole {
			l.add(entry, meaning{kindCue, casingOf(entry), form, id, f.weight})
		}
		entry = strings.TrimRight(entry, digitChars+" ")
		ending := []byte(entry[strings.LastIndexByte(entry, ' ')+1:])
		l.endings[endingSketch(lastBytes(ending), min(len(ending), 4))] = 1
		var hash uint64
		for i := len(entry) - 1; i >= 0; i-- {
			if alnums[entry[i]] {
				hash = extend(hash, uint64(entry[i]|0x20))
			} else {
				l.fieldNamed(hash)
			}
		}
		name := l.fieldNamed(hash)
		name.fields, name.whole = append(name.fields, f), whole
		name.saysWho = name.saysWho || id == rulePersonRecord
	}, nil
}

func (l *lexicon) fieldNamed(hash uint64) *fieldName {
	name := l.fields.Get(hash)
	if name == nil {
		name = new(fieldName)
		l.fields.Set(hash, name)
	}
	return name
}

var (
	keySeparators = newCharset("_- ./'")
	currencies    = newWordSet("usd eur gbp chf cad aud nzd jpy cny hkd sgd inr krw brl mxn clp ars zar ngn kes sek nok dkk pln czk aed")
	keyClosers    = newCharset("\"'`*] \t#.")
)

// lastBytes returns the last four bytes of text, the last of them highest.
func lastBytes(text []byte) uint32 {
	if len(text) >= 4 {
		return binary.LittleEndian.Uint32(text[len(text)-4:])
	}
	var last [4]byte
	copy(last[4-len(text):], text)
	return binary.LittleEndian.Uint32(last[:])
}

const endingBits = 15

func endingSketch(last uint32, n int) uint32 {
	return last &^ (caseBit >> 32) >> (32 - 8*n) * (odd >> 32) >> (32 - endingBits)
}

// fieldBefore returns the longest known name that text ends with, and where it
// starts. It reads date_of_birth, dateOfBirth and "Date of birth" alike.
func (l *lexicon) fieldBefore(text []byte) (found *fieldName, start int) {
	i := len(text)
	if i > 0 && text[i-1] == '"' {
		i--
	}
	if i == 0 || !letters[text[i-1]] {
		i = endOfName(text)
	}
	if unit := i - len("usd"); unit > 1 && text[unit-1] == '_' && currencies.has(text[unit:i]) {
		i = unit - 1
	}
	last, known := lastBytes(text[:i]), &l.endings
	if known[endingSketch(last, 4)]|known[endingSketch(last, 3)]|known[endingSketch(last, 2)] == 0 {
		return nil, 0
	}
	var hash uint64
	for limit := max(0, i-maxKey); i > limit && alnums[text[i-1]]; {
		hash, i = extendBack(hash, text, i, limit, alnums)
		name := l.fields.Get(hash)
		if name == nil {
			break
		}
		next := keySeparators.skipBack(text, i, 1)
		last := next == 0 || !alnums[text[next-1]] || text[next] == '.'
		if len(name.fields) > 0 && (last || !name.whole) {
			found, start = name, i
		}
		i = next
	}
	return found, start
}

// extendBack adds the word that ends at i to a hash, last byte first, and returns
// where it starts. A capital opens a word in camel case.
func extendBack(hash uint64, text []byte, i, limit int, members *charset) (uint64, int) {
	for i > limit && members[text[i-1]] {
		i--
		hash = extend(hash, uint64(text[i]|0x20))
		if isUpper(text[i]) && i > 0 && (isLower(text[i-1]) || i+1 < len(text) && isLower(text[i+1])) {
			break
		}
	}
	return hash, i
}

func (l *lexicon) addHint(word string, f *field) {
	hash, _ := extendBack(0, []byte(word), len(word), 0, letters)
	l.hints.Set(hash, &fieldName{fields: []*field{f}})
}

// fieldOrHintBefore falls back on the last hint in the name that text ends with,
// such as "loan" in loan_amnt_2.
func (l *lexicon) fieldOrHintBefore(text []byte) (*fieldName, int) {
	const maxWords = 5
	if name, start := l.fieldBefore(text); name != nil {
		return name, start
	}
	i := endOfName(text)
	for range maxWords {
		hash, start := extendBack(0, text, i, max(0, i-maxKey), letters)
		if name := l.hints.Get(hash); name != nil || start == i {
			return name, start
		}
		i = digits.skipBack(text, keySeparators.skipBack(text, start, 1), 2)
	}
	return nil, 0
}

// endOfName steps back over the quotes, digits and units that may follow a
// name, as in "Salary (USD)" and "address2".
func endOfName(text []byte) int {
	i := keyClosers.skipBack(text, len(text), maxKey)
	if i > 0 && text[i-1] == ')' {
		from := max(0, i-maxKey/2)
		i = blanks.skipBack(text, from+max(0, bytes.LastIndexByte(text[from:i], '(')), 1)
	}
	return keySeparators.skipBack(text, digits.skipBack(text, i, 2), 1)
}

// A keyMemo remembers what short JSON keys meant, since documents repeat them.
type keyMemo [512]struct {
	key    [2]uint64
	name   *fieldName
	length int
}

// fieldBefore returns the known name that ends at i, and where it starts.
func (s *scanner) fieldBefore(i int) (*fieldName, int) {
	if i <= 16 || s.text[i-1] != '"' {
		return s.unrememberedField(i)
	}
	low, high := load(s.text, i-17), load(s.text, i-9)
	if n := afterLastQuote(high); n > 0 {
		low, high = 0, high>>(n-8)
	} else if n := afterLastQuote(low); n > 0 {
		low >>= n - 8
	} else {
		return s.unrememberedField(i)
	}
	memo := &s.keys[extend(low, high)>>55]
	if memo.key != [2]uint64{low, high} {
		name, start := s.lexicon.fieldOrHintBefore(s.text[:i])
		memo.key, memo.name, memo.length = [2]uint64{low, high}, name, i-start
	}
	return memo.name, i - memo.length
}

// unrememberedField seeks a hint only where it could count, since that is slow.
func (s *scanner) unrememberedField(i int) (*fieldName, int) {
	if s.text[i] == ':' && s.records.subject.within(i, subjectReach) {
		return s.lexicon.fieldOrHintBefore(s.text[:i])
	}
	return s.lexicon.fieldBefore(s.text[:i])
}

// afterLastQuote returns the bit at which the lanes after x's last quote start,
// or zero if it has none.
func afterLastQuote(x uint64) int { return bits.Len64(lanesHolding(x, '"')) }
