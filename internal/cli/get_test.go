package cli_test

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

func runOf(name string, ago time.Duration) artifact.Run {
	return artifact.Run{Namespace: "ops", Name: name, UID: "0123456789abcdef", Created: time.Now().UTC().Add(-ago).Truncate(time.Second)}
}

// laptop is a user who has a bucket's keys, and no cluster.
type laptop struct{ *buckettest.Server }

func newLaptop(t *testing.T, options ...buckettest.Option) laptop {
	server := buckettest.Start(t, options...)
	t.Setenv("AWS_ACCESS_KEY_ID", server.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", server.SecretKey)
	// No case may fall back to Amazon.
	t.Setenv("AWS_ENDPOINT_URL", server.Endpoint)
	return laptop{server}
}

func nodeobs(t *testing.T, args ...string) *invocation { return start(t.Context(), args...) }

func TestGetWithNoCluster(t *testing.T) {
	l := newLaptop(t)
	run := runOf("slow", time.Hour)
	files := uploaded(run, "a", "b").putIn(l.Server, "eu/prod")
	url := "s3://profiles/eu/prod/" + run.Folder()

	for name, args := range map[string][]string{
		"its URL":            {url},
		"a file's URL":       {url + "/nodes/a/manifest.json"},
		"stray slashes":      {" S3://profiles//eu/prod/" + run.Folder() + "/ ", "--endpoint", l.Endpoint + "/"},
		"prefix and name":    {"s3://profiles/eu/prod", "slow"},
		"prefix and folder":  {path.Base(run.Folder()), "s3://profiles/eu/prod/"},
		"namespace's URL":    {"s3://profiles/eu/prod/ops", "nobr/slow"},
		"the prefix's only":  {"s3://profiles/eu/prod"},
		"path-style, region": {url, "--addressing", "PATH", "--region", "us-east-1"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			out := nodeobs(t, append([]string{"get", "-d", dir}, args...)...).exits(t, 0, "a: 4 files", "verified, from the bucket")
			if want := filepath.Join(dir, run.Folder()) + "\n"; out != want {
				t.Errorf("printed %q, want %q", out, want)
			}
			wantTree(t, readTree(t, dir), files)
		})
	}

	t.Run("skips what is right, and mends what is not", func(t *testing.T) {
		dir := t.TempDir()
		merged(files, tree{run.Folder() + "/nodes/a/kubelet-heap.pprof": "heap of z"}).writeTo(t, dir)
		nodeobs(t, "get", url, "-d", dir).exits(t, 0, "(3 already here)", "(4 already here)")
		wantTree(t, readTree(t, dir), files)
	})
	t.Run("one node", func(t *testing.T) {
		dir := t.TempDir()
		nodeobs(t, "get", url, "-d", dir, "--node", "node/B").exits(t, 0)
		wantTree(t, readTree(t, dir), files.without("nodes/a/"))
		nodeobs(t, "get", url, "-d", dir, "--node", "b,c").exits(t, 2, "no files for this node")
		nodeobs(t, "get", url, "-d", dir, "--node", "c").exits(t, 1, "Its nodes include: a, b")
	})
	t.Run("an archive and nothing else", func(t *testing.T) {
		dir := t.TempDir()
		archive := filepath.Join(dir, "slow.tar.gz")
		nodeobs(t, "get", url, "--archive", archive).exits(t, 0)
		wantTree(t, readArchive(t, archive), files)
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Errorf("it left %v", entries)
		}
	})
	t.Run("JSON", func(t *testing.T) {
		var result struct {
			Runs []struct {
				Outcome string
				Nodes   []struct{ Files []artifact.File }
			}
		}
		must(t, json.Unmarshal([]byte(nodeobs(t, "get", url, "-d", t.TempDir(), "-o", "json").exits(t, 0)), &result))
		if got := result.Runs[0]; got.Outcome != "Succeeded" || got.Nodes[1].Files[2] != listed("kubelet-heap.pprof", "heap of b") {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("an AWS profile", func(t *testing.T) {
		home := t.TempDir()
		tree{"keys": "[work]\r\naws_access_key_id = " + l.AccessKey + "\r\naws_secret_access_key = " + l.SecretKey + "\r\n"}.writeTo(t, home)
		t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(home, "keys"))
		t.Setenv("AWS_ACCESS_KEY_ID", "")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "")
		nodeobs(t, "get", url, "-d", t.TempDir()).exits(t, 1, "neither AWS_ACCESS_KEY_ID nor an AWS profile is set")
		t.Setenv("AWS_PROFILE", "home")
		nodeobs(t, "get", url, "-d", t.TempDir()).exits(t, 1, `the AWS profile "home" cannot be used`)
		t.Setenv("AWS_PROFILE", "work")
		nodeobs(t, "get", url, "-d", t.TempDir()).exits(t, 0)
	})
	t.Run("refusals", func(t *testing.T) {
		get := func(args ...string) *invocation {
			return nodeobs(t, append([]string{"get", "-d", t.TempDir()}, args...)...)
		}
		get("s3://missing/x").exits(t, 1, "NoSuchBucket")
		get("s3://profiles/eu/prod", "fast").exits(t, 1, "no run named fast is in the bucket")
		get(url, "--endpoint", l.Address).exits(t, 1, "start the endpoint with http://")
		get(url, "--endpoint", l.Endpoint+"/profiles").exits(t, 1, "only a scheme, host and port")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
		get(url).exits(t, 1, "with the variable AWS_ACCESS_KEY_ID", "SignatureDoesNotMatch")
	})
	t.Run("a store that is down", func(t *testing.T) {
		l.Stop()
		nodeobs(t, "get", url, "-d", t.TempDir()).exits(t, 1, "connection refused", "that the store is up")
	})
}

func TestGetOverTLS(t *testing.T) {
	l := newLaptop(t, buckettest.TLS)
	files := uploaded(runOf("slow", 0), "a").putIn(l.Server, "p")
	home, dir := t.TempDir(), t.TempDir()
	tree{"ca.crt": string(l.CA)}.writeTo(t, home)
	nodeobs(t, "get", "s3://profiles/p", "-d", dir).exits(t, 1, "unknown authority", "give the store's CA")
	nodeobs(t, "get", "s3://profiles/p", "-d", dir, "--endpoint", l.Address, "--ca-file", filepath.Join(home, "ca.crt")).exits(t, 0)
	wantTree(t, readTree(t, dir), files)
}

func TestSeveralRuns(t *testing.T) {
	l := newLaptop(t)
	older, newer, lastWeek, lastNight := runOf("slow", 2*time.Hour), runOf("slow", time.Hour), runOf("n-1", 8*24*time.Hour), runOf("n-2", 9*time.Hour)
	abandoned := runOf("n-3", 5*time.Hour)
	lastWeek.Schedule, lastNight.Schedule, abandoned.Schedule = "nightly", "nightly", "nightly"
	for _, run := range []artifact.Run{older, newer, lastWeek, lastNight} {
		uploaded(run, "a").putIn(l.Server, "p")
	}
	collected(abandoned, "a").putIn(l.Server, "p")
	uploaded(runOf("other-prefix", 0), "a").putIn(l.Server, "p-1")

	dir := t.TempDir()
	nodeobs(t, "get", "s3://profiles/p", "slow", "-d", dir).exits(t, 1, "2 runs match", "--latest", older.Folder(), newer.Folder())
	nodeobs(t, "get", "s3://profiles/p", "slow", "-d", dir, "--latest").exits(t, 0)
	wantTree(t, readTree(t, dir), uploaded(newer, "a"))

	dir = t.TempDir()
	nodeobs(t, "get", "s3://profiles/p", "--schedule", "nightly", "--since", "7d", "-d", dir).exits(t, 0, "no run.json")
	got := readTree(t, dir)
	wantTree(t, got.without(abandoned.Folder()+"/run.json"), merged(uploaded(lastNight, "a"), collected(abandoned, "a")))
	if record, err := artifact.ReadRecord(strings.NewReader(got[abandoned.Folder()+"/run.json"])); err != nil || record.Run != abandoned || len(record.Nodes) != 1 {
		t.Errorf("the run.json made from manifests is %+v, %v", record, err)
	}

	out := nodeobs(t, "list", "s3://profiles/p", "--since", "24h").exits(t, 0)
	want := `^NAMESPACE +NAME +STATUS +NODES +UPLOADED +SCHEDULE +AGE +FOLDER
ops +n-2 +Succeeded +1/1 +1 +nightly +9h +\S+_n-2_01234567
ops +n-3 +Unknown +- +- +nightly +5h.*
(ops +slow +Succeeded .*\n){2}$`
	if !regexp.MustCompile(want).MatchString(out) {
		t.Errorf("listed:\n%s", out)
	}
}

func TestRunsOfATrigger(t *testing.T) {
	l := newLaptop(t)
	whole, cutOff := runOf("sick-1", 2*time.Hour), runOf("sick-2", time.Hour)
	whole.Trigger = artifact.Trigger{Name: "sick", Source: "NodeCondition", Reason: "Ready is False", Node: "a"}
	cutOff.Trigger = artifact.Trigger{Name: "sick", Source: "Alert", Reason: "The alert Slow is firing", Node: "b"}
	merged(uploaded(whole, "a"), collected(cutOff, "b"), uploaded(runOf("by-hand", 0), "a")).putIn(l.Server, "p")

	out := nodeobs(t, "list", "s3://profiles/p", "--trigger", "sick").exits(t, 0)
	want := `^NAMESPACE .* TRIGGER
ops +sick-1 .* sick, for a: Ready is False
ops +sick-2 .* sick, for b: The alert Slow is firing
$`
	if !regexp.MustCompile(want).MatchString(out) {
		t.Errorf("listed:\n%s", out)
	}
	nodeobs(t, "list", "s3://profiles/p", "--trigger", "other").exits(t, 0, "no run of the Trigger other")

	dir := t.TempDir()
	nodeobs(t, "get", "s3://profiles/p", "--trigger", "sick", "-d", dir).exits(t, 0)
	wantTree(t, readTree(t, dir).without(cutOff.Folder()+"/run.json"), merged(uploaded(whole, "a"), collected(cutOff, "b")))
}

func TestDamagedBucket(t *testing.T) {
	l := newLaptop(t)
	run := runOf("slow", 0)
	heap, manifest := run.Folder()+"/nodes/a/kubelet-heap.pprof", run.Folder()+"/nodes/a/manifest.json"
	whole := uploaded(run, "a", "b")
	for name, test := range map[string]struct {
		stored, want tree
		says         string
	}{
		"corrupted":      {merged(whole, tree{heap: "heap of z"}), whole.without(heap, manifest), "kubelet-heap.pprof is corrupted"},
		"truncated":      {merged(whole, tree{heap: "heap"}), whole.without(heap, manifest), "kubelet-heap.pprof is truncated: it has 4 of its 9 bytes"},
		"longer":         {merged(whole, tree{heap: "heap of a and more"}), whole.without(heap, manifest), "longer than its 9 bytes"},
		"missing":        {whole.without(heap), whole.without(heap, manifest), "kubelet-heap.pprof: NoSuchKey"},
		"cut-manifest":   {merged(whole, tree{manifest: whole[manifest][:40]}), whole.without("nodes/a/"), "manifest.json: it is damaged"},
		"newer-manifest": {merged(whole, tree{manifest: `{"formatVersion":2}`}), whole.without("nodes/a/"), "upgrade"},
		"not-uploaded":   {whole.without("nodes/a/"), whole.without("nodes/a/"), "--from-nodes --node a"},
	} {
		t.Run(name, func(t *testing.T) {
			test.stored.putIn(l.Server, name)
			dir := t.TempDir()
			nodeobs(t, "get", "s3://profiles/"+name, "-d", dir).exits(t, 2, test.says)
			wantTree(t, readTree(t, dir), test.want)
		})
	}
}

func TestNamesStayInsideTheDirectory(t *testing.T) {
	l := newLaptop(t)
	run := runOf("slow", 0)
	outside := t.TempDir()
	record := artifact.Record{FormatVersion: 1, Run: artifact.Run{Namespace: "../..", Name: "x"}, Outcome: "\x1b[2JFailed"}
	for _, node := range []string{"../../../../escaped", `..\..\escaped`, "", "\x1b]0;title\a"} {
		record.Nodes = append(record.Nodes, artifact.NodeRecord{Name: node, Outcome: "Succeeded", Errors: []artifact.Problem{{Message: "\x1b[2J"}}})
	}
	stored := merged(collected(run, "good"), collected(run, "linked"), tree{run.Folder() + "/run.json": asJSON(record)})
	for node, name := range map[string]string{
		"up": "../../../../../escaped", "absolute": outside + "/escaped", "windows": `..\escaped`, "self": "manifest.json",
	} {
		stored[run.Folder()+"/nodes/"+node+"/manifest.json"] = asJSON(artifact.Manifest{FormatVersion: 1, Files: []artifact.File{listed(name, "x")}})
	}
	stored.putIn(l.Server, "p")

	dir := filepath.Join(outside, "dir")
	must(t, os.MkdirAll(filepath.Join(dir, run.Folder(), "nodes"), 0o700))
	must(t, os.Symlink(outside, filepath.Join(dir, run.Folder(), "nodes", "linked")))
	get := nodeobs(t, "get", "s3://profiles/p", "-d", dir)
	get.exits(t, 2, "lists an unsafe file", "escapes from parent", "the list of files is damaged")
	wantTree(t, readTree(t, dir).without("run.json"), collected(run, "good"))
	wantTree(t, readTree(t, outside).without("dir/ops/"), tree{})
	if text := string(get.err.Contents()) + nodeobs(t, "list", "s3://profiles/p").exits(t, 0); strings.ContainsAny(text, "\x1b\a") {
		t.Errorf("an escape sequence reached the terminal: %q", text)
	}
}

func readArchive(t *testing.T, name string) tree {
	file, err := os.Open(name)
	must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	files := tree{}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		content, err := io.ReadAll(archive)
		must(t, err)
		files[header.Name] = string(content)
	}
}
