package faults

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/tierbound/tierbound/attest/denial"
	"github.com/tierbound/tierbound/attest/jws"
	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/clients/registry"
	"github.com/tierbound/tierbound/server/servertest"
)

const (
	appenders = 2
	askers    = 6
	// A session is left after this many requests, or this many whose outcome is
	// unknown. The second bounds the checker's search.
	requestsPerSession, unknownPerSession = 40, 4
)

// The deployments of the client, in the order of their tiers.
var ladder = []string{"standard", "trusted", "sovereign"}

// A load appends statements and changes sessions through random replicas, and
// remembers every answer.
type load struct {
	t        *testing.T
	registry *servertest.Registry
	agent    registry.Identity
	clients  []*registry.Client
	pause    time.Duration // between one worker's token requests
	began    time.Time
	stop     func()

	appended, issued atomic.Int64
	// appendUntil makes appends come in bursts, around each kill. Every start
	// verifies the whole log, so one that grew freely would slow a long run.
	appendUntil atomic.Int64

	mu       sync.Mutex
	receipts map[string]*ledger.Receipt // by statement
	sessions []*session
}

type session struct {
	key              *jws.Signer
	history          []porcupine.Operation
	started, unknown int
}

// A request raises a session's mark in two ways, and names its deployment.
type request struct {
	tier, deployment int // rungs of the ladder
	retention        int
}

// A state is the model of a session. Its epoch is 0 before it is opened.
type state struct {
	request
	epoch int64
}

// An answer is a token's state, a refusal, or neither if the call failed.
type answer struct {
	state
	issued, refused bool
}

// sessionModel is the rule of sessions, for one key.
var sessionModel = porcupine.NondeterministicModel{
	Init: func() []any { return []any{state{retention: math.MaxInt}} },
	Step: func(before, input, output any) []any {
		old, in, out := before.(state), input.(request), output.(answer)
		next := state{request{max(old.tier, in.tier), in.deployment, min(old.retention, in.retention)}, old.epoch}
		if next != old || old.epoch == 0 {
			next.epoch++
		}
		allowed := next.deployment >= next.tier
		switch {
		case out.issued && allowed && out.state == next:
			return []any{next}
		case out.issued || out.refused && allowed:
			return nil
		case !out.refused && allowed:
			return []any{old, next}
		}
		return []any{old}
	},
}

func startLoad(t *testing.T, r *servertest.Registry, agent registry.Identity, pause time.Duration, clients ...*registry.Client) *load {
	l := &load{t: t, registry: r, agent: agent, clients: clients, pause: pause, began: time.Now(), receipts: map[string]*ledger.Receipt{}}
	running, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	for i := range appenders {
		workers.Go(func() { l.append(running, "load-"+strconv.Itoa(i)) })
	}
	for range askers {
		workers.Go(func() { l.ask(running) })
	}
	l.stop = func() { cancel(); workers.Wait() }
	t.Cleanup(l.stop)
	return l
}

func (l *load) anyClient() *registry.Client { return l.clients[rand.N(len(l.clients))] }

// append sends each statement until it is acknowledged, so the last is settled
// when it returns.
func (l *load) append(running context.Context, id string) {
	for seq := int64(1); running.Err() == nil; seq++ {
		for l.appended.Load() >= l.appendUntil.Load() && running.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		statement := rating(l.registry, id, seq, "")
		for l.t.Context().Err() == nil {
			receipt, err := l.anyClient().Submit(l.t.Context(), statement)
			if err == nil {
				l.mu.Lock()
				l.receipts[string(statement)] = receipt
				l.mu.Unlock()
				l.appended.Add(1)
				break
			}
			l.backOff(err)
		}
	}
}

func (l *load) backOff(err error) {
	if refusal := denial.From(err); refusal != nil && refusal.Code != denial.Unavailable {
		l.t.Errorf("a sound request was refused: %v", err)
	}
	time.Sleep(30 * time.Millisecond)
}

func (l *load) ask(running context.Context) {
	for running.Err() == nil {
		s, age := l.currentSession()
		// Retention falls as the session ages, so that most requests are writes.
		in := request{deployment: 1 + rand.N(2), tier: 1, retention: requestsPerSession - age + rand.N(3)}
		if rand.N(requestsPerSession) == 0 {
			in.tier = 2
		}
		if err := l.send(s, in, l.anyClient()); err != nil {
			l.backOff(err)
		}
		time.Sleep(l.pause)
	}
}

func (l *load) currentSession() (s *session, age int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.sessions); n == 0 || l.sessions[n-1].started == requestsPerSession || l.sessions[n-1].unknown >= unknownPerSession {
		l.sessions = append(l.sessions, &session{key: jws.GenerateP256()})
	}
	s = l.sessions[len(l.sessions)-1]
	s.started++
	return s, s.started
}

func (l *load) send(s *session, in request, client *registry.Client) error {
	op := porcupine.Operation{Input: in, Call: int64(time.Since(l.began))}
	scope := fmt.Sprintf("tier:%s retention:%d deployment:%s", ladder[in.tier], in.retention, ladder[in.deployment])
	claims, err := ask(l.t.Context(), client, l.agent, s.key, scope)
	op.Return = int64(time.Since(l.began))
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		l.issued.Add(1)
		out := answer{issued: true, epoch: claims.Epoch}
		out.deployment = slices.Index(ladder, strings.TrimPrefix(claims.Deployment, l.registry.Trust.Name+"/"))
		out.retention = must(strconv.Atoi(strings.TrimPrefix(claims.Mark[0], "retention:")))
		out.tier = slices.Index(ladder, strings.TrimPrefix(claims.Mark[1], "tier:"))
		op.Output = out
	case denial.Is(err, denial.RequirementUnmet):
		op.Output, err = answer{refused: true}, nil
	case errors.Is(err, syscall.ECONNREFUSED):
		return err // it was never sent
	default:
		// It may take effect at any later time, or never.
		op.Output, op.Return = answer{}, math.MaxInt64
		s.unknown++
	}
	s.history = append(s.history, op)
	return err
}

// awaitProgress waits until more has been appended and issued, and returns in the
// middle of a burst of appends.
func (l *load) awaitProgress(appends, tokens int64) {
	const burst = 12
	l.await(0, tokens)
	l.appendUntil.Store(l.appended.Load() + appends + burst)
	l.await(appends, 0)
}

func (l *load) await(appends, tokens int64) {
	appends, tokens = appends+l.appended.Load(), tokens+l.issued.Load()
	l.registry.Eventually("the load makes progress", func() error {
		if l.appended.Load() < appends || l.issued.Load() < tokens {
			return errors.New("it has not")
		}
		return nil
	})
}

// verify stops the load, and checks every answer against what the registry holds
// in the end, read through a server that must be running.
func (l *load) verify(sizeBefore int64) {
	l.stop()
	log := l.registry.Audit()
	for statement, receipt := range l.receipts {
		checkReceipt(l.t, log, receipt, []byte(statement))
	}
	if want := sizeBefore + int64(len(l.receipts)); log.Size() != want {
		l.t.Fatalf("the log has %d entries, and %d were acknowledged", log.Size(), want)
	}
	var operations, unknown int
	for i, s := range l.sessions {
		// The weakest request shows the mark that was kept, after all the others.
		check(l.t, l.send(s, request{tier: 1, deployment: 2, retention: 2 * requestsPerSession}, l.registry.Client))
		final := s.history[len(s.history)-1].Output.(answer)
		for _, op := range s.history {
			if out := op.Output.(answer); out.issued && (out.tier > final.tier || out.retention < final.retention) {
				l.t.Fatalf("session %d has the mark %+v, below that of a token: %+v", i, final.state, out.state)
			}
		}
		if result := porcupine.CheckOperationsTimeout(sessionModel.ToModel(), s.history, time.Minute); result != porcupine.Ok {
			l.t.Fatalf("the history of session %d is %s: %+v", i, result, s.history)
		}
		operations, unknown = operations+len(s.history), unknown+s.unknown
	}
	l.t.Logf("%d receipts verify; %d requests on %d sessions are linearizable (%d tokens, %d outcomes unknown)",
		len(l.receipts), operations, len(l.sessions), l.issued.Load(), unknown)
}

func TestTheModelCatchesALoweredMark(t *testing.T) {
	high, low := request{2, 2, 5}, request{1, 2, 5}
	history := []porcupine.Operation{
		{Call: 0, Return: 1, Input: high, Output: answer{state: state{high, 1}, issued: true}},
		{Call: 2, Return: 3, Input: low, Output: answer{state: state{low, 1}, issued: true}},
	}
	if porcupine.CheckOperations(sessionModel.ToModel(), history) {
		t.Fatal("a lost raise passed for linearizable")
	}
}
