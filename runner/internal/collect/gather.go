package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/grace"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// Gather saves what a function reads on the node, where a read can block for good. What it
// has written when its time is up is kept, and falling short is only a warning. The error is
// that of saving.
func (w *Work) Gather(ctx context.Context, file string, write func(context.Context, io.Writer) error) error {
	if err := ctx.Err(); err != nil {
		w.Warn(protocol.Faultf(v1alpha2.ReasonEvidenceIncomplete, "%s was not begun: %w", file, err)) // After a stop this says nothing.
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, w.Budget.Time)
	defer cancel()
	began := time.Now()
	// A node has many such files, and the goroutine dumps need room too.
	gathered := host.NewBuffer(min(w.Budget.Bytes, w.Folder.Room()/32))
	// The extra second lets a function that heeds ctx say how far it came, and clean up.
	waiting, giveUp := grace.Period(ctx, time.Second)
	defer giveUp()
	_, err := host.ReadUntil(waiting, func() (struct{}, error) { return struct{}{}, write(ctx, gathered) })

	switch {
	case errors.Is(err, host.ErrAbsent):
		w.Log.Info("Left out", "file", file, "because", err)
		return nil
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("it took over %s", w.Budget.Time)
	}
	if content := gathered.Bytes(); len(content) > 0 {
		if err := w.Save(file, content, hostdir.Since(began)); err != nil {
			return err
		}
	}
	if err != nil {
		w.Warn(protocol.Faultf(v1alpha2.ReasonEvidenceIncomplete, "%s: %w", file, err))
	}
	return nil
}
