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

func (p *plugin) pprofCommand() *cobra.Command {
	var o mergeOptions
	var port uint16
	cmd := &cobra.Command{
		Use:   "pprof [s3://BUCKET/PREFIX] RUN|DIR",
		Short: "Browse a run's profiles in pprof's web UI",
		Long: `Merge one kind of profile from a run's nodes, and serve it in pprof's own web UI on 127.0.0.1 until Ctrl-C.
It needs no Go toolchain. Only the UI's call graph needs Graphviz.`,
		Example: `  kubectl nodeobs pprof worker-1-x7k2p
  kubectl nodeobs pprof profiles --node worker-3 --profile heap --port 8080`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return p.pprof(cmd.Context(), &o, port, args) },
	}
	p.addMergeFlags(cmd, &o)
	cmd.Flags().Uint16Var(&port, "port", 0, "the port on 127.0.0.1 (default any that is free)")
	return cmd
}

func (p *plugin) pprof(ctx context.Context, o *mergeOptions, port uint16, args []string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return fmt.Errorf("%w: choose another --port, or leave it out", err)
	}
	defer listener.Close()
	merged, source, err := p.merge(ctx, o, args)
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
