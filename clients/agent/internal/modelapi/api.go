// Package modelapi reads and edits the requests and replies of the OpenAI and
// Anthropic APIs, as far as routing and tool confinement need.
package modelapi

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"

	"github.com/tierbound/tierbound/attest/denial"
)

// A Family is a set of APIs that one provider serves together.
type Family string

// The families.
const (
	OpenAI    Family = "openai"
	Anthropic Family = "anthropic"
)

// UnmarshalText reads a family's name in any letter case.
func (f *Family) UnmarshalText(text []byte) error {
	if *f = Family(strings.ToLower(string(text))); *f != OpenAI && *f != Anthropic {
		return fmt.Errorf("unknown api %.40q: use openai or anthropic", text)
	}
	return nil
}

// An API is one endpoint.
type API struct {
	Family Family
	// Path follows /v1.
	Path string
	// Feature is the name under which a record can exclude it.
	Feature string
	// Generates is set if replies hold text and tool calls.
	Generates bool
}

// The APIs.
var (
	Chat        = API{OpenAI, "/chat/completions", "chat_completions", true}
	Responses   = API{OpenAI, "/responses", "responses", true}
	Embeddings  = API{OpenAI, "/embeddings", "embeddings", false}
	Messages    = API{Anthropic, "/messages", "messages", true}
	CountTokens = API{Anthropic, "/messages/count_tokens", "token_counting", false}
)

// All returns every API.
func All() []API { return []API{Chat, Responses, Embeddings, Messages, CountTokens} }

// URL returns the API's address at a provider whose base URL is written as the
// family's SDK takes it. Anthropic's leaves out /v1.
func (a API) URL(base string) string {
	if a.Family == Anthropic {
		base = strings.TrimSuffix(base, "/v1") + "/v1"
	}
	return base + a.Path
}

// Authorize sets a provider's key on a request.
func (f Family) Authorize(header http.Header, key string) {
	switch {
	case key == "":
	case f == Anthropic:
		header.Set("X-Api-Key", key)
	default:
		header.Set("Authorization", "Bearer "+key)
	}
}

type errorObject struct {
	Type    denial.Code     `json:"type"`
	Code    denial.Code     `json:"code"`
	Message string          `json:"message"`
	Param   *string         `json:"param"`
	Reason  denial.Reason   `json:"reason,omitempty"`
	Details *denial.Details `json:"error_details,omitempty"`
}

// ErrorBody returns a refusal in the shape that the family's SDK parses.
func (f Family) ErrorBody(refusal *denial.Error) []byte {
	body := struct {
		Type  string      `json:"type,omitempty"`
		Error errorObject `json:"error"`
	}{Error: errorObject{refusal.Code, refusal.Code, refusal.Message, nil, refusal.Reason, refusal.Details}}
	if f == Anthropic {
		body.Type = "error"
	}
	return mustMarshal(body)
}

// ErrorEvent returns a refusal as the last event of a stream.
func (a API) ErrorEvent(refusal *denial.Error) []byte {
	body := a.Family.ErrorBody(refusal)
	switch a {
	case Chat:
		return fmt.Appendf(nil, "data: %s\n\n", body)
	case Responses:
		// This API's error event is flat, yet its SDK throws only on a nested one.
		body = fmt.Appendf(nil, `{"type":"error","code":%s,"message":%s,"param":null,%s`, mustMarshal(refusal.Code), mustMarshal(refusal.Message), body[1:])
	}
	return fmt.Appendf(nil, "event: error\ndata: %s\n\n", body)
}

// mustMarshal is for values made of strings and numbers alone.
func mustMarshal(value any) []byte {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err)
	}
	return data
}
