package gateway

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/verify"
	"github.com/tierbound/tierbound/clients/gateway/audit"
	"github.com/tierbound/tierbound/clients/gateway/relay"
	"github.com/tierbound/tierbound/clients/gateway/wire"
)

// Reasons of a gateway's own, beside those of packages denial and relay. They
// are stable.
const (
	WrongOrigin      denial.Reason = "wrong_origin"
	OutsideCeiling   denial.Reason = "outside_ceiling"
	ClassifierFailed denial.Reason = "classifier_failed"
	AuditFailed      denial.Reason = "audit_failed"
)

const (
	metadataPath                  = "/.well-known/oauth-protected-resource"
	insufficientScope denial.Code = "insufficient_scope"
)

func (g *Gateway) serveRoute(w http.ResponseWriter, r *http.Request, route *route) {
	guard := &guard{gateway: g, route: route, remote: r.RemoteAddr}
	if err := relay.CheckOrigin(r, route.config.PublicURL); err != nil {
		guard.turnAway(w, &relay.Refusal{Reason: WrongOrigin, Message: err.Error(), Status: http.StatusForbidden, Challenge: denial.Forbidden})
		return
	}
	if route.config.ObserveOnly {
		w.Header().Set("Tierbound-Enforcement", "none")
	}
	switch caller, err := g.authenticate(r, route); {
	case err == nil:
		guard.token = caller.Token
	case route.config.AllowAnonymous && denial.Is(err, denial.NoToken):
	case route.config.ObserveOnly && !denial.Is(err, denial.NonceRequired):
		guard.unauthenticated = err
	default:
		guard.turnAway(w, route.challenge(err))
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	guard.cancel = cancel
	if route.upstream.InProcess {
		ctx = context.WithValue(ctx, callerKey{}, guard.token)
	}
	route.backend.relay.Serve(w, r.WithContext(ctx), guard)
}

// authenticate gives the follower a moment to learn of a key or a client that
// the registry may have taken in just before it issued the token.
func (g *Gateway) authenticate(r *http.Request, route *route) (verify.Caller, error) {
	var patience <-chan time.Time
	for {
		snapshot, changed := g.follower.Watch()
		caller, err := g.verifier.Authenticate(r.Context(), snapshot, verify.FromHTTP(r, route.resource), g.options.Now())
		if err == nil || !mayBeLag(err) {
			return caller, err
		}
		if patience == nil {
			select {
			case g.catchingUp <- struct{}{}:
				defer func() { <-g.catchingUp }()
				patience = time.After(catchUpTime)
			default:
				return caller, err
			}
		}
		select {
		case <-changed:
		case <-patience:
			return caller, err
		}
	}
}

func mayBeLag(err error) bool {
	refusal := denial.From(err)
	return refusal != nil && slices.Contains([]denial.Reason{
		denial.UnknownKey, denial.UnknownClient, denial.UnknownIssuer, denial.KeyRevoked, denial.DeploymentUnbound, denial.StaleView,
	}, refusal.Reason)
}

// turnAway refuses a request without reading it.
func (g *guard) turnAway(w http.ResponseWriter, refusal *relay.Refusal) {
	entry := g.entry(&relay.Call{}, g.gateway.Snapshot(), g.gateway.options.Now())
	entry.Decision, entry.Reason = audit.Denied, refusal.Reason
	g.recordRefusal(entry)
	// net/http reads what is left of the body, and would wait for it for ever.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(discardTime))
	refusal.WriteChallenge(w)
}

// challenge turns a fault of credentials into a 401, or a 503 if it is ours.
func (r *route) challenge(err error) *relay.Refusal {
	denied := denial.From(err)
	if denied == nil {
		denied = denial.New(denial.Unavailable, denial.NotReady, "the proof cannot be checked now: try again shortly")
	}
	refusal := &relay.Refusal{Reason: denied.Reason, Message: denied.Message, Challenge: denied.Code, Status: http.StatusUnauthorized}
	if denied.Code == denial.Unavailable {
		refusal.Status, refusal.Header = http.StatusServiceUnavailable, http.Header{"Retry-After": {"1"}}
		return refusal
	}
	var fault string
	if denied.Reason != denial.NoToken {
		fault = fmt.Sprintf(`error="%s", error_description="%s", `, denied.Code, quotable(denied.Message))
	}
	refusal.Header = r.challengeHeader(fault)
	if denied.Nonce != "" {
		refusal.Header.Set("DPoP-Nonce", denied.Nonce)
	}
	return refusal
}

func (r *route) stepUpChallenge(refusal *relay.Refusal) {
	refusal.Challenge, refusal.Status = insufficientScope, http.StatusForbidden
	refusal.Header = r.challengeHeader(fmt.Sprintf(`error="%s", scope="%s", `, insufficientScope, quotable(refusal.Details.Scope)))
}

var algorithms = strings.Join(jws.Algorithms(), " ")

// challengeHeader offers Bearer too, since some clients look for the metadata
// under no other scheme.
func (r *route) challengeHeader(fault string) http.Header {
	metadata := fmt.Sprintf(`resource_metadata="%s"`, quotable(r.metadataURL))
	return http.Header{"Www-Authenticate": {fmt.Sprintf(`DPoP %s%s, algs="%s"`, fault, metadata, algorithms), "Bearer " + metadata}}
}

// quotable keeps to the characters that RFC 6750 allows in a challenge.
func quotable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '"' || r == '\\' {
			return '\''
		}
		return r
	}, text)
}

// serveMetadata describes a resource as RFC 9728 says.
func (g *Gateway) serveMetadata(w http.ResponseWriter, r *http.Request, route *route) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "use GET", http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, struct { // nobody is left to tell
		Resource      string   `json:"resource"`
		Name          string   `json:"resource_name"`
		Issuers       []string `json:"authorization_servers"`
		BearerMethods []string `json:"bearer_methods_supported"`
		Algorithms    []string `json:"dpop_signing_alg_values_supported"`
		DPoPRequired  bool     `json:"dpop_bound_access_tokens_required"`
	}{route.resource, route.name, append([]string{g.trust.URL}, peerIssuers(g.Snapshot())...), []string{"header"}, jws.Algorithms(), true})
}

func peerIssuers(s *ledger.Snapshot) (issuers []string) {
	if s.Home == nil {
		return nil
	}
	for peer := range s.Home.Peers() {
		if s.Home.Peer(peer.Name).Clients {
			issuers = append(issuers, peer.URL)
		}
	}
	slices.Sort(issuers)
	return issuers
}

func withheld(reason denial.Reason, cause string) *relay.Refusal {
	return relay.Refuse(reason, wire.CodeInternal, "Nothing is released, because %s. Try again, or tell the gateway's operator.", cause)
}
