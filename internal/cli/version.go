package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/version"
)

// versionTimeout is short, as version is also run with no cluster within reach.
const versionTimeout = 5 * time.Second

type versions struct {
	Plugin string `json:"plugin"`
	// ArtifactFormat is the newest that the plugin reads.
	ArtifactFormat int    `json:"artifactFormat"`
	OperatorImage  string `json:"operatorImage,omitempty"`
}

type versionOptions struct{ clientOnly bool }

func newVersionCommand(p *plugin) *cobra.Command {
	var o versionOptions
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the plugin's version and the operator's image",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), p) },
	}
	cmd.Flags().BoolVar(&o.clientOnly, "client", false, "do not ask the cluster")
	p.addFormatFlag(cmd)
	return cmd
}

func (o *versionOptions) run(ctx context.Context, p *plugin) error {
	v := versions{Plugin: version.String(), ArtifactFormat: artifact.FormatVersion}
	if !o.clientOnly {
		var err error
		if v.OperatorImage, err = operatorImage(ctx, p); err != nil {
			p.notef("The operator's image is unknown: %v", err)
		}
	}
	if p.format != "" {
		return p.encode(v)
	}
	fmt.Fprintln(p.out, "Plugin:", v.Plugin)
	if v.OperatorImage != "" {
		fmt.Fprintln(p.out, "Operator:", v.OperatorImage)
	}
	return nil
}

func operatorImage(ctx context.Context, p *plugin) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	cluster, err := p.connect(ctx)
	if err != nil {
		return "", err
	}
	image, _, err := cluster.Images(ctx)
	return image, err
}
