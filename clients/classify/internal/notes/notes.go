// Package notes judges a note or a passage by all of its words together, where no one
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
	"github.com/tierbound/tierbound/clients/classify/internal/cuckoo"
)

// Topics are the categories that the model knows, in the order of its weights.
var Topics = [...]string{tier.Health, tier.Financial, tier.Relationships, tier.Legal, tier.Parenting, tier.Strategic}

// Prior names the row of weights that every text starts from.
const Prior = "(prior)"

//go:embed weights.tsv
var weightsFile string

// A row holds a feature's weight for each topic, in tenths, a byte each.
type row uint64

func (r row) weight(topic int) int { return int(int8(r >> (8 * topic))) }

type model struct {
	prior   row
	weights cuckoo.Table[row] // by the feature's key
}

var learned = sync.OnceValue(func() *model {
	m, err := parse(weightsFile)
	if err != nil {
		panic(err) // the file is generated and built in
	}
	return m
})

func parse(file string) (*model, error) {
	m := &model{weights: cuckoo.New[row](uint(strings.Count(file, "\n")))}
	for line := range strings.Lines(file) {
		if line[0] == '#' {
			continue
		}
		name, numbers, _ := strings.Cut(strings.TrimSpace(line), "\t")
		var weights row
		for i := range Topics {
			var number string
			number, numbers, _ = strings.Cut(numbers, "\t")
			tenths, err := strconv.Atoi(number)
			if err != nil {
				return nil, fmt.Errorf("the weights of %q: %w", name, err)
			}
			weights |= row(uint8(tenths)) << (8 * i)
		}
		if name == Prior {
			m.prior = weights
			continue
		}
		var whole Feature
		for f := range Features([]byte(name)) {
			whole = f
		}
		m.weights.Set(whole.key(), weights)
	}
	return m, nil
}

// Judge returns the index of the note's likeliest topic, and the logarithm of the
// odds that it tells of someone in particular under any topic.
func Judge(note []byte) (topic int, logOdds float64) {
	m := learned()
	var sums [len(Topics)]int
	count := 0
	for f := range Features(note) {
		count++
		weights := m.weights.Get(f.key())
		for i := range sums {
			sums[i] += weights.weight(i)
		}
	}
	share, odds, best := Share(max(count, 1)), 0.0, 0.0
	for i, sum := range sums {
		own := math.Exp((float64(m.prior.weight(i)) + share*float64(sum)) / 10)
		if odds += own; own > best {
			topic, best = i, own
		}
	}
	return topic, math.Log(odds)
}
