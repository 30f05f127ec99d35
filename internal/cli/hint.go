package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// hints spells the commands that the plugin suggests, with the flags that the user gave it.
type hints struct{ conn *connection }

// clusterFlags repeats the flags that chose the cluster and the identity, so that a pasted
// command goes to the same place. It has none whose value is a credential, such as --token.
func (h hints) clusterFlags() []string {
	k := h.conn.kubeFlags
	flags := slices.Concat(
		flagWith("kubeconfig", *k.KubeConfig), flagWith("context", *k.Context), flagWith("cluster", *k.ClusterName),
		flagWith("server", retrieve.WithoutUser(*k.APIServer)), flagWith("proxy-url", retrieve.WithoutUser(*k.ProxyURL)),
		flagWith("tls-server-name", *k.TLSServerName), flagWith("certificate-authority", *k.CAFile),
		flagWith("user", *k.AuthInfoName), flagWith("client-certificate", *k.CertFile), flagWith("client-key", *k.KeyFile),
		flagWith("as", *k.Impersonate), flagWith("as-uid", *k.ImpersonateUID),
		flagWith("as-group", *k.ImpersonateGroup...), flagWith("as-user-extra", *k.ImpersonateUserExtra...),
	)
	if *k.Insecure {
		flags = append(flags, "--insecure-skip-tls-verify")
	}
	return flags
}

// pluginFlags are clusterFlags for one of the plugin's own commands.
func (h hints) pluginFlags() []string {
	return append(h.clusterFlags(), flagWith("operator-namespace", h.conn.operatorNamespace)...)
}

// flagWith gives --name=value for each value that is set.
func flagWith(name string, values ...string) (flags []string) {
	for _, value := range values {
		if value != "" {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	return flags
}

// forRun spells a command of the plugin that works on a Run in a namespace.
func (h hints) forRun(verb, namespace, name string, flags ...string) string {
	return h.inNamespace(namespace, []string{verb, name}, flags...)
}

// inNamespace spells any command of the plugin that works in a namespace.
func (h hints) inNamespace(namespace string, command []string, flags ...string) string {
	words := append([]string{"kubectl", "nodeobs"}, command...)
	if h.conn.cluster == nil || namespace != h.conn.cluster.Namespace {
		words = append(words, "-n", namespace)
	}
	return shell.Command(slices.Concat(words, flags, h.pluginFlags())...)
}

// GetFromNodes spells the get that reads one node, or all if node is empty.
func (h hints) GetFromNodes(run artifact.Run, node string) string {
	flags := []string{"--from-nodes"}
	if node != "" {
		flags = append(flags, "--node", node)
	}
	return h.forRun("get", run.Namespace, run.Folder(), flags...)
}

// list spells the command that lists the Runs, or another kind, in the namespace of the user's flags.
func (h hints) list(kind ...string) string {
	return shell.Command(slices.Concat([]string{"kubectl", "nodeobs", "list"}, kind, flagWith("namespace", *h.conn.kubeFlags.Namespace), h.pluginFlags())...)
}

// kubectl spells one of kubectl's own commands.
func (h hints) kubectl(args ...string) string {
	return shell.Command(slices.Concat([]string{"kubectl"}, args, h.clusterFlags())...)
}

// pageCommand spells the command that makes a page of a downloaded run, which needs no cluster.
func pageCommand(dir string) string {
	return shell.Command("kubectl", "nodeobs", "report", dir, "-o", "html") + " > report.html"
}

// commandStart finds the commands in a remedy. kubectl takes its flags right after its own
// name, but for a plugin, which takes them after its name.
var commandStart = regexp.MustCompile(`\bkubectl (nodeobs )?`)

// WithFlags adds the user's flags to the commands in a message that the manager or a runner
// wrote. They cannot know how the user reaches the cluster.
func (h hints) WithFlags(message string) string {
	return commandStart.ReplaceAllStringFunc(message, func(start string) string {
		flags := h.clusterFlags()
		if strings.Contains(start, "nodeobs") {
			flags = slices.Concat(flagWith("namespace", *h.conn.kubeFlags.Namespace), h.pluginFlags())
		}
		if len(flags) == 0 {
			return start
		}
		return start + shell.Command(flags...) + " "
	})
}
