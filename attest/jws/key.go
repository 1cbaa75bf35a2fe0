// Package jws holds the part of JOSE that Tierbound speaks: public keys as
// JWKs, and signatures in the compact serialization. The cryptography is the
// standard library's.
//
// It is stricter than the specifications allow it to be: JSON members are
// case-sensitive and may not repeat, and no critical header is understood.
package jws

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math/big"
	"slices"
)

// RSA keys are bounded above too, since anyone can send one in a proof.
const (
	minRSABits = 2048
	maxRSABits = 4096
)

const p256Size = 32

// A Key is a valid P-256, Ed25519 or RSA public key. The zero value verifies
// nothing.
type Key struct {
	public     crypto.PublicKey
	thumbprint string
}

// JWK holds the members that define a public key, in the order in which RFC
// 7638 hashes them.
type JWK struct {
	Curve string `json:"crv,omitempty"`
	E     string `json:"e,omitempty"`
	Type  string `json:"kty"`
	N     string `json:"n,omitempty"`
	X     string `json:"x,omitempty"`
	Y     string `json:"y,omitempty"`
}

// NewKey checks that public is of a supported kind.
func NewKey(public crypto.PublicKey) (Key, error) {
	jwk, err := toJWK(public)
	if err != nil {
		return Key{}, err
	}
	canonical, err := json.Marshal(&jwk)
	if err != nil {
		return Key{}, err
	}
	return Key{public, Digest(canonical)}, nil
}

// Digest returns the SHA-256 of data in base64url, as JOSE writes digests.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return Encoding.EncodeToString(sum[:])
}

func toJWK(public crypto.PublicKey) (JWK, error) {
	encode := Encoding.EncodeToString
	switch key := public.(type) {
	case *ecdsa.PublicKey:
		point, err := key.Bytes()
		if err != nil || key.Curve != elliptic.P256() {
			return JWK{}, errors.New("an EC key must be on the curve P-256")
		}
		return JWK{Type: "EC", Curve: "P-256", X: encode(point[1 : 1+p256Size]), Y: encode(point[1+p256Size:])}, nil
	case ed25519.PublicKey:
		if len(key) != ed25519.PublicKeySize {
			return JWK{}, errors.New("the Ed25519 key has the wrong length")
		}
		return JWK{Type: "OKP", Curve: "Ed25519", X: encode(key)}, nil
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return JWK{}, fmt.Errorf("an RSA key must have %d to %d bits, not %d", minRSABits, maxRSABits, bits)
		}
		return JWK{Type: "RSA", N: encode(key.N.Bytes()), E: encode(big.NewInt(int64(key.E)).Bytes())}, nil
	}
	return JWK{}, fmt.Errorf("unsupported key type %T: use P-256, Ed25519 or RSA", public)
}

func (j JWK) public() (crypto.PublicKey, error) {
	x, errX := Encoding.DecodeString(j.X)
	y, errY := Encoding.DecodeString(j.Y)
	n, errN := Encoding.DecodeString(j.N)
	e, errE := Encoding.DecodeString(j.E)
	switch {
	case errors.Join(errX, errY, errN, errE) != nil:
		return nil, errors.New("a member of the JWK is not base64url")
	case j.Type == "EC" && j.Curve == "P-256" && len(x) == p256Size:
		const uncompressed = 4
		return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{uncompressed}, x, y))
	case j.Type == "OKP" && j.Curve == "Ed25519":
		return ed25519.PublicKey(x), nil
	case j.Type == "RSA" && len(e) <= 3:
		return &rsa.PublicKey{N: new(big.Int).SetBytes(n), E: int(new(big.Int).SetBytes(e).Int64())}, nil
	}
	return nil, fmt.Errorf("the JWK (kty %.20q, crv %.20q) is not a valid P-256, Ed25519 or RSA key", j.Type, j.Curve)
}

// Public returns the key in the standard library's form.
func (k Key) Public() crypto.PublicKey { return k.public }

// Thumbprint returns the RFC 7638 thumbprint, which is also the key's ID.
func (k Key) Thumbprint() string { return k.thumbprint }

// Equal reports whether k and other are the same key.
func (k Key) Equal(other Key) bool { return k.thumbprint == other.thumbprint }

// IsZero reports whether k holds no key.
func (k Key) IsZero() bool { return k.public == nil }

// JWK returns the key's members.
func (k Key) JWK() JWK {
	jwk, _ := toJWK(k.public) // NewKey has checked it
	return jwk
}

// MarshalJSON writes the key as a JWK.
func (k Key) MarshalJSON() ([]byte, error) { return json.Marshal(k.JWK()) }

// UnmarshalJSON reads a JWK. It refuses one that holds a private key.
func (k *Key) UnmarshalJSON(data []byte) error {
	var jwk struct {
		JWK
		Private jsontext.Value `json:"d"`
	}
	if err := json.Unmarshal(data, &jwk); err != nil {
		return errors.New("the JWK is not well-formed JSON")
	}
	if jwk.Private != nil {
		return errors.New("the JWK holds a private key where a public key belongs")
	}
	public, err := jwk.public()
	if err != nil {
		return err
	}
	*k, err = NewKey(public)
	return err
}
