package profile

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tierbound/tierbound/attest/tier"
)

// An argumentKind says which argument a tool's patterns apply to, and how.
type argumentKind struct {
	member string
	match  func(patterns []string, value string) error
	// list is set where one pair of parentheses may hold several patterns.
	list bool
}

var argumentKinds = map[string]argumentKind{
	"Bash":         {member: "command", match: matchShell},
	"Read":         {member: "file_path", match: anyOf(matchPath)},
	"Edit":         {member: "file_path", match: anyOf(matchPath)},
	"Write":        {member: "file_path", match: anyOf(matchPath)},
	"NotebookEdit": {member: "notebook_path", match: anyOf(matchPath)},
	"WebFetch":     {member: "url", match: anyOf(matchDomain)},
	"Agent":        {member: "subagent_type", match: anyOf(tier.Match), list: true},
	"Task":         {member: "subagent_type", match: anyOf(tier.Match), list: true},
	"Skill":        {member: "skill", match: anyOf(tier.Match), list: true},
}

func (k argumentKind) split(specifier string) []string {
	if k.list {
		return splitEntries(specifier)
	}
	return []string{specifier}
}

func (k argumentKind) check(patterns []string, arguments []byte) error {
	var members map[string]any
	if json.Unmarshal(arguments, &members) != nil {
		return errors.New("the arguments are not one JSON object with distinct keys")
	}
	for name := range members {
		if name != k.member && strings.EqualFold(name, k.member) {
			return fmt.Errorf("%s is spelled in another letter case", k.member)
		}
	}
	value, isText := members[k.member].(string)
	if !isText {
		return fmt.Errorf("the call has no %s", k.member)
	}
	return k.match(patterns, value)
}

var errNoMatch = errors.New("the call does not match")

func anyOf(match func(pattern, value string) bool) func([]string, string) error {
	return func(patterns []string, value string) error {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, value) }) {
			return nil
		}
		return errNoMatch
	}
}

func matchDomain(pattern, rawURL string) bool {
	u, err := url.Parse(rawURL)
	// Browsers' parsers read a backslash as a slash, and so find another host.
	return err == nil && u.User == nil && !strings.Contains(rawURL, `\`) &&
		tier.Match(strings.ToLower(strings.TrimPrefix(pattern, "domain:")), strings.ToLower(u.Hostname()))
}

// matchPath reads //x as absolute, ~/x as in the home folder, and any other
// pattern as in the working folder. It does not follow symbolic links.
func matchPath(pattern, name string) bool {
	base, err := os.Getwd()
	if rest, found := strings.CutPrefix(pattern, "//"); found {
		base, pattern = "/", rest
	} else if rest, found := strings.CutPrefix(pattern, "~/"); found {
		base, err = os.UserHomeDir()
		pattern = rest
	}
	path, pathErr := filepath.Abs(name)
	if err != nil || pathErr != nil || strings.HasPrefix(name, "~") {
		return false
	}
	segments := func(path string) []string { return strings.Split(filepath.ToSlash(path), "/") }
	return matchSegments(segments(filepath.Join(base, pattern)), segments(path))
}

func matchSegments(pattern, path []string) bool {
	// reached[i] says that the pattern so far matches path[:i].
	reached := make([]bool, len(path)+1)
	reached[0] = true
	for _, part := range pattern {
		next := make([]bool, len(reached))
		for i := range reached {
			if part == "**" {
				next[i] = reached[i] || i > 0 && next[i-1]
			} else {
				next[i] = i > 0 && reached[i-1] && tier.Match(part, path[i-1])
			}
		}
		reached = next
	}
	return reached[len(path)]
}
