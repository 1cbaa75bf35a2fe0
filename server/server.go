// Package server is the registry: it appends signed statements to the log,
// signs the log's head, and issues tokens. gRPC, JSON, OAuth and the tiled log
// are thin faces over the one logic.
//
// The server holds only service keys. It cannot rate a deployment or bind a
// client, and verifiers check its tokens against the records themselves.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/clients/follow"
	"github.com/tierbound/tierbound/store"
)

// Options are all optional.
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// AroundWrite is [store.Store.AroundWrite].
	AroundWrite func(write func() error) error
}

// A Server is one replica of a registry.
type Server struct {
	config Config
	logger *slog.Logger
	now    func() time.Time

	store     *store.Store
	keys      *keyring
	sequencer *sequencer
	latest    follow.Latest
	limiter   *limiter
	meters    *meters
	federation

	// endStreams closes stopping, which ends every stream and long poll.
	stopping   chan struct{}
	endStreams func()
}

// Open loads an existing registry, verifies its whole log and signs its head.
// It refuses a database that is missing, damaged, another registry's, or older
// than what this server has signed.
func Open(ctx context.Context, config Config, options Options) (*Server, error) {
	s, err := assemble(ctx, config, options)
	if err != nil {
		return nil, err
	}
	if err := s.load(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// assemble claims the state folder and the database, and reads neither.
func assemble(ctx context.Context, config Config, options Options) (*Server, error) {
	s := &Server{config: config, logger: cmp.Or(options.Logger, slog.Default()), now: options.Now, stopping: make(chan struct{})}
	if s.now == nil {
		s.now = time.Now
	}
	s.endStreams = sync.OnceFunc(func() { close(s.stopping) })
	s.limiter, s.meters = newLimiter(config), s.newMeters()
	slot, err := claimSlot(string(config.StateDir))
	if err != nil {
		return nil, err
	}
	if s.store, err = store.Open(ctx, config.Database); err != nil {
		return nil, errors.Join(err, slot.Close())
	}
	s.store.AroundWrite = options.AroundWrite
	s.keys = &keyring{refs: s.serviceKeyRefs, loaded: map[string]bool{}}
	s.sequencer = &sequencer{
		store: s.store, keys: s.keys, slot: slot, now: s.now, onPublish: s.publish, progress: s.logProgress(),
		view: ledger.NewView(config.Trust),
	}
	return s, nil
}

func (s *Server) load(ctx context.Context) (err error) {
	if err := s.openFederation(ctx); err != nil {
		return err
	}
	if s.sequencer.floor, err = signedBefore(string(s.config.StateDir)); err != nil {
		return err
	}
	if err := s.sequencer.refresh(ctx); err != nil {
		return err
	}
	s.peers.Update(&s.latest)
	return s.checkKeysHeld(ctx, s.sequencer.Log().View, keyUses)
}

// logProgress returns what reports on a log that is long in loading.
func (s *Server) logProgress() store.Progress {
	var last time.Time
	return func(done, total int64) {
		switch {
		case done == total:
			last = time.Time{}
		case last.IsZero():
			last = time.Now()
		case time.Since(last) > progressInterval:
			s.logger.Info("verifying the log", "done", done, "entries", total)
			last = time.Now()
		}
	}
}

// serviceKeyRefs reads the configuration again, so that a key can be added to
// a running server.
func (s *Server) serviceKeyRefs() []string {
	if config, err := ReadConfig(s.config.Dir); err == nil {
		return append(config.ServiceKeys, s.config.ServiceKeys...)
	}
	return s.config.ServiceKeys
}

// Run keeps the log signed, follows peers and sweeps expired rows until ctx is
// done. It must run for as long as [Server.Handler] serves.
func (s *Server) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	// These two bound each of their steps, and may need many.
	tasks.Go(func() {
		s.repeat(ctx, "confirm the log", pollInterval, func(context.Context) error { return s.sequencer.refresh(ctx) })
	})
	tasks.Go(func() {
		s.repeat(ctx, "sweep expired rows", sweepInterval, func(context.Context) error { return s.sweep(ctx) })
	})
	tasks.Go(func() { s.runFederation(ctx) })
	<-ctx.Done()
	s.endStreams()
	tasks.Wait()
}

// Close releases the database and the state folder. Run must have returned.
func (s *Server) Close() error {
	return errors.Join(s.peers.Close(), s.store.Close(), s.sequencer.slot.Close())
}

// Snapshot returns the signed log and the peers' logs as they are now.
func (s *Server) Snapshot() *ledger.Snapshot { return s.latest.Snapshot() }

// Ready returns a refusal unless the server has just confirmed its log.
func (s *Server) Ready() error {
	if *s.sequencer.fault.Load() != nil || s.now().Sub(s.sequencer.Log().SignedAt) > 2*heartbeat {
		return denial.New(denial.Unavailable, denial.NotReady, "the registry cannot confirm its log: its own log output says why")
	}
	return nil
}

// repeat runs a task at an interval, and logs when it starts or stops failing.
func (s *Server) repeat(ctx context.Context, name string, interval time.Duration, task func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// A stop lets the task finish, since requests under way still rely on it.
		attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTimeout)
		err := task(attempt)
		cancel()
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			s.meters.taskFailures.WithLabelValues(name).Inc()
		}
		if err != nil && !failing {
			s.logger.Error("cannot "+name, "error", err)
		} else if err == nil && failing {
			s.logger.Info("can " + name + " again")
		}
		failing = err != nil
	}
}

func (s *Server) sweep(ctx context.Context) error {
	return s.store.Sweep(ctx, s.now().Add(-sweepMargin), s.now().Add(-registrationLifetime))
}

// refusal returns what a caller is told of err. Anything that is not a refusal
// is the server's own trouble, and only its log gets the cause.
func (s *Server) refusal(operation string, err error) *denial.Error {
	if refusal := denial.From(err); refusal != nil {
		return refusal
	}
	if !errors.Is(err, context.Canceled) {
		s.logger.Error("request failed", "operation", operation, "error", err)
	}
	return denial.New(denial.Unavailable, denial.NotReady, "the registry could not complete the request: try again")
}

func invalid(format string, args ...any) error {
	return denial.New(denial.InvalidRequest, denial.Malformed, "%s", fmt.Sprintf(format, args...))
}
