package relay

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/clients/gateway/wire"
)

// Reasons of a relay's own, beside those of package denial. They are stable.
const (
	UnknownMethod   denial.Reason = "unknown_method"
	HeaderMismatch  denial.Reason = "header_mismatch"
	Unlisted        denial.Reason = "not_allowed"
	UnknownTool     denial.Reason = "unknown_tool"
	Unapproved      denial.Reason = "tool_not_approved"
	UnknownSession  denial.Reason = "unknown_session"
	UnknownTask     denial.Reason = "unknown_task"
	UnreadableLabel denial.Reason = "unreadable_label"
	UpstreamFailed  denial.Reason = "upstream_failed"
	UpstreamTimeout denial.Reason = "upstream_timeout"
	UpstreamGarbage denial.Reason = "upstream_garbage"
	UpstreamRefused denial.Reason = "upstream_refused"
	Cancelled       denial.Reason = "cancelled"
	Internal        denial.Reason = "internal"
)

// A Refusal says how to turn a client down. It holds nothing of the server's.
//
// A refusal with details is a tool result where the method has one. Any other
// is a JSON-RPC error, unless it has a challenge and the reply has not begun.
type Refusal struct {
	Reason  denial.Reason
	Message string
	Details *denial.Details
	// Code is the JSON-RPC error code, or [wire.CodeWithheld] if zero.
	Code int
	// Status is the HTTP status. If zero, it is 200 for a JSON-RPC request.
	Status int
	// Challenge is the "error" of an OAuth response with the headers in Header.
	Challenge denial.Code
	Header    http.Header
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a refusal with a formatted message.
func Refuse(reason denial.Reason, code int, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (r *Refusal) withStatus(status int) *Refusal {
	r.Status = status
	return r
}

// NotAllowed returns the refusal of a subject that the caller may not use.
func NotAllowed(subject Subject) *Refusal {
	return Refuse(Unlisted, wire.CodeInvalidParams, "The %s %.200q is not allowed for this caller: ask an operator to allow it.", subject.Kind, subject.Name)
}

// Unreadable returns the refusal of a message whose label cannot be read.
func Unreadable() *Refusal {
	return Refuse(UnreadableLabel, wire.CodeWithheld, "The server's reply was withheld because its sensitivity label cannot be read.")
}

// Garbage returns the refusal for a server that does not speak the protocol.
// The cause must quote nothing that the server sent.
func Garbage(cause error) *Refusal {
	return Refuse(UpstreamGarbage, wire.CodeInternal, "The server's reply is not valid MCP: %v.", cause)
}

func malformed(code int, format string, args ...any) *Refusal {
	return Refuse(denial.Malformed, code, format, args...).withStatus(http.StatusBadRequest)
}

// AsRefusal returns what a client may be told of err.
func AsRefusal(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	if denied := denial.From(err); denied != nil {
		return &Refusal{Reason: denied.Reason, Message: denied.Message, Details: denied.Details}
	}
	return Refuse(Internal, wire.CodeInternal, "The message could not be checked, so it was withheld.")
}

// WriteChallenge sends r as an OAuth error response.
func (r *Refusal) WriteChallenge(w http.ResponseWriter) {
	body, _ := json.Marshal(&denial.Error{Code: r.Challenge, Reason: r.Reason, Message: r.Message, Details: r.Details}, anyText)
	writeHeader(w, r.Status, r.Header, jsonType, len(body))
	_, _ = w.Write(body) // nobody is left to tell
}

// guardError marks an error of the guard's, of which it need not be told.
type guardError struct{ error }

func (e guardError) Unwrap() error { return e.error }

// report tells the guard of an error, unless it came from there.
func (x *exchange) report(err error) {
	if !errors.As(err, new(guardError)) {
		x.guard.Refused(&x.call, AsRefusal(err))
	}
}

// refuse ends the exchange with an error.
func (x *exchange) refuse(err error) {
	x.report(err)
	refusal := AsRefusal(err)
	switch {
	case refusal.Challenge != "" && !x.call.Begun:
		refusal.WriteChallenge(x.w)
	case x.call.Begun && x.id == nil:
	case x.call.Begun || x.request.Method == http.MethodGet && x.id != nil && x.call.Sent && refusal.Status == 0:
		_ = x.writeEvent(wire.Event{Name: "message", Data: x.render(refusal)}, true)
	default:
		x.writeJSON(cmp.Or(refusal.Status, x.usualStatus(refusal)), refusal.Header, x.render(refusal))
	}
}

// usualStatus is 200 wherever a JSON-RPC error can say it, since clients take
// other statuses for a broken connection.
func (x *exchange) usualStatus(refusal *Refusal) int {
	switch {
	case x.id != nil && x.request.Method == http.MethodPost:
		return http.StatusOK
	case refusal.Code == wire.CodeInternal:
		return http.StatusBadGateway
	}
	return http.StatusForbidden
}

func (x *exchange) render(refusal *Refusal) []byte {
	data := wire.Object{{Name: "reason", Value: wire.AppendText(nil, string(refusal.Reason))}}
	if refusal.Details == nil {
		if x.call.Sent && x.call.Method == methodCallTool {
			data = data.With("executed", []byte("true"))
		}
		return wire.AppendError(nil, x.id, cmp.Or(refusal.Code, wire.CodeWithheld), refusal.Message, data.Append(nil))
	}
	details, _ := json.Marshal(refusal.Details, anyText)
	if x.call.Method != methodCallTool && x.call.Method != "tasks/result" || x.id == nil {
		return wire.AppendError(nil, x.id, wire.CodeWithheld, refusal.Message, data.With(wire.DetailsKey, details).Append(nil))
	}
	result := wire.Object{
		{Name: "content", Value: fmt.Appendf(nil, `[{"type":"text","text":%s}]`, wire.AppendText(nil, refusal.Message))},
		{Name: "isError", Value: []byte("true")},
		{Name: "_meta", Value: wire.Object{{Name: wire.DetailsKey, Value: details}}.Append(nil)},
	}
	if x.isModern() {
		result = result.With("resultType", []byte(`"complete"`))
	}
	return wire.AppendResult(nil, x.id, result)
}
