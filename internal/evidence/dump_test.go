package evidence

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

var dumpTests = []struct {
	name, text string
	want       []Goroutine
}{
	{"plain", "goroutine 1 [running]:\nmain.main()\n\tmain.go:1 +0x1\n", []Goroutine{{1, "running", 0, []string{"main.main"}}}},
	{
		"methods, generics and inlining", "goroutine 9 [chan receive (nil chan), 12 minutes, locked to thread]:\na/b.(*T[...]).Get({0x1, 0x2}, 0x3?)\n\tb.go:1\na.F(...)\n\ta (1)\n",
		[]Goroutine{{9, "chan receive (nil chan)", 12, []string{"a/b.(*T[...]).Get", "a.F"}}},
	},
	{
		"a crash's header, elided frames and a creator", "goroutine 2 gp=0xc0 m=nil [select]:\r\na.F()\r\n...3 frames elided...\r\ncreated by a.(*T).Run in goroutine 1\r\n[originating from goroutine 1]:\r\na.G(...)\r\n",
		[]Goroutine{{2, "select", 0, []string{"a.F"}}},
	},
	{"labels", "goroutine 3 [select labels:{\"a\": \"b\", \"c\": \"d\"}]:\na.F()\n", []Goroutine{{3, "select", 0, []string{"a.F"}}}},
	{"cut short", "=== BEGIN\ngoroutine 1 [sleep]:\na.F()\n\ta.go:1\na.(*T).G(0x\n\ngoroutine 2 [sl", []Goroutine{{1, "sleep", 0, []string{"a.F"}}}},
	{"the aggregated form", "goroutine profile: total 4\n1 @ 0x1\n#\t0x1\tmain.main+0x1\n", nil},
	{"empty", "", nil},
}

func TestParseDump(t *testing.T) {
	for _, test := range dumpTests {
		got, err := ParseDump(test.text)
		if !reflect.DeepEqual(got, test.want) || (err != nil) != (test.want == nil) {
			t.Errorf("%s: got %+v and %v, want %+v", test.name, got, err, test.want)
		}
	}
}

func FuzzParseDump(f *testing.F) {
	for _, test := range dumpTests {
		f.Add(test.text)
	}
	f.Add("goroutine 1 [select, 2 minutes]:\nsync.(*Mutex).Lock()\nk8s.io/cri-client/pkg.(*remoteRuntimeService).Status()\n")
	f.Fuzz(func(t *testing.T, text string) {
		goroutines, err := ParseDump(text)
		if err != nil {
			return
		}
		for _, g := range goroutines {
			if g.Minutes < 0 || slices.ContainsFunc(g.Functions, func(name string) bool { return name == "" || !strings.Contains(text, name+"(") }) {
				t.Fatalf("%+v is not in the dump", g)
			}
		}
	})
}
