package classify_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tierbound/tierbound/clients/classify"
)

func benchmark(b *testing.B, name, text string) {
	c, content := newClassifier(b, classify.Config{}), []byte(text)
	b.Run(name, func(b *testing.B) {
		b.SetBytes(int64(len(content)))
		b.ReportAllocs()
		label(b, c, text) // the first call builds the tables
		for b.Loop() {
			if _, err := c.Classify(b.Context(), content, classify.Options{}); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func read(b *testing.B, name string) string {
	data, err := os.ReadFile(name)
	if err != nil {
		b.Fatal(err)
	}
	return string(data)
}

// BenchmarkFile scans the file that CLASSIFY_FILE names, for a profile.
func BenchmarkFile(b *testing.B) {
	benchmark(b, "whole", read(b, cmp.Or(os.Getenv("CLASSIFY_FILE"), "testdata/cases.txt")))
}

func BenchmarkMessages(b *testing.B) {
	var prompt strings.Builder
	for prompt.Len() < 100_000 {
		for _, name := range []string{"../../docs/classifier.md", "scanner.go", "fields.go", "lexicon/README.md", "tables.go"} {
			prompt.WriteString(read(b, name))
		}
	}
	benchmark(b, "1KB-result", toolResult(read(b, "lexicon/README.md")[:900]))
	benchmark(b, "100KB-prompt", chatRequest(prompt.String())[:100_000])
}

// BenchmarkHostile repeats what triggers each rule. Speed must not fall as the
// input grows.
func BenchmarkHostile(b *testing.B) {
	for name, unit := range map[string]string{
		"letters": "a", "digits": "1 ", "backslashes": `\`, "ampersands": "&a", "colons": "password:", "mailboxes": "a@",
		"brackets": `"]["`, "cells": "name,ssn\n", "rows": "</tr>", "dots": "a.", "terms": "my wife ", "cues": "token is ",
		"dates": "dob 1 ", "keys": "curl -u ghp_1a2b3c4d5e6f7g8h ", "base64": "QUJDREVGR0hJSktMTU5P-", "lines": random(base62, 64) + "\n",
		"wrapped": encode(strings.Repeat("ab ", 16)) + "\n", "armour": "PRIVATE KEY-", "streets": "1 Oak St ", "bearers": "Basic a1",
		"logins": "login as ", "listings": `{"name":1,"reviews":1,"price":1,"phone":"+44 161 496 0732"}`, "webkeys": `"kty":"d":"`, "ports": ":5432", "events": "my son lied ", "arguments": `auth("a", "abc1defg`, "holders": "value abc1defg ", "hints": `"user_id":1,"a_loan_b":2,`,
		"near-keys": "secret a k3Vq9ZxT1mWb7RyN4cLp. ", "objects": `"phone":"+44 161 496 0732",{}`, "postings": "Assets:A:", "locks": "PIN is 1 ", "notes": `{"a":1,"b":2,"c":"pain"}`,
	} {
		for _, size := range []int{1 << 17, 1 << 20} {
			benchmark(b, fmt.Sprint(name, "-", size>>10, "KB"), strings.Repeat(unit, size/len(unit)))
		}
	}
}
