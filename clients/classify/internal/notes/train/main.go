// Command train learns weights.tsv from the corpus. Run it with go generate.
package main

import (
	"log"
	"os"
)

func main() {
	examples, err := readCorpus()
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile("weights.tsv", fit(examples).table(), 0o644); err != nil {
		log.Fatal(err)
	}
}
