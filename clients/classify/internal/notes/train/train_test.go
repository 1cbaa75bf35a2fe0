package main

import (
	"bytes"
	"os"
	"runtime"
	"testing"
)

func TestTheWeightsAreWhatTheCorpusTeaches(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("other processors round differently")
	}
	examples, err := readCorpus()
	if err != nil {
		t.Fatal(err)
	}
	committed, err := os.ReadFile("../weights.tsv")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(fit(examples).table(), committed) {
		t.Error("weights.tsv is stale: run go generate ./clients/classify/...")
	}
}
