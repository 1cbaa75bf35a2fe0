package server_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/tierbound/tierbound/api/registryv1"
	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/endpoint"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/follow"
	"github.com/tierbound/tierbound/clients/registry"
	"github.com/tierbound/tierbound/server"
	"github.com/tierbound/tierbound/server/servertest"
	"github.com/tierbound/tierbound/store/storetest"
)

func startLimited(t *testing.T, limits server.Limits) (*servertest.Registry, registry.Identity) {
	r := servertest.NewWith(t, servertest.Options{Configure: func(c *server.Config) { c.Limits = limits }})
	r.Publish(servertest.Deployments()...)
	return r, r.NewClient(agentID, "standard")
}

// fetch makes a GET with the given header names and values.
func fetch(client *http.Client, url string, header ...string) (status int, body string) {
	request := must(http.NewRequest(http.MethodGet, url, nil))
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func TestOnlyFailuresAreCharged(t *testing.T) {
	t.Parallel()
	r, agent := startLimited(t, server.Limits{FailuresPerSecond: 2})
	ask := func(who registry.Identity) error {
		_, err := r.Client.Token(t.Context(), registry.TokenRequest{Identity: who, DPoPKey: jws.GenerateP256(), Resource: resource})
		return err
	}
	stranger := registry.Identity{ClientID: agentID, Key: jws.GenerateP256()}
	for range 100 {
		if err := ask(agent); err != nil {
			t.Fatal(err)
		}
	}
	wantRefusal(t, ask(stranger), denial.InvalidClient, denial.UnknownKey)
	r.Eventually("a client stuck in a loop is limited", func() error {
		if err := ask(stranger); !denial.Is(err, denial.TooMany) {
			return err
		}
		return nil
	})
	if err := ask(agent); err != nil {
		t.Fatalf("its neighbour: %v", err)
	}

	client, turnedAway := pb.NewRegistryServiceClient(dial(t, r)), new(atomic.Int64)
	var flood sync.WaitGroup
	for range 100 {
		flood.Go(func() {
			_, err := client.IssueToken(t.Context(), &pb.IssueTokenRequest{})
			if s := status.Convert(err); s.Code() == codes.ResourceExhausted && !strings.Contains(s.Message(), "this one") {
				turnedAway.Add(1)
			}
		})
	}
	if flood.Wait(); turnedAway.Load() == 0 {
		t.Fatal("all of a flood was looked into")
	}
}

func TestReadsAreLimitedByAddress(t *testing.T) {
	t.Parallel()
	r, _ := startLimited(t, server.Limits{ReadsPerSecond: 5})
	var limited atomic.Int64
	var flood sync.WaitGroup
	for range 200 {
		flood.Go(func() {
			if status, _ := fetch(r.Client.HTTP, r.Trust.URL+"/v1/records", "X-Forwarded-For", "192.0.2.1"); status == http.StatusTooManyRequests {
				limited.Add(1)
			}
		})
	}
	if flood.Wait(); limited.Load() == 0 || limited.Load() > 150 {
		t.Fatalf("%d of 200 were refused, with a burst of 50", limited.Load())
	}
	for path, from := range map[string]string{"/v1/records": "192.0.2.2", "/log/checkpoint": "192.0.2.1", "/readyz": "192.0.2.1"} {
		if status, body := fetch(r.Client.HTTP, r.Trust.URL+path, "X-Forwarded-For", from); status != http.StatusOK {
			t.Errorf("%s from %s: %s", path, from, body)
		}
	}
}

func TestRegistrationsAreLimited(t *testing.T) {
	t.Parallel()
	r, _ := startLimited(t, server.Limits{RegistrationsPerMinute: 1})
	for filed := range 40 {
		if _, err := r.Client.Register(t.Context(), attest.Registration{ClientID: "vendor", Deployments: []string{"standard"}}, jws.GenerateP256()); err != nil {
			if wantRefusal(t, err, denial.RateLimited, denial.TooMany); filed < 30 {
				t.Fatalf("only %d were taken", filed)
			}
			return
		}
	}
	t.Fatal("none was refused")
}

func TestOpenRequestsAreLimitedAndEndAtAStop(t *testing.T) {
	t.Parallel()
	r, _ := startLimited(t, server.Limits{OpenRequests: 2})
	statuses := make(chan int, 3)
	for range 3 {
		go func() {
			status, _ := fetch(endpoint.NewClient(), r.Trust.URL+"/v1/watch")
			statuses <- status
		}()
	}
	if status := <-statuses; status != http.StatusTooManyRequests {
		t.Fatalf("the third stream got status %d", status)
	}
	r.Stop()
	if first, second := <-statuses, <-statuses; first != http.StatusOK || second != http.StatusOK {
		t.Fatalf("the others got %d and %d", first, second)
	}
}

func TestDefaultLimitsLeaveRoomForAFleet(t *testing.T) {
	t.Parallel()
	r, _ := start(t)
	var followers []*follow.Follower
	for range 100 {
		follower := must(follow.Open(r.Trust, follow.Options{HTTPClient: r.Client.HTTP}))
		followers = append(followers, follower)
		go follower.Run(t.Context())
	}
	for batch := range 3 {
		var records []*attest.Record
		for i := range 20 {
			records = append(records, attest.NewDeployment(fmt.Sprintf("d%d-%d", batch, i), tier.Posture{Tier: tier.Standard}))
		}
		r.Publish(records...)
	}
	for _, follower := range followers {
		r.Await(follower.Snapshot)
	}
	if _, metrics := fetch(r.Client.HTTP, r.Trust.URL+"/metrics"); strings.Contains(metrics, "rate_limited") {
		t.Fatal(metrics)
	}
}

func TestAStopLetsAWriteFinish(t *testing.T) {
	t.Parallel()
	var holding atomic.Bool
	held, release := make(chan struct{}), make(chan struct{})
	r := servertest.NewWith(t, servertest.Options{AroundWrite: func(write func() error) error {
		if holding.Swap(false) {
			close(held)
			<-release
		}
		return write()
	}})
	holding.Store(true)
	published := make(chan error)
	go func() {
		_, err := r.Client.Publish(t.Context(), servertest.Deployments(), r.Authority)
		published <- err
	}()
	<-held
	var stopping sync.WaitGroup
	stopping.Go(r.Stop)
	r.Eventually("the listener closes", func() error {
		if status, _ := fetch(endpoint.NewClient(), r.Trust.URL+"/healthz"); status != 0 {
			return fmt.Errorf("status %d", status)
		}
		return nil
	})
	close(release)
	if err := <-published; err != nil {
		t.Error(err)
	}
	stopping.Wait()
}

func TestPlainHTTP2IsNotTakenForGRPC(t *testing.T) {
	t.Parallel()
	r, _ := start(t)
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	client := must(registry.New(r.Trust.URL))
	client.HTTP = &http.Client{Transport: transport, Timeout: time.Minute}
	_, err := client.Submit(t.Context(), []byte(strings.Repeat(" ", 200<<10)))
	wantRefusal(t, err, denial.InvalidStatement, denial.TooLarge)
	if listed := must(client.List(t.Context(), attest.KindClient, "")); len(listed) != 1 {
		t.Fatalf("got %v", listed)
	}
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	address := storetest.FreeAddress(t)
	r := servertest.NewWith(t, servertest.Options{Configure: func(c *server.Config) { c.Metrics = &endpoint.Config{Listen: address} }})
	r.Publish(servertest.Deployments()...)
	_, _ = r.Client.Token(t.Context(), registry.TokenRequest{ClientID: "nobody", Key: jws.GenerateP256(), Resource: resource})
	var text string
	r.Eventually("the request is counted", func() error {
		_, text = fetch(r.Client.HTTP, "http://"+address+"/metrics")
		for _, want := range []string{
			`tierbound_registry_refusals_total{code="invalid_client",operation="token",reason="unknown_client"} 1`,
			`tierbound_registry_request_duration_seconds_count{operation="token"} 1`,
			`tierbound_registry_requests_total{operation="statement",status="200"} 1`,
			`tierbound_records{kind="deployment",status="current"} 5`,
			`tierbound_log_entries{log="acme.example"} 2`,
			"tierbound_ready 1",
		} {
			if !strings.Contains(text, want) {
				return fmt.Errorf("no %s in\n%s", want, text)
			}
		}
		return nil
	})
	elsewhere := regexp.MustCompile(`^tierbound_(gateway|tls|registry_task)_`)
	for _, name := range regexp.MustCompile(`tierbound_\w+`).FindAllString(string(must(os.ReadFile("../examples/alerts.yaml"))), -1) {
		if !elsewhere.MatchString(name) && !strings.Contains(text, "\n"+name) {
			t.Errorf("an example alert uses %s, which is not exported", name)
		}
	}
}
