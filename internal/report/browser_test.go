package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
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
	for name, page := range map[string]string{
		"loaded": render(t, HTML, analyze(t, fake.Real(t, fake.Loaded))), "frozen": render(t, HTML, analyze(t, fake.Real(t, fake.Frozen))),
		"hostile report": render(t, HTML, report), "hostile diff": render(t, HTML, diff), "hostile trend": render(t, HTML, trend),
	} {
		url := b.open(page)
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
		if !slices.Equal(b.requests, []string{url}) || len(b.complaints) > 0 {
			t.Errorf("%s asked for %q, and its console has %q", name, b.requests, b.complaints)
		}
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
		b.click(element(".sortable button", "cores"))
		if got := evaluate[[]string](b, "[...document.querySelectorAll('.sortable tbody tr')].map((row) => row.cells[2].textContent)"); !slices.Equal(got, want) {
			t.Errorf("sorted by cores: %q, want %q", got, want)
		}
	}
	if len(b.complaints) > 0 {
		t.Errorf("the console has %q", b.complaints)
	}
}
