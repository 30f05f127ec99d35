package cli_test

import (
	"archive/zip"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// The fixture has every object that the first release wrote to a bucket for two real Runs. One
// succeeded, and the other also named a node that did not exist. Buckets keep such runs across
// upgrades, so the fixture must never be rewritten.
func TestABucketOfFormat1IsStillRead(t *testing.T) {
	const prefix = "e2e-rw9qz"
	packed, err := zip.OpenReader("testdata/format1-bucket.zip")
	must(t, err)
	defer packed.Close()
	unpacked, dir := t.TempDir(), t.TempDir()
	must(t, os.CopyFS(unpacked, packed))
	stored := readTree(t, filepath.Join(unpacked, prefix)).putIn(newLaptop(t).Server, prefix)
	url := "s3://profiles/" + prefix

	listing := nodeobs(t, "list", url).exits(t, 0)
	for _, row := range []string{`whole +Succeeded +1/1 +1 `, `partial +Partial +1/2 +1 `} {
		if !regexp.MustCompile(row).MatchString(listing) {
			t.Errorf("no row matches %q in:\n%s", row, listing)
		}
	}

	nodeobs(t, "get", url, "whole", "-d", dir).exits(t, 0, "node-3: 11 files", "verified, from the bucket")
	nodeobs(t, "get", url, "partial", "-d", dir).exits(t, 2, "node-3: 6 files", "NodeNotFound")
	wantTree(t, readTree(t, dir), stored)

	var report struct{ Profiles, Missing []json.RawMessage }
	must(t, json.Unmarshal([]byte(nodeobs(t, "report", url, "whole", "-d", dir, "-o", "json").exits(t, 0)), &report))
	if len(report.Profiles) != 6 || len(report.Missing) != 0 {
		t.Errorf("the report has %d kinds of profile, and misses %s; want 6, and nothing missing", len(report.Profiles), report.Missing)
	}
}
