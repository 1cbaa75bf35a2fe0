package classify_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/tierbound/tierbound/clients/classify"
)

func TestAnIdentifierIsFoundAmongAnyCases(t *testing.T) {
	c, cases := newClassifier(t, classify.Config{}), loadCases(t)
	cases = slices.DeleteFunc(cases, func(c labelledCase) bool { return c.category != harmless })
	filler := rapid.Custom(func(t *rapid.T) string {
		text := rapid.SampledFrom(cases).Draw(t, "case").text
		return text[:rapid.IntRange(0, len(text)).Draw(t, "cut")]
	})
	rapid.Check(t, func(rt *rapid.T) {
		var escaped strings.Builder
		for _, r := range "536-22-8741" {
			depth := rapid.IntRange(0, 2).Draw(rt, "depth")
			if depth == 0 {
				escaped.WriteRune(r)
			} else {
				fmt.Fprintf(&escaped, "%su%04x", strings.Repeat(`\`, depth), r)
			}
		}
		before := filler.Draw(rt, "before") + " "
		got := label(t, c, before+escaped.String()+" "+filler.Draw(rt, "after"))
		// After a label such as "SSN", a finding takes in any further groups of digits.
		if !slices.ContainsFunc(got.Findings, func(f classify.Finding) bool {
			return f.Rule == "pii.ssn" && f.Start <= len(before) && f.End >= len(before)+escaped.Len()
		}) {
			rt.Fatalf("got %+v", got.Findings)
		}
	})
}

// The scanner reads in blocks and windows, and must not care where they are cut.
func TestAlignmentChangesNothing(t *testing.T) {
	c := newClassifier(t, classify.Config{})
	check := func(text string, from, to int) {
		first := label(t, c, strings.Repeat("\n", from)+text).Label
		for n := from + 1; n <= to; n++ {
			if got := label(t, c, strings.Repeat("\n", n)+text).Label; !reflect.DeepEqual(got, first) {
				t.Errorf("%q after %d bytes: %v, not %v", text, n, got, first)
				return
			}
		}
	}
	for i, want := range loadCases(t) {
		for _, text := range []string{want.text, encode(want.text)} {
			check(text, 0, 64)
			if i%4 == 0 {
				check(text, classify.WindowSize-len(text)-1, classify.WindowSize)
			}
		}
	}
}

func TestConcurrentCallsShareNoState(t *testing.T) {
	c, cases := newClassifier(t, classify.Config{}), loadCases(t)
	var want []classify.Result
	for _, each := range cases {
		want = append(want, label(t, newClassifier(t, classify.Config{}), each.text))
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i, each := range slices.Backward(cases) {
				if got, err := c.Classify(t.Context(), []byte(each.text), classify.Options{}); err != nil || !reflect.DeepEqual(got, want[i]) {
					t.Errorf("%q: got %+v, %v", each.text, got, err)
				}
			}
		})
	}
	group.Wait()
}

func checkFindings(t testing.TB, c *classify.Classifier, text string) {
	for _, f := range label(t, c, text).Findings {
		if f.Start < 0 || f.Start > f.End || f.End > len(text) {
			t.Fatalf("%q: a finding outside the content: %+v", text, f)
		}
	}
}

func TestEveryPieceOfEveryCaseIsSafe(t *testing.T) {
	c := newClassifier(t, classify.Config{InternalDomains: []string{"acme.net"}})
	for _, each := range loadCases(t) {
		for i := range len(each.text) {
			checkFindings(t, c, each.text[:i])
			checkFindings(t, c, each.text[i:])
		}
	}
}

func FuzzClassify(f *testing.F) {
	for i, each := range loadCases(f) {
		if i%8 == 0 {
			f.Add(each.text)
		}
	}
	c := newClassifier(f, classify.Config{InternalDomains: []string{"acme.net"}, TicketPrefixes: []string{"OPS"}})
	f.Fuzz(func(t *testing.T, text string) { checkFindings(t, c, text) })
}
