package server_test

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/attest/token"
	"github.com/tierbound/tierbound/clients/registry"
	"github.com/tierbound/tierbound/server/servertest"
)

// A grant is a token request that a test can tamper with and send again.
type grant struct {
	form   url.Values
	proofs []string
}

func proofFor(r *servertest.Registry, key *jws.Signer, path string) string {
	return must(token.NewProof(key, token.Target{Method: http.MethodPost, URL: r.Trust.URL + path}, "", time.Now()))
}

func newGrant(r *servertest.Registry, who registry.Identity, key *jws.Signer, scope string) grant {
	return grant{url.Values{
		"grant_type": {"client_credentials"}, "client_assertion_type": {token.AssertionType}, "resource": {resource}, "scope": {scope},
		"client_assertion": {must(token.NewAssertion(who.Key, who.ClientID, r.Trust.URL, time.Now()))},
	}, []string{proofFor(r, key, "/oauth/token")}}
}

func (g grant) send(r *servertest.Registry) (string, error) {
	request := must(http.NewRequest(http.MethodPost, r.Trust.URL+"/oauth/token", strings.NewReader(g.form.Encode())))
	request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Dpop": g.proofs}
	response, err := r.Client.HTTP.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var reply struct {
		denial.Error
		AccessToken string `json:"access_token"`
	}
	if err := json.UnmarshalRead(response.Body, &reply); err != nil || response.StatusCode == http.StatusOK {
		return reply.AccessToken, err
	}
	return "", &reply.Error
}

func getJSON(t *testing.T, url string, into any) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.UnmarshalRead(response.Body, into); err != nil {
		t.Fatal(err)
	}
}

func TestAStockJWTFilterCanGateOnTier(t *testing.T) {
	r, agent := start(t)
	var metadata struct {
		Issuer string `json:"issuer"`
		JWKS   string `json:"jwks_uri"`
	}
	var keys jose.JSONWebKeySet
	getJSON(t, r.Trust.URL+"/.well-known/oauth-authorization-server", &metadata)
	getJSON(t, metadata.JWKS, &keys)

	var standard jwt.Claims
	var ours map[string]any
	parsed := must(jwt.ParseSigned(must(newGrant(r, agent, jws.GenerateP256(), "").send(r)), []jose.SignatureAlgorithm{jose.ES256}))
	if err := parsed.Claims(keys, &standard, &ours); err != nil {
		t.Fatal(err)
	}
	if err := standard.Validate(jwt.Expected{Issuer: metadata.Issuer, Subject: agentID, AnyAudience: jwt.Audience{resource}}); err != nil {
		t.Error(err)
	}
	if ours["tier"] != "standard" || ours["client_jkt"] != agent.Key.Thumbprint() || ours["sid"] != nil || standard.Expiry.Time().Sub(standard.IssuedAt.Time()) != 5*time.Minute {
		t.Errorf("claims %v", ours)
	}
}

func TestRefusedGrants(t *testing.T) {
	r, agent := start(t)
	set := func(name string, values ...string) func(*grant) { return func(g *grant) { g.form[name] = values } }
	assertion := func(key *jws.Signer, id, audience string) func(*grant) {
		return set("client_assertion", must(token.NewAssertion(key, id, audience, time.Now())))
	}
	gone := r.NewClient("gone", "trusted")
	r.Revoke(attest.KindClient, "gone")
	for name, c := range map[string]struct {
		change func(*grant)
		code   denial.Code
		reason denial.Reason
	}{
		"another grant":         {set("grant_type", "password"), denial.UnsupportedGrantType, denial.Malformed},
		"no assertion":          {set("client_assertion"), denial.InvalidClient, denial.Malformed},
		"another client_id":     {set("client_id", "other"), denial.InvalidClient, denial.Malformed},
		"an unknown client":     {assertion(agent.Key, "nobody\x00", r.Trust.URL), denial.InvalidClient, denial.UnknownClient},
		"a revoked client":      {assertion(gone.Key, "gone", r.Trust.URL), denial.InvalidClient, denial.ClientRevoked},
		"a stranger's key":      {assertion(jws.GenerateP256(), agentID, r.Trust.URL), denial.InvalidClient, denial.UnknownKey},
		"another audience":      {assertion(agent.Key, agentID, "https://other.example"), denial.InvalidClient, denial.WrongAudience},
		"no resource":           {set("resource"), denial.InvalidTarget, denial.Malformed},
		"two resources":         {set("resource", resource, resource+"2"), denial.InvalidTarget, denial.TooMany},
		"a repeated scope":      {set("scope", "", "tier:sovereign"), denial.InvalidRequest, denial.Malformed},
		"two deployments":       {set("scope", "deployment:trusted deployment:standard"), denial.InvalidScope, denial.Malformed},
		"a tier for the asking": {set("scope", "tier:trusted"), denial.InvalidScope, denial.RequirementUnmet},
		"an oversized body":     {set("x", strings.Repeat("x", 300<<10)), denial.InvalidRequest, denial.Malformed},
		"no proof":              {func(g *grant) { g.proofs = nil }, denial.InvalidProof, denial.NoProof},
		"two proofs":            {func(g *grant) { g.proofs = append(g.proofs, g.proofs...) }, denial.InvalidProof, denial.Malformed},
		"a proof for elsewhere": {func(g *grant) { g.proofs[0] = proofFor(r, agent.Key, "/other") }, denial.InvalidProof, denial.WrongTarget},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGrant(r, agent, jws.GenerateP256(), "")
			c.change(&g)
			_, err := g.send(r)
			wantRefusal(t, err, c.code, c.reason)
		})
	}
}

func TestAGrantIsAcceptedOnce(t *testing.T) {
	r, agent := start(t)
	key := jws.GenerateP256()
	g := newGrant(r, agent, key, "deployment:trusted")
	var accepted atomic.Int32
	var group sync.WaitGroup
	for range 24 {
		group.Go(func() {
			if _, err := g.send(r); err == nil {
				accepted.Add(1)
			}
		})
	}
	group.Wait()
	if accepted.Load() != 1 {
		t.Fatalf("accepted %d times", accepted.Load())
	}
	r.Stop()
	r.Start()
	_, err := grant{g.form, newGrant(r, agent, key, "").proofs}.send(r)
	wantRefusal(t, err, denial.InvalidClient, denial.Replayed)
	_, err = grant{newGrant(r, agent, key, "").form, g.proofs}.send(r)
	wantRefusal(t, err, denial.InvalidProof, denial.Replayed)
}

func TestBearerOnlyWhereTheRecordAllows(t *testing.T) {
	r, agent := start(t)
	record := attest.NewClient(agentID, agent.Key.Key, "trusted")
	record.Client.Bearer = true
	r.Publish(record)
	if issued := must(r.Client.Token(t.Context(), registry.TokenRequest{Identity: agent, Resource: resource})); issued.TokenType != "Bearer" {
		t.Errorf("the token's type is %s", issued.TokenType)
	}
	_, err := askFor(t, r, agent, nil, "deployment:trusted")
	wantRefusal(t, err, denial.InvalidProof, denial.NoProof)
}

func TestTheKeyPicksTheTenant(t *testing.T) {
	r, _ := start(t)
	var records []*attest.Record
	var keys []*jws.Signer
	for i := range 18 {
		keys = append(keys, jws.GenerateEd25519())
		records = append(records, attest.NewClient("app", keys[i].Key, []string{"standard", "trusted"}[i%2]))
		records[i].Tenant = fmt.Sprintf("t%02d", i)
	}
	r.Publish(records...)
	if claims := must(askFor(t, r, registry.Identity{ClientID: "app", Key: keys[17]}, keys[17], "")); claims.Tenant != "t17" || claims.Tier != tier.Trusted {
		t.Errorf("claims %+v", claims)
	}
	withoutKeyID := func(key *jws.Signer) (string, error) {
		g := newGrant(r, registry.Identity{ClientID: "app", Key: key}, key, "")
		var claims map[string]any
		if err := jws.Decode(must(jws.Split(g.form.Get("client_assertion"))).Payload, &claims); err != nil {
			return "", err
		}
		g.form.Set("client_assertion", must(key.SignCompact(jws.Header{}, claims)))
		return g.send(r)
	}
	if tenant := must(token.Parse(must(withoutKeyID(keys[15])))).Claims.Tenant; tenant != "t15" {
		t.Errorf("without a kid, the tenant is %q", tenant)
	}
	_, err := withoutKeyID(keys[16])
	wantRefusal(t, err, denial.InvalidClient, denial.UnknownKey)
}

// BenchmarkIssue issues tokens over HTTP to 16 clients at once. The time
// includes signing the requests.
func BenchmarkIssue(b *testing.B) {
	r, agent := start(b)
	for name, scope := range map[string]string{"tier-binding": "", "session": "deployment:trusted tier:trusted"} {
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(8)
			b.RunParallel(func(pb *testing.PB) {
				for key := jws.GenerateP256(); pb.Next(); {
					if _, err := newGrant(r, agent, key, scope).send(r); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}
