package audit

import (
	"bufio"
	"bytes"
	"encoding/json/v2"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/gateway/wire"
)

const maxLine = 1 << 20

// A Query selects entries. The zero value selects all that a caller received.
type Query struct {
	// Client and Deployment may leave out the registry's name.
	Client, Deployment string
	Tenant, Session    string
	Upstream           string
	// Tool is a pattern for [tier.Match].
	Tool         string
	Since, Until time.Time
	// Level is the least that counts.
	Level tier.Level
	// All includes what was denied or failed.
	All bool
}

// Matches reports whether q selects the entry. A deployment is taken to have
// received whatever its caller could have passed to it.
func (q *Query) Matches(e *Entry) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return (q.All || e.Decision == Released || e.Decision == Observed) &&
		(q.Client == "" || names(q.Client, e.Client)) &&
		(q.Deployment == "" || slices.ContainsFunc(e.Deployments, func(id string) bool { return names(q.Deployment, id) })) &&
		is(q.Tenant, e.Tenant) && is(q.Session, e.Session) && is(q.Upstream, e.Upstream) &&
		(q.Tool == "" || e.Tool != "" && tier.Match(q.Tool, e.Tool)) &&
		!e.Time.Before(q.Since) && (q.Until.IsZero() || e.Time.Before(q.Until)) &&
		(q.Level == tier.Public || e.Label != nil && e.Label.Level >= q.Level)
}

func names(wanted, qualified string) bool {
	_, local, _ := strings.Cut(qualified, "/")
	return wanted == qualified || wanted == local
}

// Search visits the entries that q selects. It goes on past lines that it
// cannot read, as a full disk leaves them, and returns their numbers.
func (q *Query) Search(log io.Reader, visit func(*Entry) error) (damaged []int, err error) {
	lines := bufio.NewReaderSize(log, 64<<10)
	var line []byte
	for number := 1; ; number++ {
		var readErr error
		if line, readErr = wire.ReadLine(lines, line[:0], maxLine); readErr != nil && !errors.Is(readErr, io.EOF) {
			return damaged, readErr
		}
		var entry Entry
		switch {
		case len(bytes.TrimSpace(line)) == 0:
		case json.Unmarshal(line, &entry) != nil || entry.Decision == "":
			damaged = append(damaged, number)
		case q.Matches(&entry):
			if err := visit(&entry); err != nil {
				return damaged, err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return damaged, nil
		}
	}
}
