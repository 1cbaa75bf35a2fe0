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

// Scores holds for each topic the logarithm of its odds against "harmless".
type Scores [len(Topics)]float64

// Prior names the row of weights that every text starts from.
const Prior = "(prior)"

// minFeatures is five words. Fewer are a title or a search.
const minFeatures = 9

//go:embed weights.tsv
var weightsFile string

type model struct {
	prior   Scores
	weights map[Feature]*Scores
}

var learned = sync.OnceValue(func() *model {
	m, err := parse(weightsFile)
	if err != nil {
		panic(err) // the file is generated and built in
	}
	return m
})

func parse(file string) (*model, error) {
	m := &model{weights: make(map[Feature]*Scores, strings.Count(file, "\n"))}
	for line := range strings.Lines(file) {
		if line[0] == '#' {
			continue
		}
		name, numbers, _ := strings.Cut(line, "\t")
		row := new(Scores)
		for i, number := range strings.Fields(numbers) {
			tenths, err := strconv.Atoi(number)
			if err != nil {
				return nil, fmt.Errorf("the weights of %q: %w", name, err)
			}
			row[i] = float64(tenths) / 10
		}
		if name == Prior {
			m.prior = *row
			continue
		}
		var whole Feature
		for f := range Features([]byte(name)) {
			whole = f
		}
		m.weights[whole] = row
	}
	return m, nil
}

// Judge returns the note's likeliest topic, and the odds that it tells of
// someone in particular under any topic.
func Judge(note []byte) (topic string, odds float64) {
	m := learned()
	var sums Scores
	count := 0
	for f := range Features(note) {
		count++
		if row := m.weights[f]; row != nil {
			for i := range row {
				sums[i] += row[i]
			}
		}
	}
	if count < minFeatures {
		return "", 0
	}
	share, best := Share(count), 0.0
	for i, sum := range sums {
		own := math.Exp(m.prior[i] + share*sum)
		if odds += own; own > best {
			topic, best = Topics[i], own
		}
	}
	return topic, odds
}
