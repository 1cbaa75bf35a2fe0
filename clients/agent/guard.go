package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/endpoint"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/agent/internal/recall"
	"github.com/tierbound/tierbound/clients/gateway/relay"
	"github.com/tierbound/tierbound/clients/gateway/wire"
)

const callTool = "tools/call"

// A guard decides on one MCP request of the host's, and on all that answers it.
type guard struct {
	*Agent
	server  *server
	header  http.Header
	listens atomic.Bool

	call *relay.Call
	// found and refusal are for the record.
	found   finding
	refusal error
}

// Owner changes with a reset, so that the new conversation gets new MCP
// sessions and new server processes.
func (g *guard) Owner() string { return fmt.Sprintf("%x", sha256.Sum256(g.session.current().Key)) }

func (g *guard) Lists(subject relay.Subject) bool {
	return subject.Kind != relay.Tool || g.allowsTool(g.server, subject.Name)
}

func (g *guard) Refused(call *relay.Call, refusal *relay.Refusal) {
	g.call, g.refusal = call, &denial.Error{Reason: refusal.Reason, Details: refusal.Details}
}

func (g *guard) finish() {
	if g.call == nil || g.call.Method != callTool && (g.refusal == nil || denial.From(g.refusal).Details == nil) {
		return
	}
	e := exit{kind: toolExit, name: g.call.Method, recipient: g.server.name, outcome: passed, finding: g.found, err: g.refusal}
	if g.call.Subject.Kind == relay.Tool && g.call.Sent {
		e.name = g.call.Subject.Name
	}
	if g.refusal != nil {
		e.outcome = blocked
	}
	g.record(e)
}

func (g *guard) refuse(err error) error {
	if err != nil {
		g.Refused(g.call, relay.AsRefusal(err))
	}
	return err
}

// Admit treats what the host sends as an exit like any prompt.
func (g *guard) Admit(ctx context.Context, call *relay.Call) (err error) {
	g.call = call
	g.listens.Store(call.Listens)
	if call.Message != nil {
		if g.found, err = g.inspectCall(ctx, call.Message); err != nil {
			return g.refuse(err)
		}
	}
	return g.refuse(g.decide(func(j *judge) error {
		if call.Subject.Kind != "" && !g.Lists(call.Subject) {
			return relay.NotAllowed(call.Subject)
		}
		need := g.found.need
		if carriesConversation(call) {
			need = need.Join(j.state.Mark)
		}
		if short := j.assessServer(g.server, need); len(short.unmet) > 0 {
			return j.mismatch("the server "+g.server.name, short, g.found.demand, nil)
		} else if short.stale != nil {
			return short.stale
		}
		// The answer may be the arguments in a form that nothing would recognise.
		return g.clear(j, g.found.need)
	}))
}

func (g *guard) inspectCall(ctx context.Context, m *wire.Message) (finding, error) {
	found, err := g.inspect(ctx, m.Raw, known{floor: m.Declared, opaque: m.Binary})
	var mirrored []string
	for name, values := range g.header {
		if strings.HasPrefix(name, "Mcp-Param-") {
			mirrored = append(mirrored, values...)
		}
	}
	if err != nil || mirrored == nil {
		return found, err
	}
	inHeaders, err := g.inspect(ctx, []byte(strings.Join(mirrored, "\n")), known{})
	return found.join(inHeaders), err
}

// carriesConversation reports whether a model or a user could have put words in
// the call. A handshake or a list must work whatever the mark.
func carriesConversation(call *relay.Call) bool {
	switch m := call.Message; {
	case m == nil:
		return false
	case m.IsResponse():
		return len(m.Result) > 0 || m.Error != nil
	}
	return call.Method == "notifications/progress" || !call.Control && !strings.HasSuffix(call.Method, "/list")
}

func (j *judge) assessServer(s *server, need tier.Requirement) (short shortfall) {
	if s.Deployment != "" {
		posture, _ := j.rate(s.Deployment)
		short = shortfall{tier: posture.Tier, unmet: need.Unmet(s.Deployment, posture)}
		if !need.IsZero() {
			short, _ = j.assess(s.Deployment, allLoopback(posture.Endpoints), need)
		}
	}
	if s.Accepts != nil && need.Tier > s.Accepts.Tier() {
		short.tier, short.unmet = s.Accepts.Tier(), append(short.unmet, "accepts")
	}
	if s.Accepts == nil && s.Deployment == "" && !need.IsZero() {
		short.unmet = []string{"accepts"}
	}
	return short
}

func allLoopback(endpoints []string) bool {
	return len(endpoints) > 0 && !slices.ContainsFunc(endpoints, func(rawURL string) bool {
		u, err := url.Parse(rawURL)
		return err != nil || !endpoint.IsLoopback(u.Hostname())
	})
}

// clear raises the mark for data that the host is to hold, unless that would
// leave it no provider.
func (a *Agent) clear(j *judge, need tier.Requirement) error {
	if j.state.Mark.Covers(need) {
		return nil
	}
	_, err := a.hostRoute(j, need)
	if refusal := denial.From(err); refusal != nil && refusal.Details != nil {
		refusal.Message = fmt.Sprintf("Trust tier mismatch: requires '%s' or higher. The data was withheld, because it needs '%s', and the conversation "+
			"could then reach no model (not met: %s). Go on without it, or configure a provider that qualifies, with on_mismatch: reroute and a reroute_model.",
			refusal.Details.RequiredTier, refusal.Details.Scope, strings.Join(refusal.Details.Unmet, ", "))
	}
	if err == nil {
		j.raise(need)
	}
	return err
}

// Release puts the mark on disk before the host gets what raised it.
func (g *guard) Release(ctx context.Context, call *relay.Call, out *relay.Output) (tier.Label, error) {
	floor := out.Declared
	if !out.Control {
		floor = floor.Join(g.server.DefaultLabel)
	}
	found, err := g.inspect(ctx, out.Raw, known{floor: floor, opaque: out.Binary, labelled: out.Labelled, withoutIcons: out.WithoutIcons()})
	if err == nil {
		err = g.decide(func(j *judge) error { return g.clear(j, found.need) })
	}
	if refusal := denial.From(err); refusal != nil && refusal.Details != nil && call.Method == callTool {
		refusal.Details.Executed = true
		refusal.Message += " The tool did run."
	}
	// What the classifier found, it will find again.
	if need := g.policy.Requirement(floor); err == nil && !out.Control && !need.IsZero() {
		if err = g.memory.Remember(need, recall.Data, texts(out.Message)...); err != nil {
			err = notSaved(err)
		}
	}
	if !out.IsResponse() {
		return found.label, err
	}
	g.found = g.found.join(found)
	return found.label, g.refuse(err)
}

// texts returns the parts of a message that a host would show a model.
func texts(m *wire.Message) (found []string) {
	const longText = 64
	if structured := m.Result.Get("structuredContent"); structured != nil {
		found = append(found, string(structured))
	}
	var rest strings.Builder
	decoder := jsontext.NewDecoder(bytes.NewBuffer(m.Raw))
	for key := ""; ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return append(found, rest.String())
		}
		if token.Kind() != '"' {
			continue
		}
		switch within, count := decoder.StackIndex(decoder.StackDepth()); {
		case within == '{' && count%2 == 1:
			key = token.String()
		case key != "text" && len(token.String()) < longText:
		case len(found) < maxTexts:
			found = append(found, token.String())
		default:
			rest.WriteString(token.String() + " ")
		}
	}
}
