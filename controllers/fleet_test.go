package controllers_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
)

var _ = Describe("Deleting a fleet's Run", func() {
	const tasks, workers = 64, 16

	It("holds up no other Run, and takes no read of the Run for each Task", func(ctx context.Context) {
		sweep()
		addNodes(ctx, "a")
		names := make([]string, tasks)
		for i := range names {
			names[i] = fmt.Sprint("missing-", i)
		}
		fleet := createRun(ctx, "{nodes: {names: ["+strings.Join(names, ", ")+"]}}")

		var reads, deletes atomic.Int32
		letThrough := make(chan struct{}, 1)
		startManager(func(_ *controllers.Options, config *rest.Config) {
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(request *http.Request) (*http.Response, error) {
					if request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "nodeobservabilityruns/"+fleet.Name) {
						reads.Add(1)
					}
					if request.Method == http.MethodDelete {
						deletes.Add(1)
						select {
						case <-letThrough:
						case <-request.Context().Done():
						}
					}
					return next.RoundTrip(request)
				})
			})
		})
		ended := fleet.ends(ctx, v1alpha2.OutcomeFailed)
		reads.Store(0)
		Expect(api.Delete(ctx, ended)).To(Succeed())
		Eventually(ctx, deletes.Load).Should(BeEquivalentTo(workers))

		incident := createRun(ctx, "{nodes: {names: [a]}}")
		Eventually(ctx, incident.get).Should(haveCondition(v1alpha2.ConditionReady, "True/"))
		Eventually(ctx, func() int {
			select {
			case letThrough <- struct{}{}:
			default:
			}
			return len(incident.jobs(ctx))
		}).Should(Equal(1))
		Expect(deletes.Load()).To(BeNumerically("<", tasks), "The incident waited for the whole backlog.")

		close(letThrough)
		Eventually(ctx, fleet.tasks).Should(BeEmpty())
		Expect(reads.Load()).To(BeNumerically("<=", workers))
	})
})
