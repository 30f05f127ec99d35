// Package cli is the kubectl plugin. Each verb has a file, with its options and a function
// that makes its command; docs/cli.md describes them. Package retrieve finds and fetches runs.
//
// Results go to standard output, and progress and problems to standard error.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube"
)

var errInterrupted = errors.New("interrupted")

// plugin is what all verbs share during one invocation. What only one verb needs is in its options.
type plugin struct {
	streams genericiooptions.IOStreams
	// out and errOut are the streams, made safe for text that others wrote.
	out, errOut io.Writer

	format format
	// quiet leaves out progress and suggestions.
	quiet   bool
	timeout timeLimit

	*connection
	hints hints

	// outcome decides the exit code of a verb that returns no error.
	outcome v1alpha2.Outcome
	// found says that the result has what --fail-on names, which decides before outcome.
	found bool
	// onInterrupt, if set, takes the next Ctrl-C, which then does not end the verb.
	onInterrupt atomic.Pointer[func()]
}

// Main runs the plugin, and returns its exit code.
func Main(ctx context.Context, args []string, streams genericiooptions.IOStreams, signals <-chan os.Signal) int {
	var writing sync.Mutex
	conn := &connection{kubeFlags: genericclioptions.NewConfigFlags(true)}
	p := &plugin{
		streams: streams, out: safeWriter{streams.Out, &writing}, errOut: safeWriter{streams.ErrOut, &writing},
		connection: conn, hints: hints{conn},
		outcome: v1alpha2.OutcomeSucceeded,
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go p.handleSignals(ctx, signals, stop)

	root := newRootCommand(p)
	root.SetArgs(append([]string{}, args...)) // With nil, cobra reads os.Args.
	stopTimer := func() {}
	root.PersistentPreRun = func(*cobra.Command, []string) { stopTimer = p.timeout.start(func() { stop(errTimedOut) }) }
	err := root.ExecuteContext(ctx)
	// A verb that was cut short may return no error, having printed what it had.
	if stopTimer(); errors.Is(context.Cause(ctx), errTimedOut) {
		p.notef("error: %v after %s", errTimedOut, &p.timeout)
		return exitTimedOut
	}
	if err != nil {
		if kube.NotInstalled(err) {
			err = fmt.Errorf("this cluster lacks the Node Observability Operator, or has an older one: %w", err)
		}
		p.notef("error: %v", cmp.Or(context.Cause(ctx), err))
		return 1
	}
	if p.found {
		return exitFound
	}
	return p.outcome.ExitCode()
}

func (p *plugin) handleSignals(ctx context.Context, signals <-chan os.Signal, stop context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case signal := <-signals:
			if handler := p.onInterrupt.Swap(nil); handler != nil && signal == os.Interrupt {
				(*handler)()
			} else {
				stop(errInterrupted)
			}
		}
	}
}

func newRootCommand(p *plugin) *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-nodeobs",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl nodeobs"},
		Short:       "Find what makes a node slow or stuck, and profile its kubelet and container runtime",
		Example: `  kubectl nodeobs diagnose worker-1
  kubectl nodeobs run worker-1
  kubectl nodeobs list --from-bucket
  kubectl nodeobs get worker-1-x7k2p -d profiles`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(p.streams.In)
	root.SetOut(p.streams.Out)
	root.SetErr(p.streams.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})

	flags := root.PersistentFlags()
	p.kubeFlags.AddFlags(flags)
	hideBut(flags, "kubeconfig", "context", "namespace")
	flags.Lookup("namespace").Usage = "the namespace of the Runs (default the operator's)"
	flags.StringVar(&p.operatorNamespace, "operator-namespace", os.Getenv("NODEOBS_NAMESPACE"),
		"where the operator is installed (default $NODEOBS_NAMESPACE, else detected)")
	flags.BoolVarP(&p.quiet, "quiet", "q", false, "print only the result, warnings and errors: no progress and no suggestions")
	flags.Var(&p.timeout, "timeout", "give up after this long and exit 124; a Run goes on (default no limit)")

	root.AddCommand(newDiagnoseCommand(p), newRunCommand(p), newWatchCommand(p), newListCommand(p), newStatusCommand(p), newCancelCommand(p), newGetCommand(p), newUploadCommand(p), newDoctorCommand(p), newVersionCommand(p))
	root.AddCommand(newReportCommand(p), newDiffCommand(p), newMergeCommand(p), newPprofCommand(p))
	root.AddCommand(newSuspendCommand(p), newResumeCommand(p), newDeleteCommand(p))
	root.AddCommand(newBundleCommand(p))
	return root
}

// fallShort keeps a verb that has missed something from exiting as complete.
func (p *plugin) fallShort(format string, args ...any) {
	p.notef("Warning: "+format, args...)
	if p.outcome == v1alpha2.OutcomeSucceeded {
		p.outcome = v1alpha2.OutcomePartial
	}
}
