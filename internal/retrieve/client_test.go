package retrieve_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

// caller keeps what a Client tells it.
type caller struct {
	mu           sync.Mutex
	notes, nodes []string
}

func (c *caller) add(to *[]string, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*to = append(*to, text)
}

func (c *caller) Progress(line string)                          { c.add(&c.notes, line) }
func (c *caller) Note(line string)                              { c.add(&c.notes, line) }
func (c *caller) Incomplete(reason string)                      { c.add(&c.notes, reason) }
func (c *caller) NodeDone(node *retrieve.NodeResult)            { c.add(&c.nodes, node.Name) }
func (*caller) GetFromNodes(_ artifact.Run, node string) string { return "get " + node }
func (*caller) WithFlags(message string) string                 { return message }

// The plugin's tests cover the rest of this package, through its verbs.
func TestFetchByURLNeedsNoCluster(t *testing.T) {
	g, server := NewWithT(t), buckettest.Start(t)
	t.Setenv("AWS_ACCESS_KEY_ID", server.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", server.SecretKey)
	run := artifact.Run{Namespace: "ops", Name: "slow", UID: "0123456789abcdef", Created: time.Now().UTC().Truncate(time.Second)}
	const name, content = "kubelet-heap.pprof", "heap"
	for node, stored := range map[string]string{"corrupted": "HEAP", "lost": "", "whole": content} {
		folder := "p/" + artifact.NodeFolder(run.Folder(), node) + "/"
		manifest, err := json.Marshal(artifact.Manifest{
			FormatVersion: 1, Run: run, Node: node, Outcome: "Succeeded", Collected: 1,
			Files: []artifact.File{{Path: name, Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content)))}},
		})
		g.Expect(err).NotTo(HaveOccurred())
		server.Put(folder+artifact.ManifestFile, manifest)
		if stored != "" {
			server.Put(folder+name, []byte(stored))
		}
	}

	told := &caller{}
	client := retrieve.NewClient(retrieve.Config{
		Connect: func(context.Context) (*kube.Cluster, error) {
			t.Error("it asked for the cluster")
			return nil, context.Canceled
		},
		Store: retrieve.StoreOptions{Endpoint: server.Endpoint}, Observer: told, Hints: told,
	})
	defer client.Close()
	runs, err := client.Find(t.Context(), retrieve.Query{At: &retrieve.BucketURL{Bucket: server.Bucket, Prefix: "p"}, Name: run.Name}, retrieve.Scope{})
	g.Expect(runs, err).To(HaveLen(1))
	output, err := retrieve.OpenOutput(t.TempDir(), "")
	g.Expect(err).NotTo(HaveOccurred())
	defer output.Close()
	result, err := client.Fetch(t.Context(), output.Dir, runs[0], retrieve.Scope{})
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(result.Outcome).To(Equal(v1alpha2.OutcomePartial))
	// Whose credentials were used is told only where the store refused something.
	const credentials = "(with the variable AWS_ACCESS_KEY_ID)"
	g.Expect(result.Nodes).To(HaveExactElements(
		HaveField("Errors", ConsistOf(And(ContainSubstring("is corrupted"), Not(ContainSubstring(credentials))))),
		HaveField("Errors", ConsistOf(And(ContainSubstring("NoSuchKey"), HaveSuffix(credentials)))),
		And(HaveField("Outcome", v1alpha2.OutcomeSucceeded), HaveField("Fetched", 1)),
	))
	g.Expect(told.nodes).To(ConsistOf("corrupted", "lost", "whole"))
	g.Expect(told.notes).To(ConsistOf(ContainSubstring("no run.json")))
}
