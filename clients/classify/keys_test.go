package classify_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"slices"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/tierbound/tierbound/clients/classify"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPrivateKeysAreFoundWithoutArmourAndPublicOnesAreNot(t *testing.T) {
	c := newClassifier(t, classify.Config{})
	check := func(form, text string, want bool) {
		for _, text := range []string{text, toolResult(text)} {
			if got := slices.Contains(rulesOf(label(t, c, text)), "credentials.private-key"); got != want {
				t.Errorf("%s: found is %v, want %v", form, got, want)
			}
		}
	}
	rsaKey, ecKey := must(rsa.GenerateKey(rand.Reader, 2048)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	check("PKCS #1", encode(string(x509.MarshalPKCS1PrivateKey(rsaKey))), true)
	check("SEC 1", encode(string(must(x509.MarshalECPrivateKey(ecKey)))), true)
	for _, key := range []crypto.Signer{rsaKey, ecKey, ed25519.NewKeyFromSeed([]byte(random(base62, ed25519.SeedSize)))} {
		check("PKCS #8", "<data>"+encode(string(must(x509.MarshalPKCS8PrivateKey(key))))+"</data>", true)
		check("private JWK", string(must(jose.JSONWebKey{Key: key}.MarshalJSON())), true)
		check("public JWK", string(must(jose.JSONWebKey{Key: key.Public()}.MarshalJSON())), false)
		check("public key", encode(string(must(x509.MarshalPKIXPublicKey(key.Public())))), false)
		check("certificate", encode(string(must(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)))), false)
	}
}
