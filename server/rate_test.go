package server

import (
	"bytes"
	"io"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"pgregory.net/rapid"
)

func TestClientAddress(t *testing.T) {
	direct, proxied := newLimiter(Config{}), newLimiter(Config{BehindTLSProxy: true})
	listed := newLimiter(Config{BehindTLSProxy: true, TrustedProxies: []Network{{netip.MustParsePrefix("10.0.0.0/8")}}})
	for _, c := range []struct {
		limiter   *limiter
		remote    string
		forwarded []string
		want      string
	}{
		{direct, "192.0.2.1:5", []string{"192.0.2.9"}, "192.0.2.1"},
		{direct, "127.0.0.1:5", []string{"192.0.2.8, 192.0.2.9"}, "192.0.2.9"},
		{direct, "[::ffff:192.0.2.1]:5", nil, "192.0.2.1"},
		{proxied, "10.0.0.1:5", []string{"192.0.2.8", "192.0.2.9:443"}, "192.0.2.9"},
		{proxied, "10.0.0.1:5", []string{"unknown"}, "10.0.0.1"},
		{listed, "10.0.0.1:5", []string{"192.0.2.8, 192.0.2.9 ,10.1.1.1"}, "192.0.2.9"},
		{listed, "192.0.2.1:5", []string{"192.0.2.9"}, "192.0.2.1"},
	} {
		if got := c.limiter.clientAddress(c.remote, c.forwarded); got.String() != c.want {
			t.Errorf("%s with %q: got %s, want %s", c.remote, c.forwarded, got, c.want)
		}
	}
	if direct.account("[2001:db8::1]:5", nil) != direct.account("[2001:db8::2]:6", nil) {
		t.Error("one IPv6 network has two accounts")
	}
}

func FuzzClientAddress(f *testing.F) {
	f.Add("192.0.2.8, [2001:db8::1]:443")
	l := newLimiter(Config{BehindTLSProxy: true})
	f.Fuzz(func(t *testing.T, claimed string) {
		if !l.clientAddress("10.0.0.1:5", []string{claimed}).IsValid() {
			t.Fatal("no address")
		}
		if got := l.clientAddress("10.0.0.1:5", []string{claimed + ", 192.0.2.9"}); got.String() != "192.0.2.9" {
			t.Fatalf("a client chose the address %s", got)
		}
	})
}

func TestABucketNeverGivesMoreThanItsRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b bucket
		r, start, given := rate{time.Second, 5 * time.Second}, time.Unix(1000, 0), 0
		now := start
		for _, gap := range rapid.SliceOf(rapid.IntRange(0, 1500)).Draw(t, "gaps") {
			now = now.Add(time.Duration(gap) * time.Millisecond)
			if wait, taken := b.take(r, 1, 0, now); taken && wait == 0 {
				given++
			}
			if limit := int((now.Sub(start) + r.burst) / r.interval); given > limit {
				t.Fatalf("%d given where %d are allowed", given, limit)
			}
		}
		if wait, taken := b.take(r, 4, 0, now.Add(r.burst+r.interval)); !taken || wait > 0 {
			t.Fatal("a rest did not refill it")
		}
	})
}

func FuzzSniffFrames(f *testing.F) {
	var frames, block bytes.Buffer
	framer := http2.NewFramer(&frames, nil)
	_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: "content-type", Value: grpcContentType})
	_ = framer.WriteSettings()
	_ = framer.WriteSettingsAck()
	_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true})
	f.Add(frames.Bytes())
	f.Fuzz(func(t *testing.T, input []byte) {
		rest := bytes.NewReader(input)
		seen, _, err := sniffFrames(struct {
			io.Reader
			io.Writer
		}{rest, io.Discard}, new(bytes.Buffer))
		const acknowledgement = 9
		if err == nil && len(seen)+rest.Len()+acknowledgement != len(input) {
			t.Fatalf("of %d bytes, %d are replayed and %d unread", len(input), len(seen), rest.Len())
		}
	})
}
