package metrics_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/testtools"
)

// The controllers' suite checks that the metrics which the rules name exist.
func TestAlertsFireWhenTheyShould(t *testing.T) {
	if os.Getenv("NODEOBS_TEST_FULL") != "true" {
		t.Skip("It fetches promtool, so `make test-full` runs it.")
	}
	g, dir := NewWithT(t), t.TempDir()
	promtool, err := testtools.Promtool(t.Context())
	g.Expect(err).NotTo(HaveOccurred())

	manifest, err := os.ReadFile("../../../config/monitoring/rules.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var rule struct{ Spec json.RawMessage }
	g.Expect(yaml.Unmarshal(manifest, &rule)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "groups.yaml"), rule.Spec, 0o600)).To(Succeed())
	g.Expect(os.CopyFS(dir, os.DirFS("testdata"))).To(Succeed())

	for _, args := range [][]string{{"check", "rules", "groups.yaml"}, {"test", "rules", "alerts.yaml"}} {
		cmd := exec.CommandContext(t.Context(), promtool, args...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), "%s", output)
	}
}
