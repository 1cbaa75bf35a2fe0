package classify_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/attest/yamlfile"
	"github.com/tierbound/tierbound/clients/classify"
)

func parseConfig(text string) (*classify.Classifier, error) {
	var config classify.Config
	if err := yamlfile.Decode([]byte(text), ".", nil, &config); err != nil {
		return nil, err
	}
	return classify.New(config)
}

func TestOperatorsRules(t *testing.T) {
	c, err := parseConfig(`
internal_domains: ["*.Corp.Acme.com"]
ticket_prefixes: [OPS]
rules:
  - {id: code-names, words: [Bluebird, Night Heron, Überflug, 青鳥, "X++"], category: Strategic}
  - {id: staff, patterns: ['\bEMP-\d{6}\b']}
  - {id: vault, words: [crown jewels], level: secret}
`)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]struct {
		rule  string
		level tier.Level
	}{
		"see WIKI.corp.acme.COM/x":      {"internal.domain", tier.Internal},
		"mail rosa@corp.acme.com":       {"internal.domain", tier.Internal},
		"fixed in OPS-1234.":            {"internal.ticket", tier.Internal},
		"about BLUEBIRD.":               {"custom.code-names", tier.Confidential},
		`"the night\nheron"`:            {"custom.code-names", tier.Confidential},
		"zum überflug":                  {"custom.code-names", tier.Confidential},
		"关于青鳥的计划":                       {"custom.code-names", tier.Confidential},
		"in x++ now":                    {"custom.code-names", tier.Confidential},
		encode("badge EMP-004211 lost"): {"custom.staff", tier.Internal},
		"the Crown Jewels":              {"custom.vault", tier.Secret},
	} {
		if got := label(t, c, text); !slices.Equal(rulesOf(got), []string{want.rule}) || got.Label.Level != want.level {
			t.Errorf("%q: got %+v", text, got)
		}
	}
	if got := label(t, c, "bluebirds at night, a heron, notcorp.acme.com, ops team, EMP-12"); got.Label.Level != tier.Public {
		t.Errorf("near misses: %v fired", rulesOf(got))
	}
	if got := label(t, newClassifier(t, classify.Config{}), "Bluebird"); got.Label.Level != tier.Public {
		t.Error("one classifier's words reached another")
	}
	if err := c.CheckRules([]string{"custom.staff"}); err != nil {
		t.Error(err)
	}
}

func TestOperatorsWordsOfAnyLengthAreFoundAnywhere(t *testing.T) {
	for _, size := range []int{1, 8, 9, 55, 56, 57, 200} {
		word := strings.Repeat("q", size)
		phrase := "blue " + word + " night " + word
		c := newClassifier(t, classify.Config{Rules: []classify.CustomRule{{ID: "names", Words: []string{phrase}}}})
		for n := classify.WindowSize - len(phrase) - 1; n <= classify.WindowSize; n++ {
			if got := label(t, c, strings.Repeat(" ", n)+phrase+" flies"); len(got.Findings) != 1 || got.Findings[0].Start != n {
				t.Fatalf("words of %d bytes after %d: got %+v", size, n, got)
			}
		}
	}
}

func TestBadConfig(t *testing.T) {
	for text, want := range map[string]string{
		`internal_domains: ["https://acme.com"]`:                 "not a domain name",
		`ticket_prefixes: ["a b"]`:                               "not a prefix",
		`rules: [{id: "A B", words: [x]}]`:                       "an id needs",
		`rules: [{id: a}]`:                                       "words or patterns",
		`rules: [{id: a, words: ["--"]}]`:                        "no letter or digit",
		`rules: [{id: a, patterns: ["("]}]`:                      "missing closing )",
		`rules: [{id: a, patterns: ["x*"]}]`:                     "matches empty text",
		`rules: [{id: a, words: [x], category: "a b"}]`:          "category",
		`rules: [{id: a, words: [x]}, {id: a, words: [y]}]`:      "another rule",
		`analyzer: {url: "http://dlp.example/analyze"}`:          "url",
		`analyzer: {url: "https://dlp.example", min_score: 50}`:  "min_score",
		`analyzer: {url: "https://dlp.example", timeout: "-1s"}`: "timeout",
	} {
		if _, err := parseConfig(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", text, want, err)
		}
	}
}
