package cli_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func TestBundle(t *testing.T) {
	files := fake.KubeletCPU(fake.Values{fake.PLEG: 0.02})
	files["host/kubelet-journal.txt"] = []byte(`pod="storage/cart" has no storage at 10.0.0.1, token=hunter2`)
	files["scripts/mine/stdout"] = []byte("customers")
	dir := fake.Run{Nodes: map[string]fake.Files{"acme-1": files, "acme-2": files}}.Write(t)
	t.Chdir(t.TempDir())
	bundle := func(flags ...string) *invocation {
		return start(t.Context(), append([]string{"bundle", dir}, flags...)...)
	}

	const want = `Wrote case.tar.gz: 6 files of 1 node. Its report.html says Healthy.
Wrote case.key.tsv, the key to the stand-ins. Keep it, and do not send it.

Replaced: 1 node, 2 namespaces, 1 pod, 1 run, 1 IP address, 1 ID.
Removed:  1 possible secret.
Left out: script's output (1). They may hold anything, and --include-unvouched adds them.

Read before you send it:
  Free text, where a name or a secret of an unknown form can stay: journal (1)
  Names that are also ordinary words, and stay as such in messages and paths: storage
  What the reader sees first: report.html
`
	if got := bundle("--node", "acme-2").exits(t, 0); got != want {
		t.Errorf("It printed:\n%s\nwant:\n%s", got, want)
	}
	bundle().exits(t, 1, "case.key.tsv exists", "--force")
	bundle("-o", "case.zip").exits(t, 1, "end it in .tar.gz")
	for flags, says := range map[string]string{
		"--force":                         "The key of the earlier archive is now case.key.tsv.1.",
		"-o all.tgz --include-unvouched":  "may hold anything: script's output (2)",
		"-o new/plain.tar.gz --no-redact": "It is not redacted",
	} {
		if got := bundle(strings.Fields(flags)...).exits(t, 0); !strings.Contains(got, says) {
			t.Errorf("With %s it printed:\n%s", flags, got)
		}
	}

	if err := os.Remove(filepath.Join(dir, "nodes/acme-1/kubelet-cpu.pprof")); err != nil {
		t.Fatal(err)
	}
	bundle("-o", "part.tar.gz").exits(t, 2, "nodes/acme-1/kubelet-cpu.pprof", "the run is not whole")
}

func TestBundleReadsAnArchiveOfARunAsItsFolder(t *testing.T) {
	files := fake.KubeletCPU(fake.Values{fake.PLEG: 0.02})
	files["host/kubelet-journal.txt"] = []byte("no answer from acme-1")
	files["scripts/mine/stdout"] = []byte("customers")
	dir := fake.Run{Nodes: map[string]fake.Files{"acme-1": files, "acme-2": files}}.Write(t)
	original := fake.Gzip(fake.ReadTree(t, dir, "acme/run").Tar())
	among(t, fake.Files{"case.tar.gz": original})

	for _, flags := range []string{"--node acme-2", "--no-redact"} {
		summaryOf := func(from string) string {
			defer os.RemoveAll("out")
			return start(t.Context(), append([]string{"bundle", from, "-o", "out/case.tgz"}, strings.Fields(flags)...)...).exits(t, 0)
		}
		if got, want := summaryOf("case.tar.gz"), summaryOf(dir); got != want {
			t.Errorf("With %s, of the archive it printed:\n%s\nand of the folder:\n%s", flags, got, want)
		}
	}
	start(t.Context(), "bundle", "case.tar.gz", "-o", "clean.tgz").exits(t, 0)
	if got := start(t.Context(), "report", "clean.tgz", "-o", "json").exits(t, 0); strings.Contains(got, "acme") || !strings.Contains(got, `"node-b"`) {
		t.Errorf("The bundle's report is:\n%s", got)
	}

	start(t.Context(), "bundle", "case.tar.gz", "--force").exits(t, 1, "case.tar.gz holds the run itself")
	if now, err := os.ReadFile("case.tar.gz"); err != nil || !bytes.Equal(now, original) {
		t.Errorf("The original was changed: %v", err)
	}
}

func TestBundlePacksALargeFileFromAFolderAndNamesItInAnArchive(t *testing.T) {
	const large = "scripts/mine/stdout"
	files := fake.KubeletCPU(fake.Values{fake.PLEG: 0.02})
	files[large] = make([]byte, bundle.MaxFileSize+1)
	dir := fake.Run{Nodes: map[string]fake.Files{"acme-1": files}}.Write(t)
	among(t, fake.Files{"run.tar": fake.ReadTree(t, dir, "acme/run").Tar()})

	start(t.Context(), "bundle", dir, "--no-redact", "-o", "whole.tgz").exits(t, 0)
	start(t.Context(), "bundle", "run.tar", "--no-redact", "-o", "part.tgz").exits(t, 2, "nodes/acme-1/"+large, "64 MiB")
}
