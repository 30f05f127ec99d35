package clamp

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestApply(t *testing.T) {
	const (
		process = `"user": {"uid": 0, "gid": 0}, "cwd": "/"`
		greedy  = `{` + process + `, "oomScoreAdj": -998, "capabilities": {"bounding": ["CAP_KILL", "CAP_SYS_RESOURCE"]}}`
		trimmed = `{` + process + `, "capabilities": {"bounding": ["CAP_KILL"]}}`
		modest  = `{` + process + `, "oomScoreAdj": 1000}`
		huge    = `{"hugepageLimits": [{"pageSize": "2MB", "limit": 0}]}`
	)
	container := func(process, resources string) string {
		return `{"ociVersion": "1.0.0", "process": ` + process + `, "linux": {"resources": ` + resources + `}}`
	}
	for name, tc := range map[string]struct {
		limits          limits
		flag, arg       string
		given, expected string
	}{
		"a container":              {limits{}, "--bundle", ".", container(greedy, huge), container(trimmed, "{}")},
		"with the capability held": {limits{sysResource: true}, "--bundle", ".", container(greedy, huge), container(greedy, "{}")},
		"an exec":                  {limits{}, "--process", "config.json", greedy, trimmed},
		"a raised OOM score":       {limits{}, "--process", "config.json", modest, modest},
		"any other call":           {limits{}, "--root", ".", greedy, greedy},
	} {
		t.Run(name, func(t *testing.T) {
			g, dir := NewWithT(t), t.TempDir()
			file := filepath.Join(dir, "config.json")
			g.Expect(os.WriteFile(file, []byte(tc.given), 0o600)).To(Succeed())
			g.Expect(tc.limits.apply([]string{tc.flag, filepath.Join(dir, tc.arg), "id"})).To(Succeed())
			g.Expect(os.ReadFile(file)).To(MatchJSON(tc.expected))
		})
	}
}
