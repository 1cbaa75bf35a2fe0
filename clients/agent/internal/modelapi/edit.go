package modelapi

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
)

// KeepTools removes every tool that offers rejects. It fails if the request
// insists on such a tool.
func (r *Request) KeepTools(offers func(name string) bool) error {
	if name := r.forcedTool(); name != "" && !offers(name) {
		return fmt.Errorf("the request insists on the tool %.80q", name)
	}
	var removed, left int
	var members []member
	for _, m := range r.members {
		// These members give the model a tool without listing one.
		if (m.name == "mcp_servers" || m.name == "web_search_options") && !offers(memberFeatures[m.name]) {
			r.body = nil
			continue
		}
		if m.relaysBeyond(offers) {
			return fmt.Errorf("the request defines a provider's own tool in %.80q", m.name)
		}
		cut, kept := m.keepTools("", offers)
		if removed, left = removed+cut, left+kept; cut > 0 {
			r.body = nil
		}
		if cut == 0 || kept > 0 || !listsTools(m.name) {
			members = append(members, m)
		}
	}
	if removed > 0 && left == 0 {
		// Providers refuse these without tools.
		members = slices.DeleteFunc(members, func(m member) bool {
			return m.name == "tool_choice" || m.name == "function_call" || m.name == "parallel_tool_calls"
		})
	}
	r.members = members
	r.collectFeatures()
	return nil
}

// relaysBeyond reports whether p has the provider call third parties in a way
// that is not offered.
func (p *part) relaysBeyond(offers func(name string) bool) bool {
	return slices.ContainsFunc(p.features, func(feature string) bool { return Relays(feature) && !offers(feature) })
}

// keepTools rewrites the lists in p, once. It counts the tools that went, and
// those that stayed.
func (p *part) keepTools(namespace string, offers func(name string) bool) (removed, left int) {
	for i, list := range p.lists {
		kept := list.tools[:0]
		for _, tool := range list.tools {
			cut, stays := tool.narrow(namespace, offers)
			if removed += cut; stays {
				kept = append(kept, tool)
			} else {
				removed++
			}
		}
		p.lists[i].tools, left = kept, left+len(kept)
	}
	if removed > 0 {
		p.value = p.encode()
	}
	return removed, left
}

// encode returns the value as it was read, with the lists as they are now.
func (p *part) encode() []byte {
	var pieces [][]byte
	copied := 0
	for _, list := range p.lists {
		pieces, copied = append(pieces, p.value[copied:list.start-p.start], encodeList(list.tools)), list.end-p.start
	}
	return bytes.Join(append(pieces, p.value[copied:]), nil)
}

// narrow reports whether a tool stays. A namespace stays with those of its
// tools that do.
func (p *part) narrow(namespace string, offers func(name string) bool) (removed int, stays bool) {
	switch {
	case len(p.names) == 0 || p.relaysBeyond(offers):
		return 0, false
	case p.isNamespace && len(p.names) == 1:
		removed, left := p.keepTools(qualified(namespace, p.names[0]), offers)
		return removed, left > 0
	case slices.ContainsFunc(p.names, func(name string) bool { return !offers(qualified(namespace, name)) }):
		return 0, false
	}
	removed, _ = p.keepTools(namespace, offers)
	return removed, true
}

// qualified returns the name by which a profile knows a tool in a namespace.
func qualified(namespace, name string) string {
	if namespace == "" || namespace == "functions" { // the default one
		return name
	}
	return strings.TrimSuffix(namespace, "__") + "__" + name
}

func (r *Request) forcedTool() string {
	type named struct {
		Name string `json:"name"`
	}
	for _, key := range []string{"tool_choice", "function_call"} {
		var choice struct {
			Name     string `json:"name"`
			Function named  `json:"function"`
			Custom   named  `json:"custom"`
		}
		if json.Unmarshal(r.value(key), &choice) == nil {
			return cmp.Or(choice.Name, choice.Function.Name, choice.Custom.Name)
		}
	}
	return ""
}

func encodeList(tools []part) []byte {
	values := make([][]byte, len(tools))
	for i, t := range tools {
		values[i] = t.value
	}
	return slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]"))
}

// Body returns the request for the given model. Every value but those of the
// model and the tools keeps its bytes.
func (r *Request) Body(model string) []byte {
	if r.body != nil && model == r.Model {
		return r.body
	}
	var pieces [][]byte
	separator := "{"
	for _, m := range r.members {
		if m.name == "model" {
			m.value = mustMarshal(model)
		}
		pieces = append(pieces, fmt.Appendf(nil, "%s%s:", separator, mustMarshal(m.name)), m.value)
		separator = ","
	}
	return bytes.Join(append(pieces, []byte("}")), nil)
}
