package demo

import (
	"context"
	"encoding/json/v2"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/registry"
)

// The CRM's one tool, and the made-up record that it finds.
const (
	SearchTool = "search_contacts"
	Contact    = "Sample Patient, account 0042: prefers morning visits"
)

// StartCRM starts an MCP server that labels its search results as confidential,
// and returns its URL.
func (s *Stage) StartCRM(ctx context.Context) (string, error) {
	type search struct {
		Query string `json:"query,omitempty"`
	}
	crm := mcp.NewServer(&mcp.Implementation{Name: "crm", Version: "1"}, nil)
	mcp.AddTool(crm, &mcp.Tool{Name: SearchTool, Description: "Finds contacts."},
		func(context.Context, *mcp.CallToolRequest, search) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{
				Meta:    mcp.Meta{tier.LabelKey: map[string]any{"level": "confidential", "categories": []string{tier.PII}}},
				Content: []mcp.Content{&mcp.TextContent{Text: Contact}},
			}, nil, nil
		})
	return s.Start(ctx, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return crm }, &mcp.StreamableHTTPOptions{Stateless: true}))
}

// An Outcome is what a tool call brought.
type Outcome struct {
	Text string
	// Mismatch is set if the result was withheld for the caller's tier.
	Mismatch *denial.Details
}

// Released reports whether the call brought the CRM's record.
func (o Outcome) Released() bool { return o.Mismatch == nil && o.Text == Contact }

// Withheld reports whether the call brought a mismatch and nothing of the record.
func (o Outcome) Withheld() bool {
	return o.Mismatch != nil && o.Mismatch.Error == denial.TierMismatch && !strings.Contains(o.Text, Contact)
}

// Search calls the CRM's tool at a gateway's endpoint, with the official Go MCP
// client and the session's credentials.
func Search(ctx context.Context, session *registry.Session, resource string) (outcome Outcome, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	transport := &mcp.StreamableClientTransport{Endpoint: resource, HTTPClient: &http.Client{Transport: session.Transport(nil)}, DisableStandaloneSSE: true}
	connection, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return outcome, err
	}
	defer connection.Close()
	result, err := connection.CallTool(ctx, &mcp.CallToolParams{Name: SearchTool, Arguments: map[string]string{"query": "morning"}})
	if err != nil {
		return outcome, err
	}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			outcome.Text += text.Text
		}
	}
	details, err := json.Marshal(result.Meta["error_details"])
	if err != nil {
		return outcome, err
	}
	err = json.Unmarshal(details, &outcome.Mismatch)
	return outcome, err
}
