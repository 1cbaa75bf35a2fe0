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
	names := map[uint64]string{}
	for line := range strings.Lines(weightsFile) {
		name, _, isRow := strings.Cut(line, "\t")
		if !isRow || name == Prior {
			continue
		}
		features := slices.Collect(Features([]byte(name)))
		key := features[len(features)-1].key()
		if other, taken := names[key]; taken || learned().weights.Get(key) == 0 {
			t.Errorf("%q has no weights, or shares its key with %q", name, other)
		}
		names[key] = name
	}
}

func FuzzJudge(f *testing.F) {
	f.Add("my doctor doubled the dose again")
	f.Add("$1\x00\xff a")
	f.Add("")
	f.Fuzz(func(t *testing.T, note string) {
		if topic, logOdds := Judge([]byte(note)); math.IsNaN(logOdds) || topic < 0 || topic >= len(Topics) {
			t.Errorf("topic %d at %v", topic, logOdds)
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
