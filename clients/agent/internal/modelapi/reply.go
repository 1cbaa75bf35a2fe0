package modelapi

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
)

// ErrUnreadable means that a reply could hide a tool call.
var ErrUnreadable = errors.New("the provider's reply is not of the API's form, so its tool calls cannot be checked")

// A CallError is a tool call that the check refused.
type CallError struct {
	Tool  string
	Cause error
}

func (e *CallError) Error() string {
	return fmt.Sprintf("the model called the tool %.80q, which was refused: %v", e.Tool, e.Cause)
}

// A Reply reads one reply, whole or event by event, and checks its tool calls.
type Reply struct {
	api   API
	check func(tool string, arguments []byte) error

	id   string
	text strings.Builder

	calls map[callKey]*call
	// open counts the calls that are not complete.
	open int
	// blocks counts the content blocks begun.
	blocks uint
	// textHeld is set while text waits behind a call, so that later text must too.
	textHeld bool
}

// NewReply returns a reader that refuses the calls for which check fails.
func NewReply(api API, check func(tool string, arguments []byte) error) *Reply {
	return &Reply{api: api, check: check, calls: map[callKey]*call{}}
}

// ID returns the provider's name for the reply.
func (r *Reply) ID() string { return r.id }

// Text returns what the model has written.
func (r *Reply) Text() string { return r.text.String() }

// decode matches keys in any letter case, as some hosts do, and so refuses two
// spellings of one key.
func decode(data []byte, into any) error {
	if json.Unmarshal(data, into, json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		return ErrUnreadable
	}
	return nil
}

// looseText is a string's text, or any other value's JSON.
type looseText string

func (t *looseText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return decode(data, (*string)(t))
	}
	if string(data) != "null" {
		*t = looseText(data)
	}
	return nil
}

// A body is a whole reply of any API.
type body struct {
	ID      string   `json:"id"`
	Choices []choice `json:"choices"`
	Content []item   `json:"content"`
	Output  []item   `json:"output"`
}

type choice struct {
	Index        uint        `json:"index"`
	Message      chatMessage `json:"message"`
	Delta        chatMessage `json:"delta"`
	FinishReason string      `json:"finish_reason"`
}

type chatMessage struct {
	Content      looseText  `json:"content"`
	ToolCalls    []chatCall `json:"tool_calls"`
	FunctionCall *item      `json:"function_call"`
}

type chatCall struct {
	Index    uint  `json:"index"`
	Function *item `json:"function"`
	Custom   *item `json:"custom"`
}

// An item is a content block, an output item or a function.
type item struct {
	Type      string    `json:"type"`
	Name      string    `json:"name"`
	Namespace string    `json:"namespace"`
	Arguments looseText `json:"arguments"`
	Input     looseText `json:"input"`
	Text      looseText `json:"text"`
}

// calls yields the functions that a message calls, by their place in it.
func (m chatMessage) calls(yield func(uint, item) bool) {
	const legacy = ^uint(0)
	if m.FunctionCall != nil && !yield(legacy, *m.FunctionCall) {
		return
	}
	for _, c := range m.ToolCalls {
		for _, function := range []*item{c.Function, c.Custom} {
			if function != nil && !yield(c.Index, *function) {
				return
			}
		}
	}
}

// tool returns the name of the tool that an output item of the Responses API
// calls. Any kind of item not known to be harmless counts as a call.
func (i item) tool() (name string, isCall bool) {
	switch i.Type {
	case "message", "reasoning", "compaction":
		return "", false
	case "function_call", "custom_tool_call":
		return qualified(i.Namespace, i.Name), true
	case "mcp_list_tools", "mcp_approval_request":
		return mcp, true
	}
	return Feature(strings.TrimSuffix(strings.TrimSuffix(i.Type, "_output"), "_call")), true
}

func (i item) arguments() string { return string(i.Arguments + i.Input) }

// Whole reads a reply that was not streamed.
func (r *Reply) Whole(data []byte) error {
	var b body
	if err := decode(data, &b); err != nil {
		return err
	}
	r.id = b.ID
	for _, c := range b.Choices {
		r.text.WriteString(string(c.Message.Content))
	}
	for _, block := range b.Content {
		r.text.WriteString(string(block.Text))
	}
	var messages struct {
		Output []struct {
			Content []item `json:"content"`
		} `json:"output"`
	}
	if len(b.Output) > 0 && decode(data, &messages) == nil {
		for _, message := range messages.Output {
			for _, part := range message.Content {
				r.text.WriteString(string(part.Text))
			}
		}
	}
	return r.checkBody(b)
}

func (r *Reply) checkBody(b body) (err error) {
	for _, c := range b.Choices {
		for _, function := range c.Message.calls {
			err = cmp.Or(err, r.checkCall(function.Name, function.arguments()))
		}
	}
	for _, block := range b.Content {
		if block.Type == "tool_use" {
			err = cmp.Or(err, r.checkCall(block.Name, block.arguments()))
		}
	}
	for _, output := range b.Output {
		if name, isCall := output.tool(); isCall {
			err = cmp.Or(err, r.checkCall(name, output.arguments()))
		}
	}
	return err
}

func (r *Reply) checkCall(tool, arguments string) error {
	if err := r.check(tool, []byte(arguments)); err != nil {
		return &CallError{tool, err}
	}
	return nil
}
