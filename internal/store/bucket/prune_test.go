package bucket_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

func TestPrune(t *testing.T) {
	onEachStore(t, func(t *testing.T, server *buckettest.Server) {
		old := midnight.Add(-time.Second)
		put := func(prefix, cluster string, run artifact.Run, withRecord bool) string {
			b := server.Open(server.Destination(prefix))
			must(t, newNodeFolder(t, cluster, run, someFiles).upload(t, b))
			if withRecord {
				must(t, b.PutRecord(t.Context(), &artifact.Record{FormatVersion: 1, ClusterID: cluster, Run: run}))
			}
			return prefix + "/" + run.Folder() + "/"
		}
		expired := put("prod", ourCluster, runAt("expired", old), true)
		abandoned := put("prod", ourCluster, runAt("abandoned", old), false)
		server.Put(abandoned+"nodes/a-cut-off/kubelet-cpu.pprof", []byte("half"))
		put("prod", ourCluster, runAt("young", midnight), true)
		put("prod", ourCluster, runAt("spared", old), true)
		put("prod", "another", runAt("theirs", old), true)
		put("prod", "another", runAt("theirs-abandoned", old), false)
		put("prod", "", runAt("by-hand", old), false)
		put("prod-1", ourCluster, runAt("longer-prefix", old), true)
		put("prod/eu", ourCluster, runAt("nested-prefix", old), true)
		server.Put("prod/"+runAt("copy", old).Folder()+"/run.json", server.Get(expired+"run.json"))
		server.Put("prod/"+runAt("foreign", old).Folder()+"/run.json", []byte("not ours"))
		server.Put("prod/ops/notes.txt", []byte("mine"))
		want := slices.DeleteFunc(server.Keys(""), func(key string) bool {
			return strings.HasPrefix(key, expired) || strings.HasPrefix(key, abandoned)
		})
		server.Put(expired+"postmortem.md", []byte("mine"))
		want = slices.Sorted(slices.Values(append(want, expired+"postmortem.md")))

		b := server.Open(server.Destination("prod"))
		for _, wantRemoved := range []int{2, 0} {
			removed, err := b.Prune(t.Context(), ourCluster, midnight, func(folder string) bool { return folder == runAt("spared", old).Folder() })
			must(t, err)
			if got := server.Keys(""); removed != wantRemoved || !slices.Equal(got, want) {
				t.Errorf("removed %d runs and left %q, want %d and %q", removed, got, wantRemoved, want)
			}
		}
		_, err := b.Prune(t.Context(), "", midnight, nil)
		wantError(t, err, "cluster's ID")
	})
}

func TestPruneRemovesEarlyCopies(t *testing.T) {
	server := buckettest.Start(t)
	b := server.Open(server.Destination("prod"))
	finished, cutOff := runAt("finished", midnight), runAt("cut-off", midnight)
	must(t, newNodeFolder(t, ourCluster, finished, someFiles).upload(t, b))
	for _, run := range []artifact.Run{finished, cutOff} {
		folder := artifact.NodeFolder(run.Folder(), "sick")
		server.Put("prod/"+artifact.UnfinishedFolder(folder)+"/kubelet-heap.pprof", []byte("early"))
		must(t, b.ListUnfinished(t.Context(), folder, artifact.Manifest{ClusterID: ourCluster, Run: run, Node: "sick"}))
	}
	removed, err := b.Prune(t.Context(), ourCluster, midnight.Add(time.Hour), nil)
	must(t, err)
	if left := server.Keys(""); removed != 2 || len(left) > 0 {
		t.Errorf("removed %d runs and left %q", removed, left)
	}
}

func TestPruneNamesTheMissingRight(t *testing.T) {
	server := buckettest.Start(t)
	folder := newNodeFolder(t, ourCluster, runAt("expired", midnight), someFiles)
	must(t, folder.upload(t, server.Open(server.Destination(""))))
	b := open(t, server.Destination(""), server.SecretFor("s3:ListBucket", "s3:GetObject"), nil)
	removed, err := b.Prune(t.Context(), ourCluster, midnight.Add(time.Hour), nil)
	wantError(t, err, "deleting", "AccessDenied")
	if removed != 0 {
		t.Errorf("counted %d runs as removed", removed)
	}
	folder.wantIn(t, server, "")
}

func TestListingPagesPastAThousand(t *testing.T) {
	onEachStore(t, func(t *testing.T, server *buckettest.Server) {
		const nodes = 1005
		run := runAt("fleet", midnight)
		b := server.Open(server.Destination("p"))
		must(t, b.PutRecord(t.Context(), &artifact.Record{FormatVersion: 1, ClusterID: ourCluster, Run: run}))
		for i := range nodes {
			server.Put(fmt.Sprintf("p/%s/nodes/n%d/runner.log", run.Folder(), i), []byte("x"))
		}
		names, err := b.Nodes(t.Context(), run.Folder())
		must(t, err)
		if len(names) != nodes {
			t.Errorf("listed %d nodes, want %d", len(names), nodes)
		}
		_, err = b.Prune(t.Context(), ourCluster, midnight.Add(time.Hour), nil)
		must(t, err)
		if left := server.Keys(""); len(left) > 0 {
			t.Errorf("pruning left %d objects", len(left))
		}
	})
}
