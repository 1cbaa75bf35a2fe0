// Package pin remembers the tool definitions of an MCP server, so that one
// which appears or changes later is noticed before a model reads it.
//
// Two files serve each server. SERVER.json holds what is approved: it is made on
// first contact, and from then on only [Store.Approve] writes it, from any
// process. SERVER.pending holds what the server offers instead.
package pin

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/tierbound/tierbound/attest/safefile"
)

// MaxTools bounds the tools of one server.
const MaxTools = 10_000

const (
	approvedSuffix = ".json"
	pendingSuffix  = ".pending"
)

// A Definition is a tool as its server lists it.
type Definition struct {
	Digest string
	// JSON is in RFC 8785 form.
	JSON jsontext.Value
}

// Define reads one entry of a tool list.
func Define(raw []byte) (Definition, error) {
	canonical := jsontext.Value(bytes.Clone(raw))
	if canonical.Canonicalize() != nil {
		return Definition{}, errors.New("a tool's definition has no RFC 8785 form")
	}
	sum := sha256.Sum256(canonical)
	return Definition{"sha256:" + hex.EncodeToString(sum[:]), canonical}, nil
}

// Digest returns "sha256:" and the hex digest of JSON in its RFC 8785 form.
func Digest(raw []byte) (string, error) {
	definition, err := Define(raw)
	return definition.Digest, err
}

// Tools maps names to definitions.
type Tools map[string]Definition

// A Store holds the pins of one server. It is safe for concurrent use.
type Store struct {
	server, path string
	logger       *slog.Logger

	mu       sync.RWMutex
	approved Tools       // nil before first contact
	version  fs.FileInfo // of the file that approved was read from
	pending  Tools
}

// Open reads the pins of a server from dir.
func Open(dir, server string, logger *slog.Logger) (*Store, error) {
	if err := os.MkdirAll(dir, safefile.PrivateDir); err != nil {
		return nil, err
	}
	s := &Store{server: server, path: filepath.Join(dir, server), logger: cmp.Or(logger, slog.Default())}
	var err error
	if s.pending, err = read(s.path + pendingSuffix); errors.Is(err, fs.ErrNotExist) {
		s.pending, err = Tools{}, nil
	}
	return s, errors.Join(err, s.reload())
}

// Servers names the servers that have pins in dir.
func Servers(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var servers []string
	for _, entry := range entries {
		if server, ok := strings.CutSuffix(entry.Name(), approvedSuffix); ok {
			servers = append(servers, server)
		}
	}
	return servers, err
}

// IsNew reports whether first contact is still to come.
func (s *Store) IsNew() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.approved == nil
}

// Observe takes note of tools that the server offers. If they are its whole
// list, and this is first contact, they are pinned.
func (s *Store) Observe(tools Tools, whole bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.reload(); err != nil {
		return err
	}
	if s.approved == nil && whole {
		if err := write(s.path+approvedSuffix, tools, safefile.Create); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		s.logger.Info("pinned the tools on first contact", "server", s.server, "tools", len(tools))
		if err := s.reload(); err != nil {
			return err
		}
	}
	pending := Tools{}
	if !whole && len(s.pending) < MaxTools {
		maps.Copy(pending, s.pending)
	}
	for name, tool := range tools {
		if tool.Digest == s.approved[name].Digest {
			delete(pending, name)
			continue
		}
		if pending[name] = tool; tool.Digest != s.pending[name].Digest {
			s.logger.Warn("a tool is new or has changed: review it with tierbound pin", "server", s.server, "tool", fmt.Sprintf("%.128s", name))
		}
	}
	if maps.EqualFunc(pending, s.pending, func(a, b Definition) bool { return a.Digest == b.Digest }) {
		return nil
	}
	if err := write(s.path+pendingSuffix, pending, safefile.Replace); err != nil {
		return err
	}
	s.pending = pending
	return nil
}

// Approves reports whether a tool's pin is the given digest.
func (s *Store) Approves(name, digest string) bool {
	s.mu.RLock()
	pinned := s.approved[name].Digest
	s.mu.RUnlock()
	if pinned == digest {
		return digest != ""
	}
	// It may have been approved a moment ago.
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reload() == nil && digest != "" && s.approved[name].Digest == digest
}

// Approved returns the digest of each pinned tool.
func (s *Store) Approved() map[string]string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	digests := make(map[string]string, len(s.approved))
	for name, tool := range s.approved {
		digests[name] = tool.Digest
	}
	return digests
}

// Pending returns the changes that await approval, by name.
func (s *Store) Pending() []Change {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(s.pending)) {
		if offered, pinned := s.pending[name], s.approved[name]; offered.Digest != pinned.Digest {
			changes = append(changes, Change{s.server, name, offered.Digest, pinned.JSON, offered.JSON})
		}
	}
	return changes
}

// Approve pins the definitions in the changes, whatever the server has offered since.
func (s *Store) Approve(changes ...Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	lock := flock.New(s.path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if err := s.reload(); err != nil {
		return err
	}
	approved := Tools{}
	maps.Copy(approved, s.approved)
	for _, change := range changes {
		approved[change.Tool] = Definition{change.Digest, change.Offered}
	}
	if err := write(s.path+approvedSuffix, approved, safefile.Replace); err != nil {
		return err
	}
	return s.reload()
}

// reload reads the approved file if it has changed. A file that vanishes is an
// error, since first contact would otherwise come twice.
func (s *Store) reload() error {
	info, err := os.Stat(s.path + approvedSuffix)
	switch {
	case errors.Is(err, fs.ErrNotExist) && s.approved == nil:
		return nil
	case err != nil:
		return err
	case s.version != nil && os.SameFile(info, s.version) && info.ModTime().Equal(s.version.ModTime()) && info.Size() == s.version.Size():
		return nil
	}
	approved, err := read(s.path + approvedSuffix)
	if err == nil {
		s.approved, s.version = approved, info
	}
	return err
}

func read(path string) (Tools, error) {
	text, err := safefile.ReadText(path)
	if err != nil {
		return nil, err
	}
	var stored map[string]jsontext.Value
	if err := json.Unmarshal(text, &stored); err != nil {
		return nil, fmt.Errorf("%s is damaged: restore it, or remove it to pin afresh: %w", path, err)
	}
	tools := make(Tools, len(stored))
	for name, raw := range stored {
		if tools[name], err = Define(raw); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return tools, nil
}

func write(path string, tools Tools, save func(string, []byte, fs.FileMode) error) error {
	stored := make(map[string]jsontext.Value, len(tools))
	for name, tool := range tools {
		stored[name] = tool.JSON
	}
	text, err := json.Marshal(stored, json.Deterministic(true))
	if err != nil {
		return err
	}
	return save(path, append(text, '\n'), safefile.Private)
}
