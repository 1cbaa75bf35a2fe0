package classify

import (
	"bytes"
	"math/bits"
)

// plainEscapes holds what the commonest escapes stand for.
var plainEscapes = [256]byte{'n': '\n', 't': '\t', '"': '"', '/': '/'}

func startsPlainEscape(text []byte) bool {
	return len(text) >= 2 && text[0] == '\\' && plainEscapes[text[1]] != 0
}

// appendUnescaped undoes plain escapes. It takes all of src, or stops at
// another escape.
func appendUnescaped(dst, src []byte) (_ []byte, taken int) {
	for taken < len(src) {
		run := bytes.IndexByte(src[taken:], '\\')
		if run < 0 {
			return append(dst, src[taken:]...), len(src)
		}
		dst, taken = append(dst, src[taken:taken+run]...), taken+run
		if !startsPlainEscape(src[taken:]) {
			break
		}
		dst, taken = append(dst, plainEscapes[src[taken+1]]), taken+2
		if room := dst[len(dst):cap(dst)]; run < shortRun && min(len(room), len(src)-taken) >= len(thicket{}) {
			written, read := unescapeThicket((*thicket)(room), (*thicket)(src[taken:]))
			dst, taken = dst[:len(dst)+written], taken+read
		}
	}
	return dst, taken
}

// JSON inside a string has an escape every few bytes, too many to seek one by
// one. A thicket is a block of such text, with room to copy past its end.
type thicket [blockSize + shortRun]byte

const shortRun = 16

// unescapeThicket takes src up to the last of its block's plain escapes, or up to
// the last before another escape.
func unescapeThicket(dst, src *thicket) (written, read int) {
	var backslashes uint64
	for i := 0; i < blockSize; i += 8 {
		backslashes |= laneBits(lanesHolding(load(src[:], i), '\\')) << i
	}
	for ; backslashes != 0; backslashes &= backslashes - 1 {
		at := bits.TrailingZeros64(backslashes) & 63
		b := plainEscapes[src[at+1]]
		if b == 0 {
			break
		}
		for i := 0; ; i += shortRun {
			*(*[shortRun]byte)(dst[(written+i)&63:]) = *(*[shortRun]byte)(src[(read+i)&63:])
			if read+i+shortRun >= at {
				break
			}
		}
		written += at - read
		dst[written&63] = b
		written, read = written+1, at+2
	}
	return written, read
}
