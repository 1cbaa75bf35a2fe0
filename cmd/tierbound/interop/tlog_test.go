//go:build interop

package interop

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/torchwood"
	fnote "github.com/transparency-dev/formats/note"
	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/mod/sumdb/note"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/keys"
	"github.com/tierbound/tierbound/server"
	"github.com/tierbound/tierbound/server/servertest"
)

// tlogOK returns a value that the test cannot do without.
func tlogOK[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func checkpointVerifierKey(r *servertest.Registry) string {
	key := r.Server.Snapshot().Home.ServiceKeys(attest.ForCheckpoints, attest.Active)[0].ServiceKey.Key
	return tlogOK(ledger.VerifierKey(r.Trust.Name, key))
}

func rateAnother(r *servertest.Registry, n int) *ledger.Receipt {
	return r.Publish(attest.NewDeployment(fmt.Sprint("d", n), tier.Posture{Tier: tier.Standard}))
}

func TestOtherPeoplesCodeVerifiesTheLog(t *testing.T) {
	r, mirror := servertest.New(t), servertest.NewWith(t, servertest.Options{Name: "mirror.example"})
	mirror.Publish(attest.NewPeer(r.Trust))
	var receipts []*ledger.Receipt
	for i := range torchwood.TileWidth + 20 {
		receipts = append(receipts, rateAnother(r, i))
	}
	r.Await(mirror.Server.Snapshot)

	for _, base := range []string{r.Trust.URL + "/log/", mirror.Trust.URL + "/peers/" + r.Trust.Name + "/log/"} {
		fetcher := tlogOK(torchwood.NewTileFetcher(base))
		signed := tlogOK(note.Open(tlogOK(fetcher.ReadEndpoint(t.Context(), "checkpoint")), note.VerifierList(tlogOK(note.NewVerifier(checkpointVerifierKey(r))))))
		checkpoint := tlogOK(torchwood.ParseCheckpoint(signed.Text))

		// torchwood proves each entry that it yields against the checkpoint.
		client := tlogOK(torchwood.NewClient(fetcher))
		var leaves [][]byte
		for range 2 { // the second pass reads the partial tile
			for _, entry := range client.Entries(t.Context(), checkpoint.Tree, int64(len(leaves))) {
				leaves = append(leaves, rfc6962.DefaultHasher.HashLeaf(entry))
			}
			if err := client.Err(); err != nil {
				t.Fatal(err)
			}
		}
		if len(leaves) != len(receipts)+1 {
			t.Fatalf("%s gave %d entries, want %d", base, len(leaves), len(receipts)+1)
		}
		checkWithMerkle(t, checkpoint, leaves, receipts)
	}
}

// checkWithMerkle recomputes the root and checks receipts, with code that shares
// nothing with golang.org/x/mod.
func checkWithMerkle(t *testing.T, checkpoint torchwood.Checkpoint, leaves [][]byte, receipts []*ledger.Receipt) {
	tree := (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(0)
	for _, leaf := range leaves {
		if err := tree.Append(leaf, nil); err != nil {
			t.Fatal(err)
		}
	}
	if root := tlogOK(tree.GetRootHash(nil)); !bytes.Equal(root, checkpoint.Hash[:]) {
		t.Fatalf("the entries hash to %x, and the checkpoint says %x", root, checkpoint.Hash[:])
	}
	for _, receipt := range receipts {
		var hashes [][]byte
		for _, hash := range receipt.Proof {
			hashes = append(hashes, hash[:])
		}
		err := proof.VerifyInclusion(rfc6962.DefaultHasher, uint64(receipt.Index), uint64(receipt.Checkpoint.Size), leaves[receipt.Index], hashes, receipt.Checkpoint.Hash[:])
		if err != nil {
			t.Fatalf("the receipt of entry %d: %v", receipt.Index, err)
		}
	}
}

func TestTorchwoodsWitnessCosignsTheLog(t *testing.T) {
	var witnesses []server.WitnessConfig
	w, r := newWorkspace(t), servertest.NewWith(t, servertest.Options{Configure: func(c *server.Config) { c.Witnesses = witnesses }})
	w.run(goTool(t, "witnessctl"), "add-log", "-origin", r.Trust.Name)
	w.run(goTool(t, "witnessctl"), "add-key", "-origin", r.Trust.Name, "-key", checkpointVerifierKey(r))
	url, key := startLitewitness(w)
	monitor := []string{"monitor", "--trust", r.TrustFile, "--witness", key}
	if output, err := w.try(tierboundProgram(t), monitor...); err == nil || !strings.Contains(output, "0 of the 1 required") {
		t.Fatalf("before any cosignature: %v\n%s", err, output)
	}

	witnesses = []server.WitnessConfig{{URL: url}}
	if err := witnesses[0].Key.UnmarshalText([]byte(key)); err != nil {
		t.Fatal(err)
	}
	// After the second start the registry has to learn the witness's size anew.
	for round := range 2 {
		r.Stop()
		r.Start()
		for i := range 3 {
			verified := fmt.Sprint("verified up to entry ", rateAnother(r, 3*round+i).Index, ",")
			for deadline := time.Now().Add(startTimeout); ; time.Sleep(50 * time.Millisecond) {
				if output, err := w.try(tierboundProgram(t), monitor...); err == nil && strings.Contains(output, verified) {
					break
				} else if time.Now().After(deadline) {
					t.Fatalf("no cosignature came: %v\n%s", err, output)
				}
			}
		}
	}
}

func TestOtherPeoplesCodeVerifiesOurCosignature(t *testing.T) {
	path := filepath.Join(t.TempDir(), "witness.pem")
	if err := keys.Save(path, jws.GenerateEd25519()); err != nil {
		t.Fatal(err)
	}
	r := servertest.New(t)
	witness := servertest.NewWith(t, servertest.Options{Name: "witness.example", Configure: func(c *server.Config) { c.WitnessKey = path }})
	witness.Publish(attest.NewPeer(r.Trust))
	r.Await(witness.Server.Snapshot)
	read := func(response *http.Response, err error) string {
		defer tlogOK(response, err).Body.Close()
		return string(tlogOK(io.ReadAll(response.Body)))
	}
	key, checkpoint := read(http.Get(witness.Trust.URL+"/witness/key")), read(http.Get(r.Trust.URL+"/log/checkpoint"))
	line := read(http.Post(witness.Trust.URL+"/witness/add-checkpoint", "text/plain", strings.NewReader("old 0\n\n"+checkpoint)))
	cosigned := tlogOK(note.Open([]byte(checkpoint+line), note.VerifierList(tlogOK(fnote.NewVerifierForCosignatureV1(strings.TrimSpace(key))))))
	if at := tlogOK(fnote.CoSigV1Timestamp(cosigned.Sigs[0])); time.Since(at).Abs() > startTimeout {
		t.Fatalf("the cosignature is dated %s", at)
	}
}

// goTool returns the path of a tool that go.mod pins.
func goTool(t *testing.T, name string) string {
	output, err := exec.Command("go", "tool", "-n", name).Output()
	if err != nil {
		t.Fatalf("building %s: %v", name, err)
	}
	return strings.TrimSpace(string(output))
}

// startLitewitness returns the witness's URL and verifier key. It takes its key
// from an SSH agent, so the test runs one of its own.
func startLitewitness(w workspace) (url, key string) {
	signer, keyring := jws.GenerateEd25519(), agent.NewKeyring()
	if err := keyring.Add(agent.AddedKey{PrivateKey: signer.Private()}); err != nil {
		w.t.Fatal(err)
	}
	socket := filepath.Join(buildDir, "agent.sock") // a test's own folder may be too long a path
	listener := tlogOK(net.Listen("unix", socket))
	w.t.Cleanup(func() { listener.Close() })
	go func() {
		if connection, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(keyring, connection) // ends when the witness does
		}
	}()

	address := w.freeAddress()
	command := exec.Command(goTool(w.t, "litewitness"), "-name", "litewitness.example", "-listen", address,
		"-ssh-agent", socket, "-key", ssh.FingerprintSHA256(tlogOK(ssh.NewPublicKey(signer.Public()))))
	command.Dir = w.dir
	log := bufio.NewScanner(tlogOK(command.StderrPipe()))
	if err := command.Start(); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() {
		_ = command.Process.Signal(os.Interrupt) // Wait reports one that has ended already
		if err := command.Wait(); err != nil {
			w.t.Errorf("litewitness: %v", err)
		}
	})
	defer time.AfterFunc(startTimeout, func() { _ = command.Process.Kill() }).Stop() // ends the loop below
	for log.Scan() {
		if _, key, found := strings.Cut(log.Text(), "vkeys="); found {
			return "http://" + address, strings.Trim(key, `"`)
		}
		w.t.Log(log.Text())
	}
	w.t.Fatal("litewitness did not start")
	return "", ""
}
