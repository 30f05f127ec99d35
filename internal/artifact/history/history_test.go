package history

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var began = time.Date(2026, 12, 25, 3, 0, 0, 0, time.UTC)

// This text is format 1, which users have stored.
const stored = `{"formatVersion":1,"began":"2026-12-25T03:00:00Z","times":[-11,-6,-1.5],"clockJumps":[{"at":-6,"seconds":60}],` +
	`"node":{"cpus":4,"totalMemoryBytes":1024,"cores":[0.123,null]},"daemons":[{"name":"kubelet","starts":[-7],"rssBytes":[0,104857600]}],` +
	`"pods":[{"uid":"1","namespace":"shop","name":"cart","appeared":-6,"logBytesPerSecond":[0,1235]}]}` + "\n"

func TestAFileIsWrittenAndReadAsStored(t *testing.T) {
	file := &File{
		Began: began, Times: []float64{-11, -6, -1.5}, ClockJumps: []ClockJump{{At: -6, Seconds: 60}},
		Node:    Node{CPUs: 4, TotalMemoryBytes: 1024, Cores: Series{0.1234, math.NaN()}},
		Daemons: []Daemon{{Name: "kubelet", Starts: []float64{-7}, RSSBytes: Series{0, 100 << 20}}},
		Pods:    []Pod{{UID: "1", Namespace: "shop", Name: "cart", Appeared: new(-6.0), LogBytesPerSecond: Series{0, 1234.6}}},
	}
	var text bytes.Buffer
	if err := Write(&text, file); err != nil || text.String() != stored {
		t.Fatalf("wrote %s and %v, want %s", &text, err, stored)
	}
	read, err := Read([]byte(strings.ReplaceAll(stored, ",", " ,\n ")))
	if diff := cmp.Diff(file, read, cmpopts.EquateNaNs(), cmpopts.EquateApprox(0.005, 0)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestABadFileIsRefusedWithItsFault(t *testing.T) {
	changed := func(old, with string) string { return strings.Replace(stored, old, with, 1) }
	for _, test := range []struct{ text, want string }{
		{stored[:100], "cut short"},
		{`{}`, "no formatVersion"},
		{`{"times": "of another type", "formatVersion": 2}`, "history format 2 and this build reads up to 1: upgrade"},
		{changed("[-11,-6,-1.5]", "[-11]"), "fewer than two times"},
		{changed("[-11,-6,-1.5]", "[-11,-11,-1.5]"), "not in order"},
		{changed("[-11,", "[-1e300,"), "over a year"},
		{changed(`"appeared":-6`, `"appeared":1e30`), "over a year"},
		{changed("[0.123,null]", "[0.123]"), "2 steps, and a series of 1 values"},
		{changed("[0.123,null]", "[-1,0]"), `"-1", which is not a number from 0`},
		{changed("[0.123,null]", `[[1,2]]`), "not a number"},
		{changed("[0.123,null]", `"1,2"`), "not a list"},
		{changed(`"pods":[`, `"pods":[`+strings.Repeat("{},", maxPods)), "limit of 64 pods"},
		{stored + strings.Repeat(" ", MaxFileSize), "limit of 4 MiB"},
	} {
		if _, err := Read([]byte(test.text)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.200s gives %v, want %q", test.text, err, test.want)
		}
	}
}

func TestATimeOfTheNodesClockIsPlacedAcrossItsJumps(t *testing.T) {
	const never, end = math.MaxInt32, 30
	for name, test := range map[string]struct {
		jumps []ClockJump
		// places maps what the clock showed, in seconds from began, to the file's time.
		places map[int]float64
	}{
		"no jump":                   {nil, map[int]float64{-100: -100, 25: 25, -301: never, 31: never}},
		"an hour forward":           {[]ClockJump{{-100, 3600}}, map[int]float64{-50: -50, -3850: -250, -250: never, -3650: never}},
		"an hour back":              {[]ClockJump{{-100, -3600}}, map[int]float64{-50: -50, 3350: -250, -250: never}},
		"forward in the collection": {[]ClockJump{{10, 3600}}, map[int]float64{-50: -50, 3620: 20, 20: never}},
		"forward and back again":    {[]ClockJump{{-200, 3600}, {-100, -3600}}, map[int]float64{-50: -50, 3390: -210, -280: -280}},
	} {
		file := &File{Began: began, Times: []float64{-300, -200, -100, 0, 10}, ClockJumps: test.jumps}
		for shown, want := range test.places {
			got, ok := file.SecondsAt(began.Add(time.Duration(shown)*time.Second), end)
			if ok != (want != never) || ok && got != want {
				t.Errorf("%s: %d is at %g, %t; want %g", name, shown, got, ok, want)
			}
		}
	}
}
