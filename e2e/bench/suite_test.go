//go:build bench

// Package bench_test measures the operator against its targets. Run it with
// `make bench`, on a machine that does nothing else.
//
// The suite starts no cluster. Each container starts and removes what it needs, and
// is Ordered with ContinueOnFailure, so that a missed target hides no other figure.
package bench_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const (
	checkout  = "../.."
	namespace = v1alpha2.DefaultNamespace
	// patience bounds a wait that is not itself being measured.
	patience = 3 * time.Minute
)

func TestBench(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(patience)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(logr.Discard())
	if err := v1alpha2.AddToScheme(scheme.Scheme); err != nil {
		t.Fatal(err)
	}
	RunSpecs(t, "Benchmarks")
}

// program returns the path of a program that make has built.
func program(name string) string {
	GinkgoHelper()
	path, err := filepath.Abs(filepath.Join(checkout, "bin", name))
	Expect(err).NotTo(HaveOccurred())
	Expect(path).To(BeARegularFile(), "Run the suite with `make bench`, which builds it.")
	return path
}
