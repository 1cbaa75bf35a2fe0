package attest

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/tierbound/tierbound/attest/endpoint"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/safefile"
	"github.com/tierbound/tierbound/attest/tier"
)

// Trust is what others pin of a registry: the content of trust.json. Root is
// the root of the log's first entry, from which every later root follows, so
// the file outlasts all rotations.
type Trust struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	Root Root   `json:"root"`
}

// ReadTrust reads a trust.json.
func ReadTrust(path string) (Trust, error) {
	data, err := safefile.ReadText(path)
	if err != nil {
		return Trust{}, err
	}
	var trust Trust
	if err := firstError(jws.Unmarshal(data, &trust, json.RejectUnknownMembers(true)), trust.Validate()); err != nil {
		return Trust{}, fmt.Errorf("%s is not a registry's trust.json: %w", path, err)
	}
	return trust, nil
}

// Validate checks the form of t.
func (t *Trust) Validate() error {
	return firstError(tier.CheckRegistryName(t.Name), endpoint.CheckBaseURL(t.URL), t.Root.validate())
}

// Marshal returns t as the content of trust.json.
func (t *Trust) Marshal() ([]byte, error) {
	data, err := json.Marshal(t, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// Equal reports whether two roots have the same keys and threshold.
func (r Root) Equal(other Root) bool {
	return r.Threshold == other.Threshold && len(r.Keys) == len(other.Keys) &&
		!slices.ContainsFunc(r.Keys, func(key jws.Key) bool { return !slices.ContainsFunc(other.Keys, key.Equal) })
}
