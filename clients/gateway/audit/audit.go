// Package audit writes and searches a gateway's record of its decisions: one
// JSON object a line, with nothing of any payload.
package audit

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/safefile"
	"github.com/tierbound/tierbound/attest/tier"
)

// A Decision is what became of a message.
type Decision string

// The decisions.
const (
	// Released went to the client.
	Released Decision = "released"
	// Denied was a request that was refused, or a message that was withheld.
	Denied Decision = "denied"
	// Observed went through in observe-only mode, and would have been denied.
	Observed Decision = "observed"
	// Failed is a call that the server or the client did not see through.
	Failed Decision = "failed"
	// Admitted went to the server. It is written only to learn whether a log
	// that has failed takes entries again.
	Admitted Decision = "admitted"
)

// An Entry is one decision.
type Entry struct {
	Time     time.Time     `json:"time"`
	Decision Decision      `json:"decision"`
	Reason   denial.Reason `json:"reason,omitempty"`

	// Client is qualified by its registry. It is empty for an unknown caller.
	Client  string `json:"client,omitempty"`
	Tenant  string `json:"tenant,omitempty"`
	Session string `json:"session,omitempty"`
	TokenID string `json:"token_id,omitempty"`
	// Deployment is a session's active one. Deployments are all that the
	// caller could pass the data to.
	Deployment  string   `json:"deployment,omitempty"`
	Deployments []string `json:"deployments,omitempty"`
	Remote      string   `json:"remote,omitempty"`

	Upstream string `json:"upstream"`
	Method   string `json:"method,omitempty"`
	Tool     string `json:"tool,omitempty"`
	Prompt   string `json:"prompt,omitempty"`
	// A URI can itself be sensitive, so Resource is the pattern that allowed it
	// and ResourceSHA256 is its digest.
	Resource       string `json:"resource,omitempty"`
	ResourceSHA256 string `json:"resource_sha256,omitempty"`
	// Message is "result", "error", or the method of the server's message.
	Message string `json:"message,omitempty"`
	Bytes   int    `json:"bytes,omitzero"`
	// Executed reports that the server was sent the call.
	Executed bool `json:"executed"`

	Label *tier.Label `json:"label,omitzero"`
	// Rules are the classifier's that fired. Suppressed are those that would
	// have, had the operator not switched them off.
	Rules      []string `json:"rules,omitempty"`
	Suppressed []string `json:"suppressed_rules,omitempty"`
	Unmet      []string `json:"unmet,omitempty"`

	// LogSize is the size of the registry's log that the decision rested on,
	// and IssuerLogSize that of the peer which issued the token, if one did.
	LogSize       int64 `json:"log_size"`
	IssuerLogSize int64 `json:"issuer_log_size,omitzero"`
}

// A Log appends entries to a file. It is safe for concurrent use.
type Log struct {
	path    string
	durable bool
	failure atomic.Pointer[error]

	mu      sync.Mutex
	waiting *group // takes entries until it is the next to be written

	writing sync.Mutex
	file    *os.File
	torn    bool // the file may end in part of a line
	dirty   bool
}

// A group is entries that are written together.
type group struct {
	lines   []byte
	written chan struct{}
	err     error
}

// Open opens or creates a log. If durable, each group of entries is also synced
// to the disk before [Log.Append] returns; otherwise that is left to [Log.Sync].
func Open(path string, durable bool) (*Log, error) {
	l := &Log{path: path, durable: durable}
	return l, l.open()
}

func (l *Log) open() error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, safefile.Private)
	if err != nil {
		return fmt.Errorf("opening the audit log: %w", err)
	}
	if l.file != nil {
		_ = l.file.Close() // it has been synced
	}
	l.file, l.torn = file, endsInMidLine(file)
	return nil
}

func endsInMidLine(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	reader, err := os.Open(file.Name())
	if err != nil {
		return true
	}
	defer reader.Close()
	var last [1]byte
	_, err = reader.ReadAt(last[:], info.Size()-1)
	return err != nil || last[0] != '\n'
}

var anyText = jsontext.AllowInvalidUTF8(true)

// Append returns once the operating system has taken the entry. Entries that
// arrive during one write share the next.
func (l *Log) Append(entry *Entry) error {
	line, err := json.Marshal(entry, anyText)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	l.mu.Lock()
	if g := l.waiting; g != nil {
		g.lines = append(g.lines, line...)
		l.mu.Unlock()
		<-g.written
		return g.err
	}
	g := &group{lines: line, written: make(chan struct{})}
	l.waiting = g
	l.mu.Unlock()

	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	l.waiting = nil
	l.mu.Unlock()
	g.err = l.write(g.lines)
	l.failure.Store(&g.err)
	close(g.written)
	return g.err
}

func (l *Log) write(lines []byte) error {
	if l.torn {
		lines = append([]byte{'\n'}, lines...)
	}
	n, err := l.file.Write(lines)
	if n > 0 {
		l.torn, l.dirty = !bytes.HasSuffix(lines[:n], []byte{'\n'}), true
	}
	if err == nil && l.durable {
		err = syncFile(l.file)
	}
	if err != nil {
		return fmt.Errorf("writing the audit log: %w", err)
	}
	return nil
}

// syncFile passes over a pipe or a terminal, which cannot be synced.
func syncFile(file *os.File) error {
	err := file.Sync()
	if err != nil {
		if info, statErr := file.Stat(); statErr == nil && !info.Mode().IsRegular() {
			return nil
		}
	}
	return err
}

// Err returns the error of the latest write.
func (l *Log) Err() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Sync flushes the file to the disk, and moves to a new one if the file has
// been renamed or removed. It must not run twice at once.
func (l *Log) Sync() error {
	l.writing.Lock()
	file, dirty := l.file, l.dirty
	l.dirty = false
	l.writing.Unlock()
	var err error
	if dirty {
		err = syncFile(file)
	}
	open, _ := file.Stat()
	if named, statErr := os.Stat(l.path); statErr == nil && open != nil && os.SameFile(open, named) {
		return err
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	return errors.Join(err, syncFile(file), l.open())
}

// Close syncs and closes the file.
func (l *Log) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return errors.Join(syncFile(l.file), l.file.Close())
}
