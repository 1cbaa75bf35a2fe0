package follow_test

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/ledger/ledgertest"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/follow"
)

func TestReleaseStopsAtTheBoundAndRecovers(t *testing.T) {
	for name, fail := range map[string]func(*world){
		"the feed freezes": func(*world) {},
		"a fresh checkpoint comes without its entries": func(w *world) {
			w.answer("/tile/", http.NotFound)
			w.offerHead()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			f := w.synced()
			w.rate("other", tier.Standard)
			for _, step := range []struct {
				wait   time.Duration
				status ledger.Status
				rating tier.Tier
			}{{ledger.DefaultMaxStaleness, ledger.Current, tier.Trusted}, {time.Second, ledger.Stale, tier.Untrusted}} {
				w.pass(step.wait)
				fail(w)
				_ = f.Sync(t.Context()) // a frozen feed is no error, only no news
				w.want(f, step.status, step.rating)
			}
			w.run(f)
			w.intercept.Store(nil)
			w.offerHead()
			w.await("it recovers", func() bool { return f.Ready() == nil })
			w.want(f, ledger.Current, tier.Trusted)
		})
	}
}

func TestAnOlderCheckpointIsRefusedAlsoAfterARestart(t *testing.T) {
	w := newWorld(t)
	before := slices.Clone(w.Entries)
	w.Publish(revokeMain())
	w.offerHead()
	f := w.synced()
	w.pass(time.Minute)
	w.offer(w.sign(before, w.CheckpointKey, w.now()), before)
	for range 2 {
		if err := f.Sync(t.Context()); !errors.Is(err, follow.ErrRollback) {
			t.Fatalf("got %v, want a rollback", err)
		}
		w.want(f, ledger.Revoked, tier.Untrusted)
		f = w.restart(f)
	}

	// Nor does the same tree under an older date take freshness back.
	w.offer(w.sign(w.Entries, w.CheckpointKey, w.start.Add(-time.Hour)), w.Entries)
	w.sync(f)
	w.want(f, ledger.Revoked, tier.Untrusted)
}

func TestAForkHaltsTheFollowerAndLeavesEvidence(t *testing.T) {
	for name, length := range map[string]int{"shorter": 1, "as long": 2, "longer": 3, "in another tile": 300} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			other := w.branch()
			for i := range length {
				other.Publish(attest.NewDeployment(fmt.Sprint("other", i), tier.Posture{Tier: tier.Sovereign}))
			}
			w.rate("one", tier.Standard)
			w.rate("two", tier.Standard)
			w.offerHead()
			f := w.synced()

			w.offer(other.Log().Checkpoint.Raw, other.Entries)
			for range 2 {
				if err := f.Sync(t.Context()); !errors.Is(err, follow.ErrForked) {
					t.Fatalf("got %v, want a fork", err)
				}
				w.want(f, ledger.Stale, tier.Untrusted)
				w.offerHead() // going back to the first history mends nothing
				f = w.restart(f)
			}
			var fork ledger.Fork
			if err := json.Unmarshal(must(os.ReadFile(filepath.Join(w.options.StateDir, "log", "fork"))), &fork); err != nil {
				t.Fatal(err)
			}
			if err := w.View.VerifyFork(&fork); err != nil {
				t.Fatalf("the evidence does not stand alone: %v", err)
			}
			if _, err := f.Export(t.Context()); err == nil {
				t.Fatal("a forked log was exported")
			}
		})
	}
}

// endless writes until the reader hangs up, and counts what it wrote.
func endless(written *atomic.Int64, fill byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for chunk := bytes.Repeat([]byte{fill}, 32<<10); ; written.Add(int64(len(chunk))) {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}
}

func resized(checkpoint []byte, size string) []byte {
	lines := strings.Split(string(checkpoint), "\n")
	lines[1] = size
	return []byte(strings.Join(lines, "\n"))
}

func reportFork(fork *ledger.Fork) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusConflict)
		_ = json.MarshalWrite(w, fork)
	}
}

// In each case the registry has appended three entries, and the feed spoils them.
var badFeeds = map[string]struct {
	spoil func(w *world, honest []byte)
	want  string
}{
	"a future time": {func(w *world, _ []byte) {
		w.offer(w.sign(w.Entries, w.CheckpointKey, w.now().Add(time.Hour)), w.Entries)
	}, "1h0m0s ahead"},
	"an absurd size": {func(w *world, c []byte) { w.offer(resized(c, "9223372036854775807"), w.Entries) }, "absurd"},
	"a huge size":    {func(w *world, c []byte) { w.offer(resized(c, fmt.Sprint(ledger.MaxSize)), w.Entries) }, "404"},
	"size zero":      {func(w *world, c []byte) { w.offer(resized(c, "0"), w.Entries) }, "older"},
	"an unknown key": {func(w *world, _ []byte) { w.offer(w.sign(w.Entries, jws.GenerateEd25519(), w.now()), w.Entries) }, "not signed by an active"},
	"another registry": {func(w *world, _ []byte) {
		other := ledgertest.New("other.example", w.now())
		w.offer(other.Log().Checkpoint.Raw, other.Entries)
	}, `that of "other.example"`},
	"an endless checkpoint": {func(w *world, _ []byte) { w.answer("checkpoint", endless(new(atomic.Int64), 'x')) }, "larger than"},
	"an endless tile":       {func(w *world, _ []byte) { w.answer("/tile/", endless(new(atomic.Int64), 0xff)) }, "log entry 2"},
	"a page of HTML":        {func(w *world, _ []byte) { w.offer([]byte("<html>sign in</html>"), nil) }, "not a signed note"},
	"a truncated tile": {func(w *world, _ []byte) {
		w.answer("/tile/", func(rw http.ResponseWriter, _ *http.Request) {
			_, _ = rw.Write(ledger.AppendFrames(nil, w.Entries[:3]...))
		})
	}, "only 1 of 3"},
	"an unknown entry in mid-batch": {func(w *world, c []byte) {
		w.offer(c, slices.Concat(w.Entries[:3], [][]byte{[]byte(`{"new":"kind"}`)}, w.Entries[4:]))
	}, "log entry 3"},
	"entries out of order": {func(w *world, c []byte) {
		w.offer(c, slices.Concat(w.Entries[:3], w.Entries[4:], w.Entries[3:4]))
	}, "do not match"},
	"a genuine entry made to fail by the one before it": {func(w *world, c []byte) {
		spoiled := slices.Concat(w.Entries[:2], w.Entries[3:4], w.Entries[3:])
		w.offer(c, w.Entries)
		w.answer("/entries/", func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(ledger.AppendFrames(nil, spoiled...)) })
	}, "log entry 3"},
	"a fork under an unknown key": {func(w *world, _ []byte) {
		entries := [][]byte{w.Entries[0], []byte("other")}
		w.offer(w.sign(entries, jws.GenerateEd25519(), w.now()), entries)
	}, "not signed by an active"},
	"a report of a fork between checkpoints that agree": {func(w *world, c []byte) {
		old := must(ledger.ParseCheckpoint(w.sign(w.Entries[:2], w.CheckpointKey, w.now())))
		w.answer("checkpoint", reportFork(&ledger.Fork{Smaller: string(old.Raw), Larger: string(c), Prefix: old.Hash, Proof: must(w.Log().WitnessRequest(2)).Proof}))
	}, "agree"},
	"a report of a fork with a made-up proof": {func(w *world, c []byte) {
		w.answer("checkpoint", reportFork(&ledger.Fork{Smaller: string(w.sign(w.Entries[:2], w.CheckpointKey, w.now())), Larger: string(c)}))
	}, "proof is bad"},
}

func TestABadFeedAppliesNothingAndCannotHalt(t *testing.T) {
	for name, bad := range badFeeds {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			f := w.synced()
			w.rate("main", tier.Sovereign)
			w.rate("one", tier.Standard)
			w.rate("two", tier.Standard)
			w.offerHead()
			bad.spoil(w, w.Log().Checkpoint.Raw)
			w.wantError(f.Sync(t.Context()), bad.want)
			w.want(f, ledger.Current, tier.Trusted)

			f = w.restart(f)
			w.want(f, ledger.Current, tier.Trusted)
			w.intercept.Store(nil)
			w.offerHead()
			w.sync(f)
			w.want(w.restart(f), ledger.Current, tier.Sovereign)
		})
	}
}

func TestASlowFeedHoldsUpNoReader(t *testing.T) {
	w := newWorld(t)
	f := w.synced()
	w.rate("main", tier.Sovereign)
	w.offerHead()
	ctx, cancel := context.WithCancel(t.Context())
	w.answer("/tile/", func(rw http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(rw).Flush()
		if rating := f.Snapshot().Rate(home+"/main", w.now()); rating.Posture.Tier != tier.Trusted {
			t.Errorf("while a tile is awaited, main is %s", rating.Posture.Tier)
		}
		cancel()
		<-r.Context().Done()
	})
	if err := f.Sync(ctx); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	w.want(f, ledger.Current, tier.Trusted)
}

func TestGarbageIsNotFetchedAgainAndAgain(t *testing.T) {
	w := newWorld(t)
	f := w.synced()
	w.offer(resized(w.Log().Checkpoint.Raw, "1000000"), w.Entries)
	var tiles, written atomic.Int64
	w.answer("/tile/", func(rw http.ResponseWriter, r *http.Request) {
		tiles.Add(1)
		endless(&written, 0xff)(rw, r)
	})
	w.run(f)
	w.await("a tile is asked for", func() bool { return tiles.Load() > 0 })
	time.Sleep(1500 * time.Millisecond) // the usual pauses would allow six more
	if tiles.Load() != 1 {
		t.Fatalf("%d tiles of garbage were fetched, %d bytes in all", tiles.Load(), written.Load())
	}
}

func TestAnEntryThatCannotBeUnderstoodStopsReleaseAtOnce(t *testing.T) {
	w := newWorld(t)
	f, understood := w.synced(), slices.Clone(w.Entries)
	w.rate("main", tier.Sovereign)
	entries := append(slices.Clone(w.Entries), []byte(`{"new":"kind"}`), []byte("more"))
	w.offer(w.sign(entries, w.CheckpointKey, w.now()), entries)
	if err := f.Sync(t.Context()); !errors.Is(err, follow.ErrUnreadable) {
		t.Fatal(err)
	}
	w.want(f, ledger.Stale, tier.Untrusted)
	w.wantError(f.Ready(), "entry, number 3")
	if size := f.Snapshot().Home.Size(); size != 2 {
		t.Fatalf("%d entries were applied", size)
	}

	// Neither a restart nor a feed that hides the entry again lifts that.
	f = w.restart(f)
	w.pass(time.Second)
	w.offer(w.sign(understood, w.CheckpointKey, w.now()), understood)
	w.sync(f)
	w.want(f, ledger.Stale, tier.Untrusted)

	// Getting past it does, as it would for a newer program.
	w.rate("next", tier.Standard)
	w.offerHead()
	w.sync(f)
	w.want(w.restart(f), ledger.Current, tier.Sovereign)
}

func TestCatchesUpThroughRotationsOfEveryKey(t *testing.T) {
	w := newWorld(t)
	f, firstKey := w.synced(), w.CheckpointKey
	for range 2 {
		root, checkpoints := jws.GenerateP256(), jws.GenerateEd25519()
		w.Publish(attest.NewServiceKey(attest.ForCheckpoints, checkpoints.Key, attest.Active),
			attest.NewServiceKey(attest.ForCheckpoints, w.CheckpointKey.Key, attest.Retired),
			attest.NewRoot(attest.Root{Keys: []jws.Key{root.Key}, Threshold: 1}))
		w.Root, w.CheckpointKey = root, checkpoints
	}
	w.Publish(revokeMain())
	w.offerHead()
	w.sync(f)
	f = w.restart(f)
	w.want(f, ledger.Revoked, tier.Untrusted)

	// A retired key can neither refresh the log nor halt its follower.
	w.pass(time.Minute)
	for _, entries := range [][][]byte{w.Entries, {[]byte("another history")}} {
		w.offer(w.sign(entries, firstKey, w.now()), entries)
		if err := f.Sync(t.Context()); err == nil {
			t.Fatal("a retired key's checkpoint was accepted")
		}
		w.want(f, ledger.Revoked, tier.Untrusted)
	}
}

func TestFollowsAcrossTilesAndMirrorsThatDropPartialOnes(t *testing.T) {
	w := newWorld(t)
	f := w.synced()
	for i := range ledger.TileWidth + 10 {
		w.rate(fmt.Sprint("d", i), tier.Standard)
	}
	w.answer("/000.p/", http.NotFound)
	for _, size := range []int{100, ledger.TileWidth, ledger.TileWidth + 1, len(w.Entries)} {
		w.offer(w.sign(w.Entries[:size], w.CheckpointKey, w.now()), w.Entries)
		w.sync(f)
		f = w.restart(f)
		if got := must(f.Replica(home).Entries(t.Context(), 0, int64(size))); !slices.EqualFunc(got, w.Entries[:size], bytes.Equal) {
			t.Fatalf("at size %d the copy differs", size)
		}
	}
}

func TestDamagedStateIsRefusedRatherThanReplaced(t *testing.T) {
	w := newWorld(t)
	f := w.synced()
	_, err := follow.Open(w.View.Trust(), w.options)
	w.wantError(err, "in use by another process")
	f.Close()
	_, err = follow.Open(ledgertest.New(home, w.now()).View.Trust(), w.options)
	w.wantError(err, "another registry's")

	path := filepath.Join(w.options.StateDir, "log", "entries")
	entries := must(os.ReadFile(path))
	for _, damaged := range [][]byte{entries[:len(entries)-1], slices.Concat(entries[:len(entries)-9], []byte("AAAAA"), entries[len(entries)-4:])} {
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		_, err = follow.Open(w.View.Trust(), w.options)
		w.wantError(err, "damaged")
	}

	// What a crash leaves past the checkpoint is not damage.
	if err := os.WriteFile(path, append(entries, "half an entry"...), 0o600); err != nil {
		t.Fatal(err)
	}
	w.Publish(revokeMain())
	w.offerHead()
	w.want(w.restart(w.synced()), ledger.Revoked, tier.Untrusted)
}

func TestABundleProvesItself(t *testing.T) {
	w := newWorld(t)
	bundle := must(w.synced().Export(t.Context()))
	if rating := must(bundle.Verify(w.View.Trust())).Rate(home+"/main", w.now()); rating.Posture.Tier != tier.Trusted {
		t.Fatalf("main is %s", rating.Posture.Tier)
	}
	_, err := bundle.Verify(ledgertest.New(home, w.now()).View.Trust())
	w.wantError(err, "pinned")
	bundle.Logs[home] = follow.BundledLog{Checkpoint: bundle.Logs[home].Checkpoint, Entries: ledger.AppendFrames(nil, w.Entries[0])}
	_, err = bundle.Verify(w.View.Trust())
	w.wantError(err, "only 1 of 2")
}
