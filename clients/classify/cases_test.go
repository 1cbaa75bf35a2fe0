package classify_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/classify"
)

const harmless = "harmless"

type labelledCase struct{ category, text string }

func loadCases(t testing.TB) []labelledCase { return readCases(t, "testdata/cases.txt") }

func readCases(t testing.TB, file string) (cases []labelledCase) {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var category string
	for line := range strings.Lines(string(data)) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[' && !strings.ContainsAny(line, ` "`):
			category = strings.Trim(line, "[]")
		default:
			cases = append(cases, labelledCase{category, strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(line)})
		}
	}
	return cases
}

func newClassifier(t testing.TB, config classify.Config) *classify.Classifier {
	t.Helper()
	c, err := classify.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func label(t testing.TB, c *classify.Classifier, text string, disabled ...string) classify.Result {
	t.Helper()
	result, err := c.Classify(t.Context(), []byte(text), classify.Options{Disabled: disabled})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func rulesOf(result classify.Result) (rules []string) {
	for _, f := range result.Findings {
		rules = append(rules, f.Rule)
	}
	return rules
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

func toolResult(text string) string {
	return `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":` + quote(text) + `}]}}`
}

func chatRequest(text string) string {
	return `{"model":"m","max_tokens":1024,"messages":[{"role":"user","content":` + quote(text) + `}]}`
}

// wrappings are the ways in which a text reaches the classifier.
var wrappings = map[string]func(string) string{
	"plain":          func(text string) string { return text },
	"windows file":   func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n" },
	"old line ends":  func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
	"tool result":    toolResult,
	"nested strings": func(text string) string { return chatRequest(toolResult(text)) },
	"base64": func(text string) string {
		return `{"blob":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"}`
	},
}

func TestCases(t *testing.T) {
	c := newClassifier(t, classify.Config{})
	for name, wrap := range wrappings {
		t.Run(name, func(t *testing.T) {
			for _, want := range loadCases(t) {
				got := label(t, c, wrap(want.text))
				switch {
				case got.Opaque:
					t.Errorf("%q is opaque", want.text)
				case want.category == harmless && got.Label.Level > tier.Internal:
					t.Errorf("%q is harmless, but %v fired", want.text, rulesOf(got))
				case want.category == harmless:
				case !got.Label.Categories.Has(want.category) || got.Label.Level < tier.Confidential:
					t.Errorf("%q is %s, but only %v fired", want.text, want.category, rulesOf(got))
				case (want.category == tier.Credentials) != (got.Label.Level == tier.Secret):
					t.Errorf("%q is %s, but its level is %s", want.text, want.category, got.Label.Level)
				}
			}
		})
	}
}

const essay = "This essay surveys the history of the privacy of records. According to researchers, people often " +
	"underestimate what such records reveal, and most studies typically find that patients and customers may suffer.\n"

func TestAnEssayLowersNoIdentifierSecretOrRecord(t *testing.T) {
	c := newClassifier(t, classify.Config{})
	around := strings.Repeat(essay, 30)
	for _, want := range loadCases(t) {
		for _, f := range label(t, c, want.text).Findings {
			if strings.HasSuffix(f.Rule, ".narrative") || f.Level < tier.Confidential {
				continue
			}
			if got := label(t, c, around+want.text+"\n"+around); !got.Label.Categories.Has(f.Category) {
				t.Errorf("an essay hid %s in %q", f.Rule, want.text)
			}
		}
	}
	for _, record := range []string{
		"Chief complaint: cough. HPI: 61-year-old male presents with fever.", "Classification: Confidential",
		`{"_meta":{"com.kimono/sensitivity":{"level":"confidential","categories":["legal"]}}}`,
	} {
		if got := label(t, c, around+record+"\n"+around); got.Label.Level != tier.Confidential {
			t.Errorf("an essay lowered %q to %s", record, got.Label.Level)
		}
	}
}
