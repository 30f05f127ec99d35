// Command packager makes each way to install the operator from config/default, so
// that none can drift from it. The targets in config/install.mk run it.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	if err := newCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "packager:", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var config, out, image, version, bundleImage string
	root := &cobra.Command{Use: "packager", SilenceUsage: true, SilenceErrors: true}
	flags := root.PersistentFlags()
	flags.StringVar(&config, "config", "config", "the checkout's config folder")
	flags.StringVar(&out, "out", "dist", "the folder to write into")
	flags.StringVar(&image, "image", "", "the operator's image")
	flags.StringVar(&version, "version", "", "a version, or what git describe prints")

	add := func(use, short string, write func(r *release, out string) error) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
			r, err := newRelease(config, image, version)
			if err != nil {
				return err
			}
			return write(r, out)
		}}
		root.AddCommand(cmd)
		return cmd
	}
	add("manifests", "Write install.yaml", (*release).writeManifests)
	add("chart", "Write the packaged Helm chart", (*release).writeChart)
	add("bundle", "Write the OLM bundle", (*release).writeBundle)
	add("catalog", "Write an OLM catalog of that one bundle", func(r *release, out string) error { return r.writeCatalog(out, bundleImage) }).
		Flags().StringVar(&bundleImage, "bundle-image", "", "the bundle's image")
	var plugin pluginOptions
	plugin.addFlags(add("plugin", "Write the plugin's archives and its krew manifest",
		func(r *release, out string) error { return r.writePlugin(out, version, plugin) }).Flags())
	add("checksums", "Write checksums.txt", (*release).writeChecksums)
	root.AddCommand(&cobra.Command{
		Use: "schema", Short: "Update the chart's values.schema.json", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return writeValuesSchema(config) },
	})
	return root
}
