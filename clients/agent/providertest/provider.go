// Package providertest is a model provider for tests and demonstrations. It
// speaks the OpenAI and Anthropic APIs on loopback, and records what it is sent.
package providertest

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// A Request is what a provider received.
type Request struct {
	Path   string
	Header http.Header
	Body   []byte
	Model  string
}

// An Answer is what a provider replies.
type Answer struct {
	// Text is "ok" if empty. A stream sends it word by word.
	Text string
	// Tool, if set, is called after the text with the JSON in Arguments.
	Tool, Arguments string
	// Status, if set, makes the reply an error whose message is Text.
	Status int
	// AfterText, if set, is called once a stream has sent its text.
	AfterText func()
}

// A Provider is a running mock.
type Provider struct {
	*httptest.Server

	mu       sync.Mutex
	requests []Request
	answer   Answer
}

// Start starts a provider. Close stops it.
func Start() *Provider {
	p := new(Provider)
	p.Server = httptest.NewServer(http.HandlerFunc(p.serve))
	return p
}

// Reply sets the answer to every later request.
func (p *Provider) Reply(answer Answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answer = answer
}

// Requests returns what has been received.
func (p *Provider) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Saw reports whether the body of any request held the text.
func (p *Provider) Saw(text string) bool {
	return slices.ContainsFunc(p.Requests(), func(r Request) bool { return bytes.Contains(r.Body, []byte(text)) })
}

type object = map[string]any

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var asked struct {
		Model  string `json:"model"`
		Stream bool   `json:"stream"`
	}
	malformed := json.Unmarshal(body, &asked)
	p.mu.Lock()
	p.requests = append(p.requests, Request{r.URL.RequestURI(), r.Header, body, asked.Model})
	reply := reply{Answer: p.answer, w: w, model: asked.Model}
	p.mu.Unlock()

	reply.Text = cmp.Or(reply.Text, "ok")
	w.Header().Set("Content-Type", "application/json")
	api, known := apis[r.URL.Path]
	switch {
	case malformed != nil || !known:
		http.Error(w, "unknown path or malformed JSON", http.StatusBadRequest)
	case reply.Status != 0:
		w.WriteHeader(reply.Status)
		_ = json.MarshalWrite(w, object{"type": "error", "error": object{"type": "api_error", "message": reply.Text}})
	case asked.Stream && api.stream != nil:
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		api.stream(reply)
	default:
		_ = json.MarshalWrite(w, api.whole(reply))
	}
}

type reply struct {
	Answer
	w     http.ResponseWriter
	model string
}

func (r reply) event(data object) {
	if name, named := data["type"]; named {
		fmt.Fprintf(r.w, "event: %s\n", name)
	}
	encoded, _ := json.Marshal(data)
	fmt.Fprintf(r.w, "data: %s\n\n", encoded)
	_ = http.NewResponseController(r.w).Flush()
}

func (r reply) words(send func(word string)) {
	for word := range bytes.SplitAfterSeq([]byte(r.Text), []byte(" ")) {
		send(string(word))
	}
	if r.AfterText != nil {
		r.AfterText()
	}
}

func (r reply) argumentPieces(send func(piece string)) {
	for piece := range slices.Chunk([]rune(r.Arguments), 5) {
		send(string(piece))
	}
}
