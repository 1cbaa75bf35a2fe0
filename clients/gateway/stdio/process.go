package stdio

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/tierbound/tierbound/clients/gateway/relay"
	"github.com/tierbound/tierbound/clients/gateway/wire"
)

// A process is one run of the command.
type process struct {
	server    *Server
	session   *session
	startedAt time.Time
	input     chan []byte
	stopped   chan struct{}
	cause     error // set before stopped is closed

	calls  map[int64]*call
	lastID int64
	idle   *time.Timer
	// garbled is set while the calls under way are given time to be answered.
	garbled bool
}

func (s *session) start() (*process, error) {
	server := s.server
	p := &process{server: server, session: s, startedAt: time.Now(), input: make(chan []byte), stopped: make(chan struct{}), calls: map[int64]*call{}}
	server.mu.Lock()
	err := errStopped
	if !s.ended {
		err = server.makeRoom()
	}
	if err == nil {
		s.process, server.processes[p] = p, struct{}{}
		p.idle = time.AfterFunc(server.config.IdleTimeout, p.stopIfIdle)
		server.running.Add(1)
	}
	server.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := p.launch(); err != nil {
		server.running.Done()
		p.abort(err)
		return nil, err
	}
	return p, nil
}

func (p *process) launch() error {
	config := p.server.config
	cmd := exec.Command(p.server.program, config.Command[1:]...)
	cmd.Env, cmd.Dir, cmd.Stderr, cmd.WaitDelay = p.server.env, config.Dir, config.Stderr, exitGrace
	isolate(cmd)
	// Wait would close a pipe of its own making before the last line was read.
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childOut.Close()
	cmd.Stdout = childOut
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return errors.Join(err, stdout.Close())
	}
	go p.write(stdin)
	go p.read(stdout)
	go p.supervise(cmd, stdin, stdout)
	return nil
}

// supervise sees that nothing is left of a process, however it ends.
func (p *process) supervise(cmd *exec.Cmd, stdin, stdout io.Closer) {
	defer p.server.running.Done()
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // however it ended, the session ends with it
		close(exited)
	}()
	select {
	case <-p.stopped:
		_ = stdin.Close()
		select {
		case <-exited:
		case <-time.After(exitGrace):
			kill(cmd)
			<-exited
		}
	case <-exited:
	}
	kill(cmd) // its children, which may hold the pipe open
	select {
	case <-p.stopped:
	case <-time.After(exitGrace):
	}
	_ = stdout.Close()
	p.abort(errExited)
	if !errors.Is(p.cause, errStopped) {
		p.server.config.Logger.Warn("the server's process ended, and will start again when it is needed", "cause", p.cause, "status", cmd.ProcessState.String())
	}
}

var errExited = errors.New("the server's process exited")

func (p *process) abort(cause error) {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	p.stop(cause)
}

// stop is called with the lock held.
func (p *process) stop(cause error) {
	if p.cause != nil {
		return
	}
	p.cause = cause
	close(p.stopped)
	p.idle.Stop()
	for _, c := range p.calls {
		c.fail(cause)
	}
	clear(p.calls)
	delete(p.server.processes, p)
	s := p.session
	s.process = nil
	if errors.Is(cause, errStopped) {
		return
	}
	if time.Since(p.startedAt) > longestPause {
		s.pause = 0
	}
	s.pause = min(max(2*s.pause, firstPause), longestPause)
	s.notBefore = time.Now().Add(s.pause)
}

func (p *process) stopIfIdle() {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	wait := p.server.config.IdleTimeout
	if p.session.isIdle() {
		wait -= time.Since(p.session.usedAt)
	}
	if wait <= 0 {
		p.stop(errStopped)
	} else if p.cause == nil {
		p.idle.Reset(wait)
	}
}

func (p *process) send(ctx context.Context, message []byte) error {
	select {
	case p.input <- wire.AppendLine(nil, message):
		return nil
	case <-p.stopped:
		return p.cause
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *process) write(stdin io.Writer) {
	for {
		select {
		case line := <-p.input:
			if _, err := stdin.Write(line); err != nil {
				p.abort(errExited)
			}
		case <-p.stopped:
			return
		}
	}
}

func (p *process) read(stdout io.Reader) {
	lines := bufio.NewReaderSize(stdout, readSize)
	for {
		line, err := wire.ReadLine(lines, nil, p.server.config.MaxMessage)
		if err != nil {
			if !errors.Is(err, wire.ErrTooLarge) {
				err = errExited
			}
			p.abort(err)
			return
		}
		if line = bytes.TrimSpace(line); len(line) == 0 {
			continue
		}
		if m, err := wire.Parse(line); err != nil {
			p.garble(err)
		} else {
			p.deliver(m)
		}
	}
}

// garble fails the calls under way, unless they are answered soon: the line may
// have been meant as the response to any of them.
func (p *process) garble(cause error) {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	if p.garbled {
		return
	}
	p.garbled = true
	latest := p.lastID
	time.AfterFunc(garbageGrace, func() {
		p.server.mu.Lock()
		defer p.server.mu.Unlock()
		p.garbled = false
		for number, c := range p.calls {
			if number <= latest && !c.isListening() {
				c.fail(relay.Garbage(fmt.Errorf("it printed a line that is no message: %w", cause)))
			}
		}
	})
}

func (p *process) deliver(m *wire.Message) {
	p.server.mu.Lock()
	c := p.route(m)
	p.server.mu.Unlock()
	if c == nil {
		if m.IsRequest() {
			ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
			defer cancel()
			_ = p.send(ctx, wire.AppendError(nil, m.ID, wire.CodeInternal, "The client has no stream open.", nil))
		}
		return
	}
	raw := m.Raw
	if m.IsResponse() {
		raw = m.AppendWithID(make([]byte, 0, len(m.Raw)+len(c.id)), c.id)
	}
	select {
	case c.messages <- delivery{c.restoreSubscription(raw), m.IsResponse()}:
	case <-c.failed:
	}
}

// route finds the stream that a message belongs on, if any.
func (p *process) route(m *wire.Message) *call {
	if m.IsResponse() {
		c := p.numbered(m.ID)
		if c != nil {
			delete(p.calls, c.number)
		}
		return c
	}
	meta, _ := m.Params.Object("_meta")
	if id := meta.Get(wire.SubscriptionKey); id != nil {
		return p.numbered(id)
	}
	listener := p.session.listener
	if m.Method == "notifications/progress" {
		token := m.Params.Get("progressToken")
		if c := p.oldest(func(c *call) bool { return wire.SameID(c.progressToken, token) }); c != nil {
			return c
		}
		return listener
	}
	isNews := strings.HasSuffix(m.Method, "/list_changed") || m.Method == "notifications/resources/updated"
	if c := p.oldest(func(c *call) bool { return !c.isListening() }); c != nil && (!isNews || listener == nil) {
		return c
	}
	return listener
}

func (p *process) numbered(id []byte) *call {
	number, _ := strconv.ParseInt(string(id), 10, 64) // no call has the number 0
	return p.calls[number]
}

func (p *process) oldest(fits func(*call) bool) (found *call) {
	for _, c := range p.calls {
		if fits(c) && (found == nil || c.number < found.number) {
			found = c
		}
	}
	return found
}

func (c *call) isListening() bool { return c.method == "subscriptions/listen" }

// restoreSubscription puts the client's ID back where a message names its stream.
func (c *call) restoreSubscription(raw []byte) []byte {
	if !c.isListening() {
		return raw
	}
	m, err := wire.Parse(raw)
	if err != nil {
		return raw
	}
	body := m.Params
	if m.IsResponse() {
		body = m.Result
	}
	meta, _ := body.Object("_meta")
	if meta.Get(wire.SubscriptionKey) == nil {
		return raw
	}
	return m.AppendWithBody(nil, body.With("_meta", meta.With(wire.SubscriptionKey, c.id).Append(nil)))
}
