package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/token"
)

// ErrRollback means that the feed offered a smaller log than is held.
var ErrRollback = errors.New("the checkpoint is older than one already verified")

// A Replica is a verified copy of one log.
type Replica struct {
	trust    attest.Trust
	feed     feed
	storage  storage
	options  Options
	onChange func()
	current  atomic.Pointer[verified]

	// mu orders advances. It is not held while waiting for a checkpoint.
	mu sync.Mutex
	// unreadable is the index of the last entry that was proven to be in the log
	// and could not be understood, or 0.
	unreadable int64
}

func openReplica(trust attest.Trust, url, dir string, options Options, onChange func()) (*Replica, error) {
	storage, err := openStorage(dir)
	if err != nil {
		return nil, err
	}
	r := &Replica{trust: trust, feed: feed{url, options.HTTPClient, new(atomic.Int64)}, storage: storage, options: options, onChange: onChange}
	if err := r.restore(); err != nil {
		// Starting afresh would give up the protection against rollback unasked.
		return nil, errors.Join(fmt.Errorf("the copy of %s's log in %s is damaged or another registry's (move it away to start afresh): %w", trust.Name, dir, err), storage.Close())
	}
	return r, nil
}

func (r *Replica) restore() error {
	held := &verified{view: ledger.NewView(r.trust)}
	checkpoint, err := r.storage.load(checkpointFile)
	if err != nil {
		return err
	}
	if checkpoint != nil {
		if held, err = held.read(r.storage, checkpoint, (*ledger.View).Restore); err != nil {
			return err
		}
		// The witnesses may have been configured since. What is held still bars a rollback.
		if witnessedAt, err := r.options.Witnesses.confirmedAt(held.log.Checkpoint, r.options.Now()); err != nil {
			held.log.Fault = "lacks the cosignatures that are required"
		} else {
			held.confirmNoLaterThan(witnessedAt)
		}
		if err := r.restoreHalts(held); err != nil {
			return err
		}
	}
	r.current.Store(held)
	return nil
}

// Log returns what has been verified, or nil if nothing has.
func (r *Replica) Log() *ledger.Log { return r.current.Load().log }

// Entries returns the verified entries from index from up to, but without, to.
func (r *Replica) Entries(_ context.Context, from, to int64) ([][]byte, error) {
	held := r.current.Load()
	if from < 0 || from > to || to > held.tree.Size() {
		return nil, fmt.Errorf("the log of %s has no entries %d to %d", r.trust.Name, from, to)
	}
	return ledger.ReadFrames(framesAt(r.storage, held.offset(from)), int(to-from))
}

// sync catches up with the feed once.
func (r *Replica) sync(ctx context.Context) error {
	if _, _, err := r.poll(ctx, nil); err != nil {
		return fmt.Errorf("following the log of %s: %w", r.trust.Name, err)
	}
	return nil
}

// run follows the feed until ctx is done or the log forks.
func (r *Replica) run(ctx context.Context) {
	logger := r.options.Logger.With("log", r.trust.Name)
	var last []byte
	var failure error
	for pause := shortestPause; ctx.Err() == nil; {
		before := r.feed.received.Load()
		settled, advanced, err := r.poll(ctx, last)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, ErrForked):
			logger.Error("halted: nothing above public is released on this log's word", "error", err)
			return
		case errors.Is(err, ErrUnreadable) && !errors.Is(failure, ErrUnreadable):
			logger.Error("stopped: nothing above public is released on this log's word", "error", err)
		case err != nil && failure == nil:
			logger.Warn("cannot follow the log; deciding from what is held until it is stale", "error", err)
		case advanced && failure != nil:
			logger.Info("following the log again")
		}
		if last, failure = settled, cmp.Or(err, failure); advanced {
			pause, failure = shortestPause, nil
			continue
		}
		penalty := min(time.Duration(r.feed.received.Load()-before)*(time.Second/wastedPerSecond), longestPenalty)
		select {
		case <-ctx.Done():
		case <-time.After(max(penalty, pause/2+rand.N(pause/2))):
			pause = min(2*pause, longestPause)
		}
	}
}

// poll waits for a checkpoint other than last, and moves to it. It returns the
// latest one that needs no second try, and whether the replica has advanced.
func (r *Replica) poll(ctx context.Context, last []byte) (settled []byte, advanced bool, err error) {
	if r.Fork() != nil {
		return last, false, ErrForked
	}
	checkpoint, err := r.feed.checkpoint(ctx, last)
	if report, ok := errors.AsType[*forkReport](err); ok {
		return last, false, r.Report(&report.Fork)
	}
	if checkpoint == nil {
		return last, false, err
	}
	advanced, err = r.advance(ctx, checkpoint)
	if err == nil || errors.Is(err, ErrRollback) || errors.Is(err, ErrUnwitnessed) || errors.Is(err, ErrUnreadable) {
		last = checkpoint.Raw
	}
	return last, advanced, err
}

// advance moves to the checkpoint, and reports whether that was progress.
func (r *Replica) advance(ctx context.Context, checkpoint *ledger.Checkpoint) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	held := r.current.Load()
	if held.fork != nil {
		return false, ErrForked
	}
	next, err := r.verify(ctx, held.state, checkpoint)
	if err != nil {
		if fork := r.findFork(ctx, held, checkpoint); fork != nil {
			return false, r.halt(held, fork)
		}
		return false, err
	}
	r.markUnreadable(next.log)
	if !next.improvesOn(held) {
		return false, nil
	}
	if next.tree.Size() > held.tree.Size() {
		if err := r.storage.flush(); err != nil {
			return false, err
		}
	}
	// Saved before it is used, so that a restart never goes backward.
	if err := r.storage.save(checkpointFile, checkpoint.Raw); err != nil {
		return false, err
	}
	r.publish(next)
	return true, nil
}

// verify folds in every entry up to the checkpoint. The signature comes last,
// since the key that made it may be introduced by those very entries.
func (r *Replica) verify(ctx context.Context, s state, checkpoint *ledger.Checkpoint) (*verified, error) {
	if checkpoint.Origin != r.trust.Name {
		return nil, fmt.Errorf("the feed is that of %.80q", checkpoint.Origin)
	}
	if checkpoint.Size < s.tree.Size() {
		return nil, fmt.Errorf("%w: its size is %d, and %d entries are held", ErrRollback, checkpoint.Size, s.tree.Size())
	}
	witnessedAt, err := r.options.Witnesses.confirmedAt(checkpoint, r.options.Now())
	if err != nil {
		return nil, err
	}
	for s.tree.Size() < checkpoint.Size {
		if s, err = r.stageTile(ctx, s, checkpoint); err != nil {
			return nil, err
		}
	}
	log, err := ledger.NewLog(s.view, s.tree, checkpoint)
	if err != nil {
		return nil, err
	}
	if ahead := log.SignedAt.Sub(r.options.Now()); ahead > token.MaxSkew {
		return nil, fmt.Errorf("the checkpoint is dated %s ahead of this clock, and the allowed skew is %s", ahead.Round(time.Second), token.MaxSkew)
	}
	next := &verified{state: s, log: log}
	next.confirmNoLaterThan(witnessedAt)
	return next, nil
}

// stageTile folds in and stores the entries up to the end of the next tile. Only
// validly signed statements reach the disk, whatever size the checkpoint names.
func (r *Replica) stageTile(ctx context.Context, s state, checkpoint *ledger.Checkpoint) (state, error) {
	entries, err := r.feed.entries(ctx, s, checkpoint.Size)
	if err != nil {
		return state{}, err
	}
	next, err := s.extend((*ledger.View).Apply, entries)
	if failed, ok := errors.AsType[*ledger.EntryError](err); ok && r.isInLog(ctx, s, entries[:failed.Index-s.tree.Size()+1], checkpoint) {
		return state{}, r.stopAt(failed)
	} else if err != nil {
		return state{}, err
	}
	_, err = r.storage.WriteAt(ledger.AppendFrames(nil, entries...), s.offset(s.tree.Size()))
	return next, err
}

func (r *Replica) publish(next *verified) {
	r.current.Store(next)
	r.onChange()
}

func (v *verified) confirmNoLaterThan(witnessedAt time.Time) {
	if witnessedAt.Before(v.log.SignedAt) {
		v.log.SignedAt = witnessedAt
	}
}

// improvesOn reports whether v is larger or fresher than held, or else has more
// cosignatures, which a mirror must pass on.
func (v *verified) improvesOn(held *verified) bool {
	if v.tree.Size() > held.tree.Size() || v.log.Fault == "" && held.log.Fault != "" {
		return true
	}
	return cmp.Or(v.log.SignedAt.Compare(held.log.SignedAt), len(v.log.Checkpoint.Raw)-len(held.log.Checkpoint.Raw)) > 0
}
