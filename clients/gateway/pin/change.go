package pin

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// A Change is a definition that awaits approval.
type Change struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	// Digest is that of Offered.
	Digest string `json:"digest"`
	// Pinned is nil if the tool is new.
	Pinned  jsontext.Value `json:"pinned,omitzero"`
	Offered jsontext.Value `json:"offered"`
}

// Diff shows the definition, with "-" before each line that went and "+" before
// each that came. Characters that a terminal would hide or obey are spelt out,
// since that is where an instruction to a model would be put.
func (c Change) Diff() string {
	pinned, offered := lines(c.Pinned), lines(c.Offered)
	var out strings.Builder
	show := func(sign string, lines ...string) {
		for _, line := range lines {
			out.WriteString(sign + " " + visible(line) + "\n")
		}
	}
	for len(pinned) > 0 || len(offered) > 0 {
		went, came := nextCommon(pinned, offered)
		show("-", pinned[:went]...)
		show("+", offered[:came]...)
		if pinned, offered = pinned[went:], offered[came:]; len(pinned) > 0 {
			show(" ", pinned[0])
			pinned, offered = pinned[1:], offered[1:]
		}
	}
	return out.String()
}

// nextCommon returns how many lines of each side come before the nearest one
// that they share.
func nextCommon(a, b []string) (int, int) {
	const horizon = 200
	for distance := range min(len(a)+len(b), horizon) {
		for i := range distance + 1 {
			if j := distance - i; i < len(a) && j < len(b) && a[i] == b[j] {
				return i, j
			}
		}
	}
	return len(a), len(b)
}

func lines(definition jsontext.Value) []string {
	indented := slices.Clone(definition)
	if indented.Indent(jsontext.WithIndent("  ")) != nil {
		return nil
	}
	return strings.Split(string(indented), "\n")
}

func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "<%U>", r)
		}
	}
	return out.String()
}
