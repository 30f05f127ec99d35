// Package cli is the kubectl plugin. Each verb has a file; docs/cli.md describes them.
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

var (
	errInterrupted = errors.New("interrupted")
	errNoCluster   = errors.New("there is no kubeconfig: set KUBECONFIG, or read a bucket with no cluster by its s3:// URL")
)

// plugin is what the verbs share during one invocation.
type plugin struct {
	streams genericiooptions.IOStreams
	// out and errOut are the streams, made safe for text that others wrote.
	out, errOut io.Writer

	kubeFlags         *genericclioptions.ConfigFlags
	operatorNamespace string
	format            format

	// outcome decides the exit code of a verb that returns no error.
	outcome v1alpha2.Outcome
	// onInterrupt, if set, takes the next Ctrl-C, which then does not end the verb.
	onInterrupt atomic.Pointer[func()]

	cluster *kube.Cluster
	stores  map[storeKey]*store
}

// Main runs the plugin, and returns its exit code.
func Main(ctx context.Context, args []string, streams genericiooptions.IOStreams, signals <-chan os.Signal) int {
	var writing sync.Mutex
	p := &plugin{
		streams: streams, out: inert{streams.Out, &writing}, errOut: inert{streams.ErrOut, &writing},
		kubeFlags: genericclioptions.NewConfigFlags(true),
		outcome:   v1alpha2.OutcomeSucceeded,
		stores:    map[storeKey]*store{},
	}
	defer p.closeStores()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go p.handle(ctx, signals, stop)

	root := p.rootCommand()
	root.SetArgs(append([]string{}, args...)) // With nil, cobra reads os.Args.
	if err := root.ExecuteContext(ctx); err != nil {
		if kube.NotInstalled(err) {
			err = fmt.Errorf("this cluster lacks the Node Observability Operator, or has an older one: %w", err)
		}
		p.notef("error: %v", cmp.Or(context.Cause(ctx), err))
		return 1
	}
	return p.outcome.ExitCode()
}

func (p *plugin) handle(ctx context.Context, signals <-chan os.Signal, stop context.CancelCauseFunc) {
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

func (p *plugin) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-nodeobs",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl nodeobs"},
		Short:       "Profile nodes' kubelets and container runtimes, and fetch the files",
		Example: `  kubectl nodeobs run worker-1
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

	root.AddCommand(p.runCommand(), p.listCommand(), p.statusCommand(), p.cancelCommand(), p.getCommand(), p.uploadCommand(), p.doctorCommand(), p.versionCommand())
	root.AddCommand(p.reportCommand(), p.diffCommand(), p.mergeCommand(), p.pprofCommand())
	return root
}

// connect returns the cluster of kubectl's flags.
func (p *plugin) connect(ctx context.Context) (*kube.Cluster, error) {
	if p.cluster != nil {
		return p.cluster, nil
	}
	// With nothing configured, client-go would try localhost:8080.
	if raw, err := p.kubeFlags.ToRawKubeConfigLoader().RawConfig(); err == nil && len(raw.Clusters) == 0 && *p.kubeFlags.APIServer == "" && !kube.InsideCluster() {
		return nil, errNoCluster
	}
	config, err := p.kubeFlags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	cluster, err := kube.Connect(ctx, config, p.operatorNamespace)
	if err == nil {
		p.cluster = cluster
	}
	return p.cluster, err
}

// namespace is that of the Runs. It needs connect.
func (p *plugin) namespace() string { return cmp.Or(*p.kubeFlags.Namespace, p.cluster.Namespace) }

// fallShort keeps a verb that has missed something from exiting as complete.
func (p *plugin) fallShort(format string, args ...any) {
	p.notef("Warning: "+format, args...)
	if p.outcome == v1alpha2.OutcomeSucceeded {
		p.outcome = v1alpha2.OutcomePartial
	}
}
