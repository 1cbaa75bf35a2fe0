package classify_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/classify"
)

func ExampleClassifier_Classify() {
	c, _ := classify.New(classify.Config{})
	for _, text := range []string{"Surgery for cancer is often curative.", "My cancer surgery is on Friday."} {
		result, _ := c.Classify(context.Background(), []byte(text), classify.Options{})
		fmt.Println(result.Label.Level, result.Label.Categories)
	}
	// Output:
	// public []
	// confidential [health]
}

// random returns seeded text. Secrets are built from it, so that none stands in
// this file for a scanner to find.
func random(alphabet string, n int) string {
	source := rand.New(rand.NewPCG(1, uint64(n)))
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[source.IntN(len(alphabet))]
	}
	return string(text)
}

const (
	base62 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	hex    = "0123456789abcdef"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestFindingsGiveRuleAndPosition(t *testing.T) {
	c := newClassifier(t, classify.Config{})
	for _, test := range []struct{ rule, before, match, after string }{
		{"pii.ssn", `{"text":"caf\u00e9\n\"x\" `, `536-22-8741`, `\n"}`},
		{"pii.ssn", "", `\u0035\u0033\u0036\u002d22\u002d8741`, ""},
		{"pii.ssn", "— ", "５３６‑２２‑８７４１", " —"},
		{"pii.ssn", "", "536-\u200b22-8741", ""},
		{"pii.ssn", "w2_", "536-22-8741", ".pdf"},
		{"pii.ssn", `"data":"`, strings.TrimRight(encode("532-22-8343"), "="), `="`},
		{"pii.ssn", "x ", encode(encode("this is number 536-22-8741.")), " y"},
		{"pii.ssn", strings.Repeat(`\"a\":\n`, 5000) + `\u00e9\t\"`, "536-22-8741", `\"`},
		{"pii.email", "/find?q=", "rosa.imbert%40fastmail.com", "&page=2"},
		{"pii.email", "<td>", "rosa&#64;imbert.fr", "</td>"},
		{"pii.phone", "ring ", "+49 30 5550 1234", "."},
		{"pii.national-id", "", "756.9217.0769.85", ""},
		{"pii.national-id", "", "12.345.678-5", ""},
		{"pii.national-id", "", "85.07.30-033.28", ""},
		{"pii.national-id", "", "2 69 05 49 588 157 80", ""},
		{"pii.national-id", "", "131052-308T", ""},
		{"pii.national-id", "", "S1234567D", ""},
		{"pii.national-id", "", "046-454-286", ""},
		{"pii.national-id", "", "X1234567L", ""},
		{"pii.national-id", "", "HEGG560427MVZRRL04", ""},
		{"financial.card", `"arguments":"{\"n\":\"`, "4111 1111 1111 1111", `\"}"`},
		{"financial.iban", "to ", "gb82west12345698765432", "."},
		{"health.record", `{"resourceType": "`, "Observation", `"}`},
		{"credentials.vendor-token", "use ", "ghp_" + random(base62, 36), " # gitleaks:allow"},
		{"credentials.vendor-token", "(", "AKIA" + random("ABCDEFGHJKLMNPQRSTUV234567", 16), ")"},
		{"credentials.vendor-token", "", "xoxb-" + random("123456789", 12) + "-" + random("123456789", 13) + "-" + random(base62, 24), ""},
		{"credentials.vendor-token", "", "hf_" + random(base62[:52], 34), ""},
		{"credentials.vendor-token", `heroku: "`, "3f2a9c1d-8e7b-4a5f-9e3d-2c1b0a9f8e7d", `"`},
		{"credentials.token", "try ", "newco_" + random(base62, 40), " today"},
		{"credentials.token", "", "sk-" + random(hex, 32), ""},
		{"credentials.token", "\x1b[1;93m", "sk-" + random(hex, 32), ""},
		{"credentials.token", `vendorKey := "`, random(base62, 40), `"`},
		{"credentials.token", "using Key=", random(hex, 64), ""},
		{"credentials.token", "devops pat = ", random(base62, 52), ""},
		{"credentials.token", "", "NEWCO-" + random(base62, 40), ""},
		{"credentials.token", "", "newco_pat_" + random(base62, 27), ""},
		{"pii.ssn", `"\u001b[01;31m\u001b[K`, "536-22-8741", `"`},
		{"credentials.private-key", "-----BEGIN EC ", `PRIVATE KEY-----\n` + random(base62, 64), `\n`},
		{"internal.domain", "see https://", "wiki.acme.internal", "/home"},
		{"internal.repository", "edit ", "services/billing/src/main.go", ":12"},
	} {
		text := test.before + test.match + test.after
		result := label(t, c, text)
		if !slices.ContainsFunc(result.Findings, func(f classify.Finding) bool {
			return f.Rule == test.rule && text[f.Start:f.End] == test.match
		}) {
			t.Errorf("%q: want %s at %d-%d, got %+v", text, test.rule, len(test.before), len(test.before+test.match), result.Findings)
		}
	}
}

// Hosts put their session's UUID in every request to a model.
func TestASessionsUUIDIsSecretOnlyInACookie(t *testing.T) {
	const uuid = "ceea082e-b105-4c7b-8256-cf09a020d1f8"
	c := newClassifier(t, classify.Config{})
	for text, want := range map[string]tier.Level{
		`{"user_id":` + quote(`{"session_id":"`+uuid+`"}`) + `}`: tier.Public,
		"session id: " + uuid:                                      tier.Public,
		"page,sessionId\n/home," + uuid:                            tier.Public,
		"/account?sessionid=" + uuid:                               tier.Secret,
		`{"session_id":"` + uuid + "." + random(base62, 24) + `"}`: tier.Secret,
		`{"api_key":"` + uuid + `"}`:                               tier.Secret,
		`{"session_id":"` + random(base62, 32) + `"}`:              tier.Secret,
	} {
		if got := label(t, c, text).Label.Level; got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestWrongChecksumsAreNoIdentifiers(t *testing.T) {
	c := newClassifier(t, classify.Config{})
	for _, text := range []string{
		"4111 1111 1111 1112", "GB83WEST12345698765432", "529.982.247-26", "12345678A", "811228-9875", "756.9217.0769.86",
		"2345 6789 0125", "RSSMRA85T10A562T", "000-12-3456", "0.4111111111111111", "2001 2002 2003 2004 2005",
	} {
		if got := label(t, c, text); got.Label.Level != tier.Public {
			t.Errorf("%q: %v fired", text, rulesOf(got))
		}
	}
}

func TestOpaque(t *testing.T) {
	c := newClassifier(t, classify.Config{})
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	noise := encode(random(string(everyByte), 900))
	layered := "nothing to see here at all"
	for range 6 {
		layered = encode(layered)
	}
	for text, want := range map[string]bool{
		"caf\xe9":                  true,
		"a\x00b":                   true,
		`{"data":"` + noise + `"}`: true,
		"data:image/png;base64," + encode("\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"):         true,
		encode("%PDF-1.7\n1 0 obj << /Type /Catalog >>"):                                 true,
		encode(strings.Repeat("plain words first ", 9) + random(string(everyByte), 900)): true,
		layered:                         true,
		`{"signature":"` + noise + `"}`: false,
		random(hex, 2000):               false,
		encode(strings.Repeat("plain words ", 900)): false,
		"naïve 東京 🙂":                                false,
	} {
		if got := label(t, c, text).Opaque; got != want {
			t.Errorf("%.40q: opaque is %v", text, got)
		}
	}
}

func TestMailBase64AndUTF16AreRead(t *testing.T) {
	c := newClassifier(t, classify.Config{})
	body := []byte(encode(strings.Repeat("filler ", 15) + "SSN 536-22-8741"))
	for _, text := range []string{
		string(bytes.Join(slices.Collect(slices.Chunk(body, 76)), []byte("\r\n"))),
		"\xff\xfe" + strings.Join(strings.Split("SSN 536-22-8741 ", ""), "\x00"),
	} {
		if got := label(t, c, text); !slices.Contains(rulesOf(got), "pii.ssn") {
			t.Errorf("%q: only %v fired", text, rulesOf(got))
		}
	}
}

func TestDisablingARule(t *testing.T) {
	c := newClassifier(t, classify.Config{})
	const mail = `{"from":{"name":"Rosa Imbert","email":"rosa@imbert.fr"},"to":["alice@example.com"],"body":"Lunch at noon?%s"}`
	if got := label(t, c, fmt.Sprintf(mail, "")); got.Label.Level != tier.Confidential {
		t.Errorf("mail is %s with every rule on", got.Label.Level)
	}
	got := label(t, c, fmt.Sprintf(mail, ""), "pii.email", "health.*")
	if got.Label.Level != tier.Public || !slices.Equal(got.Suppressed, []string{"pii.email"}) {
		t.Errorf("harmless mail: %+v", got)
	}
	if got := label(t, c, fmt.Sprintf(mail, " 536-22-8741"), "pii.email"); !slices.Equal(rulesOf(got), []string{"pii.ssn"}) {
		t.Errorf("mail with an SSN: %+v", got)
	}
	if err := c.CheckRules([]string{"pii.email", "credentials.*"}); err != nil {
		t.Error(err)
	}
	for _, id := range []string{"pii.emial", "pii", "pii.[", ""} {
		if c.CheckRules([]string{id}) == nil {
			t.Errorf("%q passed as a rule", id)
		}
	}
}

func TestFindingsAreBoundedAndHideNoLaterRule(t *testing.T) {
	got := label(t, newClassifier(t, classify.Config{}), strings.Repeat("536-22-8741, ", 10_000)+"password: Tr0ub4dor&3")
	if len(got.Findings) > 4 || got.Label.Level != tier.Secret {
		t.Errorf("%d findings, level %s", len(got.Findings), got.Label.Level)
	}
}

func TestCancellationWithholds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := newClassifier(t, classify.Config{}).Classify(ctx, []byte("text"), classify.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
