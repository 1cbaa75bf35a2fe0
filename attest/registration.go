package attest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/tier"
)

const (
	registrationType   = "tierbound-registration+jwt"
	registrationIDSize = 12

	// MaxRegistrationSize bounds a signed registration, in bytes.
	MaxRegistrationSize = 32 << 10
)

// The statuses of a registration.
const (
	Pending  = "pending"
	Approved = "approved"
	Rejected = "rejected"
)

// A Registration is a vendor's request for a client record, signed by the key
// that it asks to bind. It stays outside the log, grants nothing and reserves
// no ID.
type Registration struct {
	Registry    string   `json:"registry"`
	ClientID    string   `json:"client_id"`
	Tenant      string   `json:"tenant,omitempty"`
	Deployments []string `json:"deployments"`
	Tools       []string `json:"tools,omitzero"`
	// Contact and Note are shown only to authorities.
	Contact  string `json:"contact,omitempty"`
	Note     string `json:"note,omitempty"`
	IssuedAt int64  `json:"iat"`

	// Key signed the request, and ID names it. ParseRegistration sets both.
	Key jws.Key `json:"-"`
	ID  string  `json:"-"`
}

// Sign returns the request as a compact JWS that embeds the signer's key.
func (r Registration) Sign(signer *jws.Signer) (string, error) {
	r.Key = signer.Key
	if err := r.validate(); err != nil {
		return "", err
	}
	return signer.SignCompact(jws.Header{Type: registrationType, Key: signer.Key}, r)
}

// ParseRegistration checks a request's form, and that its own key signed it.
func ParseRegistration(text string) (*Registration, error) {
	if len(text) > MaxRegistrationSize {
		return nil, denial.New(denial.InvalidRequest, denial.TooLarge, "the registration is larger than %d bytes", MaxRegistrationSize)
	}
	var r Registration
	compact, splitErr := jws.Split(text)
	header, headerErr := jws.ParseHeader(compact.Header)
	r.Key = header.Key
	if err := firstError(splitErr, headerErr, jws.Decode(compact.Payload, &r, json.RejectUnknownMembers(true)), r.validate()); err != nil {
		return nil, denial.New(denial.InvalidRequest, denial.Malformed, "the registration: %v", err)
	}
	if header.Type != registrationType {
		return nil, denial.New(denial.InvalidRequest, denial.WrongType, "the registration's typ must be %s", registrationType)
	}
	if !compact.SignedBy(r.Key, header.Algorithm) {
		return nil, denial.New(denial.InvalidRequest, denial.BadSignature, "the registration is not signed by the key that it asks to bind")
	}
	// The ID leaves out the signature, so that a retry finds the same request.
	digest := sha256.Sum256([]byte(r.Key.Thumbprint() + compact.Payload))
	r.ID = hex.EncodeToString(digest[:registrationIDSize])
	return &r, nil
}

// Subject returns the subject of the record that is asked for.
func (r *Registration) Subject() Subject { return Subject{KindClient, r.ClientID, r.Tenant} }

// Client returns the binding that is asked for.
func (r *Registration) Client() *Client {
	return &Client{Keys: []jws.Key{r.Key}, Deployments: r.Deployments, Tools: r.Tools}
}

func (r *Registration) validate() error {
	if r.Key.IsZero() {
		return errors.New("its header holds no jwk")
	}
	return firstError(tier.CheckRegistryName(r.Registry), r.Subject().Validate(), r.Client().Validate(),
		checkText("contact", r.Contact), checkText("note", r.Note))
}
