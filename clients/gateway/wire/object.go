package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strings"
	"unicode"
)

// A Member is one name of an [Object], with its value as it was written.
type Member struct {
	Name  string
	Value []byte
}

// An Object is a JSON object split one level deep. Nil stands for none.
type Object []Member

// decisive are the names that decisions rest on. Some parsers ignore letter
// case, so another spelling of one could show them a different message.
var decisive = []string{
	"jsonrpc", "id", "method", "params", "result", "error", "_meta", "name", "arguments", "uri", "uriTemplate", "ref", "type",
	"tools", "prompts", "resources", "resourceTemplates", "tasks", "task", "taskId", "taskIds",
	"notifications", "resourceSubscriptions", "cacheScope", "ttlMs",
}

var errAmbiguous = errors.New("a member's name differs from one of the protocol's only in letter case, or holds a control character")

func checkName(name string) error {
	for _, known := range decisive {
		if name == known {
			return nil
		}
		if len(name) >= len(known) && strings.EqualFold(name, known) {
			return errAmbiguous
		}
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return errAmbiguous
	}
	return nil
}

// ParseObject splits a JSON object, as strictly as [Parse] does.
func ParseObject(raw []byte) (Object, error) { return parseObject(raw, checkName) }

func parseObject(raw []byte, check func(name string) error) (Object, error) {
	s := newScanner(raw)
	defer s.release()
	object, err := s.split(check, func(string) error { return s.skip() })
	if err != nil {
		return nil, err
	}
	return object, s.end()
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) []byte {
	for _, member := range o {
		if member.Name == name {
			return member.Value
		}
	}
	return nil
}

// Text returns a member's value if it is a string.
func (o Object) Text(name string) (string, bool) { return Text(o.Get(name)) }

// Object returns a member's value as an object. One that is absent or null is nil.
func (o Object) Object(name string) (Object, error) {
	switch raw := o.Get(name); {
	case isNull(raw):
		return nil, nil
	case name == "_meta": // whose names are anyone's to choose
		return parseObject(raw, func(string) error { return nil })
	default:
		return ParseObject(raw)
	}
}

// With returns a copy of o in which the member has the given value.
func (o Object) With(name string, value []byte) Object {
	changed := append(make(Object, 0, len(o)+1), o...)
	if i := slices.IndexFunc(o, func(m Member) bool { return m.Name == name }); i >= 0 {
		changed[i].Value = value
		return changed
	}
	return append(changed, Member{name, value})
}

// Append writes o after dst.
func (o Object) Append(dst []byte) []byte {
	return o.appendWith(dst, "", nil)
}

// appendWith writes inner as the value of the named member.
func (o Object) appendWith(dst []byte, name string, inner Object) []byte {
	dst = append(dst, '{')
	for i, member := range o {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(AppendText(dst, member.Name), ':')
		if inner != nil && member.Name == name {
			dst = inner.Append(dst)
		} else {
			dst = append(dst, member.Value...)
		}
	}
	return append(dst, '}')
}

// Text reads a JSON string.
func Text(raw []byte) (string, bool) {
	if len(raw) < 2 || raw[0] != '"' {
		return "", false
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1]), true
	}
	text, err := jsontext.AppendUnquote(nil, raw)
	return string(text), err == nil
}

// AppendText writes a JSON string after dst.
func AppendText(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // invalid UTF-8 is replaced
	return dst
}

// Each visits the elements of a JSON array. One that is absent or null has none.
func Each(raw []byte, visit func(element []byte) error) error {
	if isNull(raw) {
		return nil
	}
	s := newScanner(raw)
	defer s.release()
	return s.elements(func() error {
		element, err := s.span(s.skip)
		if err != nil {
			return err
		}
		return visit(element)
	})
}

// Filter returns a JSON array of the elements that keep accepts.
func Filter(raw []byte, keep func(element []byte) (bool, error)) ([]byte, error) {
	kept := []byte{'['}
	err := Each(raw, func(element []byte) error {
		ok, err := keep(element)
		if ok {
			kept = append(append(kept, element...), ',')
		}
		return err
	})
	return append(bytes.TrimSuffix(kept, []byte{','}), ']'), err
}

func isNull(raw []byte) bool { return raw == nil || string(raw) == "null" }
