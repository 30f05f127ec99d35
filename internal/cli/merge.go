package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
)

// nodeCPUKind is how --profile names analysis.NodeCPU.
const nodeCPUKind analysis.Kind = "nodecpu"

// mergeOptions pick one kind of profile of one daemon, or the whole node's, from a run.
type mergeOptions struct {
	fetchFlags
	target, kind string
}

func (o *mergeOptions) addTo(cmd *cobra.Command, p *plugin) {
	o.addOpenFlags(cmd, p, "only these nodes")
	cmd.Flags().StringVar(&o.target, "target", "", "kubelet, runtime, containerd or crio (default the first of these that has the profile)")
	cmd.Flags().StringVar(&o.kind, "profile", "", "cpu, heap, goroutine, allocs, block, mutex or nodecpu (default the first of these that the run has)")
	completeFlag(cmd, "target", completeTargets)
	completeFlag(cmd, "profile", oneOf("cpu", "heap", "goroutine", "allocs", "block", "mutex", "nodecpu"))
}

func newMergeCommand(p *plugin) *cobra.Command {
	var o mergeOptions
	var file string
	var force bool
	cmd := &cobra.Command{
		Use:   "merge [s3://BUCKET/PREFIX] RUN|DIR|FILE...",
		Short: "Join the nodes' profiles into one pprof file",
		Long: `Join one kind of profile from a run's nodes into one pprof file, whose samples have the label "node".
It replaces no file without --force. It exits 2 if it had to skip a file, or a node's folder is gone.
` + localHelp,
		Example: `  kubectl nodeobs merge fleet-x7k2p -o fleet.pprof && go tool pprof -tagfocus node=worker-3 fleet.pprof
  kubectl nodeobs merge profiles --target runtime --profile heap
  kubectl nodeobs merge must-gather.tar.gz --target crio`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if file == "-" && onTerminal(p.streams.Out) {
				return errors.New("a profile is of no use on a terminal: name a file with -o")
			}
			merged, source, err := o.merge(cmd.Context(), p, args)
			if err != nil {
				return err
			}
			return saveProfile(p, merged, fileOrIn(file, "merged-"+artifact.ProfileFile(source.Daemon, string(source.Kind))), force)
		},
	}
	o.addTo(cmd, p)
	cmd.Flags().StringVarP(&file, "output", "o", "", "the file or folder to write to, or - for standard output (default merged-DAEMON-PROFILE.pprof)")
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return cmd
}

func (o *mergeOptions) merge(ctx context.Context, p *plugin, args []string) (_ *profile.Profile, source analysis.Source, _ error) {
	daemons, kinds, err := o.wanted()
	if err != nil {
		return nil, source, err
	}
	run, err := o.openRun(ctx, p, args...)
	if err != nil {
		return nil, source, err
	}
	fitting := slices.DeleteFunc(analysis.Sources(run), func(s analysis.Source) bool {
		return !slices.Contains(daemons, s.Daemon) || !slices.Contains(kinds, s.Kind)
	})
	// With none that fits, Merge's error says what the run has.
	source = append(fitting, analysis.Source{Daemon: daemons[0], Kind: kinds[0]})[0]
	if source.Daemon == artifact.Containerd && slices.Contains(fitting, analysis.Source{Daemon: artifact.CRIO, Kind: source.Kind}) {
		return nil, source, errors.New("the run has two runtimes, whose stacks do not merge: write --target containerd or --target crio")
	}
	merged, gaps, err := analysis.Merge(ctx, run, source)
	for _, gap := range gaps {
		text := oneLine(gap.Message)
		if subject := cmp.Or(gap.File, gap.Node); subject != "" {
			text = oneLine(subject) + ": " + text
		}
		if gap.FromRequest() {
			p.notef("Warning: %s", text) // All that the run has is in the result.
		} else {
			p.fallShort("%s", text)
		}
	}
	return merged, source, err
}

func (o *mergeOptions) wanted() (daemons []artifact.Daemon, kinds []analysis.Kind, err error) {
	anyTarget := strings.TrimSpace(o.target) == ""
	if anyTarget {
		daemons = analysis.Daemons
	} else if daemons, err = daemonsOfTarget(o.target); err != nil {
		return nil, nil, fmt.Errorf("--target: %w", err)
	}
	switch kind := analysis.Kind(strings.ToLower(strings.TrimSpace(o.kind))); {
	case kind == nodeCPUKind && !anyTarget:
		return nil, nil, errors.New("--profile nodecpu is of the whole node: drop --target")
	case kind == nodeCPUKind:
		return []artifact.Daemon{analysis.NodeCPU.Daemon}, []analysis.Kind{analysis.NodeCPU.Kind}, nil
	case kind == "" && anyTarget:
		return append(slices.Clone(daemons), analysis.NodeCPU.Daemon), analysis.Kinds, nil
	case kind == "":
		return daemons, analysis.Kinds, nil
	case slices.Contains(analysis.Kinds, kind):
		return daemons, []analysis.Kind{kind}, nil
	}
	return nil, nil, fmt.Errorf("--profile: %q is not one of the pprof profiles, %v", o.kind, append(slices.Clone(analysis.Kinds), nodeCPUKind))
}

func saveProfile(p *plugin, merged *profile.Profile, file string, force bool) error {
	if file == "-" {
		return merged.Write(p.streams.Out)
	}
	var packed bytes.Buffer
	if err := merged.Write(&packed); err != nil {
		return err
	}
	if err := writeOutput(file, packed.Bytes(), force); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	fmt.Fprintln(p.out, file)
	return nil
}

// fileOrIn returns what was typed or, if that is a folder or nothing, the name within it.
func fileOrIn(typed, name string) string {
	info, err := os.Stat(typed)
	if _, last := filepath.Split(typed); last == "" || err == nil && info.IsDir() && typed != "-" {
		return filepath.Join(typed, name)
	}
	return typed
}

// writeOutput replaces a file that holds something else only by force, and never a link or
// a device, such as /dev/stdout, which a rename would destroy.
func writeOutput(file string, data []byte, force bool) error {
	if info, err := os.Lstat(file); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name another, or write -o - for standard output", file)
	}
	dir, err := download.OpenDir(filepath.Dir(file))
	if err != nil {
		return err
	}
	defer dir.Close()
	// An empty file holds nothing to lose, and scripts make one with mktemp.
	if info, err := os.Stat(file); err == nil && info.Size() > 0 && !force && !holds(file, info, data) {
		return fmt.Errorf("%s exists: name another file, or add --force to replace it", file)
	}
	return dir.WriteFile(filepath.Base(file), data)
}

func holds(file string, info os.FileInfo, data []byte) bool {
	if info.Size() != int64(len(data)) {
		return false
	}
	content, err := os.ReadFile(file)
	return err == nil && bytes.Equal(content, data)
}
