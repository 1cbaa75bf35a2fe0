package main

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/clients/gateway"
	"github.com/tierbound/tierbound/clients/gateway/audit"
)

func init() { register(newAuditCommand) }

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit {--config FILE | LOG...}",
		Short: "Say what a client or a deployment received from a gateway, and when",
		Long: `Say what a client or a deployment received from a gateway, and when.

A deployment counts as having received whatever its caller could have passed to it.
Name log files to search rotated logs (.gz too) or those of several gateways.
With --json, each entry is one line.`,
		Example: "  tierbound audit --config gateway.yaml --deployment anthropic_zdr --level confidential --since 72h",
	}
	var query audit.Query
	flags := cmd.Flags()
	configPath := flags.String("config", "", "the gateway's YAML `file`")
	flags.StringVar(&query.Client, "client", "", "only this client `ID`")
	flags.StringVar(&query.Tenant, "tenant", "", "only this `tenant`")
	flags.StringVar(&query.Deployment, "deployment", "", "only this deployment `ID`")
	flags.StringVar(&query.Session, "session", "", "only this session `ID`")
	flags.StringVar(&query.Upstream, "upstream", "", "only this `upstream`")
	flags.StringVar(&query.Tool, "tool", "", "only tools that fit this `pattern`")
	flags.TextVar(&query.Level, "level", tier.Public, "only data of this `level` or higher")
	flags.Func("since", "from this `time`: a date, an RFC 3339 time, or how long ago, such as 36h or 7d", auditTimeFlag(&query.Since))
	flags.Func("until", "before this `time`", auditTimeFlag(&query.Until))
	flags.BoolVar(&query.All, "all", false, "include what was denied or failed")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if *configPath != "" {
			config, err := gateway.LoadPaths(*configPath)
			if err != nil {
				return err
			}
			paths = append(paths, config.AuditPath())
		}
		if len(paths) == 0 {
			return errors.New("name the gateway's file with --config, or its audit logs")
		}
		report := auditReport{out: bufio.NewWriter(cmd.OutOrStdout()), asJSON: *asJSON}
		for _, path := range paths {
			damaged, err := searchAuditLog(path, &query, report.add)
			if err != nil {
				return errors.Join(fmt.Errorf("reading %s: %w", path, err), report.out.Flush())
			}
			if len(damaged) > 0 {
				cmd.PrintErrf("warning: %s: %d lines are not audit entries, the first at line %d\n", path, len(damaged), damaged[0])
			}
		}
		return report.finish()
	}
	return cmd
}

func auditTimeFlag(into *time.Time) func(string) error {
	return func(text string) (err error) {
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if *into, err = time.Parse(layout, text); err == nil {
				return nil
			}
		}
		ago, err := time.ParseDuration(text)
		if days, inDays := strings.CutSuffix(text, "d"); inDays {
			ago, err = time.ParseDuration(days + "h")
			ago *= 24
		}
		if err != nil || ago < 0 {
			return errors.New("use a date such as 2026-03-01, an RFC 3339 time, or how long ago, such as 36h or 7d")
		}
		*into = time.Now().Add(-ago)
		return nil
	}
}

func searchAuditLog(path string, query *audit.Query, visit func(*audit.Entry) error) ([]int, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var log io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if log, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	return query.Search(log, visit)
}

// An auditReport prints entries as they are found, since a log may be huge.
type auditReport struct {
	out     *bufio.Writer
	asJSON  bool
	entries int
	byLevel [tier.Secret + 1]int
}

const auditRow = "%-20s  %-8s  %-32s  %-28s  %-24s  %s\n"

func (r *auditReport) add(e *audit.Entry) error {
	if r.asJSON {
		return errors.Join(json.MarshalWrite(r.out, e), r.out.WriteByte('\n'))
	}
	if r.entries++; r.entries == 1 {
		fmt.Fprintf(r.out, auditRow, "TIME", "DECISION", "CLIENT", "WHAT", "LABEL", "DEPLOYMENT")
	}
	label := "-"
	if e.Label != nil {
		label = strings.Join(append([]string{e.Label.Level.String()}, e.Label.Categories...), ",")
		if e.Decision == audit.Released || e.Decision == audit.Observed {
			r.byLevel[e.Label.Level]++
		}
	}
	what := e.Upstream + "/" + cmp.Or(e.Tool, e.Prompt, e.Resource, e.Method)
	last := cmp.Or(e.Deployment, strings.Join(e.Deployments, ","), "-")
	if e.Reason != "" {
		last += " (" + string(e.Reason) + ")"
	}
	_, err := fmt.Fprintf(r.out, auditRow, e.Time.UTC().Format(time.RFC3339), oneLine(string(e.Decision)),
		oneLine(cmp.Or(e.Client, "-")), oneLine(what), label, oneLine(last))
	return err
}

func (r *auditReport) finish() error {
	switch {
	case r.asJSON:
	case r.entries == 0:
		fmt.Fprintln(r.out, "No entry matches.")
	default:
		fmt.Fprintf(r.out, "\nReceived: %d secret, %d confidential, %d internal, %d public.\n",
			r.byLevel[tier.Secret], r.byLevel[tier.Confidential], r.byLevel[tier.Internal], r.byLevel[tier.Public])
	}
	return r.out.Flush()
}
