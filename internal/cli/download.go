package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

// storeFlags say how to reach a bucket from here, where that differs from the cluster's way.
type storeFlags retrieve.StoreOptions

func (f *storeFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Endpoint, "endpoint", "", "the store's URL; it gets your own AWS credentials, never the cluster's")
	flags.StringVar(&f.Region, "region", "", "the bucket's region (default the configured one, else the store is asked)")
	flags.StringVar(&f.Addressing, "addressing", "", "auto, path or virtualhost (default the configured one, else auto)")
	flags.StringVar(&f.CAFile, "ca-file", "", "file with a CA to trust for the store (default $AWS_CA_BUNDLE)")
	completeFlag(cmd, "addressing", oneOf(retrieve.Addressings...))
}

// repeat spells the flags for a hint.
func (f storeFlags) repeat() []string {
	return slices.Concat(flagWith("endpoint", retrieve.WithoutUser(f.Endpoint)), flagWith("region", f.Region),
		flagWith("addressing", f.Addressing), flagWith("ca-file", f.CAFile))
}

// newClient returns a client that the verb must close.
func (f storeFlags) newClient(p *plugin) *retrieve.Client {
	return retrieve.NewClient(retrieve.Config{Connect: p.connect, Store: retrieve.StoreOptions(f), Observer: downloadPrinter{p}, Hints: p.hints})
}

// fetchFlags are shared by the verbs that find runs and download them.
type fetchFlags struct {
	query     queryFlags
	store     storeFlags
	nodes     []string
	dir       string
	fromNodes bool
	latest    bool
	// pair takes only the two runs that diff compares, so that no others are downloaded.
	pair bool
}

func (f *fetchFlags) scope() retrieve.Scope {
	return retrieve.Scope{Nodes: nodeNames(f.nodes), FromNodes: f.fromNodes}
}

// choose applies --latest to the runs that were found, and refuses several where one is wanted.
func (f *fetchFlags) choose(runs []retrieve.Found, several bool) ([]retrieve.Found, error) {
	if f.latest {
		return runs[len(runs)-1:], nil
	}
	if f.pair {
		withFiles := slices.DeleteFunc(runs, func(run retrieve.Found) bool { return !run.HasFiles() })
		return pairOf(withFiles, f.query)
	}
	if several || len(runs) == 1 {
		return runs, nil
	}
	const shown = 20
	var list strings.Builder
	for _, run := range runs[max(0, len(runs)-shown):] {
		fmt.Fprintf(&list, "\n  %s", run.Folder())
	}
	return nil, fmt.Errorf("%d runs match. Add --latest, or name one by its folder, such as:%s", len(runs), &list)
}

func addDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVarP(dir, "dir", "d", "", "where to put NAMESPACE/RUN-FOLDER (default the current directory)")
	completeFlag(cmd, "dir", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

// downloadPrinter is the retrieve.Observer that prints to standard error.
type downloadPrinter struct{ p *plugin }

func (d downloadPrinter) Note(line string)         { d.p.notef("%s", line) }
func (d downloadPrinter) Progress(line string)     { d.p.progressf("%s", line) }
func (d downloadPrinter) Incomplete(reason string) { d.p.fallShort("%s", reason) }

// NodeDone prints a node's lines in one write, so that no other node's come between.
func (d downloadPrinter) NodeDone(node *retrieve.NodeResult) {
	if d.p.quiet && len(node.Files) > 0 && len(node.Errors)+len(node.Warnings) == 0 {
		return
	}
	line := "no files"
	if len(node.Files) > 0 {
		var size int64
		for _, file := range node.Files {
			size += file.Size
		}
		line = fmt.Sprintf("%s, %s, verified, from the %s", analysis.Count(len(node.Files), "file"), humanize.IBytes(uint64(size)), node.Source)
		if skipped := len(node.Files) - node.Fetched; skipped > 0 {
			line += fmt.Sprintf(" (%d already here)", skipped)
		}
	}
	lines := []string{oneLine(node.Name) + ": " + line}
	lines = append(lines, node.Errors...)
	for _, warning := range node.Warnings {
		lines = append(lines, "Warning: "+warning)
	}
	d.p.notef("%s", strings.Join(lines, "\n  "))
}
