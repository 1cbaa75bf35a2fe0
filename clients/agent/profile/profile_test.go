package profile

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func mustProfile(t testing.TB, tools string) *Profile {
	t.Helper()
	list, err := Parse("---\ntools: " + tools + "\n---\n")
	if err != nil {
		t.Fatal(err)
	}
	p, err := New(list)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func allows(p *Profile, tool, member, value string) bool {
	arguments, _ := json.Marshal(map[string]string{member: value})
	return p.Check(tool, arguments) == nil
}

func TestFrontmatterAsPeopleWriteIt(t *testing.T) {
	want := []string{"Bash(git commit:*)", "Read", "mcp__crm__search_contacts"}
	for name, block := range map[string]string{
		"one line":      "name: social\ntools: Read, Bash(git commit:*), mcp__crm__search_contacts",
		"CRLF":          "tools: Read, Bash(git commit:*), mcp__crm__search_contacts\r\nname: x\r",
		"bad YAML near": "description: Use it when: user: \"x\" <example>\ntools: Read, Bash(git commit:*), mcp__crm__search_contacts",
		"list":          "tools:\n  - Read\n  - Bash(git commit:*) # why\n\n  - mcp__crm__search_contacts\nmodel: opus",
		"flush list":    "tools:\n- Read\n- Bash(git commit:*)\n- mcp__crm__search_contacts",
		"flow list":     `tools: ["Read", "Bash(git commit:*)", "mcp__crm__search_contacts"]`,
		"spaces":        "allowed-tools: Read Bash(git commit:*) mcp__crm__search_contacts",
		"folded":        "Tools: >\n  Read, Bash(git commit:*),\n  mcp__crm__search_contacts",
		"nested decoy":  "description: |\n  tools: Write\ntools: Read, Bash(git commit:*), mcp__crm__search_contacts",
	} {
		list, err := Parse("---\n" + block + "\n---\ntools: Write\n")
		if err != nil || !slices.Equal(list.Tools, want) {
			t.Errorf("%s: %q, %v", name, list.Tools, err)
		}
	}
}

func TestBadFrontmatter(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "no frontmatter",
		"---\ntools: Read\n":                 "no frontmatter",
		"---\nname: x\n---":                  "no tools line",
		"---\ntools: Read\ntools: Bash\n---": "twice",
		"---\ntools: Bash(ls\n---":           "cannot read",
		"---\ntools: Bash()\n---":            "cannot read",
		"---\ntools: Grep(src/**)\n---":      "cannot enforce",
		"---\ntools:\n  Read: true\n---":     "as a list",
		"---\ntools: mcp__crm__x(only)\n---": "cannot enforce",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func TestNames(t *testing.T) {
	p := mustProfile(t, "Read, WebSearch, mcp__crm__search_contacts, mcp__files, mcp__wiki__get_*\ndisallowedTools: mcp__files__delete")
	for tool, want := range map[string]bool{
		"Read": true, "read": false, "Write": false, "": false, "web_search": true, "web_fetch": false,
		"mcp__crm__search_contacts": true, "mcp__crm__search_contacts2": false, "mcp__files__read": true, "mcp__files2__read": false,
		"mcp__files__delete": false, "mcp__wiki__get_page": true, "mcp__wiki__put_page": false,
	} {
		if p.Offers(tool) != want || (p.Check(tool, nil) == nil) != want {
			t.Errorf("%q: want %t", tool, want)
		}
	}
	if mustProfile(t, "").Offers("Read") {
		t.Error("an empty list offers a tool")
	}
}

var shellCases = map[string]bool{
	"bin/bluesky":                               true,
	"bin/bluesky post 'a; rm -rf x'":            true,
	`bin/bluesky post "it's \$5" 2>&1`:          true,
	"bin/bluesky-feed && bin/bluesky | git log": true,
	"git log -3":                                true,
	"git logs":                                  false,
	"'git log'":                                 false,
	"bin/bluesky; rm -rf x":                     false,
	"bin/bluesky && rm -rf x":                   false,
	"bin/bluesky || rm x":                       false,
	"bin/bluesky | sh":                          false,
	"bin/bluesky & rm x":                        false,
	"bin/bluesky\nrm x":                         false,
	"bin/bluesky # \\\nrm x":                    false,
	"bin/bluesky $(rm x)":                       false,
	"bin/bluesky \"`rm x`\"":                    false,
	"bin/bluesky <(rm x)":                       false,
	"bin/bluesky $HOME":                         false,
	"bin/bluesky $((x))":                        false,
	"bin/bluesky > x":                           false,
	"bin/bluesky < x":                           false,
	"bin/bluesky >&x":                           false,
	"PATH=x bin/bluesky":                        false,
	"(bin/bluesky)":                             false,
	"bin/bluesky() { rm x; }":                   false,
	"bin/bluesky/../../rm x":                    false,
	`bin/bluesky/.\./rm x`:                      false,
	"bin/bluesky/.{.,}/rm":                      false,
	"bin/bluesky 'open":                         false,
	"":                                          false,
	"# bin/bluesky":                             false,
}

func TestShellPatterns(t *testing.T) {
	p := mustProfile(t, "Bash(bin/bluesky*), Bash(git log:*)")
	for line, want := range shellCases {
		if allows(p, "Bash", "command", line) != want {
			t.Errorf("%q: want %t", line, want)
		}
	}
	for _, arguments := range []string{`{"command":"bin/bluesky","command":"rm"}`, `{"command":"bin/bluesky","Command":"rm"}`, `{"command":["rm"]}`, `{`} {
		if p.Check("Bash", []byte(arguments)) == nil {
			t.Errorf("%s is allowed", arguments)
		}
	}
}

func TestOtherPatterns(t *testing.T) {
	p := mustProfile(t, "Read(./src/**), Edit(//srv/*.md), WebFetch(domain:docs.example), Agent(worker, reader)")
	for _, c := range []struct {
		tool, value string
		want        bool
	}{
		{"Read", "src/a/b.go", true}, {"Read", "src/../key", false}, {"Read", "srcs/a", false}, {"Read", "/src/a", false},
		{"Edit", "/srv/a.md", true}, {"Edit", "/srv/a/b.md", false},
		{"WebFetch", "https://Docs.example/x", true}, {"WebFetch", "https://docs.example.evil.example/", false},
		{"WebFetch", "https://docs.example@evil.example/", false},
		{"Agent", "reader", true}, {"Agent", "admin", false},
	} {
		if allows(p, c.tool, argumentKinds[c.tool].member, c.value) != c.want {
			t.Errorf("%s %s: want %t", c.tool, c.value, c.want)
		}
	}
}

func TestAnEditNarrowsButDoesNotWiden(t *testing.T) {
	dir := t.TempDir()
	open := func(tools string) (*Pin, *Profile) {
		path := filepath.Join(dir, "a.md")
		if err := os.WriteFile(path, fmt.Appendf(nil, "\uFEFF---\ntools: %s\n---\n", tools), 0o600); err != nil {
			t.Fatal(err)
		}
		pin, err := OpenPin(filepath.Join(dir, "pins"), path)
		if err != nil {
			t.Fatal(err)
		}
		p, err := pin.Profile()
		if err != nil {
			t.Fatal(err)
		}
		return pin, p
	}
	if pin, p := open("Read, Grep, Bash(ls*)"); pin.Changed() || !p.Offers("Grep") {
		t.Fatal("the first version is not pinned as it stands")
	}
	pin, p := open("Read, Write, Bash")
	if !pin.Changed() || p.Offers("Write") || p.Offers("Grep") || !p.Offers("Read") || allows(p, "Bash", "command", "rm x") {
		t.Fatal("the edit is not intersected with the pin")
	}
	if err := pin.Approve(); err != nil {
		t.Fatal(err)
	}
	if pin, p := open("Bash,Write,Read"); pin.Changed() || !allows(p, "Bash", "command", "rm x") {
		t.Fatal("approval did not widen")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("---\ntools: Read, Bash(ls *)\ndisallowedTools: [Write]\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		if list, err := Parse(text); err == nil && list.Tools == nil && list.Disallowed == nil {
			t.Fatal("a profile that confines nothing was accepted")
		}
	})
}

func FuzzShell(f *testing.F) {
	for line := range shellCases {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if matchShell([]string{"bin/bluesky*"}, line) == nil && matchShell([]string{"bin/bluesky*"}, line+"\n\nrm x") == nil {
			t.Fatalf("a second command after %q is allowed", line)
		}
	})
}
