package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/report"
)

type pprofOptions struct {
	mergeOptions
	port uint16
}

func newPprofCommand(p *plugin) *cobra.Command {
	var o pprofOptions
	cmd := &cobra.Command{
		Use:   "pprof [s3://BUCKET/PREFIX] RUN|DIR|FILE...",
		Short: "Browse a run's profiles in pprof's web UI",
		Long: `Merge one kind of profile from a run's nodes, and serve it in pprof's own web UI on 127.0.0.1 until Ctrl-C.
It needs no Go toolchain. Only the UI's call graph needs Graphviz.
` + localHelp,
		Example: `  kubectl nodeobs pprof worker-1-x7k2p
  kubectl nodeobs pprof profiles --node worker-3 --profile heap --port 8080
  kubectl nodeobs pprof containerd.812.stacks.log`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), p, args) },
	}
	o.addTo(cmd, p)
	cmd.Flags().Uint16Var(&o.port, "port", 0, "the port on 127.0.0.1 (default any that is free)")
	return cmd
}

func (o *pprofOptions) run(ctx context.Context, p *plugin, args []string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(o.port))))
	if err != nil {
		return fmt.Errorf("%w: choose another --port, or leave it out", err)
	}
	defer listener.Close()
	merged, source, err := o.merge(ctx, p, args)
	if err != nil {
		return err
	}
	handler, err := report.PprofHandler(merged)
	if err != nil {
		return err
	}

	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	p.notef("Serving the %s profile until Ctrl-C. Open:", source)
	fmt.Fprintf(p.out, "http://%s/flamegraph\n", listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
