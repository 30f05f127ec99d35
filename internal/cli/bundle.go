package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/redact"
)

func newBundleCommand(p *plugin) *cobra.Command {
	var source fetchFlags
	var o redact.Options
	cmd := &cobra.Command{
		Use:   "bundle [s3://BUCKET/PREFIX] RUN|DIR|ARCHIVE",
		Short: "Pack a run and its report for a ticket, without names, addresses or secrets",
		Long: `Pack a copy of a run, with report.html, in which names, addresses and IDs are stand-ins and secrets are removed.
The key to the stand-ins is written beside the archive: keep it, and send only the archive.
It prints what it changed, and what you should still read. The run itself is not changed.
It exits 2 if some of the run's files are missing or damaged, or if the copy gives other causes than the run.`,
		Example: `  kubectl nodeobs bundle worker-1-x7k2p -o case.tar.gz
  kubectl nodeobs bundle from-a-colleague.zip
  kubectl nodeobs bundle profiles --latest --node worker-1
  kubectl nodeobs bundle worker-1-x7k2p --no-redact -o for-a-colleague.tar.gz`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.Check(); err != nil {
				return withForceHint(err)
			}
			run, err := source.openRun(cmd.Context(), p, args...)
			if err != nil {
				return err
			}
			summary, err := redact.Pack(cmd.Context(), run, o)
			if err != nil {
				return withForceHint(err)
			}
			printBundle(p, summary)
			warnOfBundle(p, summary)
			return nil
		},
	}
	source.addOpenFlags(cmd, p, "only these nodes")
	cmd.Flags().StringVarP(&o.Archive, "output", "o", "case.tar.gz", "the archive to write")
	cmd.Flags().BoolVar(&o.NoRedact, "no-redact", false, "pack every file as it is, for a colleague")
	cmd.Flags().BoolVar(&o.IncludeUnvouched, "include-unvouched", false, "also pack traces, scripts' output and unknown files, which may hold anything")
	cmd.Flags().BoolVar(&o.Force, "force", false, "replace the archive if it exists, and keep its key under another name")
	return cmd
}

func withForceHint(err error) error {
	if errors.Is(err, redact.ErrExists) {
		return fmt.Errorf("%w: name another archive with -o, or add --force", err)
	}
	return err
}

func printBundle(p *plugin, s *redact.Summary) {
	fmt.Fprintf(p.out, "Wrote %s: %s of %s. Its %s says %s.\n", s.Archive, analysis.Count(s.Files, "file"), analysis.Count(s.Nodes, "node"), redact.ReportFile, s.Verdict)
	if s.Key == "" {
		fmt.Fprintln(p.out, "It is not redacted: it has names, addresses, logs and whatever scripts wrote.")
		return
	}
	fmt.Fprintf(p.out, "Wrote %s, the key to the stand-ins. Keep it, and do not send it.\n", s.Key)
	if s.EarlierKey != "" {
		fmt.Fprintf(p.out, "The key of the earlier archive is now %s.\n", s.EarlierKey)
	}
	fmt.Fprintf(p.out, "\nReplaced: %s.\nRemoved:  %s.\n", cmp.Or(s.Changes(), "nothing"), analysis.Count(s.Secrets(), "possible secret"))
	if len(s.LeftOut) > 0 {
		fmt.Fprintf(p.out, "Left out: %s. They may hold anything, and --include-unvouched adds them.\n", s.LeftOut)
	}

	fmt.Fprintln(p.out, "\nRead before you send it:")
	for _, item := range [][2]string{
		{"Not cleaned at all", s.Untouched.String()},
		{"Cleaned like a log, but may hold anything", s.Searched.String()},
		{"Free text, where a name or a secret of an unknown form can stay", s.FreeText.String()},
		{"Names that are also ordinary words, and stay as such in messages and paths", oneLine(strings.Join(s.CommonWords(), ", "))},
		{"Names that stay in the names of functions", oneLine(strings.Join(s.InFunctions(), ", "))},
		{"What the reader sees first", redact.ReportFile},
	} {
		if item[1] != "" {
			fmt.Fprintf(p.out, "  %s: %s\n", item[0], item[1])
		}
	}
}

func warnOfBundle(p *plugin, s *redact.Summary) {
	for _, gap := range s.Gaps {
		p.notef("Warning: %s: %s", oneLine(gap.File), oneLine(gap.Message))
	}
	if more := s.GapCount - len(s.Gaps); more > 0 {
		p.notef("Warning: %s skipped too.", analysis.Count(more, "more file"))
	}
	if s.Damaged {
		p.fallShort("the run is not whole, so neither is the bundle.")
	}
	if s.CausesDiffer {
		p.fallShort("the bundle gives other causes than the run. Compare its %s with the run's own report before you send it.", redact.ReportFile)
	}
}
