package classify

import (
	"bytes"
	"slices"
)

// A value is what follows a field's name, without its quotes.
type value struct {
	span
	style style
}

type style uint8

const (
	bare       style = iota // name: value
	quoted                  // name: "value", an element's text or a table's cell
	setting                 // name=value
	expression              // name = value
	nested                  // name: {...}
	spoken                  // the name is value
)

var (
	valueOpeners = newCharset(" \t*=>")
	bareEnders   = newCharset("\n,;|\"<}")
	wordEnders   = newCharset(" \t\n,;\"'`<&")
	// A JSON Schema describes a field without giving it a value.
	schemaKeywords = newWordSet(`type description title ref anyof oneof allof enum format properties items
		default pattern required nullable minimum maximum minlength maxlength const examples example`)
)

// valueAfter finds the value that follows the ":" or "=" at i.
func (s *scanner) valueAfter(i int) value {
	start := valueOpeners.skip(s.text, i+1, maxKey)
	if s.at(start) == '\n' { // a heading over a list
		if item := spaces.skip(s.text, start, maxKey); s.at(item) == '-' || s.at(item) == '*' {
			start = blanks.skip(s.text, item+1, maxKey)
		}
	}
	if s.at(start) == '[' {
		if item := spaces.skip(s.text, start+1, maxKey); s.at(item) == '{' || quotes[s.at(item)] {
			start = item
		}
	}
	switch b := s.at(start); {
	case b == '{':
		key := letters.find(s.text, start, maxKey)
		if schemaKeywords.has(s.text[key:letters.skip(s.text, key, maxKey)]) || s.at(start+1) == '}' {
			return value{}
		}
		return value{span{start, start + 1}, nested}
	case quotes[b]:
		rest := s.after(start+1, maxValue)
		if n := bytes.IndexByte(rest, b); n >= 0 {
			rest = rest[:n]
		}
		return s.newValue(start+1, start+1+len(rest), quoted)
	case s.text[i] == '=' && start == i+1:
		end := wordEnders.find(s.text, start, maxValue)
		if s.at(end) == '&' && s.at(wordBytes.skipBack(s.text, i, maxKey)-1) == '\n' && isUpper(s.at(i-1)) { // a line of an environment file, not a query
			return s.newValue(start, spaces.find(s.text, end, maxValue), quoted)
		}
		return s.newValue(start, end, setting)
	case s.text[i] == '=' || s.at(i+1) == '=':
		return s.newValue(start, bareEnders.find(s.text, start, maxValue), expression)
	}
	end := bareEnders.find(s.text, start, maxValue)
	if s.at(end) == ',' && s.at(end+1) == ' ' && isDigit(s.at(end-1)) && isDigit(s.at(end+2)) {
		end = bareEnders.find(s.text, end+1, maxKey) // "March 3, 1985"
	}
	return s.newValue(start, end, bare)
}

func (s *scanner) newValue(start, end int, style style) value {
	end = spaces.skipBack(s.text, min(end, len(s.text)), max(0, end-start))
	return value{span{start, end}, style}
}

// A form is what a field's value must look like to count.
type form uint8

const (
	formNone form = iota // no value counts: the name only shadows a shorter one
	formText
	formNumber
	formName
	formFullName
	formDate
	formNumericDate
	formID
	formLongID
	formPhone
	formCard
	formPIN
	formStreet
	formPassword
	formLogin // a password that nothing names, somewhere after a way to sign in
	formLock  // a PIN, somewhere after a word for one or for what it opens
	formToken
	formSession // a token, unless it is a UUID that only ties records together
	formKey
	formMnemonic
	formSubject // says whose record this is, perhaps only by a number
	formResource
	formLabel
	formPair // the field before this one holds its name
)

var formNames = map[string]form{
	"none": formNone, "text": formText, "number": formNumber, "name": formName, "full-name": formFullName,
	"date": formDate, "numeric-date": formNumericDate, "id": formID, "long-id": formLongID, "phone": formPhone,
	"card": formCard, "pin": formPIN, "street": formStreet, "password": formPassword, "token": formToken,
	"key": formKey, "mnemonic": formMnemonic, "resource": formResource, "label": formLabel, "pair": formPair,
	"login": formLogin, "lock": formLock, "session": formSession, "subject": formSubject,
}

// accepts reports whether v, whose name is at key, has the given form.
func (s *scanner) accepts(f form, key span, v value) bool {
	text := s.text[v.start:v.end]
	if v.style == nested {
		return f == formText || f == formNumber
	}
	switch f {
	case formText:
		return s.literal(v)
	case formNumber:
		return isQuantity(text) && v.style != expression && (v.style == quoted || !s.code.last.within(v.start, codeReach))
	case formName:
		return isName(text) && s.literal(v)
	case formFullName:
		return s.isFullName(v)
	case formDate, formNumericDate:
		return isBirthDate(text, f == formNumericDate)
	case formID, formLongID, formCard, formPIN, formPhone:
		return s.isIdentifier(f, v)
	case formStreet:
		return digits.any(text) && letters.count(text) >= 4 && bytes.IndexByte(text, ' ') > 0 && isStreetText(text) && s.literal(v)
	case formPassword:
		return s.isPassword(key, v)
	case formToken, formKey:
		return s.isToken(f, key, v)
	case formSession:
		// A cookie or a URL gives its session as name=value.
		isUUID := len(s.secretIn(v)) == uuidLength && startsWithUUID(s.padded[v.start:])
		return (v.style == setting || !isUUID) && s.isToken(f, key, v)
	case formMnemonic:
		return isMnemonic(text)
	default:
		return false
	}
}

var (
	codeSigns = newCharset("{}[]<>=_$\\`")
	// emptyWords stand where a value would: types, blanks and articles that
	// open a description.
	emptyWords = newWordSet(`null nil none undefined true false n na nan unknown tbd todo redacted string str text int
		integer number float double decimal bool boolean date datetime object array list dict map any optional required
		varchar char the a an this your enter please whether if function func self new example type xxx value`)
)

// literal reports whether v is data, rather than code, a type or a caption.
func (s *scanner) literal(v value) bool {
	text := s.text[v.start:v.end]
	first := letters.skip(text, 0, maxKey)
	switch {
	case v.style == expression || !alnums.any(text) || codeSigns[text[0]] && !isQuantity(text):
		return false
	case v.style != quoted && s.code.last.within(v.start, codeReach) && !isDigit(text[0]):
		return false
	case v.style != quoted && first < len(text) && (codeSigns[text[first]] || text[first] == '(' ||
		text[first] == '.' && first+1 < len(text) && letters[text[first+1]]):
		return false
	case emptyWords.has(text[:first]) && (first == len(text) || text[first] == ' ' || text[first] == '(' || text[first] == '/'):
		return hasPrefix(text[first:], " 1") || hasPrefix(text[first:], " 2") // "Type 2 diabetes"
	}
	name, start := s.lexicon.fieldBefore(text)
	return name == nil || start > 0 || digits.any(text)
}

var quantityOpeners = newCharset("$-+(~ " + upperChars)

// isQuantity reports whether text starts with a number other than a bare zero.
func isQuantity(text []byte) bool {
	i := quantityOpeners.skip(text, 0, len("-USD $"))
	return i < len(text) && isDigit(text[i]) && string(text) != "0" && !hasPrefix(text[i:], "0x")
}

var nameBytes = newCharset(alnumChars + " .,'-^").withHighBytes()

func isName(text []byte) bool {
	return len(text) >= 2 && len(text) <= maxKey && (isUpper(text[0]) || text[0] >= 0x80) &&
		nameBytes.all(text) && bytes.Count(text, []byte(" ")) <= 4
}

// isFullName is for keys such as "name", which products have too: the value
// must hold a known given name.
func (s *scanner) isFullName(v value) bool {
	text := s.text[v.start:v.end]
	if !isName(text) || digits.any(text) {
		return false
	}
	if s.holds(v.span, kindOrganization) {
		s.nearby.listing = v.span
		return false
	}
	if bytes.Count(text, []byte(" ")) == 1 {
		s.nearby.person = v.span // perhaps, so what follows is no firm's
	}
	return s.holds(v.span, kindName)
}

// holds reports whether one of the words in v is a term of the given kind.
func (s *scanner) holds(v span, k kind) bool {
	for start := v.start; start < v.end; {
		end := letters.skip(s.text, start, maxKey)
		t := s.lexicon.terms.Get(wordOf(s.padded, start, end))
		if slices.ContainsFunc(s.lexicon.meanings[t], func(m meaning) bool { return m.kind == k }) {
			return true
		}
		start = end + 1
	}
	return false
}

// isIdentifier checks the count of digits that v starts with.
func (s *scanner) isIdentifier(f form, v value) bool {
	text := s.text[v.start:min(v.end, s.identifierEnd(v.start))]
	n := digits.count(text)
	if n == 0 || hasPrefix(text, "0x") || isDummyNumber(text) && f != formPIN || v.style == spoken && (isCalendarDate(text) || isDecimal(text)) {
		return false
	}
	switch f {
	case formPIN:
		return n == len(text) && n >= 3 && n <= 8
	case formCard:
		return n >= 12 && n <= 19 && !letters.any(text)
	case formPhone:
		return n >= 7 && n <= 17 && letters.count(text) <= 1 && !isTollFree(text) && !isCalendarDate(text) &&
			!isDecimal(text) && !isIPv4(text)
	case formLongID:
		return n >= 7 && n <= 20 && !hasLower(text)
	default:
		return n >= 5 && n <= 20 || n >= 3 && len(text)-n >= 3 && !hasLower(text) && len(text) >= 8
	}
}

var identifierJoiners = newCharset(" -./()+")

// identifierEnd returns the end of the groups of digits and capitals at start.
func (s *scanner) identifierEnd(start int) int {
	end := start
	for i := start; i-start < maxShape; {
		from := identifierJoiners.skip(s.text, i, 2)
		i = alnums.skip(s.text, from, maxShape)
		group := s.text[from:i]
		if len(group) == 0 || !digits.any(group) && (hasLower(group) || len(group) > 4) || s.at(from-2) == '.' && end > start && from-end == 2 {
			break
		}
		if digits.any(group) || s.at(from-1) != ' ' {
			end = i
		}
	}
	return end
}

// isDummyNumber reports whether every digit is the same, as in a form's hint.
func isDummyNumber(text []byte) bool {
	first := digits.find(text, 0, len(text))
	return digits.count(text) == bytes.Count(text, text[first:first+1])
}

func isDecimal(text []byte) bool {
	whole := digits.skip(text, 0, len(text))
	return whole+1 < len(text) && text[whole] == '.' && digits.all(text[whole+1:])
}

func isIPv4(text []byte) bool {
	return bytes.Count(text, []byte(".")) == 3 && len(text)-bytes.LastIndexByte(text, '.') <= 4 && text[0] != '0'
}
