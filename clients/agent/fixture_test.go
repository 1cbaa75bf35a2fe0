package agent

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/endpoint"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/attest/yamlfile"
	"github.com/tierbound/tierbound/clients/agent/providertest"
	"github.com/tierbound/tierbound/clients/keys"
	"github.com/tierbound/tierbound/clients/registry"
	"github.com/tierbound/tierbound/server/servertest"
)

// All of these are made up.
const (
	medical = "Chief complaint: chest pain. The patient was diagnosed with diabetes."
	card    = "4111 1111 1111 1111"
	apiKey  = "aws_access_key_id = AKIA" + "QYLPMN5HHHFPZAM2"
	// memo is confidential only because a server says so.
	memo = "Project Bluebird moves the spring launch to the Leeds office, and the team there doubles before the end of March."

	patience = 30 * time.Second
)

// A world is a registry, a provider for each tier, and a sidecar. Each provider
// speaks both APIs, and serves the models that begin with its tier's name.
type world struct {
	t        testing.TB
	registry *servertest.Registry
	identity registry.Identity
	config   Config
	session  string

	standard, trusted, sovereign *providertest.Provider

	*Agent
	url  string
	stop func()
	log  lockedBuffer
	// ahead is how far the sidecar's clock runs ahead.
	ahead atomic.Int64
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func posture(rank tier.Tier, url string) tier.Posture {
	return tier.Posture{Tier: rank, Endpoints: []string{url}, Models: []string{rank.String() + "*"}, Regions: tier.Regions{"US"}}
}

// newWorld leaves the sidecar to be configured further, and started.
func newWorld(t testing.TB) *world {
	t.Helper()
	dir := t.TempDir()
	w := &world{t: t, registry: servertest.New(t), stop: func() {}}
	w.config = Config{
		Trust: yamlfile.Path(w.registry.TrustFile), StateDir: yamlfile.Path(filepath.Join(dir, "state")),
		ClientID: "agent", Key: filepath.Join(dir, "agent.jwk"), Listen: "127.0.0.1:0", dir: dir,
	}
	var records []*attest.Record
	for i, provider := range []**providertest.Provider{&w.standard, &w.trusted, &w.sovereign} {
		*provider = providertest.Start()
		t.Cleanup((*provider).Close)
		rank, url := tier.Standard+tier.Tier(i), (*provider).URL
		name := rank.String()
		records = append(records, attest.NewDeployment(name, posture(rank, url)))
		for _, api := range []API{OpenAI, Anthropic} {
			w.config.Providers = append(w.config.Providers, Provider{
				Deployment: name, API: api, BaseURL: url + "/v1", APIKey: "provider-key-" + name, Models: []string{name + "*"}, RerouteModel: name + "-spare",
			})
		}
	}
	w.registry.Publish(records...)
	w.identity = w.registry.NewClient("agent", "standard", "trusted", "sovereign")
	check(t, keys.Save(w.config.Key, w.identity.Key))
	t.Cleanup(func() { w.stop() })
	return w
}

// start starts the sidecar, or restarts it at the same address.
func (w *world) start() *world {
	w.t.Helper()
	w.stop()
	sidecar, err := Open(w.t.Context(), w.config, Options{
		Session: w.session, Logger: slog.New(slog.NewTextHandler(&w.log, nil)),
		Now: func() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) },
	})
	check(w.t, err)
	listener := must(endpoint.Config{Listen: w.config.Listen}.Open(w.t.Context()))
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- sidecar.Serve(ctx, listener) }()
	w.Agent, w.url, w.config.Listen = sidecar, URL(listener), listener.Addr().String()
	w.stop = sync.OnceFunc(func() {
		http.DefaultClient.CloseIdleConnections()
		cancel()
		check(w.t, <-served)
		check(w.t, sidecar.Close())
	})
	return w
}

func (w *world) publish(records ...*attest.Record) {
	w.registry.Publish(records...)
	w.registry.Await(w.follower.Snapshot)
}

func (w *world) setProfile(tools string) {
	w.config.Profile = yamlfile.Path(filepath.Join(w.config.dir, "profile.md"))
	check(w.t, os.WriteFile(string(w.config.Profile), []byte("---\ntools: "+tools+"\n---\n"), 0o600))
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (w *world) request(path, body string, header ...string) *http.Request {
	request := must(http.NewRequestWithContext(w.t.Context(), http.MethodPost, w.url+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+w.LocalKey())
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	return request
}

func (w *world) post(path, body string, header ...string) reply {
	return send(w.request(path, body, header...))
}

func send(request *http.Request) reply {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func quote(text string) string { return string(must(json.Marshal(text))) }

func chatBody(model, text string) string {
	return fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":%s}]}`, model, quote(text))
}

const chatPath = "/v1/chat/completions"

func (w *world) chat(model, text string) reply { return w.post(chatPath, chatBody(model, text)) }

// wentTo fails unless the reply came from the named deployment.
func (w *world) wentTo(r reply, deployment string) {
	w.t.Helper()
	if got := r.header.Get(DeploymentHeader); r.status != http.StatusOK || got != "acme.example/"+deployment {
		w.t.Fatalf("status %d from %q, want %s: %s", r.status, got, deployment, r.body)
	}
}

func (w *world) refused(r reply, status int, text string) {
	w.t.Helper()
	if r.status != status || !strings.Contains(r.body, text) {
		w.t.Fatalf("got %d %s, want %d with %q", r.status, r.body, status, text)
	}
}

// markOnDisk fails unless the saved mark has the given tier.
func (w *world) markOnDisk(want tier.Tier) {
	w.t.Helper()
	if got := must(readState(w.Agent.session.dir)).Mark.Tier; got != want {
		w.t.Fatalf("the saved mark is %s, want %s", got, want)
	}
}

func (w *world) untouched(providers ...*providertest.Provider) {
	w.t.Helper()
	for _, provider := range providers {
		if requests := provider.Requests(); len(requests) > 0 {
			w.t.Fatalf("a provider received %s", requests[0].Body)
		}
	}
}

func last(provider *providertest.Provider) providertest.Request {
	requests := provider.Requests()
	return requests[len(requests)-1]
}
