package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/token"
)

// maxAttempts allows for a nonce, a renewal and two step-ups.
const maxAttempts = 5

// Transport returns a round tripper that signs each request with the session's
// token and a fresh proof. The resource is the request's URL.
//
// It sends a request again where a gateway's challenge says that it was not
// acted on, or may be repeated: with a nonce, with a renewed token, or after
// stepping up. It never switches deployment.
func (s *Session) Transport(base http.RoundTripper) http.RoundTripper {
	return s.client.Transport(s.key, s, base)
}

// A TokenSource supplies tokens that are bound to one key, as a [Session] does.
type TokenSource interface {
	Token(ctx context.Context, resource string) (string, error)
	// Ask returns a new token that has the given scope too.
	Ask(ctx context.Context, resource, scope string) (string, error)
}

// Transport is [Session.Transport] for tokens from any source.
func (c *Client) Transport(key *jws.Signer, source TokenSource, base http.RoundTripper) http.RoundTripper {
	return &transport{key: key, source: source, now: c.Now, base: cmp.Or(base, c.HTTP.Transport, http.DefaultTransport)}
}

type transport struct {
	key    *jws.Signer
	source TokenSource
	now    func() time.Time
	base   http.RoundTripper
	nonces sync.Map // by host
}

// Resource returns the name under which tokens for a URL are asked for.
func Resource(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

// ReadRefusal returns the refusal in the body of a gateway's 401 or 403, or nil.
// The body can still be read.
func ReadRefusal(response *http.Response) *denial.Error {
	const maxRefusal = 64 << 10
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // a part does not parse
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), response.Body), response.Body}
	refusal := new(denial.Error)
	if json.Unmarshal(body, refusal) == nil && refusal.Code != "" {
		return refusal
	}
	return nil
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		var err error
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	ctx, resource := request.Context(), Resource(request.URL)
	accessToken, err := t.source.Token(ctx, resource)
	for attempt, renewed := 1, false; err == nil; attempt++ {
		var response *http.Response
		if response, err = t.send(request, body, resource, accessToken); err != nil {
			break
		}
		challenge := parseChallenge(response)
		switch code := challenge["error"]; {
		case attempt == maxAttempts:
			return response, nil
		case code == "use_dpop_nonce":
		case code == "invalid_token" && !renewed:
			renewed = true
			accessToken, err = t.source.Ask(ctx, resource, "")
		case code == "insufficient_scope":
			accessToken, err = t.source.Ask(ctx, resource, withoutDeployment(challenge["scope"]))
		default:
			return response, nil
		}
		response.Body.Close()
	}
	return nil, err
}

func (t *transport) send(original *http.Request, body []byte, resource, accessToken string) (*http.Response, error) {
	held, _ := t.nonces.Load(original.URL.Host)
	nonce, _ := held.(string)
	target := token.Target{Method: original.Method, URL: resource, TokenHash: token.Hash(accessToken)}
	proof, err := token.NewProof(t.key, target, nonce, t.now())
	if err != nil {
		return nil, err
	}
	request := original.Clone(original.Context())
	request.Body, request.GetBody, request.ContentLength = nil, nil, int64(len(body))
	if len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	request.Header.Set("Authorization", "DPoP "+accessToken)
	request.Header.Set("DPoP", proof)
	response, err := t.base.RoundTrip(request)
	if err == nil && response.Header.Get("Dpop-Nonce") != "" {
		t.nonces.Store(original.URL.Host, response.Header.Get("Dpop-Nonce"))
	}
	return response, err
}

var challengeParameter = regexp.MustCompile(`(\w+)="((?:[^"\\]|\\.)*)"`)

// parseChallenge returns the quoted parameters of a 401 or 403.
func parseChallenge(response *http.Response) map[string]string {
	if response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
		return nil
	}
	parameters := map[string]string{}
	for _, match := range challengeParameter.FindAllStringSubmatch(strings.Join(response.Header.Values("Www-Authenticate"), ","), -1) {
		parameters[match[1]] = match[2]
	}
	return parameters
}

// withoutDeployment keeps a challenge from choosing the session's deployment.
func withoutDeployment(scope string) string {
	var kept []string
	for word := range strings.FieldsSeq(scope) {
		if !strings.HasPrefix(word, "deployment:") {
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, " ")
}
