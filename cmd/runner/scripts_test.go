package main

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestParseScripts(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"My Script.sh": "mine", "my-script.bash": "", "metrics.sh": "own", "big": strings.Repeat("#", maxScriptSize+1)} {
		g.Expect(os.WriteFile(name, []byte(text), 0o600)).To(Succeed())
	}

	names, files, err := parseScripts([]string{" Metrics", "My Script.sh", "My Script.sh", "./metrics.sh"})
	g.Expect(names, err).To(ConsistOf([]v1alpha2.ScriptName{"metrics", "my-script", "own-metrics"}))
	g.Expect(files).To(Equal(scriptFiles{"my-script": []byte("mine"), "own-metrics": []byte("own")}))

	for want, values := range map[string][]string{
		"is not metrics, network-metrics or a file": {"metric"},
		"would share the folder scripts/my-script":  {"My Script.sh", "my-script.bash"},
		"over the limit of 1 MiB":                   {"big"},
		"is a directory":                            {"."},
	} {
		_, _, err := parseScripts(values)
		g.Expect(err).To(MatchError(ContainSubstring(want)))
	}
}
