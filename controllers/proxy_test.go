package controllers_test

import (
	"context"
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

var _ = Describe("The manager's proxy variables", func() {
	behind := func(environment map[string]string) func(*controllers.Options, *rest.Config) {
		return func(o *controllers.Options, _ *rest.Config) {
			o.Proxy = nodepod.ProxyFrom(func(name string) string { return environment[name] })
		}
	}

	It("reach Jobs, relays and the agent, and no Run or Task", func(ctx context.Context) {
		sweep()
		addNodes(ctx, "a", "b")
		create(ctx, typedConfig("{agent: {enabled: true}}"))
		stop := startManager(behind(map[string]string{"HTTPS_PROXY": "http://me:hunter2$$@proxy.test", "no_proxy": ".svc"}))
		haveThem := HaveField("Containers", HaveExactElements(HaveField("Env", ContainElements(
			corev1.EnvVar{Name: "HTTPS_PROXY", Value: "http://me:hunter2$$$$@proxy.test"}, corev1.EnvVar{Name: "no_proxy", Value: ".svc"}))))
		Eventually(ctx, daemonSet).Should(HaveField("Spec.Template.Spec", haveThem))
		for _, executor := range []string{"Job", "Relay"} {
			run := createRun(ctx, "{nodes: {names: [a]}, executor: "+executor+"}")
			pod := run.startPod(ctx)
			Expect(pod.Spec).To(haveThem)
			pod.answer(ctx, whole)
			Expect(json.Marshal(run.ends(ctx, v1alpha2.OutcomeSucceeded))).NotTo(ContainSubstring("hunter2"))
			Expect(json.Marshal(run.tasks(ctx))).NotTo(ContainSubstring("hunter2"))
		}

		By("leaving the agent when they leave the manager")
		stop()
		startManager()
		Eventually(ctx, daemonSet).Should(HaveField("Spec.Template.Spec.Containers", HaveExactElements(
			HaveField("Env", Not(ContainElement(HaveField("Name", "HTTPS_PROXY")))))))
	})
})
