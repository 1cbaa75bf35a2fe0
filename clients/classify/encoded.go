package classify

import (
	"bytes"
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	base64Bytes   = newCharset(alnumChars + "+/-_")
	smallHexBytes = newCharset(digitChars + "abcdef") // those of IDs and hashes, which are not worth decoding
)

// token handles a word that may be part of a secret or of base64.
func (s *scanner) token(start, end int) {
	const minSecret, minBase64 = 16, 12
	if start >= s.tokenEnd && base64Bytes[s.at(start-1)] && s.base64(base64Bytes.skipBack(s.text, start, maxKey)) {
		return
	}
	if (end-start >= minBase64 && !smallHexBytes.all(s.text[start:end]) || base64Bytes[s.at(end)]) && s.base64(start) || start < s.tokenEnd {
		return
	}
	run := span{tokenBytes.skipBack(s.text, start, min(maxValue, start-s.tokenEnd)), tokenBytes.skip(s.text, end, maxSecret)}
	s.tokenEnd = run.end
	if run.end-run.start < minSecret {
		return
	}
	if s.at(run.start-1) == '$' {
		s.hashedPassword(run.start)
	}
	run.end = min(run.end, run.start+maxSecret)
	switch {
	case s.vendorToken(run, run.end):
	case isPrefixedKey(s.text[run.start:run.end]):
		s.report(ruleToken, run.start, run.end)
	case run.start < start && quotes[s.at(run.start-1)] && s.keyNearName(run):
	default:
		s.keyNearName(span{start, run.end}) // the name may be in the run, as in "apikey-..."
	}
}

// base64 reads the encoded run at start, if it is one. Text is queued for a
// scan of its own. It reports whether the run was too long to be anything else.
func (s *scanner) base64(start int) bool {
	const sampleLength = 32
	if start < s.base64End {
		return false
	}
	end := base64Bytes.skip(s.text, start, sampleLength)
	var buffer [sampleLength]byte
	sample := decodeBase64(buffer[:0], s.text[start:end])
	isFile := isBinaryFormat(sample)
	if !isFile && isText(sample) {
		s.base64End = s.endOfBase64(start)
		s.encoded = append(s.encoded, span{start, s.base64End})
		if s.base64End-start < maxSecret {
			return false // it may be a token as well
		}
		s.resume = s.base64End
		return true
	}
	if end-start < sampleLength && !isFile || start < s.binaryEnd {
		return false
	}
	end = s.endOfBase64(start)
	s.binaryEnd = end
	run := s.text[start:end]
	if isDERPrivateKey(sample) && len(run) >= 2*sampleLength {
		s.report(rulePrivateKey, start, end)
	}
	if !isFile && (len(run) < minOpaqueBase64 || hexBytes.all(run[:minOpaqueBase64/4]) || !isRandom(run[:minOpaqueBase64]) && !isSparse(run)) {
		return false
	}
	s.opaque = s.opaque || isFile || !sealedFields.within(s.before(start, cueReach+cueReach/2))
	if len(run) < maxSecret {
		return false
	}
	s.resume = end
	return true
}

// isSparse recognizes the base64 of data that is mostly zeros.
func isSparse(run []byte) bool { return bytes.Contains(run[:minOpaqueBase64], []byte("AAAAAAAA")) }

// sealedFields hold what a model's provider or a signer made, and no reader
// could inspect.
var sealedFields = newWordList(`signature encrypted_content redacted_thinking encrypted_index certificate-- key-- ssh-rsa`)

// endOfBase64 follows a run across the line ends of MIME and PEM.
func (s *scanner) endOfBase64(start int) int {
	const minLine, maxLine = 60, 76
	for {
		end := base64Bytes.skip(s.text, start, len(s.text))
		if n := end - base64Bytes.skipBack(s.text, end, maxLine+1); n < minLine || n > maxLine || n%4 != 0 ||
			s.at(end) != '\n' || !base64Bytes[s.at(end+1)] || s.at(end+1) == '-' && s.at(end+2) == '-' {
			return end
		}
		start = end + 1
	}
}

// decodeBase64 appends as much of text as decodes, in either alphabet.
func decodeBase64(dst, text []byte) []byte {
	encoding := base64.RawStdEncoding
	if i := alphabetSigns.find(text, 0, len(text)); i < len(text) && (text[i] == '-' || text[i] == '_') {
		encoding = base64.RawURLEncoding
	}
	dst, _ = encoding.AppendDecode(dst, bytes.TrimRight(text, "=")) // an error only cuts it short
	return dst
}

var alphabetSigns = newCharset("+/-_")

// isText reports whether a sample is printable UTF-8, but for a cut last character.
func isText(sample []byte) bool {
	const minLength = 8
	for i := 0; i < len(sample); {
		r, size := utf8.DecodeRune(sample[i:])
		if r == utf8.RuneError && utf8.FullRune(sample[i:]) || r < ' ' && r != '\n' && r != '\r' && r != '\t' {
			return false
		}
		i += size
	}
	return len(sample) >= minLength
}

var fileSignatures = []string{
	"\x89PNG", "\xff\xd8\xff", "GIF87a", "GIF89a", "%PDF-", "PK\x03\x04", "\x1f\x8b\x08", "RIFF", "OggS", "fLaC",
	"ID3\x03", "ID3\x04", "II*\x00", "MM\x00*", "\x28\xb5\x2f\xfd", "BZh9", "\xfd7zXZ", "\xd0\xcf\x11\xe0", "SQLite format",
}

var signatureBytes = newCharset(strings.Join(fileSignatures, ""))

func isBinaryFormat(data []byte) bool {
	return len(data) > 1 && signatureBytes[data[0]] && signatureBytes[data[1]] &&
		slices.ContainsFunc(fileSignatures, func(signature string) bool { return hasPrefix(data, signature) })
}

// scanEncoded scans the text inside each queued run. Every layer is a quarter
// shorter than the one around it, so the work stays linear.
func (s *scanner) scanEncoded(ctx context.Context) error {
	var content []byte
	for _, run := range s.encoded {
		if s.depth == maxEncodingDepth {
			s.opaque = true
			return nil
		}
		content = decodeBase64(content[:0], s.text[run.start:run.end])
		inner := s.classifier.newScanner(content, s.depth+1)
		if err := inner.scan(ctx); err != nil {
			return err
		}
		for _, m := range inner.matches {
			m.start, m.end = run.start, run.end
			s.record(m)
		}
		// A short run that ends in stray bytes is a word that happened to decode.
		isLong := run.end-run.start >= minOpaqueBase64
		s.opaque = s.opaque || inner.opaque && (isLong || utf8.Valid(content)) || isLong && len(content) < (run.end-run.start)*2/3
		if s.classifier.analyzer != nil {
			s.decoded = append(append(append(s.decoded, '\n'), inner.text...), inner.decoded...)
		}
		inner.release()
	}
	return nil
}
