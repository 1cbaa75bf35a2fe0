package ledger_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/ledger/ledgertest"
	"github.com/tierbound/tierbound/attest/tier"
)

var epoch = time.Unix(1_800_000_000, 0)

func rated(id string, t tier.Tier) *attest.Record {
	return attest.NewDeployment(id, tier.Posture{Tier: t})
}

func revoked(kind attest.Kind, id string) *attest.Record {
	return attest.NewRevocation(attest.Subject{Kind: kind, ID: id}, "")
}

func forTenant(record *attest.Record, tenant string) *attest.Record {
	record.Tenant = tenant
	return record
}

func compromised(id string, key *jws.Signer) *attest.Record {
	record := attest.NewAuthority(id, key.Key)
	record.Authority.State = attest.Compromised
	return record
}

func wantReason(t *testing.T, err error, reason denial.Reason, mentions string) {
	t.Helper()
	if !denial.Is(err, reason) || !strings.Contains(err.Error(), mentions) {
		t.Errorf("got %v, want the reason %s and a mention of %q", err, reason, mentions)
	}
}

func wantOK(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhoMaySignWhat(t *testing.T) {
	r, scoped, vendor := ledgertest.New("acme.example", epoch), jws.GenerateP256(), jws.GenerateP256()
	authority := attest.NewAuthority("lab", scoped.Key)
	authority.Authority.Prefixes, authority.Authority.MaxTier = []string{"lab_"}, tier.Standard
	authority.Authority.Kinds = []attest.Kind{attest.KindDeployment, attest.KindClient}
	r.Publish(authority, rated("top", tier.Sovereign), rated("low", tier.Standard), attest.NewClient("agent", vendor.Key, "low"))
	toolset := &attest.Record{Kind: attest.KindToolset, ID: "lab_x", Toolset: &attest.Toolset{}}

	for _, c := range []struct {
		name     string
		signer   *jws.Signer
		record   *attest.Record
		reason   denial.Reason
		mentions string
	}{
		{"a vendor rates", vendor, rated("low", tier.Sovereign), denial.UnknownKey, vendor.Thumbprint()},
		{"a vendor binds", vendor, attest.NewClient("agent", vendor.Key, "top"), denial.UnknownKey, "neither"},
		{"the server rates", r.TokenKey, rated("low", tier.Sovereign), denial.UnknownKey, "neither"},
		{"the root rates", r.Root, rated("low", tier.Sovereign), denial.OutOfScope, "an authority"},
		{"an authority widens itself", scoped, attest.NewAuthority("lab", scoped.Key), denial.BelowThreshold, "root keys"},
		{"outside the prefix", scoped, rated("low", tier.Untrusted), denial.OutOfScope, "lab_"},
		{"above the tier", scoped, rated("lab_x", tier.Trusted), denial.OutOfScope, "highest tier"},
		{"another kind", scoped, toolset, denial.OutOfScope, "kinds"},
		{"binding above the tier", scoped, attest.NewClient("lab_agent", vendor.Key, "top"), denial.OutOfScope, `"top"`},
		{"revoking outside the prefix", scoped, revoked(attest.KindDeployment, "top"), denial.OutOfScope, "lab_"},
		{"an authority binds its own key", r.Authority, attest.NewClient("me", r.Authority.Key, "top"), denial.SelfRating, "nobody rates themselves"},
		{"a missing deployment", r.Authority, attest.NewClient("agent", vendor.Key, "tpo"), denial.UnknownDeployment, `"tpo"`},
		{"a stranger's deployment", r.Authority, attest.NewClient("agent", vendor.Key, "else.example/top"), denial.UnknownDeployment, "not a peer"},
		{"revoking nothing", r.Authority, revoked(attest.KindDeployment, "tpo"), denial.Unknown, `"tpo"`},
		{"an override at home", r.Authority, attest.NewOverride("acme.example/top", tier.Standard, ""), denial.Unknown, "not a peer"},
		{"a service key as an authority", r.Root, attest.NewAuthority("server", r.TokenKey.Key), denial.KeyInUse, "server"},
		{"the last checkpoint key", r.Root, revoked(attest.KindServiceKey, r.CheckpointKey.Thumbprint()), denial.Inconsistent, "checkpoint key"},
		{"a key going back", r.Root, attest.NewServiceKey(attest.ForTokens, r.TokenKey.Key, attest.Prepared), denial.Inconsistent, "go back"},
	} {
		t.Run(c.name, func(t *testing.T) { wantReason(t, r.As(c.signer, c.record), c.reason, c.mentions) })
	}

	// What a limited authority bound does not rise with the deployment.
	wantOK(t, r.As(scoped, attest.NewClient("lab_agent", vendor.Key, "low")))
	r.Publish(rated("low", tier.Sovereign))
	if binding, err := r.Snapshot().Client("acme.example", "lab_agent", "", epoch); err != nil || binding.MaxTier != tier.Standard {
		t.Errorf("the client's ceiling is %s (%v)", binding.MaxTier, err)
	}
}

func TestRecordsTakeEffectTogetherOrNotAtAll(t *testing.T) {
	r, key := ledgertest.New("acme.example", epoch), jws.GenerateP256().Key
	before := r.View
	wantReason(t, r.As(r.Authority, rated("a", tier.Trusted), attest.NewClient("agent", key, "b")), denial.UnknownDeployment, `"b"`)
	wantOK(t, r.As(r.Authority, attest.NewClient("agent", key, "a"), rated("a", tier.Trusted)))
	if before.Size() != 1 || before.Sequence(attest.KindDeployment, "a") != 0 {
		t.Error("the fold changed the view that it began from")
	}
}

func TestReplays(t *testing.T) {
	r := ledgertest.New("acme.example", epoch)
	rating := r.Sign([]*attest.Record{rated("a", tier.Trusted)}, r.Authority)
	wantOK(t, r.Append(rating))
	r.Publish(revoked(attest.KindDeployment, "a"))
	wantReason(t, r.Append(rating), denial.StaleSequence, "replayed")

	other := ledgertest.New("other.example", epoch)
	other.Publish(attest.NewAuthority("shared", r.Authority.Key))
	wantReason(t, other.Append(rating), denial.WrongRegistry, "acme.example")

	_, err := ledger.NewView(ledgertest.New("acme.example", epoch).View.Trust()).Apply(r.Entries...)
	wantReason(t, err, denial.WrongRegistry, "trust.json")
}

func TestRootThreshold(t *testing.T) {
	r := ledgertest.New("acme.example", epoch)
	a, b, c := jws.GenerateP256(), jws.GenerateP256(), jws.GenerateP256()
	r.Publish(attest.NewRoot(attest.Root{Keys: []jws.Key{a.Key, b.Key, c.Key}, Threshold: 2}))
	change := []*attest.Record{attest.NewAuthority("next", jws.GenerateP256().Key)}

	wantReason(t, r.Append(r.Sign(change, a)), denial.BelowThreshold, "has 1")
	wantReason(t, r.Append(r.Sign(change, a, r.Root)), denial.UnknownKey, r.Root.Thumbprint())

	// Two different signatures by one key.
	twice, err := attest.ParseStatement(r.Sign(change, a))
	wantOK(t, err)
	first := twice.Signatures[0]
	wantOK(t, twice.Sign(a))
	twice.Signatures = append(twice.Signatures, first)
	data, err := twice.Marshal()
	wantOK(t, err)
	wantReason(t, r.Append(data), denial.BelowThreshold, "signed twice")

	wantOK(t, r.Append(r.Sign(change, a, c)))
}

func TestBadSignature(t *testing.T) {
	r := ledgertest.New("acme.example", epoch)
	var low, high map[string]any
	wantOK(t, json.Unmarshal(r.Sign([]*attest.Record{rated("a", tier.Standard)}, r.Authority), &low))
	wantOK(t, json.Unmarshal(r.Sign([]*attest.Record{rated("a", tier.Sovereign)}), &high))
	high["signatures"] = low["signatures"]
	forged, err := json.Marshal(high)
	wantOK(t, err)
	wantReason(t, r.Append(forged), denial.BadSignature, r.Authority.Thumbprint())

	// Even a copy that a follower kept itself is held to the root's signatures.
	genesis := bytes.Replace(r.Entries[0], []byte(`"signature":"`), []byte(`"signature":"AAAA`), 1)
	_, err = ledger.NewView(r.View.Trust()).Restore(genesis)
	wantReason(t, err, denial.BadSignature, "entry 0")
}

func TestNothingButALaterRecordLoosens(t *testing.T) {
	r, lab := ledgertest.New("acme.example", epoch), jws.GenerateP256()
	r.Publish(attest.NewAuthority("lab", lab.Key), rated("replaced", tier.Trusted), rated("gone", tier.Trusted), rated("banned_gone", tier.Blocked))
	wantOK(t, r.As(lab, rated("replaced", tier.Sovereign), rated("banned", tier.Blocked), rated("plain", tier.Trusted),
		revoked(attest.KindDeployment, "gone"), revoked(attest.KindDeployment, "banned_gone")))
	expect := func(when string, want map[string]string) {
		t.Helper()
		for id, want := range want {
			if rating := r.Snapshot().Rate("acme.example/"+id, r.Now); fmt.Sprint(rating.Status, " ", rating.Posture.Tier) != want {
				t.Errorf("%s: %s is %s %s, want %s", when, id, rating.Status, rating.Posture.Tier, want)
			}
		}
	}

	retired := attest.NewAuthority("lab", lab.Key)
	retired.Authority.State = attest.Retired
	r.Publish(retired)
	wantReason(t, r.As(lab, rated("new", tier.Trusted)), denial.UnknownKey, "active authority")
	expect("retired", map[string]string{"plain": "current trusted", "gone": "revoked untrusted", "banned_gone": "revoked blocked"})

	r.Now = epoch.Add(attest.DefaultValidity)
	expect("expired", map[string]string{"plain": "expired untrusted", "banned": "expired blocked"})

	r.Now = epoch
	r.Publish(compromised("lab", lab))
	wantReason(t, r.As(r.Root, attest.NewAuthority("lab", lab.Key)), denial.KeyInUse, "compromised")
	fresh := jws.GenerateP256()
	r.Publish(attest.NewAuthority("lab", fresh.Key))
	expect("compromised", map[string]string{"plain": "voided untrusted", "replaced": "voided untrusted", "banned": "voided blocked", "gone": "revoked untrusted"})
	wantOK(t, r.As(fresh, rated("plain", tier.Trusted)))
	expect("signed anew", map[string]string{"plain": "current trusted"})
}

func TestOverridesOnlyTighten(t *testing.T) {
	peer, r, thief := ledgertest.New("peer.example", epoch), ledgertest.New("acme.example", epoch), jws.GenerateP256()
	peer.Publish(rated("a", tier.Trusted), rated("b", tier.Standard), rated("c", tier.Trusted))
	r.Publish(attest.NewPeer(peer.View.Trust()), attest.NewAuthority("lab", thief.Key),
		attest.NewOverride("peer.example/a", tier.Standard, ""), attest.NewOverride("peer.example/b", tier.Sovereign, ""))
	wantOK(t, r.As(thief, revoked(attest.KindOverride, "peer.example/a"), attest.NewOverride("peer.example/c", tier.Standard, "")))
	tiers := func() (all []tier.Tier) {
		for _, id := range []string{"a", "b", "c"} {
			all = append(all, r.Snapshot(peer).Rate("peer.example/"+id, epoch).Posture.Tier)
		}
		return all
	}
	if got, want := tiers(), []tier.Tier{tier.Trusted, tier.Standard, tier.Standard}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	r.Publish(compromised("lab", thief))
	if got, want := tiers(), []tier.Tier{tier.Untrusted, tier.Standard, tier.Standard}; !slices.Equal(got, want) {
		t.Errorf("after the compromise: got %v, want %v", got, want)
	}
}

func TestTenants(t *testing.T) {
	r, a, b := ledgertest.New("acme.example", epoch), jws.GenerateP256().Key, jws.GenerateP256().Key
	r.Publish(rated("d", tier.Trusted), forTenant(attest.NewClient("app", a, "d"), "a"), forTenant(attest.NewClient("app", b, "d"), "b"),
		attest.NewClient("app2", a, "d"))
	if tenant := r.View.ClientWithKey("app", b.Thumbprint()).Tenant; tenant != "b" {
		t.Errorf("the key picks tenant %q", tenant)
	}
	_, err := r.Snapshot().Client("acme.example", "app", "", epoch)
	wantReason(t, err, denial.UnknownClient, "only for tenants")
	for _, tenant := range []string{"c", ""} {
		wantReason(t, r.As(r.Authority, forTenant(attest.NewClient("app", a, "d"), tenant)), denial.KeyInUse, `tenant "a"`)
	}
	current := func() (tenants []string) {
		for entry := range r.View.Tenants("app") {
			if r.View.Status(entry, epoch) == ledger.Current {
				tenants = append(tenants, entry.Tenant)
			}
		}
		return tenants
	}
	r.Publish(forTenant(revoked(attest.KindClient, "app"), "a"))
	if got := current(); !slices.Equal(got, []string{"b"}) {
		t.Errorf("after revoking one: %q", got)
	}
	signedEarlier := r.Sign([]*attest.Record{forTenant(attest.NewClient("app", a, "d"), "late")}, r.Authority)
	r.Publish(revoked(attest.KindClient, "app"))
	wantReason(t, r.Append(signedEarlier), denial.StaleSequence, "late")
	r.Publish(attest.NewClient("app", a, "d"))
	if got := current(); !slices.Equal(got, []string{""}) {
		t.Errorf("after revoking all and binding no tenant: %q", got)
	}
}

func TestListResumesAfterEverySubject(t *testing.T) {
	r := ledgertest.New("acme.example", epoch)
	for _, id := range []string{"a", "aa", "a.b", "ab", "b", "abc", "B"} {
		r.Publish(rated(id, tier.Standard))
		for _, tenant := range []string{"", "t", "tt"} {
			r.Publish(forTenant(attest.NewClient(id, jws.GenerateP256().Key, id), tenant))
		}
	}
	for only, count := range map[attest.Subject]int{{}: 32, {Kind: attest.KindClient}: 21, {Kind: attest.KindClient, ID: "a"}: 3, {Kind: attest.KindPeer}: 0} {
		all := slices.Collect(r.View.List(only, attest.Subject{}))
		if len(all) != count {
			t.Fatalf("%v lists %d, want %d", only, len(all), count)
		}
		for i, entry := range all {
			if rest := slices.Collect(r.View.List(only, entry.Subject)); !slices.Equal(rest, all[i+1:]) {
				t.Errorf("%v after %s lists %d, want %d", only, entry.Subject, len(rest), len(all)-i-1)
			}
		}
	}
}

// FuzzFold signs whatever payload it is given, to get past the signatures.
func FuzzFold(f *testing.F) {
	r := ledgertest.New("acme.example", epoch)
	r.Publish(rated("a", tier.Trusted), forTenant(attest.NewClient("app", jws.GenerateP256().Key, "a"), "t"),
		attest.NewPeer(ledgertest.New("peer.example", epoch).View.Trust()), attest.NewOverride("peer.example/a", tier.Standard, ""))
	next := r.Sign([]*attest.Record{revoked(attest.KindClient, "app"), revoked(attest.KindPeer, "peer.example"), rated("a", tier.Blocked)})
	for _, entry := range append(r.Entries, next) {
		var outer struct{ Payload string }
		if err := json.Unmarshal(entry, &outer); err != nil {
			f.Fatal(err)
		}
		payload, _ := jws.Encoding.DecodeString(outer.Payload)
		f.Add(payload)
		f.Add(bytes.ReplaceAll(payload, []byte(`"seq":1`), []byte(`"seq":2`)))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		statement, err := attest.ParseStatement(fmt.Appendf(nil, `{"payload":%q}`, jws.Encoding.EncodeToString(payload)))
		if err != nil {
			return
		}
		wantOK(t, statement.Sign(r.Root))
		wantOK(t, statement.Sign(r.Authority))
		data, _ := statement.Marshal()
		view, err := r.View.Apply(data)
		if err != nil {
			if denial.From(err) == nil {
				t.Fatalf("not a refusal: %v", err)
			}
			return
		}
		for _, record := range statement.Records {
			if view.Sequence(record.Kind, record.ID) < record.Sequence || view.Get(record.Subject).Index != r.View.Size() {
				t.Fatalf("%s was accepted and not applied", record.Subject)
			}
		}
	})
}
