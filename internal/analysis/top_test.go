package analysis_test

import (
	"bytes"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

func TestTop(t *testing.T) {
	main, walk, inlined := &profile.Function{ID: 1, Name: "main"}, &profile.Function{ID: 2, Name: "walk"}, &profile.Function{ID: 3, Name: "inlined"}
	inMain := &profile.Location{ID: 1, Line: []profile.Line{{Function: main}}}
	inWalk := &profile.Location{ID: 2, Line: []profile.Line{{Function: walk}}}
	inInlined := &profile.Location{ID: 3, Line: []profile.Line{{Function: inlined}, {Function: walk}}}
	unnamed := &profile.Location{ID: 4, Address: 0xbeef}
	var data bytes.Buffer
	if err := (&profile.Profile{
		SampleType:    []*profile.ValueType{{Type: "samples", Unit: "count"}, {Type: "cpu", Unit: "nanoseconds"}},
		DurationNanos: 100,
		Function:      []*profile.Function{main, walk, inlined},
		Location:      []*profile.Location{inMain, inWalk, inInlined, unnamed},
		Sample: []*profile.Sample{
			{Location: []*profile.Location{inWalk, inWalk, inMain}, Value: []int64{2, 20}},
			{Location: []*profile.Location{inInlined, inMain}, Value: []int64{5, 50}},
			{Location: []*profile.Location{unnamed}, Value: []int64{1, 10}},
		},
	}).Write(&data); err != nil {
		t.Fatal(err)
	}
	cpu, err := analysis.ReadCPU(&data)
	if err != nil {
		t.Fatal(err)
	}
	want := []analysis.Function{{Name: "inlined", Flat: 50, Cumulative: 50}, {Name: "walk", Flat: 20, Cumulative: 70}, {Name: "0xbeef", Flat: 10, Cumulative: 10}}
	if cpu.Total != 80 || !slices.Equal(cpu.Top(10), want) || !slices.Equal(cpu.Top(1), want[:1]) {
		t.Errorf("got %+v, want a total of 80ns and the top %+v", cpu, want)
	}
}

func TestReadCPURefusesOtherFiles(t *testing.T) {
	var heap bytes.Buffer
	if err := pprof.WriteHeapProfile(&heap); err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{heap.String(), "not a profile", ""} {
		if _, err := analysis.ReadCPU(strings.NewReader(content)); err == nil {
			t.Errorf("%.20q passed for a CPU profile", content)
		}
	}
}
