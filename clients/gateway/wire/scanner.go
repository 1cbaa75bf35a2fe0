package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"sync"
)

// maxMembers bounds an object of the protocol itself. Data may have any number.
const maxMembers = 1024

// A scanner reads JSON in place. Its errors quote nothing of the input.
type scanner struct {
	raw     []byte
	source  bytes.Buffer // which the decoder reads without copying
	decoder jsontext.Decoder
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// JavaScript servers that cut a string short leave half a surrogate pair.
var allowLoneSurrogates = jsontext.AllowInvalidUTF8(true)

func newScanner(raw []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.reset(raw)
	return s
}

func (s *scanner) reset(raw []byte) {
	s.raw, s.source = raw, *bytes.NewBuffer(raw)
	s.decoder.Reset(&s.source, allowLoneSurrogates)
}

func (s *scanner) release() {
	s.reset(nil)
	scanners.Put(s)
}

func (s *scanner) fault(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, jsontext.ErrDuplicateName):
		return errors.New("an object has two members of one name")
	}
	return fmt.Errorf("the JSON is invalid, or nested more than 10,000 deep, after byte %d", s.decoder.InputOffset())
}

func (s *scanner) skip() error {
	_, err := s.decoder.ReadValue()
	return s.fault(err)
}

func (s *scanner) end() error {
	if _, err := s.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the JSON value")
	}
	return nil
}

// span returns the text of the value that read consumes.
func (s *scanner) span(read func() error) ([]byte, error) {
	start := s.decoder.InputOffset()
	if err := read(); err != nil {
		return nil, err
	}
	end := s.decoder.InputOffset()
	for s.raw[start] <= ' ' || s.raw[start] == ':' || s.raw[start] == ',' {
		start++
	}
	return s.raw[start:end:end], nil
}

// inside calls step until the object or array that comes next has ended.
func (s *scanner) inside(open, closing jsontext.Kind, what string, step func() error) error {
	token, err := s.decoder.ReadToken()
	if err != nil {
		return s.fault(err)
	}
	if token.Kind() != open {
		return fmt.Errorf("%s was expected before byte %d", what, s.decoder.InputOffset())
	}
	for s.decoder.PeekKind() != closing {
		if err := step(); err != nil {
			return err
		}
	}
	_, err = s.decoder.ReadToken()
	return s.fault(err)
}

// elements reads an array, of which read consumes each element.
func (s *scanner) elements(read func() error) error { return s.inside('[', ']', "an array", read) }

// members reads an object, of which read consumes each value.
func (s *scanner) members(read func(name string) error) error {
	return s.inside('{', '}', "an object", func() error {
		name, err := s.decoder.ReadToken()
		if err != nil {
			return s.fault(err)
		}
		return read(name.String())
	})
}

// split is members for an object of the protocol, which it returns.
func (s *scanner) split(check, read func(name string) error) (Object, error) {
	object := make(Object, 0, 4)
	err := s.members(func(name string) error {
		if len(object) == maxMembers {
			return fmt.Errorf("an object of the protocol has more than %d members", maxMembers)
		}
		if err := check(name); err != nil {
			return err
		}
		value, err := s.span(func() error { return read(name) })
		object = append(object, Member{name, value})
		return err
	})
	return object, err
}
