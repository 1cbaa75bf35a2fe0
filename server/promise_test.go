package server_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/attest/tier/tiertest"
	"github.com/tierbound/tierbound/attest/verify"
	"github.com/tierbound/tierbound/clients/follow"
	"github.com/tierbound/tierbound/clients/registry"
	"github.com/tierbound/tierbound/server/servertest"
)

// A history drives a real registry at random, beside a plain model of the truth.
type history struct {
	*servertest.Registry
	follower *follow.Follower
	verifier *verify.Verifier
	agent    registry.Identity
	ids      []string

	postures map[string]tier.Posture
	bound    []string // nil while the client is revoked
	sessions []*modelSession
	tokens   []heldToken
	releases *int
}

type modelSession struct {
	key *jws.Signer
	// received joins the requirements of all that was released to the session.
	received tier.Requirement
	last     registry.SessionInfo
}

type heldToken struct {
	text    string
	session *modelSession // nil for a tier-binding JWT
}

// TestThePromise holds the promise: data that needs R goes only to the holder of
// a key whose every usable deployment is attested, now, to meet R. It then
// checks that the server, a follower and a full replay agree on the log.
func TestThePromise(t *testing.T) {
	r := servertest.New(t)
	follower, verifier := r.Follow(), verify.New(verify.NewMemoryGuard(time.Now()))
	var runs, releases int
	rapid.Check(t, func(t *rapid.T) {
		runs++
		h := &history{Registry: r, follower: follower, verifier: verifier, postures: map[string]tier.Posture{}, releases: &releases}
		h.agent = registry.Identity{ClientID: fmt.Sprint("agent", runs), Key: jws.GenerateP256()}
		var records []*attest.Record
		for _, name := range []string{"a", "b", "c"} {
			id := fmt.Sprint("acme.example/", name, runs)
			h.ids, records = append(h.ids, id), append(records, h.rating(t, id))
		}
		h.bound, h.sessions = h.someIDs(t), []*modelSession{{key: jws.GenerateP256()}, {key: jws.GenerateP256()}}
		h.publish(append(records, attest.NewClient(h.agent.ClientID, h.agent.Key.Key, h.bound...))...)
		steps := []func(*rapid.T){h.ask, h.change, h.call, h.ask}
		for range 12 {
			steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")](t)
			h.tryEveryToken(t)
		}
	})
	if releases < runs {
		t.Errorf("only %d releases in %d runs: the promise was hardly tried", releases, runs)
	}
	checkAgreement(t, r, follower)
}

func local(id string) string { return strings.TrimPrefix(id, "acme.example/") }

func (h *history) publish(records ...*attest.Record) {
	h.Publish(records...)
	h.Await(h.follower.Snapshot)
}

func (h *history) someIDs(t *rapid.T) []string {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(h.ids), 1, len(h.ids), rapid.ID).Draw(t, "bound")
}

func (h *history) rating(t *rapid.T, id string) *attest.Record {
	posture := tiertest.Posture(t)
	posture.Tier = max(posture.Tier, tiertest.Posture(t).Tier) // so that releases are common
	h.postures[id] = posture
	return attest.NewDeployment(local(id), posture)
}

// change re-rates, revokes or rebinds.
func (h *history) change(t *rapid.T) {
	id := rapid.SampledFrom(h.ids).Draw(t, "deployment")
	switch rapid.IntRange(0, 5).Draw(t, "change") {
	case 0, 1:
		h.publish(h.rating(t, id))
	case 2:
		h.postures[id] = tier.Posture{Tier: min(h.postures[id].Tier, tier.Untrusted)}
		h.publish(attest.NewRevocation(attest.Subject{Kind: attest.KindDeployment, ID: local(id)}, ""))
	case 3, 4:
		h.bound = h.someIDs(t)
		h.publish(attest.NewClient(h.agent.ClientID, h.agent.Key.Key, h.bound...))
	case 5:
		h.bound = nil
		h.publish(attest.NewRevocation(attest.Subject{Kind: attest.KindClient, ID: h.agent.ClientID}, ""))
	}
}

// ask raises or switches a session, or gets a tier-binding JWT. Unlike our own
// client it never repeats its mark, so the registry has to remember it.
func (h *history) ask(t *rapid.T) {
	scope := tier.Scope{Deployment: rapid.SampledFrom(append(slices.Clone(h.ids), "")).Draw(t, "deployment")}
	if rapid.Bool().Draw(t, "raise") {
		scope.Requirement = tiertest.Requirement(t, h.ids)
	}
	_, _ = h.request(t, rapid.SampledFrom(h.sessions).Draw(t, "session"), scope.String())
}

func (h *history) request(t *rapid.T, session *modelSession, scope string) (heldToken, error) {
	issued, err := h.Client.Token(context.Background(), registry.TokenRequest{Identity: h.agent, DPoPKey: session.key, Resource: resource, Scope: scope})
	if err != nil && denial.From(err) == nil {
		t.Fatal(err)
	}
	isSession := strings.Contains(scope, "deployment:")
	if isSession {
		h.checkSession(t, session, err == nil)
	}
	if err != nil {
		return heldToken{}, err
	}
	held := heldToken{text: issued.AccessToken}
	if isSession {
		held.session = session
	}
	h.tokens = append(h.tokens, held)
	return held, nil
}

func (h *history) checkSession(t *rapid.T, session *modelSession, granted bool) {
	before := session.last
	session.last, _ = h.Client.GetSession(context.Background(), session.key) // zero if there is none
	if !granted {
		if session.last.Epoch != before.Epoch {
			t.Fatalf("a refusal changed the session from %+v to %+v", before, session.last)
		}
		return
	}
	if !parseMark(session.last.Mark).Covers(parseMark(before.Mark)) {
		t.Fatalf("the mark fell from %q to %q", before.Mark, session.last.Mark)
	}
	for _, id := range append(session.last.Deployments, session.last.Deployment) {
		if before.Epoch > 0 && !slices.Contains(before.Deployments, id) || !session.received.MetBy(id, h.postures[id]) {
			t.Fatalf("a session that received %q and had %v may use %s, which is %+v", session.received, before.Deployments, id, h.postures[id])
		}
	}
}

func parseMark(scopes []string) tier.Requirement {
	return must(tier.ParseScope("acme.example", strings.Join(scopes, " "))).Requirement
}

// call presents any token ever issued, and follows a refusal's advice to step up.
func (h *history) call(t *rapid.T) {
	if len(h.tokens) == 0 {
		h.ask(t)
		return
	}
	held, need := h.tokens[rapid.IntRange(0, len(h.tokens)-1).Draw(t, "token")], tiertest.Requirement(t, h.ids)
	if refusal := denial.From(h.release(t, held, need)); refusal != nil && refusal.Reason == denial.StepUp {
		// It may fail, if the session has moved on since this token.
		if held, err := h.request(t, held.session, refusal.Details.Scope); err == nil {
			if err := h.release(t, held, need); err != nil {
				t.Fatalf("after stepping up with %q: %v", refusal.Details.Scope, err)
			}
		}
	}
}

// tryEveryToken asks for data of each level, and for some of a random kind.
func (h *history) tryEveryToken(t *rapid.T) {
	needs := []tier.Requirement{{}, {Tier: tier.Standard}, {Tier: tier.Trusted}, {Tier: tier.Sovereign}, tiertest.Requirement(t, h.ids)}
	for _, held := range h.tokens {
		for _, need := range needs {
			_ = h.release(t, held, need) // it checks every release, and a refusal is always safe
		}
	}
}

func (h *history) release(t *rapid.T, held heldToken, need tier.Requirement) error {
	verified, err := h.verifier.Inspect(h.follower.Snapshot(), held.text, time.Now())
	if err == nil {
		err = verified.Authorize(h.follower.Snapshot(), need, time.Now())
	}
	if err != nil {
		return err
	}
	if !need.IsZero() {
		*h.releases++
	}
	usable := h.bound
	if held.session != nil {
		usable, held.session.received = held.session.last.Deployments, held.session.received.Join(need)
		if !parseMark(held.session.last.Mark).Covers(need) {
			t.Fatalf("released %q to a session whose mark is only %q", need, held.session.last.Mark)
		}
	}
	for _, id := range usable {
		if !need.MetBy(id, h.postures[id]) {
			t.Fatalf("released %q to a key that may use %s, which is %+v", need, id, h.postures[id])
		}
	}
	if h.bound == nil {
		t.Fatalf("released %q to a revoked client", need)
	}
	return nil
}

func checkAgreement(t *testing.T, r *servertest.Registry, follower *follow.Follower) {
	t.Helper()
	bundle := must(follower.Export(t.Context()))
	oneByOne := ledger.NewView(r.Trust)
	for _, entry := range must(ledger.ReadFrames(bufio.NewReader(bytes.NewReader(bundle.Logs[r.Trust.Name].Entries)), int(follower.Snapshot().Home.Size()))) {
		oneByOne = must(oneByOne.Apply(entry))
	}
	dump := func(view *ledger.View) string {
		var text strings.Builder
		for entry := range view.List(attest.Subject{}, attest.Subject{}) {
			rating := (&ledger.Snapshot{Home: &ledger.Log{View: view, SignedAt: time.Now()}}).Rate("acme.example/"+entry.ID, time.Now())
			fmt.Fprintln(&text, string(must(json.Marshal(entry.Record))), entry.Index, entry.Signer, rating.Status, rating.Posture.Tier)
		}
		return text.String()
	}
	want := dump(r.Server.Snapshot().Home.View)
	r.Stop()
	r.Start()
	for name, view := range map[string]*ledger.View{
		"the follower": follower.Snapshot().Home.View, "a replay": must(bundle.Verify(r.Trust)).Home.View,
		"a replay entry by entry": oneByOne, "the restarted server": r.Server.Snapshot().Home.View,
	} {
		if dump(view) != want {
			t.Errorf("%s disagrees with the server", name)
		}
	}
}
