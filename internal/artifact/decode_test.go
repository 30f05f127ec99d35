package artifact_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

func TestListsAreBounded(t *testing.T) {
	record := func(r io.Reader) error { _, err := artifact.ReadRecord(r); return err }
	manifest := func(r io.Reader) error { _, err := artifact.ReadManifest(r); return err }
	for _, test := range []struct {
		name string
		read func(io.Reader) error
		// members has a list of count items in place of its %s.
		members, item string
		count         int
		want          string
	}{
		{"60 MB of nodes", record, `"nodes":%s`, `{}`, 20_000_000, "1000000 entries"},
		{"nodes", record, `"nodes":%s`, `{}`, 100_001, "100000 nodes"},
		{"a node's errors", record, `"nodes":[{"errors":%s}]`, `{}`, 257, "256 problems"},
		{"a spec's names", record, `"spec":{"nodes":{"names":%s}}`, `""`, 1_000_000, "1000000 entries"},
		{"files", manifest, `"files":%s`, `{"path":"a"}`, 200_000, "250000 entries"},
		{"warnings", manifest, `"warnings":%s`, `{}`, 257, "256 problems"},
		{"scripts", manifest, `"request":{"scripts":%s}`, `""`, 257, "256 things asked for"},
	} {
		t.Run(test.name, func(t *testing.T) {
			list := "[" + strings.Repeat(test.item+",", test.count-1) + test.item + "]"
			content := strings.NewReader(`{"formatVersion":1,` + fmt.Sprintf(test.members, list) + "}")
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := test.read(content)
			runtime.ReadMemStats(&after)

			g := NewWithT(t)
			g.Expect(err).To(MatchError(ContainSubstring("over the limit of " + test.want)))
			g.Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 256<<20))
		})
	}
}

func TestALargeFleetThatFailedIsWithinTheLimits(t *testing.T) {
	// Commas and quotes in a message are no entries.
	problems := slices.Repeat([]artifact.Problem{{Reason: "TargetTimeout", Message: strings.Repeat(`\",{[`, 40)}}, 8)
	record := artifact.Record{FormatVersion: 1, Nodes: slices.Repeat([]artifact.NodeRecord{{Name: "a", Errors: problems, Warnings: problems}}, 5000)}
	var encoded bytes.Buffer
	g := NewWithT(t)
	g.Expect(record.Encode(&encoded)).To(Succeed())
	g.Expect(artifact.ReadRecord(&encoded)).To(HaveField("Nodes", HaveLen(5000)))
}

func FuzzReadRecord(f *testing.F) {
	f.Add([]byte(`{"formatVersion":1,"run":{"name":"a","created":"2026-03-02T12:00:00Z"},"spec":{"duration":"1s"},"nodes":[{"name":"a","errors":[{"reason":"\"]"}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		record, err := artifact.ReadRecord(bytes.NewReader(data))
		var encoded bytes.Buffer
		// Go reads some offsets of time zones that it refuses to write.
		if err != nil || record.Encode(&encoded) != nil {
			return
		}
		if again, err := artifact.ReadRecord(&encoded); err != nil || len(again.Nodes) != len(record.Nodes) {
			t.Errorf("a record does not read back as it was written: %v", err)
		}
	})
}

func FuzzReadManifest(f *testing.F) {
	f.Add([]byte(`{"formatVersion":1,"relay":{"cause":{}},"files":[{"path":"host/a..b","size":1,"taken":{"from":"2026-03-02T12:00:00Z"}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := artifact.ReadManifest(bytes.NewReader(data))
		if err != nil {
			return
		}
		for _, file := range m.Files {
			if !filepath.IsLocal(file.Path) {
				t.Errorf("the path %q leaves its folder", file.Path)
			}
		}
	})
}

func FuzzReadFacts(f *testing.F) {
	f.Add([]byte(`{"time":"2026-03-02T12:00:00Z","daemons":{"kubelet":{"pid":1,"userSeconds":1.5}},"pressure":{"io":{"some":{"avg10":1}}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if facts, err := artifact.ReadFacts(bytes.NewReader(data)); err == nil && (facts.Time.IsZero() || !json.Valid(data)) {
			t.Errorf("%q passes for host facts", data)
		}
	})
}

func FuzzParseFolder(f *testing.F) {
	f.Add("ops/20261225T030000Z_night_ly_810f72c7")
	f.Fuzz(func(t *testing.T, folder string) {
		if run, ok := artifact.ParseFolder(folder); ok && (run.Folder() != folder || !filepath.IsLocal(folder)) {
			t.Errorf("%q passes for the folder of %+v", folder, run)
		}
	})
}
