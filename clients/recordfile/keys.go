package recordfile

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/safefile"
	"github.com/tierbound/tierbound/clients/keys"
)

// A publicKey is a key written in place, or the path of a file that holds one.
type publicKey struct {
	key  jws.Key
	path string
}

// UnmarshalYAML reads a JWK as a mapping, a JWK or PEM as text, or a path.
func (p *publicKey) UnmarshalYAML(decode func(any) error) (err error) {
	var text string
	if decode(&text) != nil {
		var members map[string]any
		if decode(&members) != nil {
			return errors.New("a key is a JWK, or the path of a JWK or PEM file")
		}
		data, err := json.Marshal(members)
		if err != nil {
			return errors.New("the JWK is not well-formed")
		}
		text = string(data)
	}
	if strings.HasPrefix(text, "{") || strings.Contains(text, "-----BEGIN") {
		p.key, err = keys.ParsePublic([]byte(text))
		return err
	}
	p.path = text
	return nil
}

// keyFiles reads each key file of one records file once.
type keyFiles struct {
	dir    string
	loaded map[string]jws.Key
}

func (f *keyFiles) load(written []publicKey) ([]jws.Key, error) {
	list := make([]jws.Key, len(written))
	for i, each := range written {
		if list[i] = each.key; each.key.IsZero() {
			var err error
			if list[i], err = f.read(each.path); err != nil {
				return nil, fmt.Errorf("the key %.200q: %w", each.path, err)
			}
		}
	}
	return list, nil
}

func (f *keyFiles) read(path string) (jws.Key, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.dir, path)
	}
	if key, found := f.loaded[path]; found {
		return key, nil
	}
	data, err := safefile.ReadText(path)
	if err != nil {
		return jws.Key{}, err
	}
	key, err := keys.ParsePublic(data)
	if err == nil {
		f.loaded[path] = key
	}
	return key, err
}
