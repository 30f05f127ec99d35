package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// maxEvidenceSize bounds each piece of hang evidence, which is gathered in memory.
const maxEvidenceSize = 4 << 20

// errAbsent says that the node has no such evidence, which is no fault.
var errAbsent = errors.New("the node has none")

// evidence is one piece of hang evidence.
type evidence struct {
	item, file string
	// write may block for good. What it has written by then is kept.
	write func(context.Context, io.Writer) error
}

// takeHangEvidence takes what the node itself knows about a hang, so it needs no
// answer from any daemon. The most perishable comes first. It starts before the daemons
// are found, as even that can be slow on such a node; targets waits for them.
func (c *collector) takeHangEvidence(ctx context.Context, targets func() []*target) {
	var taking sync.WaitGroup
	defer taking.Wait()
	rest := func() {
		known := slices.DeleteFunc(slices.Clone(targets()), func(t *target) bool { return t.daemon == "" })
		for _, t := range known {
			c.saveEvidence(ctx, evidence{"daemon threads", artifact.ThreadsFile(t.daemon), func(ctx context.Context, w io.Writer) error {
				return c.host.writeThreads(ctx, w, t.pid)
			}})
		}
		c.saveEvidence(ctx, evidence{"kernel log", artifact.KernelLogFile, c.host.writeKernelLog})
		for _, t := range known {
			c.saveEvidence(ctx, evidence{"journal", artifact.JournalFile(t.daemon), func(ctx context.Context, w io.Writer) error {
				return c.host.writeJournal(ctx, w, t)
			}})
		}
	}
	c.tally.fail("", "blocked tasks", c.spread(ctx, func(n int) error {
		c.saveEvidence(ctx, evidence{"blocked tasks", artifact.BlockedTasksFile(n), c.host.writeBlockedTasks})
		if n == 1 {
			taking.Go(rest)
		}
		return nil
	}))
}

func (c *collector) saveEvidence(ctx context.Context, e evidence) {
	if ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience.evidence)
	defer cancel()
	began := time.Now()
	// A node has eight pieces, and the goroutine dumps need room too.
	gathered := &sharedBuffer{limit: int(min(maxEvidenceSize, c.folder.Room()/32))}
	// The extra second lets a write that heeds ctx say how far it came, and clean up.
	waiting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, giveUp) })()
	_, err := unlessStuck(waiting, func() (struct{}, error) { return struct{}{}, e.write(ctx, gathered) })

	switch {
	case errors.Is(err, errAbsent):
		c.log.Info("Left out", "file", e.file, "because", err)
		return
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("it took over %s", c.patience.evidence)
	}
	if data := gathered.bytes(); len(data) > 0 {
		if err := c.folder.WriteFile(e.file, data, hostdir.Since(began)); err != nil {
			c.tally.fail("", e.item, storageError(err))
			return
		}
		c.tally.count(e.file)
	}
	if err != nil {
		c.tally.warn("", e.item, because(v1alpha2.ReasonEvidenceIncomplete, "%s: %w", e.file, err))
	}
}

// sharedBuffer can be read while a writer that was given up on still has it.
type sharedBuffer struct {
	limit int

	mu   sync.Mutex
	data []byte
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := min(len(p), b.limit-len(b.data))
	if b.data = append(b.data, p[:n]...); n < len(p) {
		return n, fmt.Errorf("it was cut at %s", hostdir.Size(b.limit))
	}
	return n, nil
}

func (b *sharedBuffer) bytes() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return bytes.Clone(b.data)
}

// writeKernelLog writes the newest line first, so that a cut costs the oldest.
func (h Host) writeKernelLog(_ context.Context, w io.Writer) error {
	log, err := kernelLog(maxEvidenceSize)
	if err != nil {
		return err
	}
	uptime, _, _ := bytes.Cut([]byte(h.procFile("uptime")), []byte(" "))
	if _, err := fmt.Fprintf(w, "# Newest first. %s is %s s after boot.\n", timestamp(), uptime); err != nil {
		return err
	}
	for log = bytes.TrimSpace(log); len(log) > 0; {
		start := bytes.LastIndexByte(log, '\n')
		if _, err := fmt.Fprintf(w, "%s\n", log[start+1:]); err != nil {
			return err
		}
		log = log[:max(start, 0)]
	}
	return nil
}

func timestamp() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000Z") }
