package follow

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/ledger"
)

// A feed reads a C2SP tlog-tiles log over HTTP. It verifies nothing, so it may
// be a mirror or a cache.
type feed struct {
	url    string // ends in /log
	client *http.Client
	// received counts the bytes of tiles.
	received *atomic.Int64
}

// A forkReport is how a mirror answers for a log that it has seen fork: with
// status 409 and the evidence, which is not yet verified.
type forkReport struct{ ledger.Fork }

func (*forkReport) Error() string { return "the feed reports a fork" }

var errNotFound = errors.New("HTTP status 404")

// ETag returns the entity tag of a signed checkpoint. A request for the next
// checkpoint sends it as If-None-Match, with "Prefer: wait=SECONDS".
func ETag(checkpoint []byte) string { return `"` + jws.Digest(checkpoint) + `"` }

// checkpoint returns the latest checkpoint. Given the last one seen, it waits a
// while for another, and returns nil if none came.
func (f feed) checkpoint(ctx context.Context, last []byte) (checkpoint *ledger.Checkpoint, err error) {
	header := http.Header{}
	if last != nil {
		header.Set("If-None-Match", ETag(last))
		header.Set("Prefer", fmt.Sprintf("wait=%.0f", longPoll.Seconds()))
	}
	err = f.get(ctx, "checkpoint", header, checkpointTimeout, func(response *http.Response) error {
		switch response.StatusCode {
		case http.StatusNotModified:
			if last == nil {
				return errors.New("it answered \"not modified\" to a first request")
			}
			return nil
		case http.StatusConflict:
			report := new(forkReport)
			if err := json.UnmarshalRead(io.LimitReader(response.Body, maxForkSize), &report.Fork); err != nil {
				return errors.New("HTTP status 409, without the evidence of a fork")
			}
			return report
		}
		raw, err := io.ReadAll(io.LimitReader(response.Body, ledger.MaxCheckpointSize+1))
		if err == nil {
			checkpoint, err = ledger.ParseCheckpoint(raw)
		}
		return err
	})
	return checkpoint, err
}

// entries returns the entries that follow s, up to the end of their tile or to
// size. It asks only for the bytes that s lacks, so that one more record costs
// the same however full the tile is.
func (f feed) entries(ctx context.Context, s state, size int64) (entries [][]byte, err error) {
	have := s.tree.Size()
	first := have - have%ledger.TileWidth
	tile := tlog.Tile{H: ledger.TileHeight, L: ledger.EntryLevel, N: first / ledger.TileWidth, W: int(min(size-first, ledger.TileWidth))}
	header, known := http.Header{}, s.offset(have)-s.offset(first)
	if known > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", known))
	}
	err = f.tile(ctx, tile, header, func(response *http.Response) (err error) {
		body := bufio.NewReader(response.Body)
		if response.StatusCode != http.StatusPartialContent {
			if _, err := body.Discard(int(known)); err != nil {
				return err
			}
		}
		entries, err = ledger.ReadFrames(body, tile.W-int(have-first))
		return err
	})
	return entries, err
}

// hashes reads the checkpoint's tree from the feed, and proves what it reads.
func (f feed) hashes(ctx context.Context, checkpoint *ledger.Checkpoint) tlog.HashReader {
	return tlog.TileHashReader(tlog.Tree{N: checkpoint.Size, Hash: checkpoint.Hash}, hashTiles{ctx, f})
}

// hashTiles is a [tlog.TileReader], whose methods take no context.
type hashTiles struct {
	ctx context.Context
	feed
}

func (hashTiles) Height() int                     { return ledger.TileHeight }
func (hashTiles) SaveTiles([]tlog.Tile, [][]byte) {}

func (h hashTiles) ReadTiles(tiles []tlog.Tile) ([][]byte, error) {
	data := make([][]byte, len(tiles))
	for i, tile := range tiles {
		data[i] = make([]byte, tile.W*tlog.HashSize)
		err := h.tile(h.ctx, tile, http.Header{}, func(response *http.Response) error {
			_, err := io.ReadFull(response.Body, data[i])
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// tile reads a tile, or the full one that a static mirror may have put in the
// place of a partial one.
func (f feed) tile(ctx context.Context, tile tlog.Tile, header http.Header, read func(*http.Response) error) error {
	err := f.get(ctx, ledger.TilePath(tile), header, tileTimeout, func(response *http.Response) error {
		response.Body = countedBody{response.Body, f.received}
		return read(response)
	})
	if errors.Is(err, errNotFound) && tile.W < ledger.TileWidth {
		tile.W = ledger.TileWidth
		if f.tile(ctx, tile, header, read) == nil {
			return nil
		}
	}
	return err
}

type countedBody struct {
	io.ReadCloser
	total *atomic.Int64
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.total.Add(int64(n))
	return n, err
}

func (f feed) get(ctx context.Context, path string, header http.Header, timeout time.Duration, read func(*http.Response) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	url := f.url + "/" + path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header = header
	response, err := f.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK, http.StatusPartialContent, http.StatusNotModified, http.StatusConflict:
		err = read(response)
	case http.StatusNotFound:
		err = errNotFound
	default:
		err = fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", url, err)
	}
	return nil
}
