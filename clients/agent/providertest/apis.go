package providertest

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
)

var apis = map[string]struct {
	whole  func(reply) object
	stream func(reply)
}{
	"/v1/chat/completions":      {reply.chat, reply.streamChat},
	"/v1/responses":             {reply.response, reply.streamResponse},
	"/v1/messages":              {reply.message, reply.streamMessage},
	"/v1/messages/count_tokens": {whole: func(reply) object { return object{"input_tokens": 7} }},
	"/v1/embeddings": {whole: func(r reply) object {
		return object{"object": "list", "model": r.model, "data": []any{object{"object": "embedding", "index": 0, "embedding": []float32{0.5, 1}}}}
	}},
}

func with(base, changes object) object {
	base = maps.Clone(base)
	maps.Copy(base, changes)
	return base
}

func (r reply) stop(afterText, afterCall string) string {
	if r.Tool != "" {
		return afterCall
	}
	return afterText
}

func (r reply) chatCall(arguments string) []any {
	return []any{object{"index": 0, "id": "call_1", "type": "function", "function": object{"name": r.Tool, "arguments": arguments}}}
}

func (r reply) completion(kind string, choice object) object {
	return object{"id": "chatcmpl-1", "object": kind, "created": 1, "model": r.model, "choices": []any{with(choice, object{"index": 0})}}
}

func (r reply) chat() object {
	message := object{"role": "assistant", "content": r.Text}
	if r.Tool != "" {
		message["tool_calls"] = r.chatCall(r.Arguments)
	}
	return r.completion("chat.completion", object{"message": message, "finish_reason": r.stop("stop", "tool_calls")})
}

func (r reply) streamChat() {
	send := func(delta object, finish any) {
		r.event(r.completion("chat.completion.chunk", object{"delta": delta, "finish_reason": finish}))
	}
	send(object{"role": "assistant", "content": ""}, nil)
	r.words(func(word string) { send(object{"content": word}, nil) })
	if r.Tool != "" {
		send(object{"tool_calls": r.chatCall("")}, nil)
		r.argumentPieces(func(piece string) {
			send(object{"tool_calls": []any{object{"index": 0, "function": object{"arguments": piece}}}}, nil)
		})
	}
	send(object{}, r.stop("stop", "tool_calls"))
	fmt.Fprint(r.w, "data: [DONE]\n\n")
}

func (r reply) outputs() (part, message, call object) {
	part = object{"type": "output_text", "text": r.Text, "annotations": []any{}}
	message = object{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": []any{part}}
	call = object{"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": r.Tool, "arguments": r.Arguments}
	return part, message, call
}

// ResponseID is the ID of every reply of the Responses API.
const ResponseID = "resp_0a1b2c3d4e5f60718293a4b5c6d7e8f90a1b2c3d"

func (r reply) response() object {
	_, message, call := r.outputs()
	output := []any{message}
	if r.Tool != "" {
		output = append(output, call)
	}
	return object{"id": ResponseID, "object": "response", "status": "completed", "model": r.model, "output": output}
}

func (r reply) streamResponse() {
	part, message, call := r.outputs()
	send := func(kind string, index int, members object) {
		r.event(with(members, object{"type": "response." + kind, "output_index": index, "content_index": 0}))
	}
	r.event(object{"type": "response.created", "response": with(r.response(), object{"status": "in_progress", "output": []any{}})})
	send("output_item.added", 0, object{"item": with(message, object{"content": []any{}})})
	send("content_part.added", 0, object{"item_id": "msg_1", "part": with(part, object{"text": ""})})
	r.words(func(word string) { send("output_text.delta", 0, object{"item_id": "msg_1", "delta": word}) })
	send("output_item.done", 0, object{"item": message})
	if r.Tool != "" {
		send("output_item.added", 1, object{"item": with(call, object{"arguments": ""})})
		r.argumentPieces(func(piece string) {
			send("function_call_arguments.delta", 1, object{"item_id": "fc_1", "delta": piece})
		})
		send("function_call_arguments.done", 1, object{"item_id": "fc_1", "name": r.Tool, "arguments": r.Arguments})
		send("output_item.done", 1, object{"item": call})
	}
	r.event(object{"type": "response.completed", "response": r.response()})
}

func (r reply) toolUse(input string) object {
	return object{"type": "tool_use", "id": "toolu_1", "name": r.Tool, "input": jsontext.Value(input)}
}

func (r reply) message() object {
	content := []any{object{"type": "text", "text": r.Text}}
	if r.Tool != "" {
		content = append(content, r.toolUse(r.Arguments))
	}
	return object{
		"id": "msg_1", "type": "message", "role": "assistant", "model": r.model, "content": content,
		"stop_reason": r.stop("end_turn", "tool_use"), "usage": object{"input_tokens": 7, "output_tokens": 1},
	}
}

func (r reply) streamMessage() {
	send := func(kind string, index int, members object) {
		r.event(with(members, object{"type": "content_block_" + kind, "index": index}))
	}
	r.event(object{"type": "message_start", "message": with(r.message(), object{"content": []any{}, "stop_reason": nil})})
	send("start", 0, object{"content_block": object{"type": "text", "text": ""}})
	r.words(func(word string) { send("delta", 0, object{"delta": object{"type": "text_delta", "text": word}}) })
	send("stop", 0, object{})
	if r.Tool != "" {
		send("start", 1, object{"content_block": r.toolUse("{}")})
		r.argumentPieces(func(piece string) {
			send("delta", 1, object{"delta": object{"type": "input_json_delta", "partial_json": piece}})
		})
		send("stop", 1, object{})
	}
	r.event(object{"type": "message_delta", "delta": object{"stop_reason": r.stop("end_turn", "tool_use")}, "usage": object{"output_tokens": 1}})
	r.event(object{"type": "message_stop"})
}
