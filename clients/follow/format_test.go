package follow_test

import (
	"encoding/json/v2"
	"os"
	"testing"

	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/follow"
)

// A log is signed and cannot be migrated, so this file is never written again.
func TestALogOfTheFirstFormatStillVerifies(t *testing.T) {
	data, err := os.ReadFile("testdata/first-format.json")
	if err != nil {
		t.Fatal(err)
	}
	var bundle follow.Bundle
	if err := json.Unmarshal(data, &bundle); err != nil {
		t.Fatal(err)
	}
	snapshot, err := bundle.Verify(bundle.Trust)
	if err != nil {
		t.Fatal(err)
	}
	then := snapshot.Home.SignedAt
	if rating := snapshot.Rate("acme.example/anthropic_zdr", then); rating.Posture.Tier != tier.Trusted || !rating.Posture.Certifications.Has("hipaa-baa") {
		t.Errorf("anthropic_zdr is rated %+v", rating)
	}
	if rating := snapshot.Rate("acme.example/grok", then); rating.Status != ledger.Revoked || rating.Posture.Tier != tier.Blocked {
		t.Errorf("grok is rated %+v", rating)
	}
	if binding, err := snapshot.Client("acme.example", "https://agent.example/client.json", "acme-health", then); err != nil || len(binding.Deployments) != 3 {
		t.Errorf("the client is bound as %+v (%v)", binding, err)
	}
}
