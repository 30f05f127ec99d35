package report

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// lowestContrast is the WCAG contrast ratio of the page's least legible text. A canvas
// resolves each colour, in whatever notation, to red, green and blue.
const lowestContrast = `{
	const canvas = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
	const luminance = (colour) => {
		canvas.fillStyle = colour;
		canvas.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => (c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4));
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const behind = (e) => (getComputedStyle(e).backgroundColor === 'rgba(0, 0, 0, 0)' ? behind(e.parentElement) : getComputedStyle(e).backgroundColor);
	return Math.min(...[...document.querySelectorAll('body *')].filter((e) => e.checkVisibility() && e.textContent).map((e) => {
		const ratio = luminance(getComputedStyle(e).color) / luminance(behind(e));
		return Math.max(ratio, 1 / ratio);
	}));
}`

func TestPagesLoadCleanlyInLightAndDark(t *testing.T) {
	b := startBrowser(t)
	report, diff, trend := hostileResults(t)
	spikyTrend, err := diagnosis.DiagnoseTrend(t.Context(), "nightly", spiky(t), diagnosis.Rules)
	must(t, err)
	for name, page := range map[string]string{
		"loaded": render(t, HTML, analyze(t, fake.Real(t, fake.Loaded))), "frozen": render(t, HTML, analyze(t, fake.Real(t, fake.Frozen))),
		"mixed": render(t, HTML, mixedFleet(t)), "spiky": render(t, HTML, spikyTrend), "probed": render(t, HTML, probed(t)),
		"hostile report": render(t, HTML, report), "hostile diff": render(t, HTML, diff), "hostile trend": render(t, HTML, trend),
	} {
		address := b.open(page)
		var backgrounds []string
		for _, scheme := range []string{"light", "dark"} {
			b.setScheme(scheme)
			b.screenshot(name + " " + scheme)
			backgrounds = append(backgrounds, evaluate[string](b, "getComputedStyle(document.body).backgroundColor"))
			if contrast := evaluate[float64](b, lowestContrast); contrast < 4.5 {
				t.Errorf("%s in %s has text with a contrast of %.1f", name, scheme, contrast)
			}
		}
		if backgrounds[0] == backgrounds[1] {
			t.Errorf("%s has the background %s in both schemes", name, backgrounds[0])
		}

		evaluate[int](b, "[...document.querySelectorAll('details')].map((d) => { d.open = true; }).length")
		if text := evaluate[string](b, "document.body.innerText"); strings.HasPrefix(name, "hostile") && !strings.Contains(text, `<img src=x onerror=alert(1)>"'\x1b[2J`) {
			t.Errorf("%s does not show the markup as text:\n%s", name, text)
		}
		if evaluate[bool](b, "document.images.length > 0 || document.scripts.length !== 2 || document.documentElement.scrollWidth > innerWidth") {
			t.Errorf("%s has elements from the run's text, or is wider than the window", name)
		}
		if !slices.Equal(b.requests, []string{address}) || len(b.complaints) > 0 {
			t.Errorf("%s asked for %q, and its console has %q", name, b.requests, b.complaints)
		}
	}
}

// mixedFleet has every column on nodes of both runtimes, with names as long as a cloud's and an OpenShift's.
func mixedFleet(t *testing.T) *diagnosis.Report {
	r := flooded(t)
	for i, node := range r.Nodes {
		if node.Name != "b" {
			node.Name = fmt.Sprintf("ip-10-120-135-21%d.ap-southeast-2.compute.internal", i)
		}
		for _, name := range []artifact.Daemon{artifact.Kubelet, []artifact.Daemon{artifact.Containerd, artifact.CRIO}[i%2]} {
			node.Daemons[name] = &analysis.Daemon{
				Profiles:  map[analysis.Kind]analysis.Measure{analysis.CPU: {Value: 0.1 * float64(i+1), Sampled: name == artifact.CRIO}, analysis.Heap: {Value: 99.9 * (1 << 20)}},
				UserCores: new(0.1), SystemCores: new(0.1), RSSBytes: new(99.9 * (1 << 20)), Goroutines: new(12345.0),
			}
		}
		node.Pods, node.Pressure = new(110.0), map[string]float64{"cpu": 1, "memory": 1, "io": 1}
		node.CPU = &analysis.WholeNode{Cores: 12, KernelCores: 3}
		node.PLEG, node.Runtime = &analysis.Latency{Count: 1, MeanSeconds: 0.0123}, &analysis.Latency{Count: 1, MeanSeconds: 0.0123}
		node.Versions = artifact.Versions{Kubelet: "v1.34.3", Runtime: []string{"containerd 1.6.20", "cri-o 1.34.1"}[i%2], Kernel: "5.14.0-427.13.1.el9_4.x86_64", Runner: "v0.2.0"}
		const workload = "kube-prometheus-stack-prometheus-node-exporter"
		node.TopPods = append(node.TopPods, analysis.PodUsage{
			Namespace: "openshift-user-workload-monitoring", Name: workload + "-x7k2p", Owner: "DaemonSet/" + workload, Cores: 0.01, MemoryBytes: 100 << 20, MemoryLimit: 512 << 20,
			Tasks: 10, IOBytesPerSecond: 1e5, ProbesPerSecond: 0.2, Restarts: 1, OOMKills: 1, Frozen: true,
		})
		node.TopProcesses[0].WaitsIn, node.TopProcesses[0].Files, node.TopProcesses[0].Zombies = "fanotify_handle_event", 100_000, 1500
		node.TopProcesses[0].Owner = "/kubepods.slice/kubepods-burstable.slice/crio-conmon-" + strings.Repeat("0123abcd", 8) + ".scope"
	}
	return r
}

func TestAMixedFleetFitsTheWindow(t *testing.T) {
	b := startBrowser(t)
	b.open(render(t, HTML, mixedFleet(t)))
	const tooWide = "[...document.querySelectorAll('.scroller')].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.closest('section').id + ': ' + e.scrollWidth)"
	if wide := evaluate[[]string](b, tooWide); len(wide) > 0 {
		t.Errorf("these scroll sideways: %q", wide)
	}
	b.click(element("#nodes button", "name"))
	got := evaluate[string](b, "[...document.querySelectorAll('#nodes tbody tr')].map((row) => row.cells[8].textContent + ' ' + row.cells[9].textContent).join(', ')")
	if want := "containerd 0.500, containerd 0.300, containerd 0.100, crio 0.200*, crio 0.400*"; got != want {
		t.Errorf("the runtimes' names and cores are %q, want %q", got, want)
	}
}

func TestFromACauseToItsEvidence(t *testing.T) {
	b := startBrowser(t)
	b.open(render(t, HTML, flooded(t)))
	const pods = "[...document.querySelectorAll('#pods tbody tr')].map((row) => row.cells[1].textContent.slice(5)).join(' ')"
	for _, step := range [][2]string{{"cores", "web-e web-d web-c web-b web-a cart"}, {"memory", "web-a web-b web-c web-d web-e cart"}, {"pod", "cart web-a web-b web-c web-d web-e"}} {
		b.click(element("#pods button", step[0]))
		if got := evaluate[string](b, pods); got != step[1] {
			t.Errorf("sorted by %s: %s, want %s", step[0], got, step[1])
		}
	}
	b.click(element("#processes button", "threads"))
	if got := evaluate[string](b, "document.querySelector('#processes tbody tr').lastChild.textContent"); got != "12" {
		t.Errorf("the most threads are %s, want 12", got)
	}

	b.click(element("#causes a", "Show the pod"))
	if got := evaluate[string](b, "document.querySelector(':target').textContent"); !strings.Contains(got, "shop/cart") {
		t.Errorf("the link leads to %q", got)
	}
	evaluate[bool](b, "document.querySelector('#outlier-0').open = false")
	b.click(element("#causes a", "Show the flame graph"))
	if got := evaluate[string](b, "document.querySelector(':target[open] summary').textContent"); !strings.Contains(got, "kubelet CPU on b") {
		t.Errorf("the link leads to %q", got)
	}
	link, err := url.Parse(evaluate[string](b, element("#causes a", "kubelet-cpu.pprof")+".href"))
	must(t, err)
	if _, err := os.Stat(link.Path); err != nil || link.Scheme != "file" {
		t.Errorf("the link %s leads to no file: %v", link, err)
	}
}

func TestZoomSearchAndSort(t *testing.T) {
	b := startBrowser(t)
	b.open(render(t, HTML, analyze(t, hostileRun(0).Write(t))))
	b.click(element("#kubelet-cpu summary b", ""))
	relist := element("#kubelet-cpu .frames div", "Relist")
	expectWidth := func(when string, want int) {
		t.Helper()
		if got := evaluate[int](b, fmt.Sprintf("Math.round(100 * %s.offsetWidth / document.querySelector('#kubelet-cpu .frames').offsetWidth)", relist)); got != want {
			t.Errorf("%s, the PLEG's frame has %d%% of the width, want %d%%", when, got, want)
		}
	}
	expectWidth("at first", 23)
	b.click(relist)
	expectWidth("zoomed", 100)
	b.click(element("#kubelet-cpu button", "Reset"))
	expectWidth("reset", 23)

	b.click(element("#kubelet-cpu input", ""))
	b.do("Input.insertText", `{"text": "(*genericpleg"}`)
	matches := evaluate[[]string](b, "[...document.querySelectorAll('#kubelet-cpu :is(output, .match)')].map((e) => e.textContent)")
	if want := []string{"Matches: 0.05 cores, 23.1% of all", "pleg.(*GenericPLEG).Relist"}; !slices.Equal(matches, want) {
		t.Errorf("the search shows %q, want %q", matches, want)
	}

	for _, want := range [][]string{{"0.550", "0.050", "0.050", "-"}, {"0.050", "0.050", "0.550", "-"}} {
		b.click(element("#nodes button", "cores"))
		if got := evaluate[[]string](b, "[...document.querySelectorAll('#nodes tbody tr')].map((row) => row.cells[2].textContent)"); !slices.Equal(got, want) {
			t.Errorf("sorted by cores: %q, want %q", got, want)
		}
	}
	if len(b.complaints) > 0 {
		t.Errorf("the console has %q", b.complaints)
	}
}
