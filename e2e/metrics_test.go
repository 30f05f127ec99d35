package e2e_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// monitoredEndpoint is the part of a ServiceMonitor that says how to scrape.
type monitoredEndpoint struct {
	Port, Scheme  string
	Authorization struct{ Credentials corev1.SecretKeySelector }
	TLSConfig     struct{ InsecureSkipVerify bool }
}

// scraperOf does what Prometheus would with the ServiceMonitor, through a port-forward.
func scraperOf(ctx context.Context, file string) func(context.Context) (string, error) {
	GinkgoHelper()
	var monitor struct {
		Spec struct {
			Selector  metav1.LabelSelector
			Endpoints []monitoredEndpoint
		}
	}
	text, err := os.ReadFile(file)
	Expect(err).NotTo(HaveOccurred())
	Expect(yaml.Unmarshal(text, &monitor)).To(Succeed())
	endpoint := monitor.Spec.Endpoints[0]

	var services corev1.ServiceList
	Expect(api.List(ctx, &services, client.InNamespace(namespace), client.MatchingLabels(monitor.Spec.Selector.MatchLabels))).To(Succeed())
	Expect(services.Items).To(HaveExactElements(HaveField("Spec.Ports", HaveExactElements(HaveField("Name", endpoint.Port)))))
	forward := kubectlCommand(context.WithoutCancel(ctx), "port-forward", "service/"+services.Items[0].Name, ":"+endpoint.Port)
	session := startPlugin(forward)
	DeferCleanup(func() { Eventually(session.Kill().Exited).Should(BeClosed()) })
	Eventually(session.Out).Should(gbytes.Say(`Forwarding from 127\S+ `))
	address := regexp.MustCompile(`127\S+`).Find(session.Out.Contents())

	return func(ctx context.Context) (string, error) {
		var secret corev1.Secret
		if err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: endpoint.Authorization.Credentials.Name}, &secret); err != nil {
			return "", err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s://%s/metrics", endpoint.Scheme, address), nil)
		if err != nil {
			return "", err
		}
		request.Header.Set("Authorization", "Bearer "+string(secret.Data[endpoint.Authorization.Credentials.Key]))
		response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: endpoint.TLSConfig.InsecureSkipVerify}}).RoundTrip(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}
}

var _ = Describe("The manager's metrics", devClusterOnly, func() {
	It("can be scraped as the ServiceMonitor says, and count a node's upload", func(ctx context.Context) {
		monitoring := filepath.Join(checkout, "config", "monitoring")
		// The cluster has no Prometheus Operator, so its kinds are left out.
		apply := kubectlCommand(ctx, "apply", "--filename=-")
		apply.Stdin = strings.NewReader(strings.Join(slices.DeleteFunc(strings.Split(kubectl(ctx, "kustomize", monitoring), "\n---\n"),
			func(object string) bool { return strings.Contains(object, "monitoring.coreos.com") }), "\n---\n"))
		mustRun(apply)
		DeferCleanup(kubectlLater("delete", "--ignore-not-found", "--filename="+filepath.Join(monitoring, "scraper.yaml")))
		// A directory of its own, as a node also uploads what earlier specs could not.
		applySettings(ctx, "{storage: {hostPath: {path: /var/lib/counted-runs}, s3: %s}}", newBucket(ctx))

		scrape := scraperOf(ctx, filepath.Join(monitoring, "servicemonitor.yaml"))
		Eventually(ctx, scrape).Should(ContainSubstring(`nodeobs_settings_condition{condition="Ready"} 1`))
		value := func(ctx context.Context, series string) (float64, error) {
			text, err := scrape(ctx)
			if err != nil {
				return 0, err
			}
			_, rest, _ := strings.Cut(text, "\n"+series+" ")
			number, _, _ := strings.Cut(rest, "\n")
			return strconv.ParseFloat(number, 64)
		}
		const succeeded, uploaded = `nodeobs_runs_finished_total{reason="",result="Succeeded"}`, "nodeobs_upload_bytes_total"
		runsBefore, err := value(ctx, succeeded)
		Expect(err).NotTo(HaveOccurred())
		bytesBefore, err := value(ctx, uploaded)
		Expect(err).NotTo(HaveOccurred())

		run := applyRun(ctx, "counted", "{profiles: [Heap], nodes: {names: [%s]}}", node2).expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
		var size float64
		for _, file := range run.folder(ctx, node2).verify().Files {
			size += float64(file.Size)
		}
		Eventually(ctx, value).WithArguments(succeeded).Should(Equal(runsBefore + 1))
		Expect(value(ctx, uploaded)).To(Equal(bytesBefore + size))
	})
})
