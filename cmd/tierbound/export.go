package main

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tierbound/tierbound/attest/ledger"
	"github.com/tierbound/tierbound/attest/safefile"
	"github.com/tierbound/tierbound/clients/follow"
)

func init() { register(newExportCommand) }

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [--out FILE]",
		Short: "Save a registry's log and its peers' as a bundle, for use with no network",
		Args:  positional(0, 0),
	}
	t := targetFlags(cmd)
	out := cmd.Flags().StringP("out", "o", "", "the `file` to write (default: standard output)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if fileExists(*out) {
			if _, err := readBundle(*out); err != nil {
				return fmt.Errorf("will overwrite only an earlier bundle: %w", err)
			}
		}
		follower, err := t.follow(cmd)
		if err != nil {
			return err
		}
		defer follower.Close()
		bundle, err := follower.Export(cmd.Context())
		if err != nil {
			return err
		} else if *out == "" {
			return printJSON(cmd, bundle)
		}
		data, err := json.Marshal(bundle, json.Deterministic(true))
		if err != nil {
			return err
		}
		if err := safefile.Replace(*out, data, safefile.Public); err != nil {
			return err
		}
		home := follower.Snapshot().Home
		printLine(cmd, "Wrote %s: the log of %s at size %d, signed %s, with %s.",
			*out, home.Name(), home.Size(), timestamp(home.SignedAt.Unix()), counted(len(bundle.Logs)-1, "peer"))
		return nil
	}
	return cmd
}

func readBundle(path string) (*follow.Bundle, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	bundle := new(follow.Bundle)
	if err := json.UnmarshalRead(safefile.Text(file), bundle, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("%s is not a bundle from tierbound export: %w", path, err)
	}
	return bundle, nil
}

// evidence says which verified logs a command judges by, and as of when.
type evidence struct {
	*target
	bundle       string
	maxStaleness time.Duration
	at           time.Time
}

func evidenceFlags(cmd *cobra.Command, t *target) *evidence {
	e, flags := &evidence{target: t}, cmd.Flags()
	flags.StringVar(&e.bundle, "bundle", "", "a `file` from tierbound export")
	flags.DurationVar(&e.maxStaleness, "max-staleness", ledger.DefaultMaxStaleness, "how old the log may be and still clear more than public data")
	flags.Func("at", "judge as of this RFC 3339 `time` instead of now", func(text string) error { return e.at.UnmarshalText([]byte(text)) })
	return e
}

// load verifies the bundle, or else the registry's log, from the pinned root on.
// A bundle's own account of its root proves nothing.
func (e *evidence) load(cmd *cobra.Command) (snapshot ledger.Snapshot, now time.Time, err error) {
	verified, err := e.verified(cmd)
	if err != nil {
		return snapshot, now, err
	}
	snapshot, now = *verified, e.at
	snapshot.MaxStaleness = e.maxStaleness
	if now.IsZero() {
		now = time.Now()
	}
	return snapshot, now, follow.CheckStaleness(e.maxStaleness)
}

func (e *evidence) verified(cmd *cobra.Command) (*ledger.Snapshot, error) {
	if e.bundle == "" {
		follower, err := e.follow(cmd)
		if err != nil {
			return nil, err
		}
		if !e.pinned() {
			cmd.PrintErrln("The root is the registry's own claim: pin it with --trust FILE.")
		}
		return follower.Snapshot(), follower.Close()
	}
	trust, err := e.trust()
	if err != nil {
		return nil, err
	}
	bundle, err := readBundle(e.bundle)
	if err != nil {
		return nil, err
	}
	return bundle.Verify(trust)
}
