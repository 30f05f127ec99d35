package controllers_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// scraper is a ServiceAccount that asks the manager for its metrics.
type scraper struct{ name, token, address string }

func newScraper(ctx context.Context) *scraper {
	GinkgoHelper()
	account := create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "scraper-" + rand.String(5)}})
	var request authenticationv1.TokenRequest
	Expect(api.SubResource("token").Create(ctx, account, &request)).To(Succeed())
	free, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer free.Close()
	return &scraper{name: account.Name, token: request.Status.Token, address: free.Addr().String()}
}

// serve is for startManager.
func (s *scraper) serve(o *controllers.Options, _ *rest.Config) { o.MetricsAddress = s.address }

// allow binds it to the role that the operator ships.
func (s *scraper) allow(ctx context.Context) {
	GinkgoHelper()
	const reader = "node-observability-metrics-reader"
	for _, role := range manifests("../config/rbac/users.yaml") {
		Expect(client.IgnoreAlreadyExists(api.Create(ctx, role))).To(Succeed())
	}
	create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: s.name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: reader},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: s.name}},
	})
}

// get returns the status code, a space and the body.
func (s *scraper) get(ctx context.Context, authorization string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+s.address+"/metrics", nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", authorization)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body), err
}

// scrape returns the operator's own series.
func (s *scraper) scrape(ctx context.Context) map[string]float64 {
	GinkgoHelper()
	var text string
	Eventually(ctx, func() (_ string, err error) {
		text, err = s.get(ctx, "Bearer "+s.token)
		return text, err
	}).Should(HavePrefix("200 "))
	series := map[string]float64{}
	for _, line := range regexp.MustCompile(`(?m)^(nodeobs_\S+) (\S+)$`).FindAllStringSubmatch(text, -1) {
		value, err := strconv.ParseFloat(line[2], 64)
		Expect(err).NotTo(HaveOccurred())
		series[line[1]] = value
	}
	return series
}

// failEachWriteOnce has the first try at each object's status refused, and every other one after that.
func failEachWriteOnce() func(*controllers.Options, *rest.Config) {
	var mu sync.Mutex
	failed := map[string]bool{}
	return onWrite(func(r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		failed[r.URL.Path] = strings.HasSuffix(r.URL.Path, "/status") && !failed[r.URL.Path]
		return !failed[r.URL.Path]
	})
}

var _ = Describe("Metrics", func() {
	var prometheus *scraper

	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "node-a")
		prometheus = newScraper(ctx)
	})

	It("go only to a caller with the reader's role, who is not reviewed at each scrape", func(ctx context.Context) {
		var reviews atomic.Int32
		startManager(prometheus.serve, onWrite(func(*http.Request) bool { return reviews.Add(1) > 0 }))
		Eventually(ctx, prometheus.get).WithArguments("").Should(HavePrefix("401 "))
		Expect(prometheus.get(ctx, "Bearer mistyped")).To(HavePrefix("401 "))
		Expect(prometheus.get(ctx, "Bearer "+prometheus.token)).To(And(HavePrefix("403 "), ContainSubstring("node-observability-metrics-reader")))
		prometheus.allow(ctx)
		Expect(prometheus.scrape(ctx)).NotTo(BeEmpty())
		before := reviews.Load()
		prometheus.scrape(ctx)
		Expect(reviews.Load()).To(Equal(before))
	})

	It("count each result once, through failed writes and a restart", func(ctx context.Context) {
		prometheus.allow(ctx)
		create(ctx, typedConfig("{storage: {s3: {endpoint: 'http://127.0.0.1:1', bucket: none, credentialsSecret: absent}}}"))
		stop := startManager(prometheus.serve, failEachWriteOnce())
		before := prometheus.scrape(ctx)
		for _, answer := range []protocol.Answer{
			{Collected: 6, Uploaded: true, UploadedBytes: 1000},
			{Collected: 6, Failures: []protocol.Fault{{Reason: v1alpha2.ReasonUploadFailed}}},
			{Failures: []protocol.Fault{{Reason: "FromANewerRunner"}}, NoFiles: true, UploadedBytes: -1},
		} {
			run := createRun(ctx, "{}")
			run.startPod(ctx).answer(ctx, answer)
			Eventually(ctx, run.get).Should(haveCondition(v1alpha2.ConditionFinished, "True/"))
		}
		// The last result is counted when its write is answered, which stopping would cut short.
		const last = `nodeobs_runs_finished_total{reason="Other",result="Failed"}`
		Eventually(ctx, prometheus.scrape).Should(HaveKeyWithValue(last, BeNumerically(">", before[last])))
		stop()
		startManager(prometheus.serve)
		createRun(ctx, "{scripts: [unknown]}").ends(ctx, v1alpha2.OutcomeFailed)

		Eventually(ctx, func() map[string]float64 {
			risen := map[string]float64{}
			for series, value := range prometheus.scrape(ctx) {
				if was, known := before[series]; regexp.MustCompile(`_(total|count)\b`).MatchString(series) && (value != was || !known) {
					Expect(known).To(BeTrue(), "%s did not start at zero", series)
					risen[series] = value - was
				}
			}
			return risen
		}).Should(Equal(map[string]float64{
			// The first Run is Partial as the manager cannot write its run.json.
			`nodeobs_runs_finished_total{reason="UploadFailed",result="Partial"}`:  2,
			`nodeobs_runs_finished_total{reason="Other",result="Failed"}`:          1,
			`nodeobs_runs_finished_total{reason="ScriptNotFound",result="Failed"}`: 1,
			`nodeobs_nodes_finished_total{reason="",result="Succeeded"}`:           1,
			`nodeobs_nodes_finished_total{reason="UploadFailed",result="Partial"}`: 1,
			`nodeobs_nodes_finished_total{reason="Other",result="Failed"}`:         1,
			`nodeobs_node_start_duration_seconds_count{executor="Job"}`:            3,
			`nodeobs_upload_bytes_total`:                                           1000,
			`nodeobs_upload_failures_total`:                                        1,
		}))
		Expect(prometheus.scrape(ctx)).To(And(
			HaveKeyWithValue(`nodeobs_settings_condition{condition="StorageReady"}`, 0.0), Not(HaveKey(ContainSubstring("node-a")))))
	})

	It("have a Schedule's last success from the start, a Trigger's cause, all that the alerts and the manual name, and lose the Schedule with it", func(ctx context.Context) {
		prometheus.allow(ctx)
		create(ctx, typedConfig("{}"))
		s, succeeded := createSchedule(ctx, namespace, `{schedule: "@every 24h"}`), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		Expect(api.Status().Patch(ctx, s.get(ctx), mergePatch(fmt.Sprintf("status: {lastSuccessfulTime: %q}", succeeded.Format(time.RFC3339))))).To(Succeed())
		t := createTrigger(ctx, whenDeadlocked+", peers: 0")
		reportDeadlock(ctx, "node-a")
		startManager(prometheus.serve)
		t.counts(ctx, 1, 0)
		fired := t.runs(ctx)[0]
		flood := v1alpha2.Cause{Kind: "LogFlood", Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Namespace: "shop", Name: "cart"}, Message: "It floods."}
		testRun(client.ObjectKeyFromObject(fired)).startPod(ctx).answer(ctx, protocol.Answer{Collected: 6, Causes: []v1alpha2.Cause{flood}})
		ofTrigger := fmt.Sprintf(`trigger=%q,trigger_namespace=%q}`, t.Name, t.Namespace)
		Eventually(ctx, prometheus.scrape).Should(And(
			HaveKeyWithValue("nodeobs_trigger_fired_total{"+ofTrigger, 1.0), HaveKeyWithValue("nodeobs_trigger_failing{"+ofTrigger, 0.0),
			HaveKeyWithValue(`nodeobs_trigger_last_cause_timestamp_seconds{kind="LogFlood",`+ofTrigger, float64(fired.CreationTimestamp.Unix()))))
		labels := fmt.Sprintf(`{schedule=%q,schedule_namespace=%q}`, s.Name, s.Namespace)
		Eventually(ctx, prometheus.scrape).Should(And(
			HaveKeyWithValue("nodeobs_schedule_last_success_timestamp_seconds"+labels, float64(succeeded.Unix())),
			HaveKeyWithValue("nodeobs_schedule_failing"+labels, 0.0),
			HaveKeyWithValue(`nodeobs_settings_condition{condition="Ready"}`, 1.0)))

		served := prometheus.scrape(ctx)
		for _, file := range []string{"../config/monitoring/rules.yaml", "../docs/monitoring.md"} {
			text, err := os.ReadFile(file)
			Expect(err).NotTo(HaveOccurred())
			names := regexp.MustCompile(`nodeobs_\w+`).FindAllString(string(text), -1)
			Expect(names).NotTo(BeEmpty())
			for _, name := range names {
				Expect(served).To(HaveKey(MatchRegexp("^"+name+`(_count)?(\{|$)`)), file)
			}
		}

		Expect(api.Patch(ctx, s.get(ctx), mergePatch("spec: {timeZone: Europe/Nowhere}"))).To(Succeed())
		Eventually(ctx, prometheus.scrape).Should(HaveKeyWithValue("nodeobs_schedule_failing"+labels, 1.0))
		Expect(api.Delete(ctx, s.get(ctx))).To(Succeed())
		Eventually(ctx, prometheus.scrape).ShouldNot(HaveKey(ContainSubstring(labels)))
	})
})
