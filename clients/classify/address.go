package classify

import "bytes"

// An address is personal when enough of its parts stand together. A street
// alone is a place: "10 Downing Street".
type addressEvidence [addressPartCount]struct {
	span
	weight float32
}

type addressPart uint8

const (
	partStreet addressPart = iota
	partUnit
	partPostcode
	partResidence
	addressPartCount
)

const (
	streetWeight   = 5
	postcodeWeight = 3
)

// addPart notes one part of an address, and judges the whole.
func (s *scanner) addPart(part addressPart, weight float32, p span) {
	a := &s.address
	if s.saturated(ruleAddress) || a[part].within(p.start, cueReach) && weight < a[part].weight {
		return
	}
	a[part].span, a[part].weight = p, weight
	var score float32
	start := p.start
	for _, other := range a {
		if other.within(p.start, addressReach) {
			score, start = score+other.weight, min(start, other.start)
		}
	}
	if s.nearby.person.end <= start && s.nearby.person.within(start, cueReach) || s.records.person.within(start, recordReach) {
		score += 2
	}
	if score >= threshold && !s.corporate(start) && !s.introduces(s.nearby.example, start) {
		s.report(ruleAddress, start, p.end)
	}
}

// addressField notes a field that holds a street or a postcode.
func (s *scanner) addressField(f *field, p span) {
	if f.form == formStreet {
		s.addPart(partStreet, f.weight, p)
	} else if text := s.text[p.start:p.end]; len(text) <= len("12345-6789") && digits.any(text) {
		s.addPart(partPostcode, f.weight, p)
	}
}

var streetBytes = newCharset(alnumChars + " .,'-/#\n()").withHighBytes()

func isStreetText(text []byte) bool {
	return streetBytes.all(text) && !isIPv4(text[:spaces.find(text, 0, len(text))]) && !hasPrefix(text, "0x")
}

// addressWord handles "Street", "Apt" and "lives at".
func (s *scanner) addressWord(m *meaning, p span) {
	if s.saturated(ruleAddress) {
		return
	}
	switch m.kind {
	case kindResidence:
		s.addPart(partResidence, m.weight, p)
	case kindUnit:
		if i := unitJoiners.skip(s.text, p.end, 3); isDigit(s.at(i)) || isUpper(s.at(i)) && isDigit(s.at(i+1)) {
			s.addPart(partUnit, m.weight, span{p.start, alnums.skip(s.text, i, maxKey)})
		}
	default:
		if start, ok := s.houseNumberBefore(p.start); ok {
			s.addPart(partStreet, m.weight, span{start, p.end})
		} else if end, ok := s.houseNumberAfter(p.end); ok && isUpper(s.text[p.start]) {
			s.addPart(partStreet, m.weight, span{p.start, end})
		}
	}
}

var (
	unitJoiners  = newCharset(". #:")
	streetJoins  = newCharset(" .,'-")
	commonWords  = newWordSet("the a an of on in to for and or is are was per by with at from this that miles km minutes")
	streetEnding = newWordList(`straße strasse str weg gasse platz allee straat laan gracht plein gata gatan vägen vej veien
		vegen gade katu tie kuja utca út stræti straeti braut`)
)

const (
	maxStreetWords = 4
	maxHouseNumber = 6
)

func isHouseNumber(word []byte) bool {
	return len(word) > 0 && len(word) <= maxHouseNumber && isDigit(word[0]) && letters.count(word) <= 1
}

// houseNumberBefore finds the number in "221B Baker Street" or "12 rue Hoche".
func (s *scanner) houseNumberBefore(i int) (int, bool) {
	for range maxStreetWords {
		end := streetJoins.skipBack(s.text, i, 2)
		start := alnums.skipBack(s.text, end, maxKey)
		word := s.text[start:end]
		if end == i || len(word) == 0 || commonWords.has(word) {
			break
		}
		if isHouseNumber(word) {
			return start, s.at(start-1) != '.' && s.at(start-1) != '$'
		}
		i = start
	}
	return 0, false
}

// houseNumberAfter finds the number in "Calle de Alcalá 42".
func (s *scanner) houseNumberAfter(i int) (int, bool) {
	for range maxStreetWords + 1 {
		start := streetJoins.skip(s.text, i, 2)
		end := alnums.skip(s.text, start, maxKey)
		word := s.text[start:end]
		if start == i || len(word) == 0 || commonWords.has(word) {
			break
		}
		if isHouseNumber(word) {
			return end, !isYear(word)
		}
		i = end
	}
	return 0, false
}

var states = newWordSet(`al ak az ar ca co ct de dc fl ga hi id il in ia ks ky la me md ma mi mn ms mo mt ne nv nh nj nm
	ny nc nd oh ok or pa ri sc sd tn tx ut vt va wa wv wi wy pr aa ae ap nsw vic qld tas act`)

// addressNumber handles a short number after a space: the house number of
// "Hauptstraße 5", or a postcode.
func (s *scanner) addressNumber(p span) {
	end := p.start - 1
	if s.at(end-1) == '.' {
		end--
	}
	word := s.text[letters.skipBack(s.text, max(0, end), maxKey):max(0, end)]
	length := p.end - p.start
	switch {
	case length >= 4 && len(word) <= 3 && !hasLower(word) && states.has(word) && (length == 5 || len(word) == 3):
		s.addPart(partPostcode, postcodeWeight, p)
	case length >= 4 && (s.address[partStreet].within(p.start, cueReach+cueReach/2) || s.address[partUnit].within(p.start, cueReach+cueReach/2)) && !isYear(s.text[p.start:p.end]) &&
		(length == 5 || isUpper(s.at(p.end+1))):
		s.addPart(partPostcode, postcodeWeight, p)
	case len(word) > len("weg") && !isLower(word[0]) && length <= 4:
		for _, ending := range streetEnding {
			if word[len(word)-1] == ending[len(ending)-1] && hasSuffix(word, ending) {
				s.addPart(partStreet, streetWeight, span{end - len(word), p.end})
			}
		}
	}
}

// letteredPostcode reads a British or Canadian postcode whose first half is p.
func (s *scanner) letteredPostcode(p span) {
	rest := s.after(p.end, len(" 1AA")+1)
	if p.end-p.start <= 4 && len(rest) >= 4 && rest[0] == ' ' && isDigit(rest[1]) && isUpper(rest[2]) &&
		len(bytes.TrimLeft(rest[3:], upperChars+digitChars)) == len(rest)-4 {
		s.addPart(partPostcode, postcodeWeight, span{p.start, p.end + 4})
	}
}
