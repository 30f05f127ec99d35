package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/testtools"
)

const (
	testImage = "example.test:5000/operator:1.10"
	digest    = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	// elsewhere is not the default namespace, which shows what fails to move.
	elsewhere = "123"
)

// packaged runs the command, and returns the folder that it wrote.
func packaged(t *testing.T, image string, args ...string) string {
	t.Helper()
	out, cmd := t.TempDir(), newCommand()
	cmd.SetArgs(append(args, "--config=..", "--version=v1.2.3", "--image="+image, "--out="+out))
	NewWithT(t).Expect(cmd.Execute()).To(Succeed())
	return out
}

func packagedChart(t *testing.T, image string) string {
	t.Helper()
	return filepath.Join(packaged(t, image, "chart"), "node-observability-operator-1.2.3.tgz")
}

// withEachHelm leaves Helm 3 to `make test-full`.
func withEachHelm(t *testing.T, test func(*testing.T, helm)) {
	versions := []string{testtools.Helm4}
	if os.Getenv("NODEOBS_TEST_FULL") == "true" {
		versions = append(versions, testtools.Helm3)
	}
	for _, version := range versions {
		t.Run("Helm "+version, func(t *testing.T) { test(t, fetchHelm(t, version)) })
	}
}

// helm is the program's path.
type helm string

func fetchHelm(t *testing.T, version string) helm {
	t.Helper()
	path, err := testtools.Helm(t.Context(), version)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return helm(path)
}

// template renders a chart with a values file. An error is what Helm printed.
func (h helm) template(t *testing.T, chart, values string) (objects, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), string(h), "template", "test", chart, "--namespace="+elsewhere, "--include-crds", "--values=-")
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr, cmd.Env = strings.NewReader(values), &stderr, []string{"HOME=" + t.TempDir()}
	text, err := cmd.Output()
	if err != nil {
		return nil, errors.New(cmp.Or(stderr.String(), err.Error()))
	}
	return decode(t, string(text)), nil
}

func (h helm) mustTemplate(t *testing.T, chart, values string) objects {
	t.Helper()
	all, err := h.template(t, chart, values)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return all
}

type objects []*unstructured.Unstructured

func decode(t *testing.T, text string) (all objects) {
	t.Helper()
	decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return all
		}
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		if object.Object != nil {
			all = append(all, object)
		}
	}
}

// ofKind returns the objects of a kind by their names.
func ofKind[T any](t *testing.T, all objects, kind string) map[string]*T {
	t.Helper()
	found := map[string]*T{}
	for _, object := range all {
		if object.GetKind() == kind {
			typed, err := convert[T](object)
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			found[object.GetName()] = typed
		}
	}
	return found
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(text)
}
