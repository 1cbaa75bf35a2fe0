// Package notes judges a short note by all of its words together, where no one
// word is telling. It is a linear model, learned from the examples in train/corpus.
package notes

//go:generate go run ./train

import (
	_ "embed"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/tierbound/tierbound/attest/tier"
)

// Topics are the categories that the model knows, in the order of its weights.
var Topics = [...]string{tier.Health, tier.Financial, tier.Relationships, tier.Legal, tier.Parenting, tier.Strategic}

// Prior names the row of weights that every text starts from.
const Prior = "(prior)"

//go:embed weights.tsv
var weightsFile string

// A row holds a feature's weights, in tenths.
type row [len(Topics)]int8

type model struct {
	prior   row
	weights map[uint64]row // by the feature's key
}

var learned = sync.OnceValue(func() *model {
	m, err := parse(weightsFile)
	if err != nil {
		panic(err) // the file is generated and built in
	}
	return m
})

func parse(file string) (*model, error) {
	m := &model{weights: make(map[uint64]row, strings.Count(file, "\n"))}
	for line := range strings.Lines(file) {
		if line[0] == '#' {
			continue
		}
		name, numbers, _ := strings.Cut(line, "\t")
		var weights row
		for i := range weights {
			var number string
			number, numbers, _ = strings.Cut(numbers, "\t")
			tenths, err := strconv.ParseInt(strings.TrimSpace(number), 10, 8)
			if err != nil {
				return nil, fmt.Errorf("the weights of %q: %w", name, err)
			}
			weights[i] = int8(tenths)
		}
		if name == Prior {
			m.prior = weights
			continue
		}
		var whole Feature
		for f := range Features([]byte(name)) {
			whole = f
		}
		m.weights[whole.key()] = weights
	}
	return m, nil
}

// Judge returns the note's likeliest topic, and the odds that it tells of
// someone in particular under any topic.
func Judge(note []byte) (topic string, odds float64) {
	m := learned()
	var sums [len(Topics)]int
	count := 0
	for f := range Features(note) {
		count++
		for i, weight := range m.weights[f.key()] {
			sums[i] += int(weight)
		}
	}
	if count == 0 {
		return "", 0
	}
	share, best := Share(count), 0.0
	for i, sum := range sums {
		own := math.Exp((float64(m.prior[i]) + share*float64(sum)) / 10)
		if odds += own; own > best {
			topic, best = Topics[i], own
		}
	}
	return topic, odds
}
