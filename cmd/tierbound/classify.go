package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tierbound/tierbound/attest/tier"
	"github.com/tierbound/tierbound/attest/yamlfile"
	"github.com/tierbound/tierbound/clients/classify"
)

func init() { register(newClassifyCommand) }

// maxClassifyInput bounds one file, or one line under --jsonl.
const maxClassifyInput = 256 << 20

// A classifyRun is one run of the classify command.
type classifyRun struct {
	classifier *classify.Classifier
	options    classify.Options
	asJSON     bool
	out        *bufio.Writer
}

// A classifyReport is what --json and --jsonl print for one input.
type classifyReport struct {
	ID         jsontext.Value     `json:"id,omitzero"`
	File       string             `json:"file,omitempty"`
	Level      tier.Level         `json:"level"`
	Categories []string           `json:"categories"`
	Opaque     bool               `json:"opaque,omitzero"`
	Findings   []classify.Finding `json:"findings,omitempty"`
	Suppressed []string           `json:"suppressed,omitempty"`
}

func newClassifyCommand() *cobra.Command {
	var run classifyRun
	var config string
	var asLines, listRules bool
	cmd := &cobra.Command{
		Use:   "classify [FILE...]",
		Short: "Label text, and say why",
		Long: "Classify labels each file, or standard input, as the gateway and the sidecar would.\n" +
			"It prints the rule and the position of each finding, and never the text that matched.",
		RunE: func(cmd *cobra.Command, files []string) (err error) {
			if run.classifier, err = loadClassifier(config); err != nil {
				return err
			}
			if err := run.classifier.CheckRules(run.options.Disabled); err != nil {
				return err
			}
			run.out = bufio.NewWriter(cmd.OutOrStdout())
			switch {
			case listRules:
				err = run.listRules()
			case asLines:
				err = eachClassifyInput(cmd, files, run.lines)
			default:
				err = eachClassifyInput(cmd, files, run.whole)
			}
			return errors.Join(err, run.out.Flush())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config, "config", "", "take the classifier section from this gateway or agent `file`")
	flags.StringSliceVar(&run.options.Disabled, "disable", nil, "switch off these `rules`; globs such as pii.* work")
	flags.BoolVar(&run.asJSON, "json", false, "print a JSON line for each input, with its findings")
	flags.BoolVar(&asLines, "jsonl", false, `read {"id","text"} lines, and write {"id","level","categories"} lines`)
	flags.BoolVar(&listRules, "rules", false, "list the rules")
	return cmd
}

func loadClassifier(path string) (*classify.Classifier, error) {
	var section struct {
		Disabled        bool `yaml:"disabled"` // a gateway's switch; this command always classifies
		classify.Config `yaml:",inline"`
	}
	if path != "" {
		if err := yamlfile.ReadSection(path, "classifier", &section); err != nil {
			return nil, err
		}
	}
	return classify.New(section.Config)
}

// eachClassifyInput calls read with each file, or with standard input for none or "-".
func eachClassifyInput(cmd *cobra.Command, files []string, read func(context.Context, string, io.Reader) error) error {
	if len(files) == 0 {
		files = []string{"-"}
	}
	var failures []error
	for _, name := range files {
		if name == "-" {
			failures = append(failures, read(cmd.Context(), "stdin", cmd.InOrStdin()))
		} else if file, err := os.Open(name); err != nil {
			failures = append(failures, err)
		} else {
			failures = append(failures, read(cmd.Context(), name, file), file.Close())
		}
	}
	return errors.Join(failures...)
}

func (r *classifyRun) classify(ctx context.Context, content []byte) (classifyReport, error) {
	result, err := r.classifier.Classify(ctx, content, r.options)
	return classifyReport{
		Level: result.Label.Level, Categories: result.Label.Categories,
		Opaque: result.Opaque, Findings: result.Findings, Suppressed: result.Suppressed,
	}, err
}

func (r *classifyRun) print(value any) error {
	if err := json.MarshalWrite(r.out, value, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	return r.out.WriteByte('\n')
}

// whole labels an input as one text.
func (r *classifyRun) whole(ctx context.Context, name string, input io.Reader) error {
	err := withContent(input, maxClassifyInput, func(content []byte) error { return r.explain(ctx, name, content) })
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (r *classifyRun) explain(ctx context.Context, name string, content []byte) error {
	report, err := r.classify(ctx, content)
	if err != nil {
		return err
	}
	if report.File = name; r.asJSON {
		return r.print(report)
	}
	fmt.Fprintf(r.out, "%s: %s", name, report.Level)
	if len(report.Categories) > 0 {
		fmt.Fprintf(r.out, " (%s)", strings.Join(report.Categories, ", "))
	}
	fmt.Fprintln(r.out)
	for _, f := range report.Findings {
		before := content[:f.Start]
		line, column := bytes.Count(before, []byte("\n"))+1, f.Start-bytes.LastIndexByte(before, '\n')
		fmt.Fprintf(r.out, "  %-9s %-24s %s, bytes %d-%d\n", fmt.Sprintf("%d:%d", line, column), f.Rule, f.Level, f.Start, f.End)
	}
	for _, rule := range report.Suppressed {
		fmt.Fprintf(r.out, "  %s would have fired, but is switched off\n", rule)
	}
	if report.Opaque {
		fmt.Fprintln(r.out, "  part of it is not text, and could not be inspected")
	}
	return nil
}

// lines labels the text in each line of an input.
func (r *classifyRun) lines(ctx context.Context, name string, input io.Reader) error {
	scanner := bufio.NewScanner(flushingReader{input, r.out})
	scanner.Buffer(make([]byte, 0, 64<<10), maxClassifyInput)
	for number := 1; scanner.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		var item struct {
			ID   jsontext.Value `json:"id"`
			Text *string        `json:"text"`
		}
		if json.Unmarshal(line, &item, jsontext.AllowInvalidUTF8(true)) != nil || item.Text == nil {
			return fmt.Errorf(`%s:%d: want a UTF-8 JSON object such as {"id": 1, "text": "..."} on each line`, name, number)
		}
		report, err := r.classify(ctx, []byte(*item.Text))
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
		if report.ID = item.ID; !r.asJSON {
			report.Findings = nil
		}
		if err := r.print(report); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s has a line over the limit of %d MiB: split it", name, maxClassifyInput>>20)
	}
	return scanner.Err()
}

// A flushingReader sends the answers so far before it waits for more input, so
// that a program can converse with the command through pipes.
type flushingReader struct {
	input   io.Reader
	answers *bufio.Writer
}

func (f flushingReader) Read(p []byte) (int, error) {
	if err := f.answers.Flush(); err != nil {
		return 0, err
	}
	return f.input.Read(p)
}

func (r *classifyRun) listRules() error {
	if r.asJSON {
		return r.print(r.classifier.Rules())
	}
	table := tabwriter.NewWriter(r.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tLEVEL\tFINDS")
	for _, rule := range r.classifier.Rules() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", rule.ID, rule.Level, rule.Description)
	}
	return table.Flush()
}
