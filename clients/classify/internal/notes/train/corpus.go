package main

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tierbound/tierbound/clients/classify/internal/notes"
)

//go:embed corpus/*.txt
var corpus embed.FS

const harmless = -1

var asScanned = strings.NewReplacer(`\n`, "\n", "£", "$", "€", "$", "¥", "$", "₹", "$")

type example struct {
	topic    int // an index of notes.Topics, or harmless
	features []notes.Feature
}

// readCorpus reads one example a line, under headings that name a topic or "harmless".
func readCorpus() (examples []example, err error) {
	files, err := fs.Glob(corpus, "corpus/*.txt")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		data, err := corpus.ReadFile(file)
		if err != nil {
			return nil, err
		}
		topic := harmless
		for line := range strings.Lines(string(data)) {
			switch line = strings.TrimSpace(line); {
			case line == "" || line[0] == '#':
			case line[0] == '[':
				topic = slices.Index(notes.Topics[:], strings.Trim(line, "[]"))
				if topic == harmless && line != "[harmless]" {
					return nil, fmt.Errorf("%s: %s is not a topic", file, line)
				}
			default:
				examples = append(examples, example{topic, slices.Collect(notes.Features([]byte(asScanned.Replace(line))))})
			}
		}
	}
	return examples, nil
}
