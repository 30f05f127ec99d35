package source

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
	"github.com/nodeobs/node-observability-operator/runner/internal/nodelogs"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
)

// takeLogs reads the logs as the window ends, so that they include it. A census that was only implied takes none.
func takeLogs(ctx context.Context, w *collect.Work, s *survey.Survey) (census.File, error) {
	if w.Implied() {
		return nil, nil
	}
	names, lives := followDaemons(w, s)
	logs := make([]*nodelogs.Daemon, len(names))
	for i, name := range names {
		logs[i] = nodelogs.Of(w.Host, name)
		logs[i].Notice(lives[i].PID())
	}
	// A daemon that keeps ending shows where it logs only while it runs.
	stopped := s.Sample(ctx, 500*time.Millisecond, func() {
		for i, l := range lives {
			l.Sample()
			logs[i].Notice(l.PID())
		}
	})

	file := &census.Logs{Header: census.Between(s.Opening.At, time.Now()), Daemons: map[artifact.Daemon]*census.Log{}}
	found, errs := make([]*census.Log, len(logs)), make([]error, len(logs))
	var reading sync.WaitGroup
	for i, log := range logs {
		reading.Go(func() { found[i], errs[i] = log.Read(context.WithoutCancel(ctx)) })
	}
	var err error
	if file.Kernel, err = nodelogs.Kernel(); err != nil {
		file.Incomplete = append(file.Incomplete, "the kernel's log: "+err.Error())
	}
	reading.Wait()
	for i, name := range names {
		if found[i] != nil {
			file.Daemons[name] = found[i]
		}
		if errs[i] != nil {
			file.Incomplete = append(file.Incomplete, fmt.Sprintf("the log of %s: %v", name, errs[i]))
		}
	}
	return file, stopped
}

// writeLogFile writes the end of the file that a daemon logs to.
func writeLogFile(w *collect.Work, d *daemon.Daemon, out io.Writer) error {
	log := nodelogs.Of(w.Host, d.Name)
	log.Notice(d.PID)
	name, err := log.WriteFile(out)
	if name != "" {
		w.Log.Info("Read the log file", "daemon", d.Name, "file", name)
	}
	return err
}
