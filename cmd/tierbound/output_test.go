package main

import (
	"bytes"
	"encoding/json/v2"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/cobra"
	"pgregory.net/rapid"
)

func TestOutputCannotSteerATerminal(t *testing.T) {
	acts := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("a\\\"\x1b\r\n\t\x7f\u009b\u202e"), unicode.Letter)).Draw(t, "text")
		var out bytes.Buffer
		cmd := new(cobra.Command)
		cmd.SetOut(&out)

		printLine(cmd, "%s", text)
		if err := printTable(cmd, [][]string{{text, text}}); err != nil {
			t.Fatal(err)
		}
		if strings.ContainsFunc(strings.Replace(out.String(), "\n", "", 2), acts) {
			t.Fatalf("printed %q", out.String())
		}

		out.Reset()
		if err := printJSON(cmd, text); err != nil {
			t.Fatal(err)
		}
		var back string
		if err := json.Unmarshal(out.Bytes(), &back); err != nil || back != text || strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), acts) {
			t.Fatalf("printed the JSON %q: %v", out.String(), err)
		}
	})
}
