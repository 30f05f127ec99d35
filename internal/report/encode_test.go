package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

func expectAsTheLibrariesEncode[T any](t *testing.T, value T) {
	t.Helper()
	var want, asJSON, asYAML bytes.Buffer
	standard := json.NewEncoder(&want)
	standard.SetIndent("", "    ")
	standard.SetEscapeHTML(false)
	must(t, standard.Encode(value))
	must(t, JSON(&asJSON, value))
	expectSameLines(t, asJSON.String(), want.String())

	whole, err := yaml.JSONToYAML(want.Bytes())
	must(t, err)
	must(t, YAML(&asYAML, value))
	expectSameLines(t, asYAML.String(), string(whole))
}

func TestEncodingInPiecesGivesTheSameText(t *testing.T) {
	expectAsTheLibrariesEncode(t, analyze(t, fake.Real(t, fake.Flooded)))
	run := v1alpha2.NodeObservabilityRun{
		TypeMeta: metav1.TypeMeta{Kind: "NodeObservabilityRun"},
		ObjectMeta: metav1.ObjectMeta{
			Name: "a", CreationTimestamp: metav1.NewTime(fake.Noon), Labels: map[string]string{"b": "<2>", "a": "1"},
			ManagedFields: []metav1.ManagedFieldsEntry{{FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:spec":{".":{}}}`)}}},
		},
		Spec: v1alpha2.RunSpec{Duration: metav1.Duration{Duration: time.Minute}},
	}
	expectAsTheLibrariesEncode(t, &run)
	expectAsTheLibrariesEncode(t, v1alpha2.NodeObservabilityRunList{Items: []v1alpha2.NodeObservabilityRun{run, {}}})
	expectAsTheLibrariesEncode(t, map[string][]string{"absent": nil, "empty": {}, "no": {"yes", "kept\n\n", strings.Repeat("folded ", 30)}})
	expectAsTheLibrariesEncode(t, struct{}{})
	expectAsTheLibrariesEncode(t, map[string][]string{"batches": slices.Repeat([]string{"a", "b", "kept\n\n"}, yamlBatch+1)})
}

func TestWhatCannotBeEncodedOrWrittenIsAnError(t *testing.T) {
	_, closed := io.Pipe()
	closed.Close()
	type numbers = map[string][]float64
	for format, encode := range map[string]func(io.Writer, numbers) error{"JSON": JSON[numbers], "YAML": YAML[numbers]} {
		if err := encode(io.Discard, numbers{"a": {math.NaN()}}); !strings.Contains(fmt.Sprint(err), "NaN") {
			t.Errorf("%s of NaN gives the error %v", format, err)
		}
		for _, count := range []int{1, 10_000} {
			if err := encode(closed, numbers{"a": make([]float64, count)}); !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("%s of %d numbers, into a closed pipe, gives the error %v", format, count, err)
			}
		}
	}
}

func TestALongTextReadsBackWithNothingHidden(t *testing.T) {
	// Runes of every length fall on the edges of the buffers.
	long := strings.Repeat("aé\u202e😀\U000e0041\u009b", 5000)
	want := map[string][]string{"mixed": append(slices.Repeat([]string{"plain"}, yamlBatch), long, "two\n\u2066lines\n", "plain"), "na\u202eme": {hostile}}
	for format, encode := range map[string]func(io.Writer, map[string][]string) error{"JSON": JSON[map[string][]string], "YAML": YAML[map[string][]string]} {
		var out bytes.Buffer
		var got map[string][]string
		must(t, encode(&out, want))
		if format == "JSON" {
			must(t, json.Unmarshal(out.Bytes(), &got))
		} else {
			must(t, yaml.Unmarshal(out.Bytes(), &got))
		}
		if bytes.ContainsFunc(out.Bytes(), hidden) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s has a hidden character, or does not read back: %.300q", format, &out)
		}
	}
}

// countingWriter keeps only the length of what it is given.
type countingWriter struct{ bytes uint64 }

func (w *countingWriter) Write(text []byte) (int, error) {
	w.bytes += uint64(len(text))
	return len(text), nil
}

func TestJSONIsNotHeldInMemory(t *testing.T) {
	report := &diagnosis.Report{NotChecked: slices.Repeat([]diagnosis.Unchecked{{Rule: "Rule", Node: "node", Why: "it lacks the census of pods"}}, 50_000)}
	var out countingWriter
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, JSON(&out, report))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > out.bytes/2 {
		t.Errorf("writing %d bytes allocated %d", out.bytes, allocated)
	}
}
