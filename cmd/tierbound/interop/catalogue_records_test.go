//go:build interop

package interop

import (
	"strings"
	"testing"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/server"
	"github.com/tierbound/tierbound/server/servertest"
)

// cataloguePrefix is the path of the public URL of the registries in these tests.
const cataloguePrefix = "/trust"

func newCatalogueRegistry(t *testing.T, name string) *servertest.Registry {
	return servertest.NewWith(t, servertest.Options{Name: name, Configure: func(c *server.Config) { c.URL += cataloguePrefix }})
}

// illustrativeRegistry returns the registry of an invented hospital, whose
// providers are invented too.
func illustrativeRegistry(t *testing.T) *servertest.Registry {
	rate := func(id, provider string, rating tier.Tier, region string, retention int, training tier.Training, certifications ...string) *attest.Record {
		regions, _ := tier.ParseRegions(region)
		return attest.NewDeployment(id, tier.Posture{
			Tier: rating, Provider: provider, Regions: regions, RetentionDays: &retention, Training: training, Certifications: certifications,
		})
	}
	clinical := func(rating tier.Tier, retention int, certifications ...string) *attest.Record {
		record := rate("clinical_zdr", "Example Cloud", rating, "US", retention, tier.TrainingNever, certifications...)
		d := record.Deployment
		d.Organization, d.Contract, d.Assurance, d.HumanReview = "example-hospital", "MSA-2026-114", attest.ContractReviewed, new(false)
		d.Models, d.Endpoints, d.Jurisdictions = []string{"large-*", "small-*"}, []string{"https://api.cloud.example"}, tier.Regions{"US"}
		d.Evidence = []attest.Evidence{{URL: "https://hospital.example/contracts/114", SHA256: strings.Repeat("5f70bf18", 8)}}
		return record
	}
	peer, home := servertest.NewWith(t, servertest.Options{Name: "foundation.example"}), newCatalogueRegistry(t, "hospital.example")
	peer.Publish(rate("eu_research", "Example Research Cloud", tier.Sovereign, "EU", 0, tier.TrainingNever, "iso-27001"))
	peering := attest.NewPeer(peer.Trust)
	peering.Peer.MaxTier = tier.Trusted
	home.Publish(peering, clinical(tier.Standard, 30),
		rate("onprem_cluster", "Hospital data centre", tier.Sovereign, "US", 0, tier.TrainingNever, "hipaa-baa"),
		rate("office_assistant", "Example Office", tier.Standard, "US", 30, tier.TrainingOptIn, "soc2"),
		rate("pilot_scribe", "Example Scribe", tier.Trusted, "US", 7, tier.TrainingNever),
		attest.NewDeployment("consumer_chat", tier.Posture{Provider: "Example Chat", Training: tier.TrainingOptOut}),
		attest.NewDeployment("free_proxy", tier.Posture{Tier: tier.Blocked, Provider: "Example Reseller", Training: tier.TrainingAlways}))
	home.Publish(clinical(tier.Trusted, 0, "hipaa-baa"))
	home.Publish(clinical(tier.Trusted, 0, "hipaa-baa", "soc2"))
	home.Publish(attest.NewRevocation(attest.Subject{Kind: attest.KindDeployment, ID: "pilot_scribe"}, "the pilot has ended"))
	home.NewClient("https://agent.example/client.json", "clinical_zdr", "office_assistant", "onprem_cluster")
	home.NewClient("research-notebook", "foundation.example/eu_research")
	peer.Await(home.Server.Snapshot)
	return home
}

// markup would add an element to a page if it were not escaped, in text, in an
// attribute or in the title. It holds no space, so that it can be an ID.
const markup = `"'></title><x-injected/><img/src=x>{{.}}&amp;`

// markupRegistry returns a registry with markup in every field that can hold
// any, and the texts that its pages must therefore show.
func markupRegistry(t *testing.T) (home *servertest.Registry, texts []string) {
	text := func(field string) string {
		texts = append(texts, field+markup)
		return field + markup
	}
	deployment := attest.NewDeployment("marked", tier.Posture{
		Tier: tier.Trusted, Provider: text("provider"), Organization: text("organization"), Contract: text("contract"),
		Models: []string{text("model")}, Endpoints: []string{text("https://endpoint.example/")},
	})
	deployment.Deployment.Evidence = []attest.Evidence{{URL: text("https://evidence.example/")}}
	client := attest.NewClient(text("javascript:client"), jws.GenerateP256().Key, "marked", "peer.example/marked")
	client.Tenant, client.Client.Tools = text("tenant"), []string{text("tool/")}
	authority := attest.NewAuthority("marked", jws.GenerateP256().Key)
	authority.Authority.Prefixes = []string{text("prefix")}
	toolset := &attest.Record{
		Kind: attest.KindToolset, ID: "marked",
		Toolset: &attest.Toolset{Tools: map[string]string{text("name"): "sha256:" + strings.Repeat("0", 64)}},
	}

	peer, home := servertest.NewWith(t, servertest.Options{Name: "peer.example"}), newCatalogueRegistry(t, "acme.example")
	peer.Publish(attest.NewDeployment("marked", tier.Posture{Tier: tier.Trusted, Provider: text("peer")}))
	astray := attest.NewPeer(attest.Trust{Name: "astray.example", URL: peer.Trust.URL + text("/url"), Root: peer.Trust.Root})
	home.Publish(attest.NewPeer(peer.Trust), astray, authority, toolset, deployment, client,
		attest.NewOverride("peer.example/marked", tier.Standard, text("override")),
		attest.NewDeployment("changed", tier.Posture{Provider: text("before")}))
	home.Publish(attest.NewDeployment("changed", tier.Posture{Provider: text("after")}))
	home.Publish(attest.NewRevocation(attest.Subject{Kind: attest.KindDeployment, ID: "changed"}, text("reason")))
	peer.Await(home.Server.Snapshot)
	return home, texts
}
