package retrieve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// maxSearchedNodes keeps a search from starting a pod on every node of a fleet.
const maxSearchedNodes = 50

// ErrNoBucket says that the cluster was to tell the bucket, and has none.
var ErrNoBucket = errors.New("the NodeObservability has no bucket")

// Found is a run, and where it was found. One of Live, store and hosts is set.
type Found struct {
	artifact.Run
	Live *v1alpha2.NodeObservabilityRun
	// Record is the bucket's run.json, and nil if it has none that can be read.
	Record *artifact.Record

	store *store
	// byURL says that the user named the bucket. It may be another cluster's, so no node is read.
	byURL bool
	// hosts maps each of its nodes to the one that has its files: itself, or its relay.
	hosts map[string]string
}

// FromLive returns the Found of a Run that the caller already has.
func FromLive(run *v1alpha2.NodeObservabilityRun) Found {
	return Found{Run: protocol.RunOf(new(run.Reference())), Live: run}
}

// HasFiles reports whether a run has ended and, as far as is known without a download, collected something.
func (f *Found) HasFiles() bool {
	if run := f.Live; run != nil {
		return run.Started() && run.Finished() && run.Outcome() != v1alpha2.OutcomeFailed && !LeftNoFiles(run)
	}
	return f.Record == nil || f.Record.Outcome != string(v1alpha2.OutcomeFailed)
}

// URL returns the s3:// URL of a run that Stored returned.
func (f *Found) URL() string { return bucket.URL(f.store.destination, f.Folder()) }

// Find returns at least one run, oldest first. It looks among the cluster's Runs, and then
// in the bucket or on the nodes. A Run that exists hides earlier runs of its name. With no
// URL, an empty namespace is the operator's.
func (c *Client) Find(ctx context.Context, q Query, scope Scope) ([]Found, error) {
	var live []Found
	if q.At == nil {
		cluster, err := c.config.Connect(ctx)
		if err != nil {
			return nil, err
		}
		q.Namespace = cmp.Or(q.Namespace, cluster.Namespace)
		if live, err = Live(ctx, cluster, q); err != nil || q.Name != "" && len(live) > 0 {
			return live, err
		}
	}

	var kept []Found
	var err error
	where := "in the bucket"
	if scope.FromNodes {
		kept, err = c.searchNodes(ctx, q, scope.Nodes)
		if where = "on the nodes"; len(scope.Nodes) > 0 {
			where += " of --node; a relayed node's files are on its relay, so name that too, or drop --node"
		}
	} else if kept, err = c.Stored(ctx, q); errors.Is(err, ErrNoBucket) {
		where, err = "in the cluster, which has no bucket; add --from-nodes to search the nodes", nil
		if len(live) > 0 && q.Schedule+q.Trigger != "" {
			c.notef("There is no bucket, so these are only the Runs that the cluster still has. For earlier ones, add --from-nodes.")
		}
	} else if q.At == nil {
		where = "in the cluster or its bucket; add --from-nodes to search the nodes"
	}
	if err != nil && len(live) == 0 {
		return nil, err
	} else if err != nil {
		c.config.Observer.Incomplete(fmt.Sprintf("deleted Runs are left out, as %v", err))
	}

	runs := slices.DeleteFunc(oldestFirst(append(live, kept...)), func(run Found) bool {
		unfinished := run.Live != nil && !run.Live.Finished()
		if unfinished {
			c.notef("%s is left out, as it has not finished.", run.Name)
		}
		return unfinished
	})
	if len(runs) == 0 {
		return nil, fmt.Errorf("no run%s is %s", q, where)
	}
	return runs, nil
}

// oldestFirst sorts runs. Of one that was found in several places, it keeps the first entry.
func oldestFirst(runs []Found) []Found {
	slices.SortStableFunc(runs, func(a, b Found) int {
		return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Folder(), b.Folder()))
	})
	return slices.CompactFunc(runs, func(a, b Found) bool { return a.Folder() == b.Folder() })
}

// Live returns the Runs in the cluster that a query picks, oldest first.
func Live(ctx context.Context, cluster *kube.Cluster, q Query) (runs []Found, _ error) {
	options := []client.ListOption{client.InNamespace(q.Namespace)}
	if q.Name != "" {
		options = append(options, client.MatchingFields{"metadata.name": q.Name})
	}
	var list v1alpha2.NodeObservabilityRunList
	if err := cluster.List(ctx, &list, options...); err != nil {
		return nil, err
	}
	for i := range list.Items {
		if run := FromLive(&list.Items[i]); q.Fits(run.Run) {
			runs = append(runs, run)
		}
	}
	return oldestFirst(runs), nil
}

// Stored searches the query's bucket, or else the cluster's.
func (c *Client) Stored(ctx context.Context, q Query) ([]Found, error) {
	if q.At == nil {
		s, err := c.stores.configured(ctx, q.Namespace)
		if err != nil {
			return nil, err
		}
		return c.searchBucket(ctx, s, q)
	}

	s, err := c.stores.at(ctx, q.At, q.Namespace)
	if err != nil {
		return nil, err
	}
	runs, err := c.searchBucket(ctx, s, q)
	if err != nil || len(runs) > 0 || q.Namespace != "" || q.At.Prefix == "" {
		return runs, err
	}
	// The URL's last part may be a namespace, so try it as one. The key may have no right to the
	// shorter prefix, so an error here only means that no run was found.
	parent, namespace := path.Split(q.At.Prefix)
	within := q
	within.At, within.Namespace = &BucketURL{q.At.Bucket, strings.TrimSuffix(parent, "/")}, namespace
	runs, _ = c.Stored(ctx, within)
	return runs, ctx.Err()
}

func (c *Client) searchBucket(ctx context.Context, s *store, q Query) (runs []Found, err error) {
	namespaces := []string{q.Namespace}
	if q.Namespace == "" {
		if namespaces, err = s.Namespaces(ctx); err != nil {
			return nil, err
		}
	}
	for _, namespace := range namespaces {
		for run, err := range s.Runs(ctx, namespace) {
			if err != nil {
				return nil, err
			}
			if q.fitsFolder(run) {
				runs = append(runs, Found{Run: run, store: s, byURL: q.At != nil})
			}
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * parallelNodes)
	for i := range runs {
		group.Go(func() error { return c.describe(ctx, &runs[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return oldestFirst(slices.DeleteFunc(runs, func(run Found) bool { return !q.Fits(run.Run) })), nil
}

// describe adds what a folder's name does not tell, from run.json or else a manifest.
func (c *Client) describe(ctx context.Context, run *Found) error {
	record, err := run.store.Record(ctx, run.Folder())
	switch {
	case err == nil:
		run.Record, run.Schedule, run.Trigger = record, record.Run.Schedule, record.Run.Trigger
		return nil
	case bucket.Transient(err) || ctx.Err() != nil:
		return err
	case !errors.Is(err, fs.ErrNotExist):
		c.notef("Warning: %s, with %s: %v", run.Folder(), run.store.credentials, err)
	}
	nodes, err := run.store.Nodes(ctx, run.Folder())
	for _, node := range nodes[:min(len(nodes), 3)] {
		if manifest, err := run.store.Manifest(ctx, artifact.NodeFolder(run.Folder(), node)); err == nil {
			run.Schedule, run.Trigger = manifest.Run.Schedule, manifest.Run.Trigger
			break
		}
	}
	return err
}

// searchNodes searches the given nodes, or all, and goes on past those that it cannot read.
func (c *Client) searchNodes(ctx context.Context, q Query, nodes []string) (runs []Found, _ error) {
	cluster, err := c.config.Connect(ctx)
	if err != nil {
		return nil, err
	}
	settings, err := cluster.Settings(ctx)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		if nodes, err = cluster.SupportedNodes(ctx); err != nil {
			return nil, err
		} else if len(nodes) > maxSearchedNodes {
			return nil, fmt.Errorf("a search starts a pod on each node, and %d are over the limit of %d: say which with --node", len(nodes), maxSearchedNodes)
		}
	}
	c.config.Observer.Progress(fmt.Sprintf("Searching %s.", analysis.Count(len(nodes), "node")))
	held, failed := make([][]artifact.Share, len(nodes)), make([]error, len(nodes))
	inParallel(len(nodes), func(i int) {
		reader := cluster.Reader(settings, nodes[i], c.warn)
		defer reader.Close()
		held[i], failed[i] = download.SharesOn(ctx, reader)
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	index := map[string]int{}
	for i, node := range nodes {
		if failed[i] != nil {
			c.config.Observer.Incomplete(fmt.Sprintf("%s was not searched: %v", node, failed[i]))
		}
		for _, share := range held[i] {
			at, seen := index[share.Run.Folder()]
			if !seen {
				at, runs = len(runs), append(runs, Found{Run: share.Run, hosts: map[string]string{}})
				index[share.Run.Folder()] = at
			}
			runs[at].hosts[share.Node], runs[at].Schedule = node, cmp.Or(runs[at].Schedule, share.Run.Schedule)
			runs[at].Trigger = cmp.Or(runs[at].Trigger, share.Run.Trigger)
		}
	}
	return oldestFirst(slices.DeleteFunc(runs, func(run Found) bool { return !q.Fits(run.Run) })), nil
}
