// Package recall recognises labelled text when it comes back, in any session,
// without keeping the text.
//
// It keeps hashes of short stretches in one append-only file, which all the
// sidecars of a state folder share.
package recall

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/tierbound/tierbound/attest/safefile"
	"github.com/tierbound/tierbound/attest/tier"
)

// A Source says how much of a text must come back to be recognised.
type Source int

const (
	// Data is recognised by two prints, or by one if it has no more.
	Data Source = 2
	// Prose is what a model wrote. It needs four, since its stock phrases recur.
	Prose Source = 1

	threshold = 4
	// maxPrints bounds what one text adds. Longer texts are sampled more thinly.
	maxPrints = 1024
)

// An entry is one line of the file.
type entry struct {
	Need   tier.Requirement `json:"need"`
	Weight int              `json:"weight"`
	Prints []uint64         `json:"prints"`
}

// A Memory is safe for concurrent use.
type Memory struct {
	file *os.File

	mu     sync.RWMutex
	loaded int64
	// entries have lost their prints to the index.
	entries []entry
	index   index
	// most is the join of what the entries need.
	most tier.Requirement
}

// Open creates the file if need be.
func Open(path string) (*Memory, error) {
	if err := safefile.Create(path, nil, safefile.Private); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, safefile.Private)
	if err != nil {
		return nil, err
	}
	m := &Memory{file: file, index: newIndex()}
	if err := m.catchUp(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return m, nil
}

// Close closes the file.
func (m *Memory) Close() error { return m.file.Close() }

// Remember durably notes that the texts need the given requirement.
func (m *Memory) Remember(need tier.Requirement, source Source, texts ...string) error {
	if need.IsZero() {
		return nil
	}
	if err := m.catchUp(); err != nil {
		return err
	}
	var lines []byte
	for _, text := range texts {
		e := entry{Need: need, Weight: int(source), Prints: sample(text)}
		if source == Data && len(e.Prints) == 1 {
			e.Weight = threshold
		}
		if e.Weight*len(e.Prints) < threshold || m.knows(e) {
			continue
		}
		line, err := json.Marshal(e)
		if err != nil {
			return err
		}
		// The first newline ends whatever a crash left half written.
		lines = fmt.Appendf(lines, "\n%s\n", line)
	}
	if lines == nil {
		return nil
	}
	if _, err := m.file.Write(lines); err != nil {
		return err
	}
	return m.file.Sync()
}

// sample returns prints that tile the text, the last among them.
func sample(text string) []uint64 {
	// A lone word, such as "completed", would be found in every conversation.
	if len(text) < window && !strings.ContainsAny(text, " 0123456789") {
		return nil
	}
	quoted, _ := jsontext.AppendQuote(nil, text) // it replaces invalid UTF-8, as a host would
	stride := max(window, len(quoted)/maxPrints)
	var prints []uint64
	var wait int
	var last uint64
	scan(quoted, everything, func(hash uint64) {
		if wait == 0 {
			prints, wait = append(prints, hash), stride
		}
		wait, last = wait-1, hash
	})
	if prints != nil {
		prints = append(prints, last)
	}
	return distinct(prints)
}

func distinct(prints []uint64) []uint64 {
	slices.Sort(prints)
	return slices.Compact(prints)
}

func (m *Memory) knows(e entry) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for i, hits := range m.index.count(e.Prints) {
		if known := m.entries[i]; hits == len(e.Prints) && known.Weight >= e.Weight && known.Need.Covers(e.Need) {
			return true
		}
	}
	return false
}

// Recognise returns the join of what the remembered texts in a JSON text need.
// It does not look if the text is already known to need all that they could.
func (m *Memory) Recognise(text []byte, known tier.Requirement) (need tier.Requirement, err error) {
	if err := m.catchUp(); err != nil {
		return need, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	if known.Covers(m.most) {
		return need, nil
	}
	// Each text is scored alone, or chance phrases from many would add up.
	for i, hits := range m.index.count(m.index.search(text)) {
		if e := m.entries[i]; hits*e.Weight >= threshold && !need.Covers(e.Need) {
			need = need.Join(e.Need)
		}
	}
	return need, nil
}

// catchUp reads the lines that any process has added.
func (m *Memory) catchUp() error {
	info, err := m.file.Stat()
	if err != nil {
		return err
	}
	m.mu.RLock()
	current := info.Size() <= m.loaded
	m.mu.RUnlock()
	if current {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	added := make([]byte, max(0, info.Size()-m.loaded))
	if _, err := m.file.ReadAt(added, m.loaded); err != nil {
		return err
	}
	added = added[:bytes.LastIndexByte(added, '\n')+1]
	for line := range bytes.Lines(added) {
		// A line that does not parse was torn, so its text was never handed on.
		var e entry
		if json.Unmarshal(line, &e) == nil {
			m.add(e)
		}
	}
	m.loaded += int64(len(added))
	return nil
}

func (m *Memory) add(e entry) {
	m.index.add(int32(len(m.entries)), e.Prints)
	e.Prints = nil
	m.entries, m.most = append(m.entries, e), m.most.Join(e.Need)
}
