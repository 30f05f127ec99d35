package e2e_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

// What a flat footprint may still grow by. A leak of one goroutine a Run passes the
// first in any form of the soak.
const (
	goroutineSlack = 4
	heapSlack      = 1 << 20
)

// footprint is what a manager holds while it has no Run.
type footprint struct{ goroutines, liveHeap, resident int }

func (f footprint) String() string {
	return fmt.Sprintf("%d goroutines, %d KiB of live heap, %d KiB resident", f.goroutines, f.liveHeap>>10, f.resident>>10)
}

func (f footprint) exceeds(before footprint) bool {
	return f.goroutines > before.goroutines+goroutineSlack || f.liveHeap > before.liveHeap+heapSlack
}

// expectFlat checks that some work leaves the manager as it found it.
func (s *soak) expectFlat(ctx context.Context, manager *metricsOf, work func()) {
	GinkgoHelper()
	before := manager.footprint(ctx)
	work()
	var now footprint
	// Connections and timers take a moment to go.
	Eventually(ctx, func() bool {
		now = manager.footprint(ctx)
		return now.exceeds(before)
	}).WithTimeout(time.Minute).Should(BeFalse(), func() string { return fmt.Sprintf("The manager has grown from %s to %s.", before, now) })
	s.note("The leader had %s, and has %s.", before, now)
}

// metricsOf reads one manager's metrics.
type metricsOf struct {
	url, token string
	client     *http.Client
}

func openMetrics(ctx context.Context, pod string) *metricsOf {
	GinkgoHelper()
	reader := pod + "-reader"
	DeferCleanup(kubectlLater("delete", "serviceaccount,clusterrolebinding", reader, "--ignore-not-found"))
	kubectl(ctx, "create", "serviceaccount", reader)
	kubectl(ctx, "create", "clusterrolebinding", reader, "--clusterrole=node-observability-metrics-reader", "--serviceaccount="+namespace+":"+reader)

	// The API server's proxy would drop the token.
	forward, said := kubectlCommand(ctx, "port-forward", "--address=127.0.0.1", pod, ":metrics"), gbytes.NewBuffer()
	forward.Stdout, forward.Stderr = said, GinkgoWriter
	Expect(forward.Start()).To(Succeed())
	DeferCleanup(func() { _ = forward.Wait() }) // The end of ctx has killed it.
	address := regexp.MustCompile(`127\.0\.0\.1:\d+ `)
	Eventually(ctx, said.Contents).Should(MatchRegexp(address.String()))
	m := &metricsOf{
		url:   "https://" + strings.TrimSpace(string(address.Find(said.Contents()))) + "/metrics",
		token: strings.TrimSpace(kubectl(ctx, "create", "token", reader, "--duration=24h")),
		client: &http.Client{Transport: &http.Transport{
			TLSClientConfig:    &tls.Config{InsecureSkipVerify: true}, // The manager signs its own certificate.
			DisableCompression: true,                                  // Each compressor in its pool would add most of a MiB.
		}},
	}
	Eventually(ctx, m.scrape).Should(Not(BeEmpty()))
	return m
}

func (m *metricsOf) scrape(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.url, http.NoBody)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+m.token)
	response, err := m.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, text)
	}
	return string(text), err
}

// footprint scrapes until the garbage of that has caused several collections, as only a
// collection measures the live heap. It keeps the least of each figure, as a scrape adds to all.
func (m *metricsOf) footprint(ctx context.Context) footprint {
	GinkgoHelper()
	var text string
	value := func(name string) int {
		match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(text)
		Expect(match).NotTo(BeNil(), "The manager has no metric %s.", name)
		number, err := strconv.ParseFloat(match[1], 64)
		Expect(err).NotTo(HaveOccurred())
		return int(number)
	}
	var least footprint
	for first, cycles := -1, 0; first < 0 || cycles < first+6; {
		Eventually(ctx, func() (err error) {
			text, err = m.scrape(ctx)
			return err
		}).Should(Succeed())
		now := footprint{value("go_goroutines"), value("go_gc_heap_live_bytes"), value("process_resident_memory_bytes")}
		if cycles = value("go_gc_cycles_total_gc_cycles_total"); first < 0 {
			first, least = cycles, now
		}
		least = footprint{min(least.goroutines, now.goroutines), min(least.liveHeap, now.liveHeap), min(least.resident, now.resident)}
	}
	return least
}
