package follow

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tierbound/tierbound/attest/ledger"
)

// The two faults that stop a follower at once. Each must be proven under the
// registry's own signature, so that no feed can cause one.
var (
	// ErrForked means that the registry signed two histories. The follower has
	// halted for good, and kept the evidence in its state folder.
	ErrForked = errors.New("the registry has signed two histories that contradict each other")
	// ErrUnreadable means that the log holds an entry that this program does not
	// accept. It might be a revocation, so the log is stale until a program that
	// does accept it takes over the state folder.
	ErrUnreadable = errors.New("the log holds an entry that this program cannot accept (is the registry's newer?)")
)

// Fork returns the evidence that halted the replica, as the JSON of a
// [ledger.Fork], or nil.
func (r *Replica) Fork() []byte { return r.current.Load().fork }

// Report halts the replica if the evidence holds, and then returns [ErrForked].
// Otherwise it says what is wrong with the evidence.
func (r *Replica) Report(fork *ledger.Fork) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	held := r.current.Load()
	switch {
	case held.fork != nil:
		return ErrForked
	case held.log == nil:
		return errors.New("a fork was reported, and no part of the log is held to check that with")
	}
	if err := held.view.VerifyFork(fork); err != nil {
		return fmt.Errorf("a fork was reported, but the evidence does not hold: %w", err)
	}
	return r.halt(held, fork)
}

// findFork tells a registry that contradicts itself from a feed that is only
// broken. Hashes that cannot be had prove nothing.
func (r *Replica) findFork(ctx context.Context, held *verified, checkpoint *ledger.Checkpoint) (fork *ledger.Fork) {
	if held.log == nil {
		return nil
	}
	if _, err := held.view.VerifyCheckpoint(checkpoint); err != nil {
		return nil
	}
	if checkpoint.Size <= held.tree.Size() {
		fork, _ = ledger.FindFork(checkpoint, held.log.Checkpoint, held.tree)
	} else {
		fork, _ = ledger.FindFork(held.log.Checkpoint, checkpoint, r.feed.hashes(ctx, checkpoint))
	}
	return fork
}

func (r *Replica) halt(held *verified, fork *ledger.Fork) error {
	evidence, err := json.Marshal(fork, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	log := *held.log
	log.Forked = true
	// A disk that fails must not keep the log in use.
	err = r.storage.save(forkFile, evidence)
	r.publish(&verified{held.state, &log, evidence})
	return errors.Join(ErrForked, err)
}

// isInLog reports whether the registry vouches for s followed by entries, all
// but the last of which are valid. Proving the last alone would not do: a feed
// could make a good entry fail by reordering those before it.
func (r *Replica) isInLog(ctx context.Context, s state, entries [][]byte, checkpoint *ledger.Checkpoint) bool {
	before, err := s.view.Apply(entries[:len(entries)-1]...)
	if err != nil {
		return false
	}
	if _, err := before.VerifyCheckpoint(checkpoint); err != nil {
		return false
	}
	tree := s.tree.Append(entries...)
	theirs, err := tlog.TreeHash(tree.Size(), r.feed.hashes(ctx, checkpoint))
	return err == nil && theirs == tree.Hash()
}

func (r *Replica) stopAt(failed *ledger.EntryError) error {
	err := fmt.Errorf("%w: %w", ErrUnreadable, failed)
	if r.unreadable == failed.Index {
		return err
	}
	r.unreadable = failed.Index
	err = errors.Join(err, r.storage.save(unreadableFile, strconv.AppendInt(nil, failed.Index, 10)))
	if held := r.current.Load(); held.log != nil {
		log := *held.log
		r.markUnreadable(&log)
		r.publish(&verified{state: held.state, log: &log})
	}
	return err
}

func (r *Replica) markUnreadable(log *ledger.Log) {
	if log.Size() <= r.unreadable {
		log.Fault = fmt.Sprintf("holds an entry, number %d, that this program cannot accept and that might be a revocation", r.unreadable)
	}
}

func (r *Replica) restoreHalts(held *verified) (err error) {
	if held.fork, err = r.storage.load(forkFile); err != nil {
		return err
	}
	held.log.Forked = held.fork != nil
	index, err := r.storage.load(unreadableFile)
	if index != nil && err == nil {
		r.unreadable, err = strconv.ParseInt(string(index), 10, 64)
		r.markUnreadable(held.log)
	}
	return err
}
