package runner

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// maxTextSize is where Go itself cuts a goroutine dump.
const maxTextSize = 64 << 20

// download is a response that is too large for memory, and goes straight to a file.
type download struct {
	query
	file  string
	limit int64
	// check tells whether the file is worth keeping. It may have been cut short.
	check func(content *io.SectionReader, complete bool) error
	// received, if set, is called once the daemon has done its part.
	received func()
}

// share returns how large one download may get: a part of the folder's room, so
// that it costs neither the other profiles nor all of the earlier runs.
func (c *collector) share(most int64) int64 { return min(most, c.folder.Room()/4) }

// download saves a response, and reports whether there is a file. There can be a
// file and an error, when the response was cut short and its start is of use.
func (c *collector) download(ctx context.Context, t *target, d download) (saved bool, err error) {
	var asked time.Time
	saved, err = c.save(d, func() (body io.ReadCloser, err error) {
		body, asked, err = c.request(ctx, t, d.query)
		return body, err
	})
	if err == nil && ctx.Err() != nil && endedEarly(hostdir.Since(asked), d.length) {
		err = fmt.Errorf("%s: %w", t.endpoint.name, ctx.Err())
	}
	return saved, err
}

// save is download from any source.
func (c *collector) save(d download, open func() (io.ReadCloser, error)) (saved bool, err error) {
	file, err := c.folder.Create(d.file)
	if err != nil {
		return false, storageError(err)
	}
	defer file.Discard()
	body, err := open()
	if err != nil {
		return false, err
	}
	_, cut := io.Copy(&cappedWriter{file: file, limit: d.limit}, body)
	body.Close() // This ends a trace that is still running.
	if d.received != nil {
		d.received()
	}

	if err := d.check(file.Contents(), cut == nil); err != nil {
		if cut != nil {
			return false, cut
		}
		return false, reasoned{v1alpha2.ReasonInvalidProfile, err}
	}
	if err := file.Commit(); err != nil {
		return false, storageError(err)
	}
	return true, cut
}

// cappedWriter writes up to a limit, and marks its errors as the disk's.
type cappedWriter struct {
	file           io.Writer
	limit, written int64
}

func (w *cappedWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p[:min(int64(len(p)), w.limit-w.written)])
	w.written += int64(n)
	if err == nil && n < len(p) {
		err = fmt.Errorf("%w: one file may take %s, so it was cut there", hostdir.ErrFull, hostdir.Size(w.limit))
	}
	return n, storageError(err)
}

func startsWith(prefix string) func(*io.SectionReader, bool) error {
	return func(content *io.SectionReader, _ bool) error {
		start, err := io.ReadAll(io.LimitReader(content, 40))
		if err == nil && !bytes.HasPrefix(start, []byte(prefix)) {
			err = fmt.Errorf("the response begins %q, not %q", start, prefix)
		}
		return err
	}
}
