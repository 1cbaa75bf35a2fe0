package attest

import (
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/tier"
)

// The functions in this file return records that are yet to be stamped.

// NewDeployment returns a record that rates a deployment.
func NewDeployment(id string, posture tier.Posture) *Record {
	return &Record{Kind: KindDeployment, ID: id, Deployment: &Deployment{Posture: posture}}
}

// NewClient returns a record that binds a client ID and key to deployments.
func NewClient(id string, key jws.Key, deployments ...string) *Record {
	return &Record{Kind: KindClient, ID: id, Client: &Client{Keys: []jws.Key{key}, Deployments: deployments}}
}

// NewRevocation returns a record that revokes a subject.
func NewRevocation(subject Subject, reason string) *Record {
	return &Record{Subject: subject, Revocation: &Revocation{Reason: reason}}
}

// NewRoot returns a record that names the next root.
func NewRoot(root Root) *Record {
	return &Record{Kind: KindRoot, ID: RootID, Root: &root}
}

// NewAuthority returns a record of an active authority with full scope.
func NewAuthority(id string, keys ...jws.Key) *Record {
	return &Record{
		Kind: KindAuthority, ID: id,
		Authority: &Authority{Keys: keys, State: Active, MaxTier: tier.Sovereign, Kinds: AuthorityKinds()},
	}
}

// NewServiceKey returns a record that puts a service key in a state.
func NewServiceKey(use KeyUse, key jws.Key, state State) *Record {
	return &Record{Kind: KindServiceKey, ID: key.Thumbprint(), ServiceKey: &ServiceKey{Use: use, Key: key, State: state}}
}

// NewPeer returns a record that accepts a registry's ratings, at any tier, and
// not its clients.
func NewPeer(trust Trust) *Record {
	return &Record{
		Kind: KindPeer, ID: trust.Name,
		Peer: &Peer{URL: trust.URL, Root: trust.Root, Deployments: true, MaxTier: tier.Sovereign},
	}
}

// NewOverride returns a record that caps a peer's deployment or client, named
// by its qualified ID.
func NewOverride(id string, maxTier tier.Tier, reason string) *Record {
	return &Record{Kind: KindOverride, ID: id, Override: &Override{MaxTier: maxTier, Reason: reason}}
}

// SignedByRoot reports whether the root, rather than an authority, signs r.
func (r *Record) SignedByRoot() bool {
	return r.Kind == KindRoot || r.Kind == KindAuthority || r.Kind == KindServiceKey || r.Kind == KindPeer
}
