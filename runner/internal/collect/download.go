package collect

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
)

// Check tells whether a file is worth keeping. Unless it is complete, it was cut short.
type Check func(content *io.SectionReader, complete bool) error

// StartsWith is the Check for a text that is known by its first words.
func StartsWith(prefix string) Check {
	return func(content *io.SectionReader, _ bool) error {
		start, err := io.ReadAll(io.LimitReader(content, 40))
		if err == nil && !bytes.HasPrefix(start, []byte(prefix)) {
			err = fmt.Errorf("the response begins %q, not %q", start, prefix)
		}
		return err
	}
}

// Ask sends the daemon a query, within the budget. The caller closes the response.
func (w *Work) Ask(ctx context.Context, q daemon.Query) (*daemon.Response, error) {
	return w.Daemon.Get(ctx, q, daemon.Timeouts{Response: w.Budget.Time, Busy: w.Timeouts.Busy, EarlyEnd: w.Timeouts.EarlyEnd})
}

// Download saves the daemon's response to a query, as Copy does.
func (w *Work) Download(ctx context.Context, file string, q daemon.Query, check Check) (saved bool, err error) {
	var response *daemon.Response
	saved, err = w.Copy(file, check, func() (_ io.ReadCloser, err error) {
		response, err = w.Ask(ctx, q)
		return response, err
	})
	if err == nil {
		err = response.CutShort(ctx)
	}
	return saved, err
}

// Copy streams something that is too large for memory into a file, and reports whether
// there is one. There can be both a file and an error, when the content was cut short and
// its start is of use. The caller decides whether to Count it.
func (w *Work) Copy(name string, check Check, open func() (io.ReadCloser, error)) (saved bool, err error) {
	file, err := w.Folder.Create(name)
	if err != nil {
		return false, StorageFault(err)
	}
	defer file.Discard()
	content, err := open()
	if err != nil {
		return false, err
	}
	_, cut := io.Copy(&CappedWriter{File: file, Limit: w.MaxFileSize()}, content)
	content.Close() // This ends a trace that is still running.
	w.DoneReading()

	if err := check(file.Contents(), cut == nil); err != nil {
		if cut != nil {
			return false, cut
		}
		return false, protocol.Faultf(v1alpha2.ReasonInvalidProfile, "%w", err)
	}
	if err := file.Commit(); err != nil {
		return false, StorageFault(err)
	}
	return true, cut
}

// CappedWriter writes up to a limit, and marks its errors as the disk's.
type CappedWriter struct {
	File           *hostdir.File
	Limit, Written int64
}

func (w *CappedWriter) Write(p []byte) (int, error) {
	n, err := w.File.Write(p[:min(int64(len(p)), w.Limit-w.Written)])
	w.Written += int64(n)
	if err == nil && n < len(p) {
		err = fmt.Errorf("%w: one file may take %s, so it was cut there", hostdir.ErrFull, hostdir.Size(w.Limit))
	}
	return n, StorageFault(err)
}
