package gateway

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/gateway/wire"
)

// A fieldRule labels data that holds a field. Its pattern is over paths such as
// ".orders.customer.email", and may begin at any depth.
type fieldRule struct {
	pattern string
	label   tier.Label
}

func newFieldRules(fields map[string]tier.Label) []fieldRule {
	var rules []fieldRule
	for pattern, label := range fields {
		pattern = strings.NewReplacer("[*]", "", "[]", "").Replace(strings.ToLower(pattern))
		pattern = strings.TrimPrefix(strings.TrimLeft(pattern, "$."), "structuredcontent.")
		pattern = "*." + strings.TrimPrefix(pattern, "*.")
		rules = append(rules, fieldRule{pattern, label})
		// In "orders.*.email" the star may stand for a position, which paths leave out.
		if short := strings.ReplaceAll(pattern, ".*.", "."); short != pattern {
			rules = append(rules, fieldRule{short, label})
		}
	}
	return rules
}

// fieldLabel joins the labels of the rules whose fields a message holds, in its
// structured data or in JSON within any of its strings.
func fieldLabel(message []byte, rules []fieldRule) tier.Label {
	f := fieldFinder{unmatched: slices.Clone(rules)}
	f.value(newDecoder(message), false, 0)
	return f.label
}

type fieldFinder struct {
	unmatched []fieldRule
	label     tier.Label
	path      []byte // names from the data's root, without array positions
}

func newDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// value reads one value, and reports whether to go on. Names count only within
// data, so that a rule for "id" or "text" does not fit the protocol's own.
func (f *fieldFinder) value(d *jsontext.Decoder, isData bool, nesting int) bool {
	kind := d.PeekKind()
	if kind == '"' {
		quoted, err := d.ReadValue()
		if err == nil && (bytes.IndexByte(quoted, '{') >= 0 || bytes.Contains(quoted, []byte(`\u007`))) {
			text, _ := jsontext.AppendUnquote(nil, quoted) // invalid UTF-8 is replaced
			f.embedded(text, nesting+1)
		}
		return err == nil
	}
	if _, err := d.ReadToken(); err != nil || kind != '{' && kind != '[' {
		return err == nil
	}
	for next := d.PeekKind(); next != '}' && next != ']'; next = d.PeekKind() {
		if len(f.unmatched) == 0 || kind == '{' && !f.member(d, isData, nesting) || kind == '[' && !f.value(d, isData, nesting) {
			return false
		}
	}
	_, err := d.ReadToken()
	return err == nil
}

func (f *fieldFinder) member(d *jsontext.Decoder, isData bool, nesting int) bool {
	token, err := d.ReadToken()
	if err != nil {
		return false
	}
	name := token.String()
	if !isData && name == "blob" && d.PeekKind() == '"' {
		quoted, err := d.ReadValue()
		encoded, _ := wire.Text(quoted)
		text, _ := base64.StdEncoding.DecodeString(encoded) // what is not text is opaque
		f.embedded(text, nesting+1)
		return err == nil
	}
	if !isData {
		return f.value(d, name == "structuredContent" || name == "data", nesting)
	}
	parent := len(f.path)
	defer func() { f.path = f.path[:parent] }()
	f.path = append(append(f.path, '.'), strings.ToLower(name)...)
	f.match(func(pattern string) bool { return len(f.path) > maxFieldPath || tier.Match(pattern, string(f.path)) })
	return f.value(d, true, nesting)
}

// embedded reads all JSON in a text, whatever surrounds or interrupts it.
func (f *fieldFinder) embedded(text []byte, nesting int) {
	if nesting > maxFieldNesting {
		f.match(func(string) bool { return true })
	}
	d := newDecoder(nil)
	for len(f.unmatched) > 0 {
		start := bytes.IndexByte(text, '{')
		if start < 0 {
			return
		}
		text = text[start:]
		if rest := bytes.TrimLeft(text[1:], " \t\r\n"); len(rest) == 0 || rest[0] != '"' {
			text = rest
			continue
		}
		d.Reset(bytes.NewBuffer(text), d.Options())
		whole := f.value(d, true, nesting)
		end := max(1, int(d.InputOffset()))
		// A stray quote may have swallowed the start of what follows.
		if last := bytes.LastIndexByte(text[:end], '{'); !whole && last > 0 {
			end = last
		}
		text = text[end:]
	}
}

func (f *fieldFinder) match(fits func(pattern string) bool) {
	f.unmatched = slices.DeleteFunc(f.unmatched, func(rule fieldRule) bool {
		if !fits(rule.pattern) {
			return false
		}
		f.label = f.label.Join(rule.label)
		return true
	})
}
