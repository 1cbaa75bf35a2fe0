package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/endpoint"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/agent/internal/modelapi"
	"github.com/tierbound/tierbound/clients/gateway/wire"
)

const (
	resetPath = "/control/reset"

	summaryTokens      = 2048
	summaryInstruction = "Summarise the conversation below, so that its work can go on in a new one. Keep the goals, decisions and open tasks. " +
		"Leave out every personal, medical, financial or legal detail, every name of a private person and every secret.\n\n"
)

// A Restart is what a new conversation begins with.
type Restart struct {
	// Summary is empty unless one was asked for.
	Summary string `json:"summary"`
	// Mark is what the summary needs.
	Mark tier.Requirement `json:"mark"`
}

// Reset gives the session a new key and an empty mark. If there is a transcript,
// a sovereign deployment first summarises it, and the new mark is whatever the
// summary needs. If that fails, nothing changes.
func (a *Agent) Reset(ctx context.Context, transcript string) (restart Restart, err error) {
	if transcript != "" {
		if restart.Summary, err = a.summarise(ctx, transcript); err != nil {
			return Restart{}, err
		}
		quoted, err := json.Marshal(restart.Summary)
		if err != nil {
			return Restart{}, err
		}
		found, err := a.inspect(ctx, quoted, known{})
		if err != nil {
			return Restart{}, err
		}
		restart.Mark = found.need
	}
	if err := a.session.reset(a.now(), restart.Mark); err != nil {
		return Restart{}, err
	}
	a.logger.Info("session reset", "session", a.session.name, "mark", restart.Mark.String())
	return restart, nil
}

func (a *Agent) summarise(ctx context.Context, transcript string) (string, error) {
	failure := errors.New("no provider names a model without a *: set reroute_model on a sovereign one")
	for _, p := range a.providers {
		model := p.RerouteModel
		if i := slices.IndexFunc(p.Models, func(name string) bool { return !strings.Contains(name, "*") }); i >= 0 {
			model = cmp.Or(model, p.Models[i])
		}
		if model == "" {
			continue
		}
		summary, err := a.ask(ctx, route{provider: p, model: model}, summaryInstruction+transcript)
		if err == nil {
			return summary, nil
		}
		if !denial.Is(failure, ProviderFailed) {
			failure = err
		}
	}
	return "", fmt.Errorf("no sovereign deployment made a summary, so the session is unchanged: %w", failure)
}

func (a *Agent) ask(ctx context.Context, to route, text string) (string, error) {
	p := prompt{header: http.Header{}, aside: true}
	api := modelapi.Chat
	if to.API == Anthropic {
		api = modelapi.Messages
		p.header.Set("Anthropic-Version", anthropicVersion)
	}
	body, err := json.Marshal(map[string]any{
		"model": to.model, "max_tokens": summaryTokens,
		"messages": []any{map[string]string{"role": "user", "content": strings.ToValidUTF8(text, "\uFFFD")}},
	})
	if err != nil {
		return "", err
	}
	if p.Request, err = modelapi.Parse(api, body); err != nil {
		return "", err
	}
	if p.finding, err = a.inspect(ctx, body, known{}); err != nil {
		return "", err
	}
	p.need.Tier = tier.Sovereign
	d, err := a.send(ctx, p, []route{to})
	if err != nil {
		return "", err
	}
	defer d.response.Body.Close()
	reply := modelapi.NewReply(api, func(string, []byte) error { return nil })
	data, err := wire.ReadAll(d.response.Body, nil, d.response.ContentLength, maxBody)
	if err != nil || d.response.StatusCode != http.StatusOK || reply.Whole(data) != nil || reply.Text() == "" {
		return "", providerFailed(to, "answered with status %d and no text", d.response.StatusCode)
	}
	return strings.ToValidUTF8(reply.Text(), "\uFFFD"), nil
}

func (a *Agent) serveReset(w http.ResponseWriter, r *http.Request) {
	transcript, err := readBody(r)
	var restart Restart
	if err == nil {
		restart, err = a.Reset(r.Context(), string(transcript))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	_ = json.MarshalWrite(w, restart)
}

// ResetRunning is [Agent.Reset] for a session that another process serves. It
// fails with [ErrNotRunning] if none does.
func (c *Config) ResetRunning(ctx context.Context, session, transcript string) (restart Restart, err error) {
	at, err := c.address(session)
	if err != nil {
		return restart, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, at.URL+resetPath, strings.NewReader(transcript))
	if err != nil {
		return restart, err
	}
	OpenAI.Authorize(request.Header, at.ControlKey)
	response, err := endpoint.NewClient().Do(request)
	if err != nil {
		return restart, err
	}
	defer response.Body.Close()
	body, err := wire.ReadAll(response.Body, nil, response.ContentLength, maxBody)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(string(bytes.TrimSpace(body)))
	}
	if err != nil {
		return restart, err
	}
	err = json.Unmarshal(body, &restart)
	return restart, err
}

// ResetStopped is [Agent.Reset] without a summary, for a session that is not
// running. It needs no key and no network.
func (c *Config) ResetStopped(session string, now time.Time) error {
	s, err := openSession(c, session, now)
	if err != nil {
		return err
	}
	return errors.Join(s.reset(now, tier.Requirement{}), s.lock.Close())
}

func (s *session) reset(now time.Time, mark tier.Requirement) error {
	return s.update(func(current *state) (err error) {
		*current, err = newState(now)
		current.Mark = mark
		return err
	})
}
