package retrieve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// These bound what Compare spends on comparing statuses with the manifests in the bucket.
const (
	maxCheckedRuns      = 200
	maxCheckedManifests = 1000
	checkTimeout        = 10 * time.Second
)

var errCheckLimit = fmt.Errorf("list compares at most %d runs and %d manifests, within %s; narrow it with --since or --schedule",
	maxCheckedRuns, maxCheckedManifests, checkTimeout)

// Compared is a run with what the manifests in the bucket say about it. The Record of a
// live Run is made from its Tasks, and is nil unless they were needed.
type Compared struct {
	Found
	// Tasks are a live Run's, if they were read.
	Tasks []v1alpha2.NodeObservabilityTask
	// Corrected is the record as the manifests correct it. It is nil unless they were read.
	Corrected *artifact.Record
	// Overruled names the nodes whose manifest shows another outcome than their status.
	Overruled []string
	// Err says why a run that needed the comparison did not get it.
	Err error
}

// needsManifestCheck reports whether a manifest may show more than the run's status does.
func (r *Compared) needsManifestCheck() bool {
	if r.Live == nil {
		return r.Record != nil && r.Record.Outcome != string(v1alpha2.OutcomeSucceeded)
	}
	return r.Live.Finished() && r.Live.Started() && r.Live.Outcome() != v1alpha2.OutcomeSucceeded &&
		UploadedCondition(r.Live) != nil && !Expired(r.Live)
}

// Compare reads the manifests of the runs that did not succeed, newest first, and returns
// all runs in their order. A run that it cannot compare keeps its status.
func (c *Client) Compare(ctx context.Context, runs []Found) []Compared {
	compared := make([]Compared, len(runs))
	var toCheck []*Compared
	for i, run := range slices.Backward(runs) {
		if compared[i].Found = run; compared[i].needsManifestCheck() {
			toCheck = append(toCheck, &compared[i])
		}
	}
	if len(toCheck) == 0 {
		return compared
	}
	within := min(len(toCheck), maxCheckedRuns)
	for _, run := range toCheck[within:] {
		run.Err = errCheckLimit
	}

	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, errCheckLimit)
	defer cancel()
	s := toCheck[0].store
	var unreachable error
	if s == nil {
		// The Tasks come first, as they tell about uploads even where the bucket cannot be read.
		if cluster, err := c.config.Connect(ctx); err == nil {
			inParallel(within, func(i int) { toCheck[i].Err = toCheck[i].readTasks(ctx, cluster) })
		}
		s, unreachable = c.stores.configured(ctx, toCheck[0].Namespace)
	}
	var manifests atomic.Int32
	inParallel(within, func(i int) {
		run := toCheck[i]
		if run.Err = cmp.Or(run.Err, unreachable); run.Err == nil {
			run.Err = run.readManifests(ctx, s, &manifests)
		}
		if errors.Is(run.Err, context.DeadlineExceeded) {
			run.Err = errCheckLimit
		}
	})
	return compared
}

func (r *Compared) readTasks(ctx context.Context, cluster *kube.Cluster) (err error) {
	if r.Live == nil {
		return nil
	}
	if r.Tasks, err = cluster.Tasks(ctx, r.Live); err == nil && len(r.Tasks) > 0 {
		r.Record = protocol.RecordOf(r.Live, r.Tasks)
	}
	return err
}

// readManifests reads those of the nodes that did not succeed or did not report an upload. A
// manifest is uploaded last, so it stands for a whole folder. read counts them across runs.
func (r *Compared) readManifests(ctx context.Context, s *store, read *atomic.Int32) error {
	if r.Record == nil {
		return nil
	}
	inBucket, err := s.Nodes(ctx, r.Folder())
	if err != nil {
		return err
	}
	corrected := *r.Record
	corrected.Nodes = slices.Clone(corrected.Nodes)
	var changed []string
	var outcomes []v1alpha2.Outcome
	for i, status := range r.Record.Nodes {
		if confirmed := status.Outcome == string(v1alpha2.OutcomeSucceeded) && status.Uploaded; !confirmed && slices.Contains(inBucket, status.Name) {
			if read.Add(1) > maxCheckedManifests {
				return errCheckLimit
			}
			switch m, err := s.Manifest(ctx, artifact.NodeFolder(r.Folder(), status.Name)); {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				return err
			case describes(m, r.Folder(), status.Name):
				corrected.Nodes[i] = protocol.JoinNode(status, m)
				corrected.Nodes[i].Uploaded = true
			}
		}
		if overruled(status, corrected.Nodes[i]) {
			changed = append(changed, status.Name)
		}
		outcomes = append(outcomes, v1alpha2.Outcome(corrected.Nodes[i].Outcome))
	}
	// A run.json that was written at the start may list no node, or leave some running.
	if len(outcomes) > 0 && !slices.ContainsFunc(corrected.Nodes, func(n artifact.NodeRecord) bool { return !settled(n) }) {
		corrected.Outcome = string(withRunAsWhole(SumUp(outcomes), r.Record))
	}
	r.Corrected, r.Overruled = &corrected, changed
	return nil
}
