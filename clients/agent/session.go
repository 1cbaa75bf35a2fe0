package agent

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/safefile"
	"github.com/tierbound/tierbound/attest/tier"
)

// DefaultSession is the session of a sidecar for which none is named.
const DefaultSession = "default"

// Files in a session's folder.
const (
	stateFile   = "session.json"
	statsFile   = "stats.json"
	controlFile = "control.json"
)

// NewSessionName returns a name that no session has had.
func NewSessionName(now time.Time) string {
	return now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
}

// SessionDir returns the folder of the named session.
func (c *Config) SessionDir(name string) (string, error) {
	if err := tier.CheckLocalID(name); err != nil {
		return "", fmt.Errorf("session name: %w", err)
	}
	return filepath.Join(string(c.StateDir), "sessions", name), nil
}

// A state is all that one conversation has committed to. It is saved whole, so
// that a key is never found without its mark.
type state struct {
	// Key is the DPoP key, in PKCS #8.
	Key    []byte           `json:"key"`
	Opened time.Time        `json:"opened"`
	Mark   tier.Requirement `json:"mark"`
	// Deployments only shrinks. It is nil until the client's record has been read.
	Deployments []string `json:"deployments,omitzero"`
	// Uses are what the host has asked for, and so would have to go on with.
	Uses []use `json:"uses,omitempty"`
}

type use struct {
	API   API    `json:"api"`
	Model string `json:"model"`
}

func newState(now time.Time) (state, error) {
	key, err := x509.MarshalPKCS8PrivateKey(jws.GenerateP256().Private())
	return state{Key: key, Opened: now.UTC().Truncate(time.Second)}, err
}

func (s state) signer() (*jws.Signer, error) {
	key, err := x509.ParsePKCS8PrivateKey(s.Key)
	private, isECDSA := key.(*ecdsa.PrivateKey)
	if err != nil || !isECDSA {
		return nil, errors.New("its key cannot be read")
	}
	return jws.NewSigner(private)
}

func (s state) equal(other state) bool {
	return slices.Equal(s.Key, other.Key) && s.Mark.Covers(other.Mark) && other.Mark.Covers(s.Mark) &&
		(s.Deployments == nil) == (other.Deployments == nil) && slices.Equal(s.Deployments, other.Deployments) && slices.Equal(s.Uses, other.Uses)
}

func (s *state) noteUse(u use) {
	if !slices.Contains(s.Uses, u) {
		s.Uses = slices.Concat(s.Uses[max(0, len(s.Uses)-maxUses+1):], []use{u})
	}
}

// A session guards a state. Every decision that reads or raises the mark is
// made inside [session.update], so none can fall between a raise and its write.
type session struct {
	name, dir string
	lock      io.Closer

	mu    sync.Mutex
	state state
}

func openSession(config *Config, name string, now time.Time) (*session, error) {
	dir, err := config.SessionDir(name)
	if err != nil {
		return nil, err
	}
	if err := createSession(dir, now); err != nil {
		return nil, err
	}
	s := &session{name: name, dir: dir}
	if s.lock, err = safefile.LockDir(dir); err != nil {
		return nil, fmt.Errorf("session %s is running already, or cannot be locked: %w", name, err)
	}
	if s.state, err = readState(dir); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	return s, nil
}

// createSession makes the folder appear with its state, so that a folder
// without one is damage and never a clean start.
func createSession(dir string, now time.Time) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), safefile.PrivateDir); err != nil {
		return err
	}
	temp, err := os.MkdirTemp(filepath.Dir(dir), ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	fresh, err := newState(now)
	if err != nil {
		return err
	}
	if err := writeJSON(filepath.Join(temp, stateFile), fresh); err != nil {
		return err
	}
	if err := os.Rename(temp, dir); err != nil {
		return err
	}
	// Writing beside the folder makes the rename durable too.
	return safefile.Replace(filepath.Join(filepath.Dir(dir), ".latest"), []byte(filepath.Base(dir)), safefile.Private)
}

func readState(dir string) (s state, err error) {
	if err = readJSON(filepath.Join(dir, stateFile), &s); err == nil {
		_, err = s.signer()
	}
	if err != nil {
		return s, fmt.Errorf("the session in %s is damaged, so its mark is unknown: start another, or remove the folder along with the host's conversation: %w", dir, err)
	}
	return s, nil
}

// update lets change replace fields of a copy of the state. Unless it fails,
// the copy is on disk and in force when update returns.
func (s *session) update(change func(*state) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.state
	if err := change(&next); err != nil || next.equal(s.state) {
		return err
	}
	if err := writeJSON(filepath.Join(s.dir, stateFile), next); err != nil {
		return notSaved(err)
	}
	s.state = next
	return nil
}

func notSaved(err error) error {
	return denial.New(denial.Unavailable, MarkNotSaved, "nothing was sent, because the sidecar cannot use its state folder: %v", err)
}

func (s *session) current() state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into, json.RejectUnknownMembers(true))
}

func writeJSON(path string, value any) error {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return safefile.Replace(path, append(data, '\n'), safefile.Private)
}
