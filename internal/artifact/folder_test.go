package artifact_test

import (
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

func TestParseFolder(t *testing.T) {
	for folder, name := range map[string]string{
		"ops/20261225T030000Z_slow.node_0123abcd":  "slow.node",
		"ops/20261225T030000Z_slow_0123abcd/nodes": "",
		"ops/20261225T030000Z_slow_0123abcd-copy":  "",
		"ops/20261225T030000Z__0123abcd":           "",
		"ops/20261325T030000Z_slow_0123abcd":       "",
		"../20261225T030000Z_slow_0123abcd":        "",
		"ops/20261225T030000Z_../../slow_0123abcd": "",
		"20261225T030000Z_slow_0123abcd":           "",
	} {
		if run, ok := artifact.ParseFolder(folder); ok != (name != "") || ok && run.Name != name {
			t.Errorf("%s: got %+v, %t, want the name %q", folder, run, ok, name)
		}
	}
}
