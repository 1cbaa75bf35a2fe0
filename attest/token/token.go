// Package token defines the formats of access tokens (RFC 9068), DPoP proofs
// (RFC 9449) and client assertions (RFC 7523).
//
// It checks what a credential shows by itself. Whether a token counts is for
// package verify to say.
package token

import (
	"encoding/json/v2"
	"strings"
	"time"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/tier"
)

// Limits on credentials.
const (
	// DefaultLifetime is how long an access token lasts, and MaxLifetime the
	// longest that a verifier accepts.
	DefaultLifetime = 5 * time.Minute
	MaxLifetime     = time.Hour
	// MaxSkew is how far ahead another party's clock may be.
	MaxSkew = 30 * time.Second
	// MaxProofAge is how old a DPoP proof may be.
	MaxProofAge = time.Minute
	// MaxAssertionLifetime is how far ahead a client assertion may expire.
	MaxAssertionLifetime = time.Hour

	maxTokenSize = 48 << 10
	maxProofSize = 8 << 10 // and of an assertion
	maxIDLength  = 256
)

const accessTokenType = "at+jwt"

// Claims are those of a tier-binding JWT, or of a session attestation if
// SessionID is set.
type Claims struct {
	Issuer    string   `json:"iss"`
	Subject   string   `json:"sub"`
	Audience  Audience `json:"aud"`
	IssuedAt  int64    `json:"iat"`
	NotBefore int64    `json:"nbf,omitzero"`
	ExpiresAt int64    `json:"exp"`
	ID        string   `json:"jti"`
	Scope     string   `json:"scope,omitempty"`

	ClientID string `json:"client_id"`
	Tenant   string `json:"tenant,omitempty"`
	// ClientKey is the thumbprint of the client key that asked for the token.
	ClientKey string `json:"client_jkt"`
	// Confirmation is zero in a bearer token.
	Confirmation Confirmation `json:"cnf,omitzero"`

	// Tier is that of the weakest of Deployments, in the issuer's view.
	Tier        tier.Tier `json:"tier"`
	Deployments []string  `json:"deployments"`

	SessionID string `json:"sid,omitempty"`
	// Epoch counts the session's changes.
	Epoch int64 `json:"epoch,omitzero"`
	// Deployment is the one in use.
	Deployment string `json:"deployment,omitempty"`
	// Mark is the strictest requirement that the session was ever cleared to
	// read, as sorted scopes.
	Mark []string `json:"mark,omitzero"`
}

// Confirmation names the DPoP key that a token is bound to.
type Confirmation struct {
	Thumbprint string `json:"jkt"`
}

// An Audience is the "aud" claim, which is a string or a list of them.
type Audience []string

// MarshalJSON writes a lone audience as a string.
func (a Audience) MarshalJSON() ([]byte, error) {
	if len(a) == 1 {
		return json.Marshal(a[0])
	}
	return json.Marshal([]string(a))
}

// UnmarshalJSON reads either form.
func (a *Audience) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*a = Audience{""}
		return json.Unmarshal(data, &(*a)[0])
	}
	return json.Unmarshal(data, (*[]string)(a))
}

// Sign returns the claims as an access token.
func (c *Claims) Sign(signer *jws.Signer) (string, error) {
	return signer.SignCompact(jws.Header{Type: accessTokenType, KeyID: signer.Thumbprint()}, c)
}

// Unverified is an access token of the right form, by nobody in particular.
type Unverified struct {
	Claims Claims
	KeyID  string

	compact jws.Compact
}

// Parse checks an access token's form.
func Parse(text string) (*Unverified, error) {
	t := new(Unverified)
	compact, header, err := parse(text, maxTokenSize, &t.Claims, denial.InvalidToken, "token")
	if err != nil {
		return nil, err
	}
	t.compact, t.KeyID = compact, header.KeyID
	switch c := &t.Claims; {
	case header.Algorithm != jws.ES256:
		return nil, denial.New(denial.InvalidToken, denial.WrongAlgorithm, "the token's alg must be %s", jws.ES256)
	case strings.TrimPrefix(strings.ToLower(header.Type), "application/") != accessTokenType:
		return nil, denial.New(denial.InvalidToken, denial.WrongType, "the token's typ must be %s", accessTokenType)
	case c.IssuedAt <= 0 || c.ExpiresAt <= c.IssuedAt || c.ExpiresAt-c.IssuedAt > int64(MaxLifetime/time.Second):
		return nil, denial.New(denial.InvalidToken, denial.Malformed, "the token needs an iat, and an exp at most %s later", MaxLifetime)
	case c.ID == "" || c.ClientID == "" || c.ClientKey == "" || len(c.Deployments) == 0:
		return nil, denial.New(denial.InvalidToken, denial.Malformed, "the token lacks jti, client_id, client_jkt or deployments")
	}
	return t, nil
}

// SignedBy reports whether key signed the token.
func (t *Unverified) SignedBy(key jws.Key) bool { return t.compact.SignedBy(key, jws.ES256) }

// parse takes a JWT apart. Its refusals quote nothing of the credential.
func parse(text string, limit int, claims any, code denial.Code, what string) (jws.Compact, jws.Header, error) {
	compact, err := split(text, limit, claims, code, what)
	if err != nil {
		return compact, jws.Header{}, err
	}
	header, err := parseHeader(compact, code, what)
	return compact, header, err
}

func split(text string, limit int, claims any, code denial.Code, what string) (jws.Compact, error) {
	if len(text) > limit {
		return jws.Compact{}, denial.New(code, denial.TooLarge, "the %s is larger than %d bytes", what, limit)
	}
	compact, err := jws.Split(text)
	if err != nil {
		return compact, denial.New(code, denial.Malformed, "the %s is not a JWT", what)
	}
	if jws.Decode(compact.Payload, claims) != nil {
		return compact, denial.New(code, denial.Malformed, "the %s's claims are not well-formed: one is repeated or of the wrong type", what)
	}
	return compact, nil
}

func parseHeader(compact jws.Compact, code denial.Code, what string) (jws.Header, error) {
	header, err := jws.ParseHeader(compact.Header)
	if err != nil {
		return header, denial.New(code, denial.Malformed, "the %s's header: %v", what, err)
	}
	return header, nil
}
