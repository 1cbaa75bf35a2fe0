package notes

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestFeaturesAreStemsAndTheirPairs(t *testing.T) {
	var got []string
	for f := range Features([]byte("DIAGNOSED, at $45")) {
		got = append(got, f.String())
	}
	if want := []string{"diagno", "at", "diagno at", "$00", "at $00"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachRowOfWeightsHasItsOwnKey(t *testing.T) {
	const otherLines = 2 // the heading and the prior
	if got, want := len(learned().weights), strings.Count(weightsFile, "\n")-otherLines; got != want {
		t.Errorf("%d keys for %d rows", got, want)
	}
}

func FuzzJudge(f *testing.F) {
	f.Add("my doctor doubled the dose again")
	f.Add("$1\x00\xff a")
	f.Fuzz(func(t *testing.T, note string) {
		topic, odds := Judge([]byte(note))
		if math.IsNaN(odds) || odds < 0 || odds > 0 && !slices.Contains(Topics[:], topic) {
			t.Errorf("topic %q at odds %v", topic, odds)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		if _, err := parse(weightsFile); err != nil {
			b.Fatal(err)
		}
	}
}
