package classify

import (
	"bytes"
	"slices"
)

// corporate reports whether the phone number or address at i follows an
// organization's name, with no person or sentence end between the two.
func (s *scanner) corporate(i int) bool {
	if s.listed(i) {
		return true
	}
	org := s.nearby.organization
	if !org.within(i, addressReach) || s.nearby.person.start > org.end && s.nearby.person.end <= i || s.nearby.person.end <= org.start && s.nearby.person.within(org.start, cueReach) || s.records.person.within(i, addressReach) {
		return false
	}
	between := s.text[min(org.end+1, i):i]
	return !bytes.Contains(between, []byte("\n\n")) && !privateLines.within(between) && !endsSentence(between)
}

// listed reports whether i is in a record of a firm, in which no person has been named.
func (s *scanner) listed(i int) bool {
	if s.records.person.within(i, recordReach) {
		return false
	}
	return s.nearby.listing.within(i, maxValue) && s.nearby.person.end <= s.nearby.listing.end || s.inDirectory(i)
}

var (
	// placeKeys are those that only a place which is open to the public has.
	placeKeys = lazyRegexp(`(?i)"(?:(?:open|opening|store)[_ ]?hours|(?:entrance|admission)[_ ]?fee|type[_ ]?of[_ ]?food|cuisine[_ ]?type|business_?status|user_ratings_total)" ?:`)
	// directoryKeys are usual for such a place. A person's profile or an order may have one of them.
	directoryKeys = lazyRegexp(`"(?:cuisine\w*|(?:operating|business)_?[hH]ours|price\w*|amenities|reviews|review_?[cC]ount)" ?:`)
)

// inDirectory reports whether i is in a JSON object, and not in one nested there,
// that describes a place such as a shop or a hotel.
func (s *scanner) inDirectory(i int) bool {
	object, found := s.objectAround(i)
	if found && object.start+1 != s.nearby.objectBody {
		s.nearby.objectBody, s.nearby.isDirectory = object.start+1, describesPlace(s.text[object.start:object.end])
	}
	return found && s.nearby.isDirectory
}

// objectAround returns the innermost braces around i, cut short if they close far after it.
func (s *scanner) objectAround(i int) (object span, found bool) {
	object = span{i, i}
	for depth := 1; depth > 0; {
		if object.start--; object.start < max(0, i-recordReach) {
			return span{}, false
		}
		depth -= nesting[s.text[object.start]]
	}
	for depth := 1; depth > 0 && object.end < min(len(s.text), i+recordReach); object.end++ {
		depth += nesting[s.text[object.end]]
	}
	return object, true
}

var nesting = [256]int{'{': 1, '}': -1}

// customerKeys are those of an order, a booking or a profile, whose contact details
// are a person's though it describes a place too.
var customerKeys = lazyRegexp(`(?i)"\w*(?:order|book|reserv|guest|customer|client|deliver|ship|bill|home|mobile|cell|personal|first|last|user_?(?:id|name)|owner)\w*" ?:`)

// describesPlace asks for a name, a place's keys, and no customer.
func describesPlace(object []byte) bool {
	if !bytes.Contains(object, []byte(`"name"`)) {
		return false
	}
	keys := directoryKeys().FindAll(object, -1)
	if !slices.ContainsFunc(keys, func(key []byte) bool { return key[1] != keys[0][1] }) && !placeKeys().Match(object) {
		return false
	}
	return !customerKeys().Match(object)
}

var privateLines = newWordList("mobile cell home personal")

// endsSentence looks for a full stop after a word too long to be an abbreviation.
func endsSentence(text []byte) bool {
	for i, b := range text {
		if b == '.' && i+1 < len(text) && spaces[text[i+1]] && i-letters.skipBack(text, i, maxKey) > len("blvd") {
			return true
		}
	}
	return false
}
