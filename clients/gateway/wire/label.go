package wire

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"strings"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/tier"
)

// Members of _meta that hold other parties' labels.
const (
	annotationsKey = "io.modelcontextprotocol/trust-annotations"
	ifcKey         = "ifc" // GitHub's MCP server
)

// DetailsKey is the member of a tool result's _meta, or of an error's data,
// that holds [denial.Details].
const DetailsKey = "error_details"

var (
	errUnreadableLabel = errors.New("a label cannot be read")
	anyCase            = json.MatchCaseInsensitiveNames(true)
)

func labelReader(key string) func(raw []byte) (tier.Label, error) {
	switch {
	case strings.EqualFold(key, tier.LabelKey):
		return readLabel
	case strings.EqualFold(key, annotationsKey):
		return readAnnotations
	case strings.EqualFold(key, ifcKey):
		return readIFC
	}
	return nil
}

// readLabel refuses an unknown member, which may be a constraint misspelt.
func readLabel(raw []byte) (tier.Label, error) {
	const unset = -1
	label := tier.Label{Level: unset}
	var into any = &label
	if raw[0] == '"' {
		into = &label.Level
	}
	if json.Unmarshal(raw, into, anyCase, json.RejectUnknownMembers(true)) != nil || label.Level == unset || hasNullLevel(raw) {
		return tier.Label{}, errUnreadableLabel
	}
	return label, nil
}

// LabelOf reads a label from whatever Go value stands for it in a _meta.
func LabelOf(value any) (tier.Label, error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return tier.Label{}, errUnreadableLabel
	}
	return readLabel(raw)
}

// hasNullLevel catches what would be read as the zero level, which is public.
func hasNullLevel(raw []byte) bool {
	var label struct{ Level *string }
	return raw[0] != '"' && bytes.Contains(raw, []byte("null")) && (json.Unmarshal(raw, &label, anyCase) != nil || label.Level == nil)
}

func readAnnotations(raw []byte) (tier.Label, error) {
	var annotations struct{ Sensitive bool }
	if json.Unmarshal(raw, &annotations, anyCase) != nil {
		return tier.Label{}, errUnreadableLabel
	}
	return confidentialIf(annotations.Sensitive), nil
}

// readIFC takes "public" or "private", or a list of those who may read.
func readIFC(raw []byte) (tier.Label, error) {
	var ifc struct{ Confidentiality any }
	if json.Unmarshal(raw, &ifc, anyCase) != nil {
		return tier.Label{}, errUnreadableLabel
	}
	readers := ifc.Confidentiality
	if list, ok := readers.([]any); ok && len(list) == 1 {
		readers = list[0]
	}
	word, _ := readers.(string)
	return confidentialIf(ifc.Confidentiality != nil && !strings.EqualFold(word, "public")), nil
}

func confidentialIf(sensitive bool) tier.Label {
	if sensitive {
		return tier.Label{Level: tier.Confidential}
	}
	return tier.Label{}
}

// IsPublic reports whether a label says nothing more than public.
func IsPublic(label tier.Label) bool { return label.Level == tier.Public && isBare(label) }

func isBare(label tier.Label) bool {
	return len(label.Categories) == 0 && label.AllowedRegions == nil && len(label.ComplianceContext) == 0
}

// AppendLabel writes a label after dst.
func AppendLabel(dst []byte, label tier.Label) []byte {
	if isBare(label) {
		return append(AppendText(append(dst, `{"level":`...), label.Level.String()), '}')
	}
	text, _ := json.Marshal(label) // it holds only names
	return append(dst, text...)
}

// WithLabel returns a result or params with the label in its _meta.
func WithLabel(body Object, label tier.Label) (Object, error) {
	meta, err := body.Object("_meta")
	if err != nil {
		return nil, err
	}
	return body.With("_meta", meta.With(tier.LabelKey, AppendLabel(nil, label)).Append(nil)), nil
}

// Mismatch returns the details of a trust tier mismatch in a tool result or an
// error response, or nil.
func Mismatch(raw []byte) *denial.Details {
	if !bytes.Contains(raw, []byte(denial.TierMismatch)) {
		return nil
	}
	m, err := Parse(raw)
	if err != nil {
		return nil
	}
	holder, _ := m.Error.Object("data")
	if string(m.Result.Get("isError")) == "true" {
		holder, _ = m.Result.Object("_meta")
	}
	var details denial.Details
	if json.Unmarshal(holder.Get(DetailsKey), &details) != nil || details.Error != denial.TierMismatch {
		return nil
	}
	return &details
}
