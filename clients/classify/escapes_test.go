package classify

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPlainEscapesAreUndoneAtAnySpacing(t *testing.T) {
	plain := strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`, `\/`, "/")
	piece := rapid.StringMatching(`([a-z"]{0,3}|[a-z ]{14,70})\\[nt"/]`)
	rapid.Check(t, func(t *rapid.T) {
		before := strings.Join(rapid.SliceOfN(piece, 0, 60).Draw(t, "before"), "")
		after := rapid.SampledFrom([]string{"", `\`, `\\n`, `\u0041` + strings.Repeat(`\n`, 50)}).Draw(t, "after")
		got, taken := appendUnescaped(make([]byte, 0, 1<<13), []byte(before+after))
		if string(got) != plain.Replace(before) || taken != len(before) {
			t.Fatalf("took %d bytes and made %q", taken, got)
		}
	})
}
