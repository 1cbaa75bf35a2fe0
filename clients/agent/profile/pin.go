package profile

import (
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tierbound/tierbound/attest/safefile"
)

// A Pin pairs the list that was approved for a file with what the file says now.
// Both apply, so an edit narrows at once and widens only when approved.
type Pin struct {
	Approved List `json:"approved"`
	Current  List `json:"current"`

	file string
}

// OpenPin reads the profile at path and its pin in dir. A profile that is seen
// for the first time is pinned as it stands.
func OpenPin(dir, path string) (*Pin, error) {
	current, err := Read(path)
	if err != nil {
		return nil, err
	}
	// The path is relative so that moving a project does not pin it afresh.
	name, err := filepath.Rel(dir, path)
	if err != nil {
		name = path
	}
	pin := &Pin{Current: current, file: filepath.Join(dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(name))))}
	data, err := os.ReadFile(pin.file)
	if errors.Is(err, fs.ErrNotExist) {
		return pin, pin.Approve()
	}
	if err == nil {
		err = json.Unmarshal(data, &pin.Approved, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the pin of %s in %s: %w", path, pin.file, err)
	}
	return pin, nil
}

// Changed reports whether the file differs from what was approved.
func (p *Pin) Changed() bool { return !p.Approved.Equal(p.Current) }

// Approve pins what the file says now.
func (p *Pin) Approve() error {
	data, err := json.Marshal(p.Current)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(p.file), safefile.PrivateDir)); err != nil {
		return err
	}
	p.Approved = p.Current
	return safefile.Replace(p.file, data, safefile.Private)
}

// Profile returns what may be called.
func (p *Pin) Profile() (*Profile, error) { return New(p.Approved, p.Current) }
