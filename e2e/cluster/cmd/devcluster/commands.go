package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// app holds the flags that all commands share.
type app struct {
	checkout string
}

func newCommand() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:               "devcluster",
		Short:             "Run a real Kubernetes cluster on this machine",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.PersistentFlags().StringVar(&a.checkout, "checkout", enclosingCheckout(), "root of the checkout")
	root.AddCommand(a.up(), a.down(), a.install(), a.addVM(), a.loadImage(), a.on(), a.tools())
	return root
}

// enclosingCheckout returns the nearest directory with a go.mod, at or above
// the working directory.
func enclosingCheckout() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return "."
}

func (a *app) up() *cobra.Command {
	return &cobra.Command{
		Use:   "up",
		Short: "Start the cluster, unless it is running",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := cluster.Up(cmd.Context(), a.checkout)
			if err != nil {
				return err
			}
			store := c.ObjectStore()
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Kubeconfig: %s\nkubectl:    %s\nMinIO:      %s (in the cluster, %s)\n",
				c.Kubeconfig(), c.Kubectl(), store.LoopbackEndpoint, store.Endpoint)
			return err
		},
	}
}

func (a *app) down() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Remove the cluster, or what a crash left of it",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cluster.Down(cmd.Context(), a.checkout) },
	}
}

func (a *app) install() *cobra.Command {
	return &cobra.Command{
		Use:   "install",
		Short: "Install the operator from bin and config/default, with MinIO as its bucket",
		Args:  cobra.NoArgs,
		RunE: a.withCluster(func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			if err := c.InstallOperator(ctx); err != nil {
				return err
			}
			return c.UseBucket(ctx)
		}),
	}
}

func (a *app) addVM() *cobra.Command {
	return &cobra.Command{
		Use:   "add-vm",
		Short: `Add the node "vm", which has its own kernel, systemd, cgroup v2 and containerd 2`,
		Args:  cobra.NoArgs,
		RunE: a.withCluster(func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			_, err := c.AddVM(ctx)
			return err
		}),
	}
}

func (a *app) loadImage() *cobra.Command {
	return &cobra.Command{
		Use:   "load-image {ARCHIVE | NAME PROGRAM...}",
		Short: "Load an image on every node",
		Long: `Load an image on every node: either a file that "docker save" wrote, or a new
image of busybox and statically linked programs, the first as its entrypoint.`,
		Args: cobra.MinimumNArgs(1),
		RunE: a.withCluster(func(ctx context.Context, c *cluster.Cluster, args []string) error {
			if len(args) == 1 {
				return c.LoadArchive(ctx, args[0])
			}
			_, err := c.LoadImage(ctx, cluster.Image{
				Name: args[0], Programs: args[1:], Entrypoint: []string{filepath.Base(args[1])},
			})
			return err
		}),
	}
}

func (a *app) on() *cobra.Command {
	return &cobra.Command{
		Use:   "on NODE -- COMMAND...",
		Short: "Run a command inside a node",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("usage: " + cmd.UseLine())
			}
			return nil
		},
		DisableFlagsInUseLine: true,
		RunE: a.withCluster(func(ctx context.Context, c *cluster.Cluster, args []string) error {
			node := c.Member(args[0])
			if node == nil {
				return fmt.Errorf("there is no node %s", args[0])
			}
			// What a signal means is for the command to decide.
			exitCode, err := node.Enter(context.WithoutCancel(ctx), args[1], args[2:]...)
			if exitCode != 0 {
				os.Exit(exitCode)
			}
			return err
		}),
	}
}

func (a *app) tools() *cobra.Command {
	var version string
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "Fetch kubectl, etcd and kube-apiserver, and print their directory",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := cluster.EnvtestAssets(cmd.Context(), a.checkout, version)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), dir)
			return err
		},
	}
	cmd.Flags().StringVar(&version, "kubernetes", cluster.KubernetesVersion, "version of Kubernetes")
	return cmd
}

func (a *app) withCluster(do func(context.Context, *cluster.Cluster, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := cluster.Open(a.checkout)
		if err != nil {
			return err
		}
		return do(cmd.Context(), c, args)
	}
}
