package classify_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/classify"
)

// TestHeldOut prints the published figures with -v. It names no case, so that
// nobody tunes to one. Its bounds guard against a slide; they are not targets.
func TestHeldOut(t *testing.T) {
	const sensitive = "all sensitive"
	c := newClassifier(t, classify.Config{})
	for file, bounds := range map[string]struct{ caught, wrong float64 }{"heldout.txt": {90, 4}, "heldout-values.txt": {72, 7}} {
		t.Run(file, func(t *testing.T) {
			cases, flagged := map[string]float64{}, map[string]float64{}
			for _, want := range readCases(t, "testdata/"+file) {
				groups := []string{want.category}
				if want.category != harmless {
					groups = append(groups, sensitive)
				}
				withheld := label(t, c, want.text).Label.Level >= tier.Confidential
				for _, group := range groups {
					if cases[group]++; withheld {
						flagged[group]++
					}
				}
			}
			percent := func(group string) float64 { return 100 * flagged[group] / cases[group] }
			for _, group := range slices.Sorted(maps.Keys(cases)) {
				t.Logf("%-14s %5.1f%% of %.0f", group, percent(group), cases[group])
			}
			if percent(sensitive) < bounds.caught || percent(harmless) > bounds.wrong {
				t.Errorf("want at least %v%% of the sensitive and at most %v%% of the harmless", bounds.caught, bounds.wrong)
			}
		})
	}
}
