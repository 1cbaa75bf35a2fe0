package recordfile

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/jws"
)

// A Field is one fact of a record, before and after. An absent value is empty.
type Field struct {
	Name string         `json:"name"`
	Old  jsontext.Value `json:"old,omitzero"`
	New  jsontext.Value `json:"new,omitzero"`
}

// canonical returns a copy of a record without the registry's own name before
// IDs, and with its sets sorted, so that equal meanings compare equal.
func canonical(original *attest.Record, registry string) *attest.Record {
	record := *original
	local := func(id string) string { return strings.TrimPrefix(id, registry+"/") }
	switch {
	case record.Client != nil:
		client := *record.Client
		client.Deployments = nil
		for _, id := range record.Client.Deployments {
			client.Deployments = append(client.Deployments, local(id))
		}
		client.Keys, client.Deployments, client.Tools = sortedKeys(client.Keys), sortedSet(client.Deployments), sortedSet(client.Tools)
		record.Client = &client
	case record.Authority != nil:
		authority := *record.Authority
		authority.Keys, authority.Prefixes, authority.Kinds = sortedKeys(authority.Keys), sortedSet(authority.Prefixes), sortedSet(authority.Kinds)
		record.ID, record.Authority = local(record.ID), &authority
	case record.Deployment != nil, record.Toolset != nil:
		record.ID = local(record.ID)
	}
	return &record
}

// sortedSet keeps nil apart from empty, which for tools mean all and none.
func sortedSet[T cmp.Ordered](list []T) []T {
	list = slices.Clone(list)
	slices.Sort(list)
	return slices.Compact(list)
}

func sortedKeys(keys []jws.Key) []jws.Key {
	return slices.SortedFunc(slices.Values(keys), func(a, b jws.Key) int { return cmp.Compare(a.Thumbprint(), b.Thumbprint()) })
}

func differences(old, next *attest.Record) ([]Field, error) {
	before, beforeErr := Facts(old)
	after, afterErr := Facts(next)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	var fields []Field
	for _, name := range sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))) {
		if !bytes.Equal(before[name], after[name]) {
			fields = append(fields, Field{name, before[name], after[name]})
		}
	}
	return fields, nil
}

var forPeople = json.JoinOptions(
	json.Deterministic(true),
	json.WithMarshalers(json.MarshalFunc(func(key jws.Key) ([]byte, error) { return json.Marshal(key.Thumbprint()) })),
)

// Facts returns what a record says of its subject, as JSON values by name.
// Keys appear as their thumbprints.
func Facts(record *attest.Record) (map[string]jsontext.Value, error) {
	body := cmp.Or(present(record.Root), present(record.Authority), present(record.ServiceKey), present(record.Peer), present(record.Deployment),
		present(record.Client), present(record.Toolset), present(record.Override), present(record.Revocation))
	data, err := json.Marshal(body, forPeople)
	if err != nil {
		return nil, err
	}
	var facts map[string]jsontext.Value
	if err := json.Unmarshal(data, &facts); err != nil || facts == nil || record.ExpiresAt == 0 {
		return facts, err
	}
	life := time.Duration(record.ExpiresAt-record.IssuedAt) * time.Second
	facts["valid_for"], err = json.Marshal(strings.Replace(life.String(), "h0m0s", "h", 1))
	return facts, err
}

func present[T any](body *T) any {
	if body == nil {
		return nil
	}
	return body
}
