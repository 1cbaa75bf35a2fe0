package relay

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/tierbound/tierbound/clients/gateway/wire"
)

const (
	jsonType   = "application/json"
	streamType = "text/event-stream"
	// maxRetry is in milliseconds. It leaves the field too small to carry data.
	maxRetry = 600_000
)

var anyText = jsontext.AllowInvalidUTF8(true)

// relayStream passes on each event as it comes, until the response.
func (x *exchange) relayStream(ctx context.Context, body io.Reader, silence *time.Timer) error {
	events := wire.NewEventReader(body, x.options.MaxMessage)
	defer events.Release()
	if x.call.Listens {
		silence.Stop()
		if err := x.write(nil, false); err != nil {
			return err
		}
	}
	start, resumable := time.Now(), x.lastEvent != ""
	for {
		event, err := events.Next()
		if err != nil {
			return x.endStream(ctx, err, resumable)
		}
		event.ID, event.Retry = x.sealEvent(event.ID), min(event.Retry, maxRetry)
		resumable = resumable || event.ID != ""
		if len(event.Data) == 0 || event.Name != "" && event.Name != "message" {
			if err := x.relayEmpty(event, time.Since(start)); err != nil {
				return err
			}
			continue
		}
		done, err := x.relayEvent(ctx, event)
		if err != nil {
			return err
		}
		if done {
			silence.Reset(drainTime)
			_, _ = io.CopyN(io.Discard, body, maxName) // at worst the connection is not reused
			return nil
		}
		if !x.call.Listens {
			silence.Reset(x.options.Timeout)
		}
	}
}

func (x *exchange) endStream(ctx context.Context, err error, resumable bool) error {
	switch ended := errors.Is(err, io.EOF); {
	case x.call.Listens && (ended || ctx.Err() != nil):
		return nil //nolint:nilerr // that is how listening ends
	case ended && resumable:
		// The server wants the client to come back for the rest.
		return x.write(nil, false)
	case ended:
		return Garbage(errNoResponse)
	}
	return x.failure(ctx, err)
}

// relayEmpty passes on an event's ID, or keeps the stream alive.
func (x *exchange) relayEmpty(event wire.Event, waited time.Duration) error {
	if event.ID != "" {
		x.held.ID = event.ID
	}
	if event.Retry > 0 {
		x.held.Retry = event.Retry
	}
	if !x.call.Begun && waited < holdTime {
		return nil
	}
	return x.writeEvent(wire.Event{Comment: true}, false)
}

// relayEvent reports whether the event was the response.
func (x *exchange) relayEvent(ctx context.Context, event wire.Event) (bool, error) {
	m, err := wire.Parse(event.Data)
	if err != nil {
		return false, Garbage(err)
	}
	if m.IsResponse() && (x.id == nil || !x.isAnswer(m)) {
		// Without the call there is no telling which rules it falls under.
		x.report(Garbage(errors.New("it answers a request that was not made on this stream")))
		return false, nil
	}
	out := wire.NewBuffer()
	defer out.Release()
	if event.Data, err = x.release(ctx, m, out); err == nil {
		event.Comment = false
		return m.IsResponse(), x.writeEvent(event, m.IsResponse())
	}
	if m.IsRequest() {
		x.decline(ctx, m.ID)
	}
	// A call cannot go on without the answer to its server's request, but it
	// can without a notification.
	if m.IsResponse() || m.IsRequest() && !x.call.Listens {
		return false, err
	}
	x.report(err)
	return false, nil
}

// decline tells the server that its request will get no answer from the client.
func (x *exchange) decline(ctx context.Context, id []byte) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	body := wire.AppendError(nil, id, wire.CodeWithheld, "The request was withheld from the client.", nil)
	if response, err := x.send(ctx, http.MethodPost, x.ownHeader(""), body); err == nil {
		_ = response.Body.Close()
	}
}

func (x *exchange) writeEvent(event wire.Event, isLast bool) error {
	out := wire.NewBuffer()
	defer out.Release()
	out.Bytes = wire.AppendEvent(x.takeHeld(out.Bytes), event)
	return x.write(out.Bytes, isLast)
}

func (x *exchange) takeHeld(dst []byte) []byte {
	if x.held.ID != "" || x.held.Retry > 0 {
		dst, x.held = wire.AppendEvent(dst, x.held), wire.Event{}
	}
	return dst
}

// write sends part of a stream at once, beginning the reply if need be.
func (x *exchange) write(part []byte, isLast bool) error {
	if part == nil {
		part = x.takeHeld(nil)
	}
	if !x.call.Begun {
		length := -1
		if isLast {
			length = len(part)
		}
		x.call.Begun = true
		writeHeader(x.w, http.StatusOK, nil, streamType, length)
	}
	_ = x.control.SetWriteDeadline(time.Now().Add(clientTimeout)) // not every writer can
	_, err := x.w.Write(part)
	if err == nil {
		err = x.control.Flush()
	}
	_ = x.control.SetWriteDeadline(time.Time{})
	if err != nil && !errors.Is(err, http.ErrNotSupported) {
		return Refuse(Cancelled, wire.CodeInternal, "The client stopped reading.")
	}
	return nil
}

func (x *exchange) writeJSON(status int, header http.Header, body []byte) {
	x.call.Begun = true
	writeHeader(x.w, status, header, jsonType, len(body))
	_ = x.control.SetWriteDeadline(time.Now().Add(clientTimeout)) // net/http clears it after the reply
	_, _ = x.w.Write(body)                                        // nobody is left to tell
}

func writeHeader(w http.ResponseWriter, status int, extra http.Header, media string, length int) {
	header := w.Header()
	maps.Copy(header, extra)
	header["Cache-Control"] = []string{"no-store"}
	if media != "" {
		header["Content-Type"] = []string{media}
	}
	if length > 0 {
		header["Content-Length"] = []string{strconv.Itoa(length)}
	} else if length < 0 {
		header["X-Accel-Buffering"] = []string{"no"} // or nginx would hold events back
	}
	w.WriteHeader(status)
}
