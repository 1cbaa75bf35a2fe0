package jws

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"strings"
)

// Encoding is JOSE's base64url.
var Encoding = base64.RawURLEncoding.Strict()

// A Header is a protected header.
type Header struct {
	Algorithm string `json:"alg"`
	Type      string `json:"typ,omitempty"`
	KeyID     string `json:"kid,omitempty"`
	Key       Key    `json:"jwk,omitzero"`
}

// ParseHeader decodes a protected header.
func ParseHeader(encoded string) (Header, error) {
	var header struct {
		Header
		Critical jsontext.Value `json:"crit"`
	}
	if err := Decode(encoded, &header); err != nil {
		return Header{}, err
	}
	if header.Critical != nil {
		return Header{}, errors.New("critical header parameters are not supported")
	}
	return header.Header, nil
}

// Encode returns value as JSON in base64url.
func Encode(value any) (string, error) {
	data, err := json.Marshal(value, json.Deterministic(true))
	return Encoding.EncodeToString(data), err
}

// Decode reads JSON in base64url.
func Decode(encoded string, into any, options ...json.Options) error {
	data, err := Encoding.DecodeString(encoded)
	if err != nil {
		return errors.New("not base64url")
	}
	return Unmarshal(data, into, options...)
}

// Unmarshal reads strict JSON. Its errors name the member at fault rather than
// Go types.
func Unmarshal(data []byte, into any, options ...json.Options) error {
	err := json.Unmarshal(data, into, options...)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		cause := "has the wrong type"
		if semantic.Err != nil {
			cause = semantic.Err.Error()
		}
		const longestPath = 120
		path := string(semantic.JSONPointer)
		return errors.New("at " + strings.ToValidUTF8(path[:min(len(path), longestPath)], "") + ": " + cause)
	}
	return err
}

// A Compact is a JWS in the compact serialization, taken apart but not yet
// verified.
type Compact struct {
	// Header and Payload are still encoded.
	Header, Payload string

	signed    string
	signature []byte
}

// Split takes a compact JWS apart.
func Split(text string) (Compact, error) {
	header, rest, _ := strings.Cut(text, ".")
	payload, encodedSignature, found := strings.Cut(rest, ".")
	signature, err := Encoding.DecodeString(encodedSignature)
	// The decoder skips line breaks, which would give one JWS many spellings.
	if !found || err != nil || strings.ContainsRune(text, '\n') || strings.ContainsRune(text, '\r') {
		return Compact{}, errors.New("not a compact JWS")
	}
	return Compact{header, payload, text[:len(header)+1+len(payload)], signature}, nil
}

// SignedBy reports whether key signed c with the given algorithm.
func (c Compact) SignedBy(key Key, algorithm string) bool {
	return key.Verify(algorithm, []byte(c.signed), c.signature)
}

// SignCompact returns claims as a compact JWS. It fills in the header's
// algorithm. The claims should hold a random ID or the time.
func (s *Signer) SignCompact(header Header, claims any) (string, error) {
	header.Algorithm = s.Algorithm()
	encodedHeader, err := Encode(&header)
	if err != nil {
		return "", err
	}
	payload, err := Encode(claims)
	if err != nil {
		return "", err
	}
	signed := encodedHeader + "." + payload
	signature, err := s.signOnce([]byte(signed))
	if err != nil {
		return "", err
	}
	return signed + "." + Encoding.EncodeToString(signature), nil
}
