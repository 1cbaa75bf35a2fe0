package modelapi

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/tierbound/tierbound/attest/denial"
)

// Limits on a request.
const (
	maxModelLength = 256
	maxFeatures    = 256
	maxListDepth   = 4 // lists of tools inside tools
)

// A Request is a body that every JSON parser reads the same way, with what
// routing needs to know of it.
type Request struct {
	API   API
	Model string
	// Features are those that the request uses, under the names of [Feature].
	Features []string
	// Tokenized is set if the input is token numbers, which cannot be classified.
	Tokenized bool

	body    []byte
	members []member
}

// A member is one of the body's own.
type member struct {
	name string
	part
}

// A part is a member's value, or one tool's definition.
type part struct {
	start int // in the body
	value []byte
	// features are used outside lists, whose tools have their own.
	features []string
	// lists are the lists of tools in it. Hosts put some among the turns.
	lists []toolList

	// names are all that a tool could be known by.
	names       []string
	isNamespace bool
}

// A toolList is body[start:end].
type toolList struct {
	start, end int
	tools      []part
}

// dataMembers hold users' own JSON, whose keys mean nothing to a provider.
var dataMembers = map[string]bool{
	"input": true, "input_schema": true, "input_examples": true, "output_schema": true, "parameters": true,
	"arguments": true, "schema": true, "metadata": true, "headers": true, "logit_bias": true, "env": true,
}

// decisive lists the keys that decisions rest on. Some providers match keys in
// any letter case, so no other spelling of them is let through.
var decisive = func() [][]byte {
	var keys [][]byte
	for _, key := range []string{"model", "models", "fallbacks", "input", "type", "name", "tools", "functions", "function", "custom", "tool_choice", "function_call"} {
		keys = append(keys, []byte(key))
	}
	for key := range memberFeatures {
		keys = append(keys, []byte(key))
	}
	return keys
}()

type scanner struct {
	*jsontext.Decoder
	request *Request
	// found collects what is seen in the member or the tool being read.
	found part
	// depth counts the lists of tools that are open.
	depth int
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Parse reads a body in one pass. The request keeps it.
func Parse(api API, body []byte) (*Request, error) {
	s := scanner{Decoder: decoders.Get().(*jsontext.Decoder), request: &Request{API: api, body: body}}
	s.Reset(bytes.NewBuffer(body))
	defer func() {
		s.Reset(new(bytes.Buffer))
		decoders.Put(s.Decoder)
	}()
	if err := s.top(); err != nil {
		// The library's message quotes the body.
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			fault := "is not valid JSON in UTF-8"
			if errors.Is(err, jsontext.ErrDuplicateName) {
				fault = "repeats a key"
			}
			err = fmt.Errorf("%s at byte %d", fault, syntax.ByteOffset)
		}
		return nil, denial.New(denial.InvalidRequest, denial.Malformed, "the request %v", err)
	}
	s.request.collectFeatures()
	return s.request, nil
}

func (s *scanner) top() error {
	if s.PeekKind() != '{' {
		return errors.New("is not a JSON object")
	}
	if err := s.object(s.topMember); err != nil {
		return err
	}
	if _, err := s.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("goes on after its JSON object")
	}
	if model := s.request.Model; model == "" || len(model) > maxModelLength {
		return fmt.Errorf("must name a model, in at most %d bytes", maxModelLength)
	}
	return nil
}

func (s *scanner) topMember(key []byte) error {
	name := string(key)
	found, err := s.part(func() (err error) {
		switch {
		case name == "model":
			s.request.Model, err = s.text()
			return err
		case name == "models" || name == "fallbacks":
			return fmt.Errorf("sets %s, which lets the provider pick a model that was not checked", name)
		case listsTools(name) && s.PeekKind() != 'n':
			return s.tools()
		case name == "input":
			return s.value(false)
		}
		return s.member(key, false)
	})
	s.request.members = append(s.request.members, member{name, found})
	return err
}

func listsTools(member string) bool { return member == "tools" || member == "functions" }

// part returns what read finds in the next value.
func (s *scanner) part(read func() error) (part, error) {
	outer, from := s.found, int(s.InputOffset())
	s.found = part{}
	err := read()
	found := s.found
	found.start = s.startAfter(from)
	found.value, s.found = s.request.body[found.start:s.InputOffset()], outer
	return found, err
}

// startAfter returns where the value that has just been read began.
func (s *scanner) startAfter(offset int) int {
	end := int(s.InputOffset())
	return end - len(bytes.TrimLeft(s.request.body[offset:end], " \t\r\n:,"))
}

func (s *scanner) tools() error {
	if s.PeekKind() != '[' {
		return errors.New("has tools that are not a list")
	}
	if s.depth++; s.depth > maxListDepth {
		return fmt.Errorf("nests lists of tools more than %d deep", maxListDepth)
	}
	var tools []part
	from := int(s.InputOffset())
	err := s.until(']', func() error {
		tool, err := s.part(func() error { return s.value(true) })
		tools = append(tools, tool)
		return err
	})
	s.depth--
	s.found.lists = append(s.found.lists, toolList{s.startAfter(from), int(s.InputOffset()), tools})
	return err
}

func (s *scanner) value(inTool bool) error {
	switch s.PeekKind() {
	case '{':
		return s.object(func(key []byte) error { return s.member(key, inTool) })
	case '[':
		return s.until(']', func() error {
			s.request.Tokenized = s.request.Tokenized || s.request.API == Embeddings && s.PeekKind() == '0'
			return s.value(inTool)
		})
	}
	return s.SkipValue()
}

func (s *scanner) member(key []byte, inTool bool) error {
	kind := s.PeekKind()
	if feature, uses := memberFeatures[string(key)]; uses && kind != 'n' && kind != 'f' {
		s.found.features = with(s.found.features, feature)
	}
	switch {
	case dataMembers[string(key)]:
		return s.SkipValue()
	case kind == '[' && string(key) == "tools":
		return s.tools()
	case string(key) == "tools":
		return s.value(true)
	case kind == '"' && string(key) == "type":
		return s.typeName(inTool)
	case kind == '"' && inTool && string(key) == "name":
		name, err := s.text()
		s.found.names = append(s.found.names, name)
		return err
	}
	return s.value(inTool && (string(key) == "function" || string(key) == "custom"))
}

func (s *scanner) typeName(ofTool bool) error {
	name, err := s.text()
	if feature, uses := typeFeatures[name]; uses {
		s.found.features = with(s.found.features, feature)
	} else if ofTool && name == "namespace" {
		s.found.isNamespace = true
	} else if ofTool && name != "function" && name != "custom" {
		s.found.features, s.found.names = with(s.found.features, Feature(name)), append(s.found.names, Feature(name))
	}
	if len(s.found.features) > maxFeatures {
		return fmt.Errorf("uses more than %d kinds of tool", maxFeatures)
	}
	return err
}

func (s *scanner) text() (string, error) {
	if s.PeekKind() != '"' {
		return "", s.SkipValue()
	}
	token, err := s.ReadToken()
	if err != nil {
		return "", err
	}
	return token.String(), nil
}

// until reads an object or an array. The decoder bounds their nesting.
func (s *scanner) until(end jsontext.Kind, element func() error) error {
	_, err := s.ReadToken()
	for err == nil && s.PeekKind() != end {
		err = element()
	}
	if err == nil {
		_, err = s.ReadToken()
	}
	return err
}

func (s *scanner) object(member func(key []byte) error) error {
	return s.until('}', func() error {
		quoted, err := s.ReadValue()
		if err != nil {
			return err
		}
		end := int(s.InputOffset())
		key := s.request.body[end-len(quoted)+1 : end-1]
		if slices.ContainsFunc(key, func(b byte) bool { return b == '\\' || b >= utf8.RuneSelf || 'A' <= b && b <= 'Z' }) {
			if key, err = unusualKey(quoted); err != nil {
				return err
			}
		}
		return member(key)
	})
}

func unusualKey(quoted []byte) ([]byte, error) {
	key, err := jsontext.AppendUnquote(nil, quoted)
	for _, known := range decisive {
		if bytes.EqualFold(key, known) && !bytes.Equal(key, known) {
			return nil, fmt.Errorf("spells the key %q in another letter case", known)
		}
	}
	return key, err
}

func (r *Request) collectFeatures() {
	features := []string{r.API.Feature}
	// The Responses API stores unless it is told not to.
	if r.API == Responses && string(r.value("store")) != "false" {
		features = append(features, store)
	}
	for _, m := range r.members {
		features = m.appendFeatures(features)
	}
	slices.Sort(features)
	r.Features = slices.Compact(features)
}

func (p *part) appendFeatures(features []string) []string {
	features = append(features, p.features...)
	for _, list := range p.lists {
		for i := range list.tools {
			features = list.tools[i].appendFeatures(features)
		}
	}
	return features
}

func (r *Request) value(name string) []byte {
	if i := slices.IndexFunc(r.members, func(m member) bool { return m.name == name }); i >= 0 {
		return r.members[i].value
	}
	return nil
}
