//go:build interop

package interop

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGrpcurlCallsTheAPIByReflection(t *testing.T) {
	const service = "tierbound.registry.v1.RegistryService"
	w := newWorkspace(t)
	address := strings.TrimPrefix(w.exampleRegistry(), "http://")
	w.tierbound("revoke", "--dir", "registry", "deployment", "openai_zdr", "--reason", "contract ended", "--out", "revocation.json")
	statement, err := os.ReadFile(filepath.Join(w.dir, "revocation.json"))
	if err != nil {
		t.Fatal(err)
	}
	submission, err := json.Marshal(map[string]string{"statement": string(statement)})
	if err != nil {
		t.Fatal(err)
	}
	for _, call := range []struct {
		method, body, want string
		refused            bool
	}{
		{method: "list", want: service},
		{method: "grpc.health.v1.Health/Check", want: `"SERVING"`},
		{method: service + "/GetRegistry", want: `"acme.example"`},
		{method: service + "/GetRecord", body: `{"kind":"deployment","id":"anthropic_zdr"}`, want: `"tier": "trusted"`},
		{method: service + "/ListRecords", body: `{"kind":"deployment","page_size":3}`, want: `"nextPageToken"`},
		{method: service + "/SubmitStatement", body: string(submission), want: `"logIndex": "2"`},
		{method: service + "/ListHistory", body: `{"kind":"deployment","id":"openai_zdr"}`, want: "contract ended"},
		{method: service + "/GetRecord", body: `{"kind":"deployment","id":"absent"}`, want: "Code: NotFound", refused: true},
		{method: service + "/SubmitStatement", body: `{"statement":"{}"}`, want: "invalid_statement", refused: true},
	} {
		args := []string{"-plaintext", address, call.method}
		if call.body != "" {
			args = append([]string{"-d", call.body}, args...)
		}
		if output, err := w.try("grpcurl", args...); (err != nil) != call.refused || !strings.Contains(output, call.want) {
			t.Errorf("%s: want %s, got %v\n%s", call.method, call.want, err, output)
		}
	}
}
