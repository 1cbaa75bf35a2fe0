package classify

import (
	"bytes"
	"sync"

	"github.com/tierbound/tierbound/clients/classify/internal/cuckoo"
)

// numeric handles a word that holds a digit.
func (s *scanner) numeric(start, end int) {
	const minToken = 8
	p := span{start, end}
	if s.cue.within(start, cueReach) && start >= s.cue.end {
		s.answerCue(p)
	}
	if s.padded[end] == '-' && s.skipFamiliar(start, end) {
		return
	}
	numberEnd := s.digitsEnd(start, end)
	if numberEnd < end && end-start >= minToken {
		s.token(start, end)
		s.literalPassword(p)
	} else if passwordSigns[s.at(start-1)] && letters[s.at(start-2)] {
		s.literalPassword(p)
	}
	if numberEnd == start {
		s.lettered(p)
		return
	}
	s.line.hasNumber = true
	previous := s.at(start - 1)
	if numberJoiners[previous] && isDigit(s.at(start-2)) {
		return // the middle of a number that has been read
	}
	switch {
	case previous == '$' || numberEnd == end-1 && s.text[numberEnd] == 'k' && end-start > len("4k"):
		s.amount(p)
	case previous == ' ' && s.padded[end] == ',' && end-start <= 3 && digits.skip(s.text, end+1, 4) == end+4:
		s.hear(hit{sumMeaning, '$', p}) // "2,100" may be money
	case previous == '+' || previous == '(':
		s.prefixedPhone(start - 1)
	case previous == ' ' && end-start <= len("12345") && !s.saturated(ruleAddress):
		s.addressNumber(p)
	}
	if numberEnd < end && end-numberEnd <= len("mmhg") && !isDigit(s.text[end-1]) {
		unit := headOf(s.padded, numberEnd, end) // as in "10mg"
		s.meanAll(s.lexicon.terms.Get(unit), unit, span{numberEnd, end})
	}
	if end-start >= minShape || shapeJoiners[s.padded[end]] && isDigit(s.padded[end+1]) {
		s.shaped(start)
	}
}

// digitsEnd returns the end of the digits that the word at start opens with.
func (s *scanner) digitsEnd(start, end int) int {
	const notDigit = 0xc0 * lanes // among the bytes of words
	for {
		n := firstLane(load(s.padded, start) & notDigit)
		if start += n; n < 8 || start >= end {
			return min(start, end)
		}
	}
}

var timeBytes = newCharset(digitChars + ":.+-Z")

const uuidLength = 36

// startsWithUUID needs text that runs on past a UUID's length.
func startsWithUUID(text []byte) bool {
	return text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' &&
		!wordBytes[text[uuidLength]] && hexBytes.all(text[:uuidLength])
}

// skipFamiliar passes over a UUID or an ISO date that starts with the word at
// start. Machines write many, and their parts are no identifiers.
func (s *scanner) skipFamiliar(start, end int) bool {
	const dateLength = len("2006-01-02")
	text := (*[uuidLength + 1]byte)(s.padded[start:])
	switch {
	case end-start == 8 && startsWithUUID(text[:]):
		s.resume = start + uuidLength
		if tokenBytes[text[uuidLength]] {
			s.token(start, end)
		} else if s.tokenEnd <= start {
			s.vendorToken(span{tokenBytes.skipBack(s.text, start, maxKey), s.resume}, start)
		}
	case end-start == 4 && text[4] == '-' && text[7] == '-' && isDigit(text[9]) && isDigit(text[5]) && isYear(text[:4]) &&
		(!tokenBytes[text[dateLength]] || text[dateLength] == 'T' && text[dateLength+3] == ':'):
		s.resume, s.line.hasNumber = start+dateLength, true
		if text[dateLength] == 'T' {
			s.resume = timeBytes.skip(s.text, s.resume+1, len("15:04:05.999999999-07:00"))
		}
	default:
		return false
	}
	return true
}

// lettered handles a word that starts with a letter and holds a digit.
func (s *scanner) lettered(p span) {
	word := s.text[p.start:p.end]
	if word[0] >= 0x80 && (hasPrefix(word, "£") || hasPrefix(word, "€") || hasPrefix(word, "₹")) {
		s.amount(span{p.start + digits.find(word, 0, len(word)), p.end})
	}
	if len(word) >= 4 && isDigit(word[2]) && isDigit(word[3]) && !isDigit(word[1]) {
		s.iban(p.start)
	}
	if i := digits.skipBack(word, len(word), maxShape); i < len(word) && (word[i-1] == '_' || len(word)-i == 3 && s.at(p.end) == '-') {
		s.shaped(p.start + i) // a number run into its label, as in a file's name
	}
	if isUpper(word[0]) {
		if len(word) >= minShape {
			s.shaped(p.start)
		} else {
			s.letteredPostcode(p)
		}
	}
}

var (
	numberJoiners = newCharset("-./")
	shapeJoiners  = newCharset("-. ")

	sumMeaning     = &meaning{kind: kindParty, rule: ruleFinancialNarrative}
	amountMeanings = []*meaning{
		sumMeaning,
		{kind: kindTopic, weight: 3, rule: ruleFinancialNarrative},
		{kind: kindTopic, weight: 2, rule: ruleStrategicNarrative},
		{kind: kindTopic, weight: 1, rule: ruleLegalNarrative},
	}
	// Plans and budgets write "$2.5M", and seldom say whose they are.
	planningSumMeanings = []*meaning{{kind: kindEpisode, weight: 0.5}, {kind: kindMark, weight: 2, rule: ruleStrategicNarrative}}
	sumBytes, sumUnits  = newCharset(digitChars + ".,"), newCharset("KMB")
)

// countedThings follow a "20k" that is not money.
var countedThings = newWordSet("stars downloads users views followers subscribers steps miles words lines rows tokens requests")

// amount hears a sum of money. Small whole sums are prices, or a shell's "$1".
func (s *scanner) amount(p span) {
	if p.end-p.start < 3 && !isDigit(s.at(p.end+1)) && !hasPrefix(s.after(p.end, 4), " mil") && digits.all(s.text[p.start:p.end]) {
		return
	}
	if s.followedBy(p.end, countedThings) {
		return
	}
	for _, m := range amountMeanings {
		s.hear(hit{m, '$', p})
	}
	if end := sumBytes.skip(s.text, p.start, maxShape); sumUnits[s.at(end)] && !letters[s.at(end+1)] {
		for _, m := range planningSumMeanings {
			s.hear(hit{m, 'M', p})
		}
	}
}

// minShape is the length of the shortest entry in identifierShapes.
const minShape = 9

// A shapeCheck confirms that text, which has the right shape, is an identifier.
type shapeCheck struct {
	rule  ruleID
	valid func(text []byte) bool
}

var shapeIndex = sync.OnceValue(func() *cuckoo.Table[[]shapeCheck] {
	shapes := cuckoo.New[[]shapeCheck](1 << 8)
	for _, id := range identifierShapes {
		expand(id.shape, func(shape string) {
			var hash uint64
			for i := range len(shape) {
				hash = extend(hash, uint64(shape[i]))
			}
			shapes.Set(hash, append(shapes.Get(hash), id.shapeCheck))
		})
	}
	return &shapes
})

// shapeOf maps a digit to 9, a capital to A and a joiner to itself.
var shapeOf = func() (shape [256]byte) {
	for b := range byte(0x80) {
		switch {
		case isDigit(b):
			shape[b] = '9'
		case isUpper(b):
			shape[b] = 'A'
		case shapeJoiners[b]:
			shape[b] = b
		}
	}
	return shape
}()

// shaped looks for an identifier that starts at start and ends with any word.
func (s *scanner) shaped(start int) {
	var hash uint64
	text := s.padded[start : start+maxShape+2]
	if shapeOf[text[minShape-1]] == 0 || shapeOf[text[minShape-2]] == 0 || shapeOf[text[minShape-3]] == 0 {
		return // as most numbers do, it ends too soon
	}
	for i, b := range text[:maxShape] {
		shape := shapeOf[b]
		if shape == 0 || shape < '9' && shapeOf[text[i+1]] < '9' {
			return
		}
		hash = extend(hash, uint64(shape))
		if next := text[i+1]; i+1 < minShape || alnums[next] && next != 'x' || numberJoiners[next] && next != '/' && isDigit(text[i+2]) {
			continue
		}
		if checks := shapeIndex().Get(hash); checks != nil {
			s.checkShape(checks, span{start, start + i + 1})
		}
	}
}

func (s *scanner) checkShape(checks []shapeCheck, p span) {
	text := s.text[p.start:p.end]
	for _, check := range checks {
		if s.saturated(check.rule) || isDummyNumber(text) || !check.valid(text) {
			continue
		}
		// Chance passes a checksum one time in ten, and most numbers are neither
		// cards nor phones. An SSN's form is rare enough to stand anywhere.
		if check.rule != ruleSSN && (s.serial(p) || s.inSeries(p)) || check.rule == rulePhone && s.corporate(p.start) {
			continue
		}
		s.report(check.rule, p.start, p.end)
	}
}

var serialWords = newWordList(`id order tracking serial imei isbn sku invoice seed time trace hash nonce part ticket
	size bytes count block patent doi model version ean upc gtin`)

// serial reports whether the number at p is part of a longer name, or is
// labelled as something else.
func (s *scanner) serial(p span) bool {
	if previous := s.at(p.start - 1); numberJoiners[previous] && !letters[s.at(p.start-2)] && previous != '-' ||
		digits.all(s.text[p.start:p.end]) && (previous == '-' || previous == '_' || previous == '/') {
		return true
	}
	end := labelClosers.skipBack(s.text, p.start, 4)
	label := s.text[wordBytes.skipBack(s.text, end, maxKey):end]
	for _, word := range serialWords {
		if n := len(label) - len(word); n >= 0 && bytes.EqualFold(label[n:], []byte(word)) && (n == 0 || !isLower(label[n]) || label[n-1] == '_') {
			return !cardWords.within(label)
		}
	}
	return false
}

var (
	labelClosers = newCharset(" \"':=#")
	cardWords    = newWordList("card national citizen")
)

// inSeries reports whether groups parted by spaces are only some of a longer
// row of numbers.
func (s *scanner) inSeries(p span) bool {
	if bytes.IndexByte(s.text[p.start:p.end], ' ') < 0 {
		return false
	}
	group := digits.skip(s.text, p.start, maxShape) - p.start
	previous := digits.skipBack(s.text, max(0, p.start-1), maxShape)
	return s.at(p.start-1) == ' ' && p.start-1-previous == group && s.at(previous-1) != '-' ||
		s.at(p.end) == ' ' && digits.skip(s.text, p.end+1, maxShape)-p.end-1 == group
}

// iban reads an IBAN, with or without spaces, in either letter case.
func (s *scanner) iban(start int) {
	const caseMask = 0x20
	length := ibanLengths()[[2]byte{s.text[start] &^ caseMask, s.text[start+1] &^ caseMask}]
	var buffer [maxShape]byte
	account, end := buffer[:0], start
	for ; len(account) < length; end++ {
		if b := s.at(end); alnums[b] {
			account = append(account, b)
		} else if b != ' ' && b != '-' || !alnums[s.at(end+1)] {
			return
		}
	}
	if length > 0 && !alnums[s.at(end)] && validIBAN(account) {
		s.report(ruleIBAN, start, end)
	}
}
