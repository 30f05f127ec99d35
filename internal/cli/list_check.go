package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// These bound what list spends on comparing statuses with the manifests in the bucket.
const (
	maxCheckedRuns      = 200
	maxCheckedManifests = 1000
	checkTimeout        = 10 * time.Second
)

var errCheckLimit = fmt.Errorf("list compares at most %d runs and %d manifests, within %s; narrow it with --since or --schedule",
	maxCheckedRuns, maxCheckedManifests, checkTimeout)

// listedRun is a run in a list. Its record is nil where it has none, or none was needed.
type listedRun struct {
	found
	// tasks are a live Run's, if they were read.
	tasks []v1alpha2.NodeObservabilityTask
	// believed is the record as the manifests in the bucket correct it. It is nil unless they were read.
	believed *artifact.Record
	// overruled names the nodes whose manifest shows another outcome than their status.
	overruled []string
}

// doubtful reports whether a manifest may show more than the run's status does.
func (r *listedRun) doubtful() bool {
	if r.live == nil {
		return r.record != nil && r.record.Outcome != string(v1alpha2.OutcomeSucceeded)
	}
	return r.live.Finished() && r.live.Started() && r.live.Outcome() != v1alpha2.OutcomeSucceeded &&
		uploadedCondition(r.live) != nil && !expired(r.live)
}

// checkAgainstBucket compares the runs that did not succeed with their manifests, newest
// first, and says where they disagree. A run that it cannot check keeps its status.
func (p *plugin) checkAgainstBucket(ctx context.Context, runs []found, flags storeFlags) []listedRun {
	listed := make([]listedRun, len(runs))
	var doubtful []*listedRun
	for i, run := range slices.Backward(runs) {
		if listed[i].found = run; listed[i].doubtful() {
			doubtful = append(doubtful, &listed[i])
		}
	}
	if len(doubtful) == 0 {
		return listed
	}

	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, errCheckLimit)
	defer cancel()
	failed := slices.Repeat([]error{errCheckLimit}, len(doubtful))
	within := min(len(doubtful), maxCheckedRuns)
	// The Tasks come first, as they tell about uploads even where the bucket cannot be read.
	inParallel(within, func(i int) { failed[i] = p.readTasks(ctx, doubtful[i]) })
	s := doubtful[0].store
	var unreachable error
	if s == nil {
		s, unreachable = p.configuredStore(ctx, flags, doubtful[0].Namespace)
	}
	var manifests atomic.Int32
	inParallel(within, func(i int) {
		if failed[i] == nil && unreachable != nil {
			failed[i] = unreachable
		} else if failed[i] == nil {
			failed[i] = doubtful[i].readManifests(ctx, s, &manifests)
		}
	})
	p.tellChecks(doubtful, failed)
	return listed
}

func (p *plugin) readTasks(ctx context.Context, run *listedRun) (err error) {
	if run.live == nil {
		return nil
	}
	if run.tasks, err = p.cluster.Tasks(ctx, run.live); err == nil && len(run.tasks) > 0 {
		run.record = protocol.RecordOf(run.live, run.tasks)
	}
	return err
}

// readManifests reads those of the nodes that did not succeed or did not report an upload. A
// manifest is uploaded last, so it stands for a whole folder. read counts them across runs.
func (r *listedRun) readManifests(ctx context.Context, s *store, read *atomic.Int32) error {
	if r.record == nil {
		return nil
	}
	inBucket, err := s.Nodes(ctx, r.Folder())
	if err != nil {
		return err
	}
	believed := *r.record
	believed.Nodes = slices.Clone(believed.Nodes)
	var changed []string
	var outcomes []v1alpha2.Outcome
	for i, status := range r.record.Nodes {
		if confirmed := status.Outcome == string(v1alpha2.OutcomeSucceeded) && status.Uploaded; !confirmed && slices.Contains(inBucket, status.Name) {
			if read.Add(1) > maxCheckedManifests {
				return errCheckLimit
			}
			switch m, err := s.Manifest(ctx, artifact.NodeFolder(r.Folder(), status.Name)); {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				return err
			case describes(m, r.Folder(), status.Name):
				believed.Nodes[i] = protocol.JoinNode(status, m)
				believed.Nodes[i].Uploaded = true
			}
		}
		if overruled(status, believed.Nodes[i]) {
			changed = append(changed, status.Name)
		}
		outcomes = append(outcomes, v1alpha2.Outcome(believed.Nodes[i].Outcome))
	}
	// A run.json that was written at the start may list no node, or leave some running.
	if len(outcomes) > 0 && !slices.ContainsFunc(believed.Nodes, func(n artifact.NodeRecord) bool { return !settled(n) }) {
		believed.Outcome = string(withRunAsWhole(sumUp(outcomes), r.record))
	}
	r.believed, r.overruled = &believed, changed
	return nil
}

func (p *plugin) tellChecks(runs []*listedRun, failed []error) {
	var disagree, unchecked []string
	var cause error
	for i, run := range runs {
		if len(run.overruled) > 0 {
			disagree = append(disagree, run.Name)
		}
		if failed[i] != nil {
			if unchecked = append(unchecked, run.Name); cause == nil {
				cause = failed[i]
			}
		}
	}
	if len(disagree) > 0 {
		p.notef("Warning: the status and the files disagree for %s (%s). The table goes by the manifests in the bucket.",
			analysis.Count(len(disagree), "run"), someOf(disagree))
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		cause = errCheckLimit
	}
	if cause != nil {
		p.notef("Warning: the status of %s that did not succeed (%s) was not compared with the bucket: %s",
			analysis.Count(len(unchecked), "run"), someOf(unchecked), strings.TrimSpace(cause.Error()))
	}
}

// nodeCounts returns how many of a record's nodes succeeded, and how many are whole in the bucket.
func nodeCounts(record *artifact.Record) (succeeded, uploaded int) {
	for _, node := range record.Nodes {
		if node.Outcome == string(v1alpha2.OutcomeSucceeded) {
			succeeded++
		}
		if node.Uploaded {
			uploaded++
		}
	}
	return succeeded, uploaded
}
