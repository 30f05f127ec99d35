package task

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestANewLeaderWaitsForItsCache(t *testing.T) {
	scheme := runtime.NewScheme()
	NewWithT(t).Expect(v1alpha2.AddToScheme(scheme)).To(Succeed())
	holding := func(name, version string) client.Client {
		return fake.NewClientBuilder().WithScheme(scheme).WithObjects(&task{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}}).Build()
	}
	for name, c := range map[string]struct {
		cache client.Client
		waits bool
	}{
		"that lacks a Task":      {holding("other", "11"), true},
		"that has an older one":  {holding("t", "9"), true},
		"but not one that is up": {holding("t", "10"), false},
		"or has moved on since":  {holding("t", "11"), false},
	} {
		patience := time.Minute
		if c.waits {
			patience = 50 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, err := (&Reconciler{Client: c.cache, Live: holding("t", "10")}).currentTasks(ctx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) != c.waits || !c.waits && err != nil {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}
