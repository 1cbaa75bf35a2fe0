package cuckoo

import (
	"testing"

	"pgregory.net/rapid"
)

func TestATableAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, want := New[int](1), map[uint64]int{}
		const keys = 500
		for value, key := range rapid.SliceOfN(rapid.Uint64Range(1, keys), 0, 2*keys).Draw(t, "keys") {
			x.Set(key*Odd, value+1)
			want[key] = value + 1
		}
		for key := range uint64(keys + 1) {
			if got := x.Get(key * Odd); got != want[key] {
				t.Fatalf("key %d: got %d, want %d", key, got, want[key])
			}
		}
	})
}
