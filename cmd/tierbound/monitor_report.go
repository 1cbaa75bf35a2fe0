package main

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/follow"
)

// A monitorEvent is one line of a monitor's JSON output.
type monitorEvent struct {
	// Event is record, verified, stale, fresh or fork.
	Event      string         `json:"event"`
	Log        string         `json:"log"`
	Index      *int64         `json:"log_index,omitzero"`
	Summary    string         `json:"summary,omitempty"`
	Signers    []string       `json:"signers,omitempty"`
	Record     *attest.Record `json:"record,omitzero"`
	Size       int64          `json:"size,omitzero"`
	Checkpoint string         `json:"checkpoint,omitempty"`
	Evidence   string         `json:"evidence,omitempty"`
}

func (m *monitor) emit(event monitorEvent, format string, args ...any) error {
	line := fmt.Sprintf(format, args...)
	if *m.asJSON {
		data, err := json.Marshal(event, json.Deterministic(true))
		if err != nil {
			return err
		}
		line = string(data)
	}
	_, err := fmt.Fprintln(m.cmd.OutOrStdout(), oneLine(line))
	return err
}

func (m *monitor) reportEntries(ctx context.Context, log *ledger.Log, replica *follow.Replica) error {
	// A peer that is pinned anew is another log, and its first entry shows that.
	first, err := log.Tree.ReadHashes([]int64{0})
	if err != nil {
		return err
	}
	cursor := fmt.Sprint(log.Name(), " ", first[0])
	for m.reported[cursor] < log.Size() {
		from := m.reported[cursor]
		entries, err := replica.Entries(ctx, from, min(log.Size(), from+ledger.TileWidth))
		if err != nil {
			return err
		}
		for i, entry := range entries {
			if err := m.reportEntry(log, from+int64(i), entry); err != nil {
				return err
			}
		}
		m.reported[cursor] += int64(len(entries))
	}
	return nil
}

func (m *monitor) reportEntry(log *ledger.Log, index int64, entry []byte) error {
	statement, err := attest.ParseStatement(entry)
	if err != nil {
		return err
	}
	for _, record := range statement.Records {
		if !m.filter.includes(record) {
			continue
		}
		event := monitorEvent{Event: "record", Log: log.Name(), Index: &index, Summary: effectOf(record), Record: record}
		for _, signature := range statement.Signatures {
			event.Signers = append(event.Signers, signature.KeyID)
		}
		if err := m.emit(event, "%s #%d %s: %s (signed by %s)", log.Name(), index, timestamp(record.IssuedAt), event.Summary, nameSigners(log.View, event.Signers)); err != nil {
			return err
		}
	}
	return nil
}

// nameSigners names the keys that still belong to an authority, and shortens the rest.
func nameSigners(view *ledger.View, thumbprints []string) string {
	names := make([]string, len(thumbprints))
	for i, thumbprint := range thumbprints {
		if names[i] = fmt.Sprintf("key %.8s", thumbprint); view.Authority(thumbprint) != nil {
			names[i] += " of " + view.Authority(thumbprint).ID
		}
	}
	return strings.Join(names, ", ")
}

// A subjectFilter picks the records to report. An empty one picks all.
type subjectFilter []attest.Subject

func newSubjectFilter(patterns []string) (filter subjectFilter) {
	for _, pattern := range patterns {
		// A client's ID may be a URL, so a colon need not follow a kind.
		name, id, hasID := strings.Cut(pattern, ":")
		kind, err := attest.ParseKind(name)
		if err != nil {
			id = pattern
		} else if !hasID {
			id = "*"
		}
		filter = append(filter, attest.Subject{Kind: kind, ID: id})
	}
	return filter
}

// includes picks whatever the root signs, since that can void or revive any
// subject, and counts an override as a record of what it overrides.
func (f subjectFilter) includes(record *attest.Record) bool {
	names, isOverride := []string{record.ID, record.Registry + "/" + record.ID}, record.Kind == attest.KindOverride
	if isOverride {
		_, names[1], _ = strings.Cut(record.ID, "/")
	}
	return len(f) == 0 || record.SignedByRoot() || slices.ContainsFunc(f, func(watched attest.Subject) bool {
		return (watched.Kind == "" || watched.Kind == record.Kind || isOverride && watched.Kind != attest.KindToolset) &&
			slices.ContainsFunc(names, func(name string) bool { return tier.MatchAny([]string{watched.ID}, name) })
	})
}
