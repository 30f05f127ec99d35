package analysis

import (
	"reflect"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var dumpTests = []struct {
	name, text string
	want       []goroutine
}{
	{"plain", "goroutine 1 [running]:\nmain.main()\n\tmain.go:1 +0x1\n", []goroutine{{1, "running", 0, []string{"main.main"}}}},
	{
		"methods, generics and inlining", "goroutine 9 [chan receive (nil chan), 12 minutes, locked to thread]:\na/b.(*T[...]).Get({0x1, 0x2}, 0x3?)\n\tb.go:1\na.F(...)\n\ta (1)\n",
		[]goroutine{{9, "chan receive (nil chan)", 12, []string{"a/b.(*T[...]).Get", "a.F"}}},
	},
	{
		"a crash's header, elided frames and a creator", "goroutine 2 gp=0xc0 m=nil [select]:\r\na.F()\r\n...3 frames elided...\r\ncreated by a.(*T).Run in goroutine 1\r\n[originating from goroutine 1]:\r\na.G(...)\r\n",
		[]goroutine{{2, "select", 0, []string{"a.F"}}},
	},
	{"labels", "goroutine 3 [select labels:{\"a\": \"b\", \"c\": \"d\"}]:\na.F()\n", []goroutine{{3, "select", 0, []string{"a.F"}}}},
	{"cut short", "=== BEGIN\ngoroutine 1 [sleep]:\na.F()\n\ta.go:1\na.(*T).G(0x\n\ngoroutine 2 [sl", []goroutine{{1, "sleep", 0, []string{"a.F"}}}},
	{"the aggregated form", "goroutine profile: total 4\n1 @ 0x1\n#\t0x1\tmain.main+0x1\n", nil},
	{"empty", "", nil},
}

func TestParseDump(t *testing.T) {
	for _, test := range dumpTests {
		got, err := parseDump(test.text)
		if !reflect.DeepEqual(got, test.want) || (err != nil) != (test.want == nil) {
			t.Errorf("%s: got %+v and %v, want %+v", test.name, got, err, test.want)
		}
	}
}

func ownDump(t testing.TB) string {
	var dump strings.Builder
	must(t, pprof.Lookup("goroutine").WriteTo(&dump, 2))
	return dump.String()
}

func waitForLock(lock *sync.Mutex) {
	lock.Lock()
	defer lock.Unlock()
}

func TestARealLockIsFoundInRealDumps(t *testing.T) {
	var lock sync.Mutex
	var waiting sync.WaitGroup
	defer waiting.Wait()
	lock.Lock()
	defer lock.Unlock()
	for range 40 {
		waiting.Go(func() { waitForLock(&lock) })
	}
	for strings.Count(ownDump(t), "[sync.Mutex.Lock]") < 40 {
		runtime.Gosched()
	}
	var all [][]goroutine
	for range dumpsPerDaemon {
		goroutines, err := parseDump(ownDump(t))
		must(t, err)
		all = append(all, goroutines)
	}
	findings := stuckOnLocks("here", artifact.Kubelet, dumps{count: len(all), window: minWindow, groups: groupDumps(artifact.Kubelet, all)})
	expectFindings(t, findings, "StuckOnLock here other")
	expectText(t, findings[0].Message, "40 goroutines of kubelet on here waited for a lock in analysis.waitForLock in all 3 dumps")
}

func FuzzParseDump(f *testing.F) {
	for _, test := range dumpTests {
		f.Add(test.text)
	}
	f.Add("goroutine 1 [select, 2 minutes]:\nsync.(*Mutex).Lock()\nk8s.io/cri-client/pkg.(*remoteRuntimeService).Status()\n")
	f.Fuzz(func(t *testing.T, text string) {
		goroutines, err := parseDump(text)
		if err != nil {
			return
		}
		for _, g := range goroutines {
			if g.minutes < 0 || slices.ContainsFunc(g.functions, func(name string) bool { return name == "" || !strings.Contains(text, name+"(") }) {
				t.Fatalf("%+v is not in the dump", g)
			}
		}
		d := dumps{count: 2, groups: groupDumps(artifact.Kubelet, [][]goroutine{goroutines, goroutines})}
		if total := d.groups.largest("", artifact.Kubelet).Total; total != len(goroutines) {
			t.Fatalf("the groups hold %d of %d goroutines", total, len(goroutines))
		}
		for _, finding := range append(stuckOnLocks("n", artifact.Kubelet, d), stuckOnRuntime("n", d)...) {
			if finding.Value < 1 || int(finding.Value) > len(goroutines) {
				t.Fatalf("%+v, of %d goroutines", finding, len(goroutines))
			}
		}
	})
}
