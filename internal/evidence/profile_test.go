package evidence

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/evidence/pproffile"
)

func TestParseProfile(t *testing.T) {
	var ownHeap, legacy, packedLegacy bytes.Buffer
	packer := gzip.NewWriter(&packedLegacy)
	if err := errors.Join(pprof.WriteHeapProfile(&ownHeap), pprof.Lookup("goroutine").WriteTo(io.MultiWriter(&legacy, packer), 1), packer.Close()); err != nil {
		t.Fatal(err)
	}
	cpu := fake.CPU(30, fake.Values{strings.Repeat("f", 20<<10): 1})
	for _, test := range []struct {
		name    string
		content []byte
		limit   int64
		refusal string
	}{
		{"a CPU profile", cpu, 32 << 10, ""},
		{"a heap profile", ownHeap.Bytes(), 1 << 20, ""},
		{"over the limit once unpacked", cpu, 16 << 10, "more than the limit of 16 KiB"},
		{"cut short", cpu[:len(cpu)/2], 1 << 20, "cut short"},
		{"the legacy text", legacy.Bytes(), 1 << 20, "not a pprof profile"},
		{"the legacy text, packed", packedLegacy.Bytes(), 1 << 20, "not a pprof profile"},
		{"no type of sample", fake.Encode(&profile.Profile{Period: 1}), 1 << 20, "no sample types"},
	} {
		p, err := pproffile.Parse(test.content, test.limit)
		if accepted := test.refusal == ""; (p != nil) != accepted || (err == nil) != accepted || !strings.Contains(fmt.Sprint(err), test.refusal) {
			t.Errorf("%s: got the error %v, want %q", test.name, err, test.refusal)
		}
	}
}

func TestEveryKindOfProfileHasATypeOfSample(t *testing.T) {
	for _, kind := range artifact.Kinds {
		if _, known := profileTypes[kind]; known != strings.HasSuffix(kind.Pattern, ".pprof") {
			t.Errorf("%s is in profileTypes: %t", kind.Pattern, known)
		}
	}
}
