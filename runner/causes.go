package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/ownfiles"
)

const (
	// rulesMemory is what the parsed files may take together.
	rulesMemory = 28 << 20
	// heapLimit keeps the garbage of parsing from doubling that. With the program's own
	// pages, the runner then stays under 64 MiB.
	heapLimit = 40 << 20
	// maxExtraRulesTime is the most that a slow node adds to the time for the rules.
	maxExtraRulesTime = 25 * time.Second
)

// rulesTurn lets one of an agent's Tasks apply the rules at a time, so that their memory does not add up.
var rulesTurn = make(chan struct{}, 1)

// findCauses applies the one-node rules to the folder. contents is nil if an earlier runner
// filled it. The files are safe by now and a report finds the same causes in them, so a
// failure here is only logged.
func (r *runner) findCauses(ctx context.Context, contents *hostdir.Contents) []v1alpha2.Cause {
	// On a user's own machine the plugin makes the whole report next.
	direct := r.a.Relay != nil && r.a.Relay.Host == ""
	if !r.a.Collection.TakesCensus() || direct || ctx.Err() != nil {
		return nil
	}
	log := slog.New(slog.NewTextHandler(r.env.Log, nil))
	timeout := r.rulesTime(time.Now())
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type result struct {
		causes  []v1alpha2.Cause
		skipped []string
	}
	found, err := host.ReadUntil(ctx, func() (found result, err error) {
		found.causes, found.skipped, err = r.applyRules(ctx, contents)
		return found, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it took over %s", timeout.Round(time.Millisecond))
	}
	if err != nil {
		log.Warn("Cannot look for causes here; kubectl nodeobs report does", "error", err)
	} else if len(found.skipped) > 0 {
		log.Warn("Looked for causes without the files that are too large; kubectl nodeobs report reads them", "files", found.skipped)
	}
	return found.causes
}

// rulesTime grows by as much as the runner is late. What starves it of CPU is just what the rules should name.
func (r *runner) rulesTime(now time.Time) time.Duration {
	late := now.Sub(r.began) - r.a.Collection.Duration.Duration
	return r.env.tuning.rulesTimeout + min(max(late, 0), maxExtraRulesTime)
}

func (r *runner) applyRules(ctx context.Context, contents *hostdir.Contents) (causes []v1alpha2.Cause, skipped []string, err error) {
	select {
	case rulesTurn <- struct{}{}:
		defer func() { <-rulesTurn }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("panic: %v", problem)
		}
	}()
	previous := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(previous, heapLimit))
	defer debug.SetMemoryLimit(previous)

	if contents == nil {
		if contents, err = r.dir.SealedContents(r.a.Folder()); err != nil {
			return nil, nil, err
		}
	}
	files, skipped := ownfiles.Within(ctx, contents, rulesMemory)
	run, err := bundle.OpenFS(files, r.a.Node.Name)
	if err != nil {
		return nil, nil, err
	}
	rules := r.env.tuning.rules
	if len(skipped) > 0 {
		// A daemon is blamed only if nothing outside it is, and a skipped file may show such a thing.
		rules = slices.DeleteFunc(slices.Clone(rules), func(rule diagnosis.Rule) bool { return rule.Family == diagnosis.OwnFault })
	}
	for _, cause := range diagnosis.CausesOn(run.Nodes[0], rules) {
		causes = append(causes, cause.Brief())
	}
	// After the deadline no file opens, and what the rules make of the rest may be wrong.
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	return protocol.PlainCauses(causes), skipped, nil
}
