// Package registry is the Go client of a registry: it publishes and reads
// records, files and reviews registrations, and gets tokens.
//
// It speaks the API's JSON form, which passes any HTTP proxy; the gRPC stubs
// are in package api/registryv1. What it reads is the server's word. To decide
// on releasing data, use package follow, which verifies.
//
// A refusal is returned as a [*denial.Error].
package registry

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/endpoint"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/token"
)

const (
	callTimeout  = 30 * time.Second
	maxReplySize = 16 << 20
	servicePath  = "/tierbound.registry.v1.RegistryService/"
)

// A Client calls one registry. It is safe for concurrent use.
type Client struct {
	// HTTP and Now may be replaced before the first call.
	HTTP *http.Client
	Now  func() time.Time

	url string
}

// New returns a client of the registry at the given URL, which is its issuer.
func New(url string) (*Client, error) {
	url = strings.TrimRight(url, "/")
	if err := endpoint.CheckBaseURL(url); err != nil {
		return nil, err
	}
	return &Client{HTTP: endpoint.NewClient(), Now: time.Now, url: url}, nil
}

// URL returns the registry's URL.
func (c *Client) URL() string { return c.url }

// Info is what a registry says of itself.
type Info struct {
	Name       string `json:"name"`
	URL        string `json:"url"`
	LogSize    int64  `json:"log_size,string"`
	Checkpoint string `json:"checkpoint"`
}

// Info returns the registry's name and latest checkpoint.
func (c *Client) Info(ctx context.Context) (info Info, err error) {
	err = c.call(ctx, "/v1/registry", nil, &info)
	return info, err
}

// call makes a GET, or a POST if there is a body.
func (c *Client) call(ctx context.Context, path string, body, reply any) error {
	method, data := http.MethodGet, []byte(nil)
	if body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return err
		}
		method = http.MethodPost
	}
	return c.send(ctx, method, c.url+path, http.Header{"Content-Type": {"application/json"}}, data, reply)
}

func (c *Client) send(ctx context.Context, method, url string, header http.Header, body []byte, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := c.HTTP.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the registry (is tierbound serve running?): %w", err)
	}
	defer response.Body.Close()
	limited := io.LimitReader(response.Body, maxReplySize)
	if response.StatusCode != http.StatusOK {
		refusal := &denial.Error{Nonce: response.Header.Get("Dpop-Nonce")}
		if json.UnmarshalRead(limited, refusal) != nil || refusal.Code == "" {
			return fmt.Errorf("%s answered with HTTP status %d: is it a registry?", c.url, response.StatusCode)
		}
		return refusal
	}
	if err := json.UnmarshalRead(limited, reply); err != nil {
		return fmt.Errorf("reading the answer of %s: %w", c.url, err)
	}
	return nil
}

// prove signs a proof for one call of the named gRPC method.
func (c *Client) prove(key *jws.Signer, method string) (string, error) {
	return token.NewProof(key, token.Target{Method: http.MethodPost, URL: c.url + servicePath + method}, "", c.Now())
}
