package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/safefile"
	"github.com/tierbound/tierbound/clients/follow"
)

func init() { register(newMonitorCommand) }

const (
	// forkStatus is the exit status for a proven fork, which a script must be
	// able to tell from a registry that is only unreachable.
	forkStatus = exitStatus(3)
	// cursorFile holds how many entries of each log have been reported.
	cursorFile = "reported.json"
	// stalenessCheck is how often a monitor that follows looks for a silent log.
	stalenessCheck = time.Second
)

// A monitor verifies a registry's log and its peers', and reports on them.
type monitor struct {
	*target
	cmd               *cobra.Command
	options           follow.Options
	witnesses, watch  []string
	evidence          string
	noPeers           bool
	continues, asJSON *bool

	follower *follow.Follower
	filter   subjectFilter
	reported map[string]int64
	stale    map[string]bool
}

func newMonitorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "monitor",
		Short: "Verify a registry's whole log, and report what changes",
		Long: "Monitor replays the logs of a registry and its peers, checks every signature and hash, and reports\n" +
			"each record. With --state-dir it reports only what is new, and proves that nothing it saw before has\n" +
			"changed. If a registry has signed two histories it saves the evidence and exits with 3.",
		Example: "  tierbound monitor --trust trust.json --state-dir monitor --watch 'deployment:openai_*' --follow",
		Args:    positional(0, 0),
	}
	m := &monitor{target: targetFlags(cmd), cmd: cmd, asJSON: jsonFlag(cmd), reported: map[string]int64{}, stale: map[string]bool{}}
	flags, logger := cmd.Flags(), loggerFlags(cmd)
	m.continues = flags.BoolP("follow", "f", false, "go on reporting until interrupted")
	flags.StringVar(&m.options.StateDir, "state-dir", "", "a `folder` for what was verified and reported")
	flags.DurationVar(&m.options.MaxStaleness, "max-staleness", ledger.DefaultMaxStaleness, "how old a checkpoint may be")
	flags.StringArrayVar(&m.watch, "watch", nil, "report only these `subjects`, as KIND, KIND:ID or ID, with * for any text; what the root signs is always reported")
	flags.StringArrayVar(&m.witnesses, "witness", nil, "a witness's verifier `key` (repeat for several)")
	flags.IntVar(&m.options.Witnesses.Require, "require", 0, "the `number` of those witnesses that must have cosigned (default: all)")
	flags.BoolVar(&m.noPeers, "no-peers", false, "judge and report only the registry's own log")
	flags.StringVar(&m.evidence, "evidence", "", "check the evidence of a fork in this `file`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := m.open(logger()); err != nil {
			return err
		}
		defer m.follower.Close()
		if err := m.once(cmd.Context()); err != nil || !*m.continues {
			return err
		}
		return m.keepFollowing(cmd.Context())
	}
	return cmd
}

func (m *monitor) open(logger *slog.Logger) error {
	trust, err := m.trust()
	if err != nil {
		return err
	}
	client, err := m.client()
	if err != nil {
		return err
	}
	if err := errors.Join(m.parseFlags(), follow.CheckStaleness(m.options.MaxStaleness), m.loadCursors()); err != nil {
		return err
	}
	m.options.URL, m.options.HTTPClient, m.options.Logger = client.URL(), client.HTTP, logger
	m.follower, err = follow.Open(trust, m.options)
	return err
}

func (m *monitor) parseFlags() error {
	m.filter = newSubjectFilter(m.watch)
	witnesses := &m.options.Witnesses
	witnesses.Keys = make([]ledger.Witness, len(m.witnesses))
	for i, text := range m.witnesses {
		if err := witnesses.Keys[i].UnmarshalText([]byte(text)); err != nil {
			return err
		}
	}
	if witnesses.Require == 0 {
		witnesses.Require = len(witnesses.Keys)
	}
	return nil
}

// once catches up and reports. Unless it is to go on, any log that is not fresh
// is an error.
func (m *monitor) once(ctx context.Context) error {
	syncErr := m.follower.Sync(ctx)
	if m.evidence != "" {
		if err := m.checkEvidence(); !errors.Is(err, follow.ErrForked) {
			return errors.Join(syncErr, err)
		}
	}
	snapshot := m.follower.Snapshot()
	if err := m.report(ctx, snapshot); err != nil || *m.continues {
		return err
	}
	if syncErr != nil {
		return syncErr
	}
	var errs []error
	for _, name := range m.logNames(snapshot) {
		if err := snapshot.Fresh(name, time.Now()); err != nil {
			errs = append(errs, err)
			continue
		}
		log := snapshot.Log(name)
		errs = append(errs, m.emit(monitorEvent{Event: "verified", Log: name, Size: log.Size(), Checkpoint: string(log.Checkpoint.Raw)},
			"%s: verified up to entry %d, root hash %s, confirmed at %s", name, log.Size()-1, log.Checkpoint.Hash, timestamp(log.SignedAt.Unix())))
	}
	return errors.Join(errs...)
}

func (m *monitor) keepFollowing(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { m.follower.Run(ctx) })
	ticker := time.NewTicker(stalenessCheck)
	defer ticker.Stop()
	for ctx.Err() == nil {
		snapshot, changed := m.follower.Watch()
		if err := m.report(ctx, snapshot); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-ticker.C:
			if err := m.reportStaleness(snapshot); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *monitor) logNames(snapshot *ledger.Snapshot) []string {
	if snapshot.Home == nil {
		return nil
	}
	names := []string{snapshot.Home.Name()}
	for peer := range snapshot.Home.Peers() {
		if !m.noPeers {
			names = append(names, peer.Name)
		}
	}
	slices.Sort(names[1:])
	return names
}

// report saves its place only after printing, so a crash repeats records rather
// than drop them.
func (m *monitor) report(ctx context.Context, snapshot *ledger.Snapshot) error {
	before, forked := maps.Clone(m.reported), false
	for _, name := range m.logNames(snapshot) {
		log, replica := snapshot.Log(name), m.follower.Replica(name)
		if log == nil || replica == nil {
			continue
		}
		if err := m.reportEntries(ctx, log, replica); err != nil {
			return err
		}
		if evidence := replica.Fork(); evidence != nil {
			if err := m.reportFork(name, evidence); err != nil {
				return err
			}
			forked = true
		}
	}
	if !maps.Equal(before, m.reported) {
		if err := m.saveCursors(); err != nil {
			return err
		}
	}
	if forked {
		return forkStatus
	}
	return nil
}

func (m *monitor) reportFork(name string, evidence []byte) error {
	path := filepath.Join(m.options.StateDir, fmt.Sprintf("fork-%s-%.8s.json", name, jws.Digest(evidence)))
	if err := safefile.Replace(path, evidence, safefile.Public); err != nil {
		return fmt.Errorf("%s has forked, and the evidence cannot be saved: %w\n%s", name, err, evidence)
	}
	return m.emit(monitorEvent{Event: "fork", Log: name, Evidence: path}, "%s: FORK: %v. The evidence is in %s", name, follow.ErrForked, path)
}

func (m *monitor) reportStaleness(snapshot *ledger.Snapshot) (err error) {
	for _, name := range m.logNames(snapshot) {
		switch fault := snapshot.Fresh(name, time.Now()); {
		case fault != nil && !m.stale[name]:
			m.stale[name], err = true, errors.Join(err, m.emit(monitorEvent{Event: "stale", Log: name, Summary: fault.Error()}, "%s: stale: %v", name, fault))
		case fault == nil && m.stale[name]:
			m.stale[name], err = false, errors.Join(err, m.emit(monitorEvent{Event: "fresh", Log: name}, "%s: fresh again", name))
		}
	}
	return err
}

func (m *monitor) checkEvidence() error {
	data, err := safefile.ReadText(m.evidence)
	if err != nil {
		return err
	}
	var fork ledger.Fork
	if err := json.Unmarshal(data, &fork); err != nil {
		return fmt.Errorf("%s is not the evidence of a fork: %w", m.evidence, err)
	}
	checkpoint, err := ledger.ParseCheckpoint([]byte(fork.Larger))
	if err != nil {
		return fmt.Errorf("%s is not the evidence of a fork: %w", m.evidence, err)
	}
	replica := m.follower.Replica(checkpoint.Origin)
	if replica == nil {
		return fmt.Errorf("%s is about %.80q, which is neither this registry nor one of its peers", m.evidence, checkpoint.Origin)
	}
	return replica.Report(&fork)
}

func (m *monitor) loadCursors() error {
	if m.options.StateDir == "" {
		return nil
	}
	path := filepath.Join(m.options.StateDir, cursorFile)
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &m.reported)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading %s (remove it to have everything reported again): %w", path, err)
	}
	return nil
}

func (m *monitor) saveCursors() error {
	data, err := json.Marshal(m.reported)
	if err != nil || m.options.StateDir == "" {
		return err
	}
	return safefile.Replace(filepath.Join(m.options.StateDir, cursorFile), data, safefile.Private)
}
