package classify

import (
	"encoding/binary"
	"math/bits"
)

// places is a list of 16-bit numbers below windowReach. It is written four at a
// time, so that listing a mask's one bits takes no branch for each.
type places [2*windowReach + 8]byte

const everyPlace = 0x0001_0001_0001_0001

func (p *places) at(n uint) uint {
	return uint(binary.LittleEndian.Uint16(p[n%windowReach*2:])) % windowReach
}

func (p *places) setFour(n uint, four uint64) {
	binary.LittleEndian.PutUint64(p[n%windowReach*2:], four)
}

// A bitTable says where the one bits of each byte are.
type bitTable struct {
	places [2][256]uint64 // of the first four, and of the rest
	counts [256]uint8
}

var bitPlaces = func() (table bitTable) {
	for b := range table.counts {
		for rest := uint(b); rest != 0; rest &= rest - 1 {
			n := table.counts[b]
			table.places[n/4][b] |= uint64(bits.TrailingZeros(rest)) << (n % 4 * 16)
			table.counts[b]++
		}
	}
	return table
}()
