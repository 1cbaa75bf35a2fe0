// Command bench runs Tierbound and its peers on the same work, as separate
// processes on loopback, and prints what each operation costs them in CPU time.
//
// Run it in this folder, on Linux, with Postgres and Node.js 26 installed:
//
//	go run . [--quick] [--json] [--only NAME,...] [--profile FOLDER]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

type suite struct {
	name    string
	measure func(*lab)
}

var suites = []suite{
	{"check", measureCheck},
	{"issue", measureIssue},
	{"gateway", measureGateway},
	{"revocation", measureRevocation},
	{"scale", measureScale},
	{"classify", measureClassifier},
	{"sidecar", measureSidecar},
	{"commands", measureCommands},
}

// roles are the parts that this program plays as a child of itself.
var roles = map[string]func(args []string){
	"bare-proxy":   playBareProxy,
	"follower":     playFollower,
	"stdio-server": playStdioServer,
}

func main() {
	var err error
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		err = catch(func() { roles[os.Args[1]](os.Args[2:]) })
	} else {
		err = run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	var names []string
	for _, s := range suites {
		names = append(names, s.name)
	}
	var options options
	flag.BoolVar(&options.quick, "quick", false, "do less work, and scale to a tenth of the size")
	flag.StringVar(&options.profiles, "profile", "", "write a CPU profile of each tierbound process under load to this `folder`")
	asJSON := flag.Bool("json", false, "print JSON")
	only := flag.String("only", strings.Join(names, ","), "the `suites` to run")
	flag.Parse()
	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("unknown suite %q: use some of %s", name, strings.Join(names, ","))
		}
	}
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if _, err := os.Stat("toolhive/go.mod"); err != nil {
		return errors.New("run this in the bench folder")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	programs, err := newPrograms(options)
	if err != nil {
		return err
	}
	defer programs.remove()
	report := newReport(options.quick)
	var failures []error
	for _, s := range suites {
		if slices.Contains(chosen, s.name) && ctx.Err() == nil {
			failures = append(failures, s.run(ctx, options, programs, report))
		}
	}
	if *asJSON {
		return errors.Join(append(failures, report.writeJSON(os.Stdout))...)
	}
	return errors.Join(append(failures, report.writeText(os.Stdout))...)
}
