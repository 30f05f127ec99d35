package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/cli/shell"
)

// clusterFlags repeats the flags that chose the cluster and the identity, so that a pasted
// command goes to the same place. It has none whose value is a credential, such as --token.
func (p *plugin) clusterFlags() []string {
	k := p.kubeFlags
	flags := slices.Concat(
		flagWith("kubeconfig", *k.KubeConfig), flagWith("context", *k.Context), flagWith("cluster", *k.ClusterName),
		flagWith("server", withoutUser(*k.APIServer)), flagWith("proxy-url", withoutUser(*k.ProxyURL)),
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
func (p *plugin) pluginFlags() []string {
	return append(p.clusterFlags(), flagWith("operator-namespace", p.operatorNamespace)...)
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

// withoutUser drops a name and password that were typed into a URL.
func withoutUser(url string) string {
	at := strings.LastIndexByte(url, '@')
	if at < 0 {
		return url
	}
	if scheme, _, found := strings.Cut(url[:at], "://"); found && !strings.Contains(scheme, ":") {
		return scheme + "://" + url[at+1:]
	}
	return url[at+1:]
}

// hint spells a command of the plugin that works on a Run in a namespace.
func (p *plugin) hint(verb, namespace, name string, flags ...string) string {
	words := []string{"kubectl", "nodeobs", verb, name}
	if p.cluster == nil || namespace != p.cluster.Namespace {
		words = append(words, "-n", namespace)
	}
	return shell.Command(slices.Concat(words, flags, p.pluginFlags())...)
}

// listHint spells the command that lists the Runs which the user's flags refer to.
func (p *plugin) listHint() string {
	return shell.Command(slices.Concat([]string{"kubectl", "nodeobs", "list"}, flagWith("namespace", *p.kubeFlags.Namespace), p.pluginFlags())...)
}

// kubectlHint spells one of kubectl's own commands.
func (p *plugin) kubectlHint(args ...string) string {
	return shell.Command(slices.Concat([]string{"kubectl"}, args, p.clusterFlags())...)
}

// commandStart finds the commands in a remedy. kubectl takes its flags right after its own
// name, but for a plugin, which takes them after its name.
var commandStart = regexp.MustCompile(`\bkubectl (nodeobs )?`)

// withFlags adds the user's flags to the commands in a message that the manager or a runner
// wrote. They cannot know how the user reaches the cluster.
func (p *plugin) withFlags(message string) string {
	return commandStart.ReplaceAllStringFunc(message, func(start string) string {
		flags := p.clusterFlags()
		if strings.Contains(start, "nodeobs") {
			flags = slices.Concat(flagWith("namespace", *p.kubeFlags.Namespace), p.pluginFlags())
		}
		if len(flags) == 0 {
			return start
		}
		return start + shell.Command(flags...) + " "
	})
}
