// Package recordfile publishes the records that an authority keeps in YAML.
//
// [Read] parses files, [NewPlan] compares them with a registry's verified log,
// and [Plan.Sign] packs the difference into statements, which it runs through
// the same fold as the registry will. A fault anywhere in a file is therefore
// found before anything is submitted.
package recordfile

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/attest/yamlfile"
)

// An Item is a record as a file asks for it, not yet stamped.
type Item struct {
	Record *attest.Record
	// ValidFor is zero for the kinds that do not expire.
	ValidFor time.Duration
	// Place is the file and line, for messages.
	Place string
}

func (i Item) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", i.Place, fmt.Errorf(format, args...))
}

type file struct {
	Authorities []authority  `yaml:"authorities"`
	Peers       []peer       `yaml:"peers"`
	Overrides   []override   `yaml:"overrides"`
	Deployments []deployment `yaml:"deployments"`
	Toolsets    []toolset    `yaml:"toolsets"`
	Clients     []client     `yaml:"clients"`
}

// Read returns the records of the given files. It expands no environment
// variables, because whatever a record holds becomes public.
func Read(paths ...string) ([]Item, error) {
	var items []Item
	for _, path := range paths {
		var f file
		if err := yamlfile.Read(path, &f); err != nil {
			return nil, err
		}
		r := reader{path: path, keys: keyFiles{filepath.Dir(path), map[string]jws.Key{}}}
		if err := cmp.Or(
			add(&r, f.Authorities), add(&r, f.Peers), add(&r, f.Overrides),
			add(&r, f.Deployments), add(&r, f.Toolsets), add(&r, f.Clients),
		); err != nil {
			return nil, err
		}
		if len(r.items) == 0 {
			return nil, fmt.Errorf("%s holds no records: it needs deployments, clients, toolsets, authorities, peers or overrides", path)
		}
		items = append(items, r.items...)
	}
	return items, nil
}

type reader struct {
	path  string
	keys  keyFiles
	items []Item
}

// An entry is a member of one of a file's lists.
type entry interface {
	line() yamlfile.Line
	item(*keyFiles) (Item, error)
}

func add[E entry](r *reader, entries []E) error {
	for _, e := range entries {
		item, err := e.item(&r.keys)
		item.Place = fmt.Sprintf("%s: line %d", r.path, e.line())
		if err != nil {
			return item.errorf("%w", err)
		}
		r.items = append(r.items, item)
	}
	return nil
}

type located struct {
	Line yamlfile.Line `yaml:"_line"`
}

func (l located) line() yamlfile.Line { return l.Line }

func expiring(record *attest.Record, validFor *time.Duration) (Item, error) {
	if validFor == nil {
		return Item{Record: record, ValidFor: attest.DefaultValidity}, nil
	}
	if *validFor < time.Second || *validFor > attest.MaxValidity {
		return Item{}, fmt.Errorf("valid_for must be between 1s and %.0fh", attest.MaxValidity.Hours())
	}
	return Item{Record: record, ValidFor: validFor.Truncate(time.Second)}, nil
}

type deployment struct {
	located           `yaml:",inline"`
	ID                string `yaml:"id" required:"true"`
	attest.Deployment `yaml:",inline"`
	ValidFor          *time.Duration `yaml:"valid_for"`
}

func (d deployment) item(*keyFiles) (Item, error) {
	return expiring(&attest.Record{Kind: attest.KindDeployment, ID: d.ID, Deployment: &d.Deployment}, d.ValidFor)
}

type client struct {
	located     `yaml:",inline"`
	ID          string         `yaml:"id" required:"true"`
	Tenant      string         `yaml:"tenant"`
	Keys        []publicKey    `yaml:"keys" required:"true"`
	Deployments []string       `yaml:"deployments" required:"true"`
	Tools       []string       `yaml:"tools"`
	Bearer      bool           `yaml:"bearer"`
	ValidFor    *time.Duration `yaml:"valid_for"`
}

func (c client) item(files *keyFiles) (Item, error) {
	keys, err := files.load(c.Keys)
	if err != nil {
		return Item{}, err
	}
	return expiring(&attest.Record{
		Kind: attest.KindClient, ID: c.ID, Tenant: c.Tenant,
		Client: &attest.Client{Keys: keys, Deployments: c.Deployments, Tools: c.Tools, Bearer: c.Bearer},
	}, c.ValidFor)
}

type toolset struct {
	located `yaml:",inline"`
	ID      string            `yaml:"id" required:"true"`
	Tools   map[string]string `yaml:"tools" required:"true"`
}

func (t toolset) item(*keyFiles) (Item, error) {
	for name, digest := range t.Tools {
		t.Tools[name] = strings.ToLower(digest)
	}
	return Item{Record: &attest.Record{Kind: attest.KindToolset, ID: t.ID, Toolset: &attest.Toolset{Tools: t.Tools}}}, nil
}

type authority struct {
	located  `yaml:",inline"`
	ID       string      `yaml:"id" required:"true"`
	Keys     []publicKey `yaml:"keys" required:"true"`
	MaxTier  tier.Tier   `yaml:"max_tier" required:"true"`
	State    string      `yaml:"state"`
	Prefixes []string    `yaml:"prefixes"`
	Kinds    []string    `yaml:"kinds"`
}

func (a authority) item(files *keyFiles) (Item, error) {
	if a.Prefixes != nil && len(a.Prefixes) == 0 {
		return Item{}, errors.New("prefixes is empty: name some, or leave it out to allow every ID")
	}
	keys, err := files.load(a.Keys)
	if err != nil {
		return Item{}, err
	}
	record := attest.NewAuthority(a.ID, keys...)
	scope := record.Authority
	scope.State = cmp.Or(attest.State(strings.ToLower(a.State)), attest.Active)
	scope.MaxTier, scope.Prefixes = a.MaxTier, a.Prefixes
	if a.Kinds != nil {
		scope.Kinds = make([]attest.Kind, len(a.Kinds))
	}
	for i, name := range a.Kinds {
		if scope.Kinds[i], err = attest.ParseKind(name); err != nil {
			return Item{}, err
		}
	}
	return Item{Record: record}, nil
}

type peer struct {
	located `yaml:",inline"`
	Trust   yamlfile.Path `yaml:"trust" required:"true"`
	Accept  *tier.Names   `yaml:"accept"`
	MaxTier *tier.Tier    `yaml:"max_tier"`
}

const acceptDeployments, acceptClients = "deployments", "clients"

func (p peer) item(*keyFiles) (Item, error) {
	accept := *cmp.Or(p.Accept, &tier.Names{acceptDeployments})
	if i := slices.IndexFunc(accept, func(name string) bool { return name != acceptDeployments && name != acceptClients }); i >= 0 {
		return Item{}, fmt.Errorf("cannot accept %q: use %s, %s or both", accept[i], acceptDeployments, acceptClients)
	}
	trust, err := attest.ReadTrust(string(p.Trust))
	if err != nil {
		return Item{}, err
	}
	record := attest.NewPeer(trust)
	record.Peer.Deployments, record.Peer.Clients = accept.Has(acceptDeployments), accept.Has(acceptClients)
	if p.MaxTier != nil {
		record.Peer.MaxTier = *p.MaxTier
	}
	return Item{Record: record}, nil
}

type override struct {
	located    `yaml:",inline"`
	Deployment string    `yaml:"deployment"`
	Client     string    `yaml:"client"`
	MaxTier    tier.Tier `yaml:"max_tier" required:"true"`
	Reason     string    `yaml:"reason"`
}

func (o override) item(*keyFiles) (Item, error) {
	if (o.Deployment == "") == (o.Client == "") {
		return Item{}, errors.New("an override names either a deployment or a client, as PEER/ID")
	}
	if o.Deployment != "" {
		if err := tier.CheckDeploymentID(o.Deployment); err != nil {
			return Item{}, err
		}
	}
	return Item{Record: attest.NewOverride(o.Deployment+o.Client, o.MaxTier, strings.TrimSpace(o.Reason))}, nil
}
