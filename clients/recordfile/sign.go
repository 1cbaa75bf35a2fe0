package recordfile

import (
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"

	"github.com/tierbound/tierbound/attest"
	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/ledger"
)

const (
	// envelopeSize leaves room for as many signatures as a statement may have.
	envelopeSize = 64 + 256*attest.MaxSignatures
	// maxPayload is what remains for the records' JSON before base64.
	maxPayload = (attest.MaxStatementSize - envelopeSize) / 4 * 3
)

// A Batch is one signed statement of a plan.
type Batch struct {
	Statement []byte
	// Records is how many it holds.
	Records int
}

// Records returns the records that the plan publishes, in order.
func (p *Plan) Records() []*attest.Record { return records(p.items()) }

func (p *Plan) items() (items []Item) {
	for _, change := range p.Changes {
		if change.Action.Publishes() {
			items = append(items, change.item)
		}
	}
	return items
}

func records(items []Item) []*attest.Record {
	list := make([]*attest.Record, len(items))
	for i, item := range items {
		list[i] = item.Record
	}
	return list
}

// Sign returns the plan as statements to submit in order: one where it fits,
// which then takes effect as a whole. Each is signed by those of the signers
// that it needs, and all have passed the registry's fold.
func (p *Plan) Sign(signers ...*jws.Signer) ([]Batch, error) {
	// An authority can sign only after the statement that names it.
	newcomer := slices.ContainsFunc(signers, func(s *jws.Signer) bool { return !p.isRoot(s) && p.view.Authority(s.Thumbprint()) == nil })
	items := p.items()
	groups, err := pack(items, newcomer)
	if err != nil {
		return nil, err
	}
	batches, statements := make([]Batch, len(groups)), make([][]byte, len(groups))
	for i, group := range groups {
		if statements[i], err = p.sign(group, signers); err != nil {
			return nil, err
		}
		batches[i] = Batch{statements[i], len(group)}
	}
	next, err := p.view.Apply(statements...)
	if err != nil {
		return nil, locate(err, items)
	}
	for _, item := range items {
		if next.Status(next.Get(item.Record.Subject), p.now) == ledger.Voided {
			return nil, item.errorf("%s would be void at once, since the same file marks its signer compromised: sign it with another key", item.Record.Subject)
		}
	}
	return batches, nil
}

// SignPartly returns the plan as one statement that may need more signatures.
// It checks as much as the signatures so far allow.
func (p *Plan) SignPartly(signers ...*jws.Signer) ([]byte, error) {
	items := p.items()
	statement, err := p.sign(items, signers)
	if err != nil || len(signers) == 0 {
		return statement, err
	}
	_, err = p.view.Apply(statement)
	lacksAuthority := denial.Is(err, denial.OutOfScope) && !slices.ContainsFunc(signers, func(s *jws.Signer) bool { return !p.isRoot(s) })
	if err != nil && !lacksAuthority && !denial.Is(err, denial.BelowThreshold) {
		return nil, locate(err, items)
	}
	return statement, nil
}

func (p *Plan) isRoot(signer *jws.Signer) bool {
	return slices.ContainsFunc(p.view.Root().Keys, signer.Equal)
}

func (p *Plan) sign(items []Item, signers []*jws.Signer) ([]byte, error) {
	needed := slices.DeleteFunc(slices.Clone(signers), func(signer *jws.Signer) bool {
		isRoot := p.isRoot(signer)
		return !slices.ContainsFunc(items, func(item Item) bool { return item.Record.SignedByRoot() == isRoot })
	})
	return attest.Sign(records(items), needed...)
}

// pack fills statements in order.
func pack(items []Item, authoritiesApart bool) (groups [][]Item, err error) {
	var size int
	for i, item := range items {
		data, err := json.Marshal(item.Record)
		if err != nil {
			return nil, err
		}
		if len(data) >= maxPayload {
			return nil, item.errorf("%s takes %d bytes, and a record can have at most %d", item.Record.Subject, len(data), maxPayload-1)
		}
		size += len(data) + len(",")
		if i == 0 || size > maxPayload || authoritiesApart && items[i-1].Record.Authority != nil && item.Record.Authority == nil {
			groups, size = append(groups, nil), len(data)+len(",")
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], item)
	}
	return groups, nil
}

// locate adds the place of the record that the fold refused. Its refusals
// begin with their subject, where they have one.
func locate(err error, items []Item) error {
	if entryErr, ok := errors.AsType[*ledger.EntryError](err); ok {
		err = entryErr.Err
	}
	refusal := denial.From(err)
	if refusal == nil {
		return err
	}
	var culprit Item
	var longest int
	for _, item := range items {
		if name := item.Record.String(); len(name) > longest && strings.HasPrefix(refusal.Message, name) {
			culprit, longest = item, len(name)
		}
	}
	if longest == 0 {
		return err
	}
	return culprit.errorf("%w", err)
}
