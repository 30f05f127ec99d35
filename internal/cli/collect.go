package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// collectOptions are shared by run and diagnose, which both collect from nodes and judge the files.
type collectOptions struct {
	ruleFlags
	spec      specFlags
	store     storeFlags
	name, dir string
	direct    bool
}

// carryOut creates a Run and follows it until it ends, or until enough says so. Then it calls
// conclude, for which it has made retriever ready. enough may be nil.
func (o *collectOptions) carryOut(ctx context.Context, p *plugin, run *v1alpha2.NodeObservabilityRun, retriever *retrieve.Client, enough watcher, conclude func() error) error {
	// From here on, Ctrl-C must find the Run and cancel it.
	interrupted := make(chan struct{})
	p.onInterrupt.Store(new(func() { close(interrupted) }))
	if err := submit(ctx, p, run, runKind); kube.NotInstalled(err) {
		return fmt.Errorf("%w\n%s", err, directHint)
	} else if err != nil {
		return err
	}
	p.progressf("Created the Run %s in %s. Ctrl-C cancels it and fetches what it has.", run.Name, run.Namespace)
	if limit := time.Duration(p.timeout); limit > 0 && limit <= run.Spec.Duration.Duration {
		p.notef("Warning: --timeout %s may pass first, as the Run's duration is %s.", &p.timeout, words.Duration(run.Spec.Duration.Duration))
	}
	stopOpening := retriever.OpenAhead(ctx, run.Namespace, run.Spec.Duration.Duration)
	err := follow(ctx, p, run, interrupted, enough)
	stopOpening()
	if err == nil && run.Finished() && !run.Started() {
		return fmt.Errorf("the Run did not start: %s", cmp.Or(problemLines(p.hints, run.Status.Failures), string(run.Outcome())))
	} else if err == nil {
		p.onInterrupt.Store(nil)
		err = conclude()
	}
	if err != nil && errors.Is(context.Cause(ctx), errTimedOut) && !run.Finished() && !run.Spec.Cancel {
		p.notef("The Run %s goes on, and ends by itself. To stop it: %s", run.Name, p.hints.forRun("cancel", run.Namespace, run.Name))
	}
	switch {
	case err == nil || retrieve.LeftNoFiles(run):
	case run.Started():
		p.notef("To fetch its files later: %s", o.fetchHint(p, run))
	case !run.Finished() && !errors.Is(err, kube.ErrDeleted):
		p.notef("It had not started. To see whether it does: %s", p.hints.forRun("status", run.Namespace, run.Name))
	}
	return err
}

// fetchHint spells the get that puts a Run's files where this command would have.
func (o *collectOptions) fetchHint(p *plugin, run *v1alpha2.NodeObservabilityRun) string {
	return p.hints.forRun("get", run.Namespace, run.Name, append(flagWith("dir", o.dir), o.store.repeat()...)...)
}

// nameRun gives a Run the name of --name, or else has the API server make one from stem.
func (o *collectOptions) nameRun(run *v1alpha2.NodeObservabilityRun, stem string) {
	if run.Name = strings.TrimSpace(o.name); run.Name == "" {
		run.GenerateName = fmt.Sprintf("%.57s-", stem)
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// stemOf is the start of a Run's name: its node's if it is about one, and else the verb.
func stemOf(nodes []string, verb string) string {
	if len(nodes) != 1 {
		return verb
	}
	host, _, _ := strings.Cut(nodes[0], ".")
	return cmp.Or(strings.Trim(notInName.ReplaceAllString(host, "-"), "-"), verb)
}
