package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestDiffOfASchedulesRunsInAFolder(t *testing.T) {
	root, _ := nightly(t)
	for flags, want := range map[string]string{
		"":                    "From nightly-3 to nightly-4\n",
		"--since 60h":         "From nightly-2 to nightly-4\n",
		"--since 7d --node b": "KUBELET HEAP: 10 MiB → 90 MiB per node",
		"--latest --node b":   "From 2 other nodes to b\n",
	} {
		if got := nodeobs(t, append([]string{"diff", root, "--schedule", "nightly"}, strings.Fields(flags)...)...).exits(t, 0); !strings.Contains(got, want) {
			t.Errorf("%q printed, without %q:\n%s", flags, want, got)
		}
	}
	nodeobs(t, "diff", root, "--schedule", "nightly", "--since", "1h").exits(t, 1, "takes two runs with profiles, and it found 1 of the Schedule nightly")
	nodeobs(t, "diff", root, "--schedule", "weekly").exits(t, 1, "no run of the Schedule weekly")
}

func TestDiffOfASchedulesRunsDownloadsOnlyTwo(t *testing.T) {
	l, dir := newLaptop(t), t.TempDir()
	for day := range 5 {
		run := runOf(fmt.Sprint("nightly-", day), time.Duration(5-day)*24*time.Hour)
		if run.Schedule = "nightly"; day < 4 {
			uploaded(run, "a").putIn(l.Server, "p")
		} else {
			recorded(run, "Failed", notStarted("a")).putIn(l.Server, "p")
		}
	}
	if got := nodeobs(t, "diff", "s3://profiles/p", "--schedule", "nightly", "-d", dir).exits(t, 0); !strings.Contains(got, "From nightly-2 to nightly-3\n") {
		t.Errorf("it printed:\n%s", got)
	}
	if folders, err := os.ReadDir(filepath.Join(dir, "ops")); err != nil || len(folders) != 2 {
		t.Errorf("it downloaded %v: %v", folders, err)
	}
}
