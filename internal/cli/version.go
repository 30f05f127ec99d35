package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/version"
)

type versions struct {
	Plugin string `json:"plugin"`
	// ArtifactFormat is the newest that the plugin reads.
	ArtifactFormat int    `json:"artifactFormat"`
	OperatorImage  string `json:"operatorImage,omitempty"`
}

func (p *plugin) versionCommand() *cobra.Command {
	var clientOnly bool
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the plugin's version and the operator's image",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := versions{Plugin: version.String(), ArtifactFormat: artifact.FormatVersion}
			if !clientOnly {
				var err error
				if v.OperatorImage, err = p.operatorImage(cmd.Context()); err != nil {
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
		},
	}
	cmd.Flags().BoolVar(&clientOnly, "client", false, "do not ask the cluster")
	p.addFormatFlag(cmd)
	return cmd
}

func (p *plugin) operatorImage(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askClusterTimeout)
	defer cancel()
	cluster, err := p.connect(ctx)
	if err != nil {
		return "", err
	}
	image, _, err := cluster.Images(ctx)
	return image, err
}
