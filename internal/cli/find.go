package cli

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
	"github.com/nodeobs/node-observability-operator/internal/cli/download"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

const (
	// parallelNodes is how many nodes are read at a time, and so the most reader pods.
	parallelNodes = 8
	// maxSearchedNodes keeps a search from starting a pod on every node of a fleet.
	maxSearchedNodes = 50
)

// found is a run, and where it was found. One of live, store and hosts is set.
type found struct {
	artifact.Run
	live  *v1alpha2.NodeObservabilityRun
	store *store
	// record is the store's, and nil if it has none that can be read.
	record *artifact.Record
	// hosts maps each of its nodes to the one that has its files: itself, or its relay.
	hosts map[string]string
}

func foundLive(run *v1alpha2.NodeObservabilityRun) found {
	return found{Run: protocol.RunOf(new(run.Reference())), live: run}
}

// oldestFirst keeps the first of those that are one run.
func oldestFirst(runs []found) []found {
	slices.SortStableFunc(runs, func(a, b found) int {
		return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Folder(), b.Folder()))
	})
	return slices.CompactFunc(runs, func(a, b found) bool { return a.Folder() == b.Folder() })
}

// getRun returns the Run that an argument names.
func (p *plugin) getRun(ctx context.Context, arg string) (*v1alpha2.NodeObservabilityRun, error) {
	var q query
	if err := q.read([]string{arg}, *p.kubeFlags.Namespace); err != nil {
		return nil, err
	}
	if q.name == "" {
		return nil, fmt.Errorf("name a Run; %s shows them", p.listHint())
	}
	if _, err := p.connect(ctx); err != nil {
		return nil, err
	}
	q.namespace = cmp.Or(q.namespace, p.namespace())
	runs, err := p.findLive(ctx, &q)
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, fmt.Errorf("there is no Run%s. If it was deleted, its files remain: %s", &q, p.hint("get", q.namespace, cmp.Or(q.folder, q.name)))
	}
	return runs[0].live, nil
}

func (p *plugin) findLive(ctx context.Context, q *query) (runs []found, _ error) {
	options := []client.ListOption{client.InNamespace(q.namespace)}
	if q.name != "" {
		options = append(options, client.MatchingFields{"metadata.name": q.name})
	}
	var list v1alpha2.NodeObservabilityRunList
	if err := p.cluster.List(ctx, &list, options...); err != nil {
		return nil, err
	}
	for i := range list.Items {
		if run := foundLive(&list.Items[i]); q.fits(run.Run) {
			runs = append(runs, run)
		}
	}
	return oldestFirst(runs), nil
}

var errNoBucket = errors.New("the NodeObservability has no bucket")

// findStored searches the query's bucket, or else the cluster's.
func (p *plugin) findStored(ctx context.Context, q *query, flags storeFlags) ([]found, error) {
	if q.at == nil {
		s, err := p.configuredStore(ctx, flags, q.namespace)
		if err != nil {
			return nil, err
		}
		return p.search(ctx, s, q)
	}

	s, err := p.storeAt(ctx, q.at, flags, q.namespace)
	if err != nil {
		return nil, err
	}
	runs, err := p.search(ctx, s, q)
	if err != nil || len(runs) > 0 || q.namespace != "" || q.at.prefix == "" {
		return runs, err
	}
	// The URL may go as far as a namespace. If not, it has nothing, whatever the store says.
	parent, namespace := path.Split(q.at.prefix)
	within := *q
	within.at, within.namespace = &bucketURL{q.at.bucket, strings.TrimSuffix(parent, "/")}, namespace
	runs, _ = p.findStored(ctx, &within, flags)
	return runs, ctx.Err()
}

func (p *plugin) search(ctx context.Context, s *store, q *query) (runs []found, err error) {
	namespaces := []string{q.namespace}
	if q.namespace == "" {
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
				runs = append(runs, found{Run: run, store: s})
			}
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * parallelNodes)
	for i := range runs {
		group.Go(func() error { return p.describe(ctx, &runs[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return oldestFirst(slices.DeleteFunc(runs, func(run found) bool { return !q.fits(run.Run) })), nil
}

// describe adds what a folder's name does not tell, from run.json or else a manifest.
func (p *plugin) describe(ctx context.Context, run *found) error {
	record, err := run.store.Record(ctx, run.Folder())
	switch {
	case err == nil:
		run.record, run.Schedule = record, record.Run.Schedule
		return nil
	case bucket.Transient(err) || ctx.Err() != nil:
		return err
	case !errors.Is(err, fs.ErrNotExist):
		p.notef("Warning: %s, with %s: %v", run.Folder(), run.store.credentials, err)
	}
	nodes, err := run.store.Nodes(ctx, run.Folder())
	for _, node := range nodes[:min(len(nodes), 3)] {
		if manifest, err := run.store.Manifest(ctx, artifact.NodeFolder(run.Folder(), node)); err == nil {
			run.Schedule = manifest.Run.Schedule
			break
		}
	}
	return err
}

// findOnNodes searches the given nodes, or all, and goes on past those that it cannot read.
func (p *plugin) findOnNodes(ctx context.Context, q *query, nodes []string) (runs []found, _ error) {
	settings, err := p.cluster.Settings(ctx)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		if nodes, err = p.cluster.SupportedNodes(ctx); err != nil {
			return nil, err
		} else if len(nodes) > maxSearchedNodes {
			return nil, fmt.Errorf("a search starts a pod on each node, and %d are over the limit of %d: say which with --node", len(nodes), maxSearchedNodes)
		}
	}
	p.notef("Searching %s.", analysis.Count(len(nodes), "node"))
	held, failed := make([][]artifact.Share, len(nodes)), make([]error, len(nodes))
	inParallel(len(nodes), func(i int) {
		reader := p.reader(settings, nodes[i])
		defer reader.Close()
		held[i], failed[i] = download.SharesOn(ctx, reader)
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	index := map[string]int{}
	for i, node := range nodes {
		if failed[i] != nil {
			p.fallShort("%s was not searched: %v", node, failed[i])
		}
		for _, share := range held[i] {
			at, seen := index[share.Run.Folder()]
			if !seen {
				at, runs = len(runs), append(runs, found{Run: share.Run, hosts: map[string]string{}})
				index[share.Run.Folder()] = at
			}
			runs[at].hosts[share.Node], runs[at].Schedule = node, cmp.Or(runs[at].Schedule, share.Run.Schedule)
		}
	}
	return oldestFirst(slices.DeleteFunc(runs, func(run found) bool { return !q.fits(run.Run) })), nil
}

func (p *plugin) reader(plan *v1alpha2.Plan, node string) *kube.Reader {
	return p.cluster.Reader(plan, node, func(err error) { p.notef("Warning: %v", err) })
}

// inParallel calls work for each of n nodes.
func inParallel(n int, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(parallelNodes)
	for i := range n {
		group.Go(func() error {
			work(i)
			return nil
		})
	}
	_ = group.Wait() // No call fails.
}
