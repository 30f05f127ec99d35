package report

import (
	"archive/zip"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

var update = flag.Bool("update", false, "write the reports in testdata again")

// Each stored run has its whole report in testdata, so that any change to a number or to
// a word shows in review. After a change that is meant, run this test with -update.
func TestTheReportsOfStoredRuns(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("The reports are from amd64. Other processors round the last digit of a sum differently.")
	}
	inZip := func(archive, folder string) fs.FS {
		packed, err := zip.OpenReader(archive)
		must(t, err)
		t.Cleanup(func() { packed.Close() })
		files, err := fs.Sub(packed, folder)
		must(t, err)
		return files
	}
	const bucket, prefix = "../cli/testdata/format1-bucket.zip", "e2e-rw9qz/node-observability-operator/"
	for name, files := range map[string]fs.FS{
		"loaded":  inZip("../bundle/bundletest/testdata/loaded.zip", "."),
		"frozen":  inZip("../bundle/bundletest/testdata/frozen.zip", "."),
		"whole":   inZip(bucket, prefix+"20261227T121410Z_whole_3db4c402"),
		"partial": inZip(bucket, prefix+"20261227T121413Z_partial_b841fa4c"),
		"hostdir": os.DirFS("../store/hostdir/testdata/format1"),
	} {
		t.Run(name, func(t *testing.T) {
			run, err := bundle.OpenFS(files, name)
			must(t, err)
			report, err := diagnosis.Diagnose(t.Context(), run, diagnosis.Rules)
			must(t, err)
			report.Dir = filepath.ToSlash(report.Dir)
			got, golden := render(t, JSON, report), filepath.Join("testdata", name+".json")
			if *update {
				must(t, os.WriteFile(golden, []byte(got), 0o644))
			}
			want, err := os.ReadFile(golden)
			must(t, err)
			expectSameLines(t, got, string(want))
		})
	}
}

func expectSameLines(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("line %d is\n%s\nwant\n%s", i+1, gotLines[i], wantLines[i])
		}
	}
	if len(gotLines) != len(wantLines) {
		t.Fatalf("it has %d lines, want %d", len(gotLines), len(wantLines))
	}
}
