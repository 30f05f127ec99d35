package source

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/recorder"
)

// minutesBefore saves what an agent remembers, for one collection. It does so at once, in case the runner
// dies, and again at the end if there is more to tell. It reads nothing on the node, and so cannot hang there.
func minutesBefore() collect.Source {
	var turn sync.Mutex
	var clip *recorder.Clip
	return collect.Source{
		Name:  artifact.History.Name,
		Scope: collect.Assignment,
		Phase: collect.AtOnce | collect.After,
		Take: func(_ context.Context, w *collect.Work) error {
			if w.Recorder == nil {
				return nil
			}
			turn.Lock()
			defer turn.Unlock()
			if clip == nil {
				clip = w.Recorder.Clip()
			} else if !clip.Extend() {
				return nil
			}
			// Nobody asked for it, so its absence is no warning.
			if err := saveHistory(w, clip.File()); err != nil {
				w.Log.Info("Left out", "item", artifact.History.Name, "because", err)
			}
			return nil
		},
	}
}

func saveHistory(w *collect.Work, file *history.File) error {
	if file == nil {
		return fmt.Errorf("the agent has run for less than %s", recorder.Interval)
	}
	var content bytes.Buffer
	if err := history.Write(&content, file); err != nil {
		return err
	}
	if most := w.Folder.Room() / impliedShare; int64(content.Len()) > most {
		return fmt.Errorf("it is over the %s that the host directory can spare", hostdir.Size(most))
	}
	at := func(seconds float64) time.Time { return file.Began.Add(time.Duration(seconds * float64(time.Second))) }
	return w.Save(artifact.History.Pattern, content.Bytes(), artifact.Interval{From: at(file.Times[0]), To: at(file.Times[file.Steps()])})
}
