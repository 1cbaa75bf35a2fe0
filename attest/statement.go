package attest

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
)

// StatementType is the "typ" of a statement's signatures. It keeps a signature
// made for another purpose from counting as one.
const StatementType = "tierbound-statement+json"

// A Statement is a JWS in the general JSON serialization over one or more
// records. Its signatures count for nothing until they are verified against
// keys that are trusted.
type Statement struct {
	Records    []*Record
	Signatures []Signature

	payload string // encoded, exactly as signed
}

// A Signature is one signature on a statement.
type Signature struct {
	// KeyID is the thumbprint of the key that claims to have signed.
	KeyID string `json:"-"`

	Protected string `json:"protected"`
	Value     string `json:"signature"`
}

type envelope struct {
	Payload    string      `json:"payload"`
	Signatures []Signature `json:"signatures"`
}

type payload struct {
	Records []*Record `json:"records"`
}

// NewStatement returns an unsigned statement over valid records.
func NewStatement(records ...*Record) (*Statement, error) {
	if err := validateRecords(records); err != nil {
		return nil, denial.New(denial.InvalidStatement, denial.Malformed, "%v", err)
	}
	encoded, err := jws.Encode(payload{records})
	return &Statement{Records: records, payload: encoded}, err
}

// Sign returns the bytes of a statement over records, signed by every signer.
func Sign(records []*Record, signers ...*jws.Signer) ([]byte, error) {
	statement, err := NewStatement(records...)
	if err != nil {
		return nil, err
	}
	if err := each(signers, statement.Sign); err != nil {
		return nil, err
	}
	return statement.Marshal()
}

// ParseStatement checks the form of a statement and its records, but not its
// signatures. Whatever it does not understand is an error, since it might
// restrict trust.
func ParseStatement(data []byte) (*Statement, error) {
	if err := checkSize(data); err != nil {
		return nil, err
	}
	statement, err := parseStatement(data)
	if err != nil {
		return nil, denial.New(denial.InvalidStatement, denial.Malformed, "%v", err)
	}
	return statement, nil
}

func parseStatement(data []byte) (*Statement, error) {
	strict := json.RejectUnknownMembers(true)
	var outer envelope
	if err := jws.Unmarshal(data, &outer, strict); err != nil {
		return nil, fmt.Errorf("not a JWS in the general JSON serialization: %w", err)
	}
	if len(outer.Signatures) > MaxSignatures {
		return nil, fmt.Errorf("more than %d signatures", MaxSignatures)
	}
	for i := range outer.Signatures {
		header, err := jws.ParseHeader(outer.Signatures[i].Protected)
		if err != nil {
			return nil, fmt.Errorf("the header of signature %d: %w", i+1, err)
		}
		if header.Algorithm != jws.ES256 || header.Type != StatementType {
			return nil, fmt.Errorf("signature %d must have alg %s and typ %s", i+1, jws.ES256, StatementType)
		}
		outer.Signatures[i].KeyID = header.KeyID
	}
	var inner payload
	if err := jws.Decode(outer.Payload, &inner, strict); err != nil {
		return nil, fmt.Errorf("the payload: %w", err)
	}
	return &Statement{inner.Records, outer.Signatures, outer.Payload}, validateRecords(inner.Records)
}

func validateRecords(records []*Record) error {
	if len(records) == 0 || slices.Contains(records, nil) {
		return errors.New("a statement holds one or more records")
	}
	return each(records, (*Record).Validate)
}

func checkSize(data []byte) error {
	if len(data) > MaxStatementSize {
		return denial.New(denial.InvalidStatement, denial.TooLarge,
			"the statement has %d bytes and the limit is %d: split its records over several", len(data), MaxStatementSize)
	}
	return nil
}

// Sign adds the signer's signature, in place of any that it made before.
func (s *Statement) Sign(signer *jws.Signer) error {
	if signer.Algorithm() != jws.ES256 {
		return fmt.Errorf("key %s cannot sign statements: they need a P-256 key", signer.Thumbprint())
	}
	protected, err := jws.Encode(jws.Header{Algorithm: jws.ES256, Type: StatementType, KeyID: signer.Thumbprint()})
	if err != nil {
		return err
	}
	value, err := signer.Sign([]byte(protected + "." + s.payload))
	if err != nil {
		return err
	}
	s.Signatures = slices.DeleteFunc(s.Signatures, func(old Signature) bool { return old.KeyID == signer.Thumbprint() })
	s.Signatures = append(s.Signatures, Signature{signer.Thumbprint(), protected, jws.Encoding.EncodeToString(value)})
	return nil
}

// Verify reports whether key made the given signature of s.
func (s *Statement) Verify(signature Signature, key jws.Key) bool {
	value, err := jws.Encoding.DecodeString(signature.Value)
	return err == nil && key.Verify(jws.ES256, []byte(signature.Protected+"."+s.payload), value)
}

// Marshal returns the statement as a log entry.
func (s *Statement) Marshal() ([]byte, error) {
	data, err := json.Marshal(envelope{s.payload, s.Signatures})
	if err != nil {
		return nil, err
	}
	return data, checkSize(data)
}
