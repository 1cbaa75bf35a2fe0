package classify

import (
	"bytes"
	"html"
	"sort"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// nothing stands for input that leaves no trace in the normalized text.
const nothing rune = -1

// A shift says where the normalized text and the content line up again. Between
// two of them, only plain escapes and the last character change in length.
type shift struct{ normal, raw int32 }

// normalize fills s.padded with content as the rules read it: with JSON escapes
// of any depth, HTML entities and percent-encoded signs undone, colour codes
// dropped, and typographic signs made ASCII.
func (s *scanner) normalize(content []byte) {
	if room := len(content) + len(windowText{}); cap(s.padded) < room {
		s.padded = make([]byte, 0, room+room/8) // unlike growing, this leaves fresh pages untouched
		if room > maxPooledBuffer {
			prefault(s.padded[:room])
		}
	}
	var specials specials
	for raw, noted := 0, 0; ; {
		end := specials.next(content, raw)
		var taken int
		s.padded, taken = appendUnescaped(s.padded, content[raw:end])
		if raw += taken; raw == len(content) {
			return
		}
		r, size := decodeNext(content[raw:])
		if r == escape {
			r, size = skipColour(content[raw:], size)
		}
		s.opaque = s.opaque || size == 1 && (r == 0 || r == utf8.RuneError)
		before := len(s.padded)
		s.padded, raw = appendFolded(s.padded, r), raw+size
		if len(s.padded)-before != size || raw-noted >= searchWindow {
			s.shifts, noted = append(s.shifts, shift{int32(len(s.padded)), int32(raw)}), raw
		}
	}
}

// locate turns an offset in the normalized text into one in the content.
func (s *scanner) locate(content []byte, offset int) int {
	if len(s.shifts) == 0 && len(s.text) == len(content) {
		return min(offset, len(content))
	}
	i := sort.Search(len(s.shifts), func(i int) bool { return int(s.shifts[i].normal) > offset })
	if i < len(s.shifts) {
		content = content[:s.shifts[i].raw]
	}
	var from shift
	if i > 0 {
		from = s.shifts[i-1]
	}
	// Each plain escape on the way puts the place one byte further on.
	for at, place := int(from.raw), offset+int(from.raw-from.normal); ; at++ {
		place = min(place, len(content))
		run := bytes.IndexByte(content[at:place], '\\')
		if run < 0 {
			return place
		}
		if at += run; startsPlainEscape(content[at:]) {
			at, place = at+1, place+1
		}
	}
}

// specialBytes, backslashes and the bytes outside ASCII are those that normalize
// may change.
const specialBytes = "%&\r\x00\x1b"

// searchWindow keeps the passes within the processor's cache.
const searchWindow = 8 << 10

// specials remembers where each kind of special byte next occurs, plus one, so
// that each is sought in one fast pass.
type specials [len(specialBytes) + 1]int

func (ahead *specials) next(content []byte, from int) int {
	nearest := len(content)
	for kind := range ahead {
		if ahead[kind] <= from {
			ahead[kind] = from + indexSpecial(content[from:min(len(content), from+searchWindow)], kind) + 1
		}
		nearest = min(nearest, ahead[kind]-1)
	}
	return nearest
}

// indexSpecial returns the position of the first byte of a kind, or the length.
func indexSpecial(content []byte, kind int) int {
	if kind < len(specialBytes) {
		if i := bytes.IndexByte(content, specialBytes[kind]); i >= 0 {
			return i
		}
		return len(content)
	}
	rest := content
	for len(rest) > 64 && (load(rest, 0)|load(rest, 8)|load(rest, 16)|load(rest, 24)|load(rest, 32)|load(rest, 40)|load(rest, 48)|load(rest, 56))&topBits == 0 {
		rest = rest[64:]
	}
	for len(rest) > 8 && load(rest, 0)&topBits == 0 {
		rest = rest[8:]
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(content) - len(rest)
}

// decodeNext reads the character or the escape that content starts with.
func decodeNext(content []byte) (r rune, size int) {
	switch content[0] {
	case '\\':
		return decodeEscape(content)
	case '\r':
		if !hasPrefix(content, "\r\n") {
			return '\n', 1
		}
	case '%':
		// Only signs are decoded: "100%ab" and "%2d" are more often what they seem.
		if len(content) >= 3 && content[1]-'2' <= 2 && !isLower(content[2]) {
			if r, ok := parseHex(content[1:3]); ok && !alnums[r] {
				return r, 3
			}
		}
	case '&':
		if end := bytes.IndexByte(content[:min(len(content), len("&#x10ffff;"))], ';'); end > 2 {
			entity := html.UnescapeString(string(content[:end+1]))
			if r, size := utf8.DecodeRuneInString(entity); size == len(entity) {
				return r, end + 1
			}
		}
	}
	return utf8.DecodeRune(content)
}

const escape = 0x1b

var colourBytes = newCharset(digitChars + ";")

// skipColour takes in the rest of a terminal's colour code, such as ESC[93m, whose
// last letter would otherwise join the next word. The first size bytes are the ESC.
func skipColour(content []byte, size int) (rune, int) {
	if !hasPrefix(content[size:], "[") {
		return escape, size
	}
	end := colourBytes.skip(content, size+1, maxKey)
	if !hasPrefix(content[end:], "m") && !hasPrefix(content[end:], "K") { // grep follows each with "erase line"
		return escape, size
	}
	return nothing, end + 1
}

// decodeEscape reads a run of backslashes as one, since JSON doubles them each
// time that it is put inside a string.
func decodeEscape(content []byte) (r rune, size int) {
	for size < len(content) {
		if content[size] == '\\' {
			size++
		} else if rest := content[size:]; hasPrefix(rest, "u005c") || hasPrefix(rest, "u005C") {
			size += len("u005c")
		} else {
			break
		}
	}
	if size == len(content) {
		return '\\', size
	}
	if b := plainEscapes[content[size]]; b != 0 {
		return rune(b), size + 1
	}
	switch content[size] {
	case '\'':
		return '\'', size + 1
	case 'r':
		// Before a letter or a digit this is an old line end, as in HL7.
		if size+1 < len(content) && alnums[content[size+1]] {
			return '\n', size + 1
		}
		return '\r', size + 1
	case 'b', 'f':
		if size == 1 {
			return ' ', 2
		}
	case 'u':
		if size+5 <= len(content) {
			if r, ok := parseHex(content[size+1 : size+5]); ok {
				return r, size + 5
			}
		}
	}
	return '\\', size
}

func parseHex(text []byte) (rune, bool) {
	if !hexBytes.all(text) {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text), 16, 16)
	return rune(n), err == nil
}

// appendFolded appends r as the rules read it. Scripts written without spaces
// get one on each side of a character, so that they do not swallow a number.
func appendFolded(dst []byte, r rune) []byte {
	const firstIdeograph = 0x2e80
	switch r = fold(r); {
	case r == nothing:
		return dst
	case r >= firstIdeograph:
		return append(utf8.AppendRune(append(dst, ' '), r), ' ')
	}
	return utf8.AppendRune(dst, r)
}

// fold leaves only letters outside ASCII. Dropping NUL lets rules see UTF-16.
func fold(r rune) rune {
	const fullWidthOffset = '！' - '!'
	switch {
	case r == 0 || r == '\r':
		return nothing
	case r < utf8.RuneSelf:
		return r
	case r == '‘' || r == '’':
		return '\''
	case r == '“' || r == '”':
		return '"'
	case r >= '‐' && r <= '–' || r == '−':
		return '-'
	case r == '│' || r == '┃':
		return '|'
	case r >= '！' && r <= '～':
		return r - fullWidthOffset
	case utf16.IsSurrogate(r):
		return ' '
	case unicode.IsLetter(r) || unicode.IsMark(r):
		return r
	case unicode.Is(unicode.Sc, r):
		return '$'
	case unicode.Is(unicode.Cf, r):
		return nothing
	}
	return ' '
}
