// Package gateway stands before MCP servers, and releases each of their
// messages only to a caller that is attested, now, to meet what it needs.
//
// A [Gateway] is an [http.Handler] for servers reached over HTTP or stdio, and
// gives the same enforcement to a server in the same process through
// [Gateway.Middleware]. It decides alone, from the registry's log as its
// follower has verified it.
package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/endpoint"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/safefile"
	"github.com/tierbound/tierbound/attest/verify"
	"github.com/tierbound/tierbound/clients/follow"
	"github.com/tierbound/tierbound/clients/gateway/audit"
	"github.com/tierbound/tierbound/clients/gateway/pin"
	"github.com/tierbound/tierbound/clients/gateway/relay"
)

// Options are all optional.
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// Replays accepts each DPoP proof once. The default serves one process.
	Replays verify.ReplayGuard
	// OnAudit receives each entry that is offered to the audit log. It must not block.
	OnAudit func(audit.Entry)
}

// A Gateway is safe for concurrent use.
type Gateway struct {
	options  Options
	trust    attest.Trust
	follower *follow.Follower
	verifier *verify.Verifier
	audit    *audit.Log
	key      []byte
	pinDir   string
	closers  []io.Closer
	health   *http.ServeMux

	strangers  *rate.Limiter
	catchingUp chan struct{}
	stopping   chan struct{} // closed when Run ends
	stop       sync.Once

	reloading sync.Mutex
	pins      map[string]*pin.Store // guarded by reloading
	site      atomic.Pointer[site]
}

// New loads the state that a gateway left behind, or creates it. It does not
// use the network: call [Gateway.Run] for that.
func New(config Config, options Options) (*Gateway, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.Default())
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Replays == nil {
		options.Replays = verify.NewMemoryGuard(options.Now())
	}
	g := &Gateway{
		options: options, verifier: verify.New(options.Replays), health: http.NewServeMux(), pins: map[string]*pin.Store{},
		strangers: rate.NewLimiter(strangerRate, strangerBurst), catchingUp: make(chan struct{}, maxCatchingUp), stopping: make(chan struct{}),
	}
	if config.MaxBearerTier != nil {
		g.verifier.MaxBearerTier = *config.MaxBearerTier
	}
	endpoint.Health(g.health, g.Ready)
	if err := g.open(config); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Gateway) open(config Config) error {
	dir := string(config.StateDir)
	lock, err := safefile.LockDir(dir)
	if err != nil {
		return err
	}
	g.closers, g.pinDir = append(g.closers, lock), PinDir(dir)
	if g.key, err = loadKey(filepath.Join(dir, "session.key")); err != nil {
		return err
	}
	if g.follower, err = config.Follow.Open(dir, g.options.Logger, g.options.Now); err != nil {
		return err
	}
	g.closers, g.trust = append(g.closers, g.follower), g.follower.Trust()
	if g.audit, err = audit.Open(config.AuditPath(), config.AuditSync); err != nil {
		return err
	}
	g.closers = append(g.closers, g.audit)
	return g.Reload(config)
}

// loadKey returns the key that seals MCP session IDs, so that they outlast a restart.
func loadKey(path string) ([]byte, error) {
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key = make([]byte, relay.KeySize)
		_, _ = rand.Read(key) // it cannot fail
		return key, safefile.Create(path, key, safefile.Private)
	}
	if err == nil && len(key) != relay.KeySize {
		return nil, fmt.Errorf("%s is damaged: remove it, and clients will open new sessions", path)
	}
	return key, err
}

// Run follows the registry's log and looks after the audit log until ctx is
// done. It then closes the streams that only listen, and leaves calls to finish.
func (g *Gateway) Run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	defer g.stop.Do(func() { close(g.stopping) })
	following.Go(func() { g.follower.Run(ctx) })
	syncs, reminders := time.Tick(auditSyncInterval), time.Tick(reminderInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-reminders:
			g.warnIfObserving()
		case <-syncs:
			if err := g.audit.Sync(); err != nil {
				g.options.Logger.Error("cannot sync the audit log", "error", err)
			}
		}
	}
}

func (g *Gateway) warnIfObserving() {
	if g.site.Load().config.ObserveOnly {
		g.options.Logger.Warn("OBSERVE-ONLY MODE: this gateway enforces NOTHING, and gives all data to any caller")
	}
}

// Ready returns an error unless the gateway can release data.
func (g *Gateway) Ready() error {
	if g.audit.Err() != nil {
		// A balancer sends no calls to a gateway that is not ready, so none would find out.
		if g.record(&audit.Entry{Time: g.options.Now().UTC(), Decision: audit.Failed, Reason: AuditFailed}) != nil {
			return errors.New("the audit log cannot be written")
		}
	}
	return g.follower.Ready()
}

// Snapshot returns what the gateway has verified.
func (g *Gateway) Snapshot() *ledger.Snapshot { return g.follower.Snapshot() }

// Close stops the stdio servers and releases the state folder. Run must have
// returned.
func (g *Gateway) Close() error {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	var errs []error
	if s := g.site.Load(); s != nil {
		for _, r := range s.routes {
			errs = append(errs, r.backend.close())
		}
	}
	for _, closer := range slices.Backward(g.closers) {
		errs = append(errs, closer.Close())
	}
	g.closers = nil
	return errors.Join(errs...)
}

// ServeHTTP serves /mcp/NAME for each upstream, its OAuth metadata, /healthz
// and /readyz.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !g.serveKnown(w, r) {
		g.health.ServeHTTP(w, r)
	}
}

func (g *Gateway) serveKnown(w http.ResponseWriter, r *http.Request) bool {
	for {
		s := g.site.Load()
		if described := s.metadata[r.URL.Path]; described != nil {
			g.serveMetadata(w, r, described)
			return true
		}
		route := s.paths[r.URL.Path]
		if route == nil {
			return false
		}
		// A backend refuses only once a reload has replaced it.
		if route.backend.acquire() {
			defer route.backend.release()
			g.serveRoute(w, r, route)
			return true
		}
	}
}

// record writes an entry, and logs when that begins or ceases to fail.
func (g *Gateway) record(entry *audit.Entry) error {
	failing := g.audit.Err() != nil
	err := g.audit.Append(entry)
	if err != nil && !failing {
		g.options.Logger.Error("nothing is released until the audit log can be written", "error", err)
	} else if err == nil && failing {
		g.options.Logger.Info("the audit log can be written again")
	}
	if g.options.OnAudit != nil {
		g.options.OnAudit(*entry)
	}
	return err
}
