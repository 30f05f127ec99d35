package retrieve

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
)

// Fetch downloads one run into NAMESPACE/RUN-FOLDER below dir, and goes on past the nodes that fail.
func (c *Client) Fetch(ctx context.Context, dir *download.Dir, run Found, scope Scope) (*Result, error) {
	l, err := c.locate(ctx, run, scope)
	if err != nil {
		return nil, err
	}
	if l.storeProblem != nil {
		c.warn(l.storeProblem)
	}
	names := slices.Sorted(maps.Keys(l.places))
	result := &Result{Run: l.Run, Dir: dir.Path(l.Folder()), Nodes: make([]NodeResult, len(names))}
	got := make([]download.Result, len(names))
	inParallel(len(names), func(i int) {
		if place := l.places[names[i]]; ctx.Err() == nil {
			fetching, cancel := scope.limit(ctx, names[i])
			defer cancel()
			got[i] = dir.Node(fetching, l.Folder(), names[i], l.sources(place, scope.readers[names[i]], c.warn)...)
			result.Nodes[i] = l.judge(place, got[i], c.config.Hints)
			// An Inquiry has its own words for the nodes that it did not wait for.
			if scope.patience == nil || result.Nodes[i].Outcome.Final() {
				c.config.Observer.NodeDone(&result.Nodes[i])
			}
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	for i, node := range result.Nodes {
		folder := artifact.NodeFolder(l.Folder(), node.Name)
		for _, file := range node.Files {
			result.files = append(result.files, folder+"/"+file.Path)
		}
		if got[i].Whole {
			result.files = append(result.files, folder+"/"+artifact.ManifestFile)
		}
	}
	result.Outcome = SumUp(outcomesOf(result.Nodes))
	if l.Record != nil {
		if result.Errors = describeProblems(c.config.Hints, l.Record.Errors); len(scope.Nodes) == 0 {
			result.Outcome = withRunAsWhole(result.Outcome, l.Record)
		}
	} else if l.store != nil {
		c.notef("Warning: the bucket has no run.json to read, so nodes that left no files go unseen.")
	}
	for _, problem := range result.Errors {
		c.notef("%s", problem)
	}

	name := l.Folder() + "/" + artifact.RecordFile
	result.files = append(result.files, name)
	record := l.Record
	if record == nil {
		if dir.Has(name) {
			return result, nil // An earlier download may have had the real one.
		}
		record = recordFromManifests(result, got)
	}
	return result, saveRecord(dir, l.Folder(), record)
}

func saveRecord(dir *download.Dir, folder string, record *artifact.Record) error {
	var text bytes.Buffer
	if err := record.Encode(&text); err != nil {
		return err
	}
	return dir.WriteFile(folder+"/"+artifact.RecordFile, text.Bytes())
}

// limit bounds the download of one node, if the scope says so.
func (s Scope) limit(ctx context.Context, node string) (context.Context, context.CancelFunc) {
	if s.patience == nil {
		return ctx, func() {}
	}
	patience := s.patience(node)
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf("they did not arrive within %s", patience))
}

// sources returns where to ask for a node's files, in order. ahead may be nil.
func (l *location) sources(place *place, ahead *readerAhead, warn func(error)) (sources []download.Source) {
	if place.inBucket || place.copiedEarly {
		sources = append(sources, download.FromBucket(l.store.Bucket))
	}
	switch host := cmp.Or(place.record.StoredOn, place.record.Name); {
	case place.onNode == absent:
	case ahead != nil && ahead.host == host:
		sources = append(sources, download.FromNode(ahead))
	default:
		reader := l.cluster.Reader(l.plan, host, warn)
		if place.onNode == unlikely {
			reader.StartTimeout = briefStartTimeout
		}
		sources = append(sources, download.FromNode(reader))
	}
	return sources
}
