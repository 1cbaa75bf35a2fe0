package classify_test

import (
	"strings"
	"testing"

	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/classify"
)

func TestANoteIsFoundWhereItStands(t *testing.T) {
	const note = "She said she needs space and has been staying at her sister's since Sunday."
	content := `{"id":7,"note":"` + note + `","starred":false}`
	got := label(t, newClassifier(t, classify.Config{}), content)
	if len(got.Findings) != 1 || got.Findings[0].Rule != "relationships.narrative" || content[got.Findings[0].Start:got.Findings[0].End] != note {
		t.Errorf("found %+v", got.Findings)
	}
}

func TestTheRulesReadWhatTheModelHasNoTurnsLeftFor(t *testing.T) {
	c := newClassifier(t, classify.Config{})
	rows := "[" + strings.Repeat(`{"state":"open","title":"Kill the worker when the plan fails to merge","comments":3},`, 100)
	if got := label(t, c, rows+"{}]"); got.Label.Level > tier.Internal {
		t.Fatalf("%v fired on harmless rows", rulesOf(got))
	}
	if got := label(t, c, rows+`{"title":"My cancer surgery is on Friday."}]`); !got.Label.Categories.Has(tier.Health) {
		t.Errorf("only %v fired", rulesOf(got))
	}
}
