// Package download copies nodes' folders from a bucket, or from the nodes, into a
// local directory. A file gets its name only once its SHA-256 is right, and a folder
// gets its manifest only once it has every file.
package download

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

const (
	// stallTimeout ends a transfer that has gone silent, however large its file.
	stallTimeout = time.Minute
	// attempts are for a connection that breaks in the middle of a file.
	attempts = 3
)

var (
	errStalled = errors.New("it stopped sending; check the connection and try again")
	errAbsent  = errors.New("it does not have this node's files")
)

// Result is what came of one node's folder.
type Result struct {
	// Source names where the files came from, or were checked against.
	Source Origin
	// Manifest is nil if no source had one.
	Manifest *artifact.Manifest
	// Files are those that are now here and verified. The manifest is not among them.
	Files []artifact.File
	// Fetched counts the files that were not here before.
	Fetched int
	// Whole says that every file is here, and so the manifest too.
	Whole bool
	// Problems has an error for each source that fell short. Each is one line of text.
	Problems []error

	// manifestText is Manifest as its source had it.
	manifestText []byte
}

// Node fetches a node's folder. Each source is asked for what the ones before it
// could not give. All are closed.
func (d *Dir) Node(ctx context.Context, runFolder, node string, sources ...Source) (result Result) {
	for _, source := range sources {
		defer source.Close()
	}
	if err := artifact.CheckName(node); err != nil {
		return Result{Problems: []error{err}}
	}
	for _, source := range sources {
		t := transfer{dir: d, source: source, folder: artifact.NodeFolder(runFolder, node), result: &result}
		err := t.run(ctx)
		for try := 1; try < attempts && bucket.Transient(err) && ctx.Err() == nil; try++ {
			err = t.run(ctx)
		}
		if result.Whole = err == nil; result.Whole {
			break
		}
		result.Problems = append(result.Problems, sourceError{source.Origin(), err})
		if ctx.Err() != nil {
			break
		}
	}
	return result
}

// sourceError is what went wrong with one source, which may be several joined errors.
type sourceError struct {
	origin Origin
	err    error
}

func (e sourceError) Unwrap() error { return e.err }

// Error puts the first few of the errors on one line.
func (e sourceError) Error() string {
	const shown = 3
	lines := slices.Compact(strings.Split(strings.TrimSpace(e.err.Error()), "\n"))
	if len(lines) > shown {
		lines = append(lines[:shown], fmt.Sprintf("and %d more", len(lines)-shown))
	}
	return fmt.Sprintf("from the %s: %s", e.origin, strings.Join(lines, "; "))
}

// transfer is the work with one source.
type transfer struct {
	dir    *Dir
	source Source
	// folder is the node's, and from is where the source has its files.
	folder, from string
	result       *Result
}

func (t *transfer) run(ctx context.Context) error {
	t.from = t.folder
	if err := t.source.prepare(ctx); err != nil {
		return err
	}
	var text bytes.Buffer
	var manifest *artifact.Manifest
	err := t.fetch(ctx, []string{artifact.ManifestFile}, func(_ string, content io.Reader) (err error) {
		manifest, err = artifact.ReadManifest(io.TeeReader(content, &text))
		return err
	})
	// A runner on a full disk uploads what did not fit, so the bucket's manifest may list
	// more than the node's, or be the only one. The fuller one says what is whole.
	switch earlier := t.result.Manifest; {
	case errors.Is(err, fs.ErrNotExist) && earlier == nil:
		return t.salvage(ctx)
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case earlier == nil || !listsMore(earlier, manifest):
		if t.keepsWhatIsHere(func(m *artifact.Manifest) bool { return listsMore(m, manifest) }) {
			return nil
		}
		t.result.Manifest, t.result.manifestText = manifest, text.Bytes()
	}
	if err := t.files(ctx, t.result.Manifest.Files); err != nil {
		return err
	}
	return t.dir.WriteFile(t.folder+"/"+artifact.ManifestFile, t.result.manifestText)
}

// keepsWhatIsHere makes an earlier download the result, if it is whole and better than what the source has.
func (t *transfer) keepsWhatIsHere(better func(*artifact.Manifest) bool) bool {
	here := t.dir.wholeManifest(t.folder, better)
	if here != nil {
		t.result.Source, t.result.Manifest, t.result.Files = t.source.Origin(), here, here.Files
	}
	return here != nil
}

// listsMore reports whether a manifest has more files than another of the same node and run.
func listsMore(m, other *artifact.Manifest) bool {
	return m.Node == other.Node && m.Run.UID == other.Run.UID && len(m.Files) > len(other.Files)
}

// salvage takes what a runner had saved before it died. That is an error, unless the finished folder is here already.
func (t *transfer) salvage(ctx context.Context) error {
	files, from, err := t.source.survey(ctx, t.folder)
	switch {
	case err != nil:
		return err
	case len(files) == 0:
		return errAbsent
	case t.keepsWhatIsHere(func(m *artifact.Manifest) bool { return artifact.NodeFolder(m.Run.Folder(), m.Node) == t.folder }):
		return nil
	}
	t.from = from
	return errors.Join(errors.New("its runner has written no manifest, so these files are what it had saved"), t.files(ctx, files))
}

func (t *transfer) files(ctx context.Context, files []artifact.File) error {
	index := make(map[string]int, len(files))
	for i, file := range files {
		if _, twice := index[file.Path]; twice || strings.EqualFold(file.Path, artifact.ManifestFile) || artifact.CheckPath(file.Path) != nil {
			return fmt.Errorf("the list of files is damaged: it should not have %.100q", file.Path)
		}
		index[file.Path] = i
	}
	here := make([]bool, len(files))
	var missing []string
	for i, file := range files {
		if here[i] = t.dir.holds(t.folder, file); !here[i] {
			missing = append(missing, file.Path)
		}
	}
	var fetched atomic.Int64
	err := t.fetch(ctx, missing, func(name string, content io.Reader) error {
		i := index[name]
		err := t.dir.write(t.folder+"/"+name, func(w io.Writer) error { return copyVerified(w, content, files[i]) })
		if here[i] = err == nil; here[i] {
			fetched.Add(1)
		}
		return err
	})
	t.result.Source, t.result.Files = t.source.Origin(), nil
	t.result.Fetched += int(fetched.Load())
	for i, file := range files {
		if here[i] {
			t.result.Files = append(t.result.Files, file)
		}
	}
	return err
}

// fetch is the source's, ended if nothing arrives for stallTimeout.
func (t *transfer) fetch(ctx context.Context, names []string, save saveFunc) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()
	err := t.source.fetch(ctx, t.from, names, func(name string, content io.Reader) error {
		return save(name, watched{content, watchdog})
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type watched struct {
	io.Reader
	watchdog *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.watchdog.Reset(stallTimeout)
	return w.Reader.Read(p)
}
