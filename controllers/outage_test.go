package controllers_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	"k8s.io/client-go/rest"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
)

// deafWatch is a watch's body that passes nothing on from the moment that it is deaf.
type deafWatch struct {
	io.ReadCloser
	deaf *atomic.Bool
}

func (w deafWatch) Read(p []byte) (int, error) {
	for {
		if n, err := w.ReadCloser.Read(p); err != nil || !w.deaf.Load() {
			return n, err
		}
	}
}

var _ = It("A Task is not given up on the word of a cache that is behind", func(ctx context.Context) {
	sweep()
	addNodes(ctx, "a")
	var deaf atomic.Bool
	startManager(func(_ *controllers.Options, config *rest.Config) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				response, err := next.RoundTrip(request)
				if err == nil && strings.HasSuffix(request.URL.Path, "/pods") && request.URL.Query().Has("watch") {
					response.Body = deafWatch{response.Body, &deaf}
				}
				return response, err
			})
		})
	})
	run := createRun(ctx, "{}")
	pod := run.createPod(ctx)
	deaf.Store(true)
	pod.answer(ctx, whole)
	run.patch(ctx, "{cancel: true}") // It ends the wait as startTimeout would, but at a time of our choosing.
	run.ends(ctx, v1alpha2.OutcomeSucceeded)
})
