// Package redact packs a run into an archive that can leave the company: a resealed copy in which names
// and addresses are stand-ins and secrets are gone, with a report that is made from that copy.
// docs/bundle.md says what is changed, and what is not.
//
// The catalogue in the package artifact says how each kind of file is cleaned. This package has a file
// for each such way, and internal/scrub rewrites the texts that they find.
package redact

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/report"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
)

// What a bundle adds to the run's folder.
const (
	ReportFile = "report.html"
	// NoteFile tells the reader what was changed and left out.
	NoteFile = "bundle.txt"
)

// Options say what to pack, and where.
type Options struct {
	// Archive is the file to write. Its name ends in .tar.gz or .tgz.
	Archive string
	// NoRedact packs every file as it is, and writes no key.
	NoRedact bool
	// IncludeUnvouched also packs the kinds of file that may hold anything.
	IncludeUnvouched bool
	// Force allows replacing an archive. Its key is then kept under another name.
	Force bool
}

// ErrExists is for an archive or a key that is in the way, without [Options.Force].
var ErrExists = errors.New("exists")

// keyFile is beside the archive. It is empty if there is no key to write.
func (o Options) keyFile() string {
	if o.NoRedact {
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(o.Archive, ".tar.gz"), ".tgz") + ".key.tsv"
}

// Check finds what is wrong with the options, so that a caller can ask before it downloads a run.
func (o Options) Check() error {
	if !strings.HasSuffix(o.Archive, ".tar.gz") && !strings.HasSuffix(o.Archive, ".tgz") {
		return fmt.Errorf("%q is no name for the archive: end it in .tar.gz", o.Archive)
	}
	for _, file := range []string{o.keyFile(), o.Archive} {
		switch info, err := os.Lstat(file); {
		case file == "" || errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is not a regular file: name another archive", file)
		case !o.Force:
			return fmt.Errorf("%s %w", file, ErrExists)
		}
	}
	return nil
}

// Pack writes the archive and its key, each whole or not at all. It only reads the run.
// It holds one file in memory at a time, and needs room for a copy of the run beside the archive.
func Pack(ctx context.Context, run *bundle.Run, o Options) (*Summary, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	// Names are learned from a run's manifests and census, and loose files have neither.
	if run.Loose != nil {
		return nil, fmt.Errorf("%s holds no run, and loose profiles and dumps cannot be redacted: name a Run or its folder", run.Name)
	}
	if leadsThrough(run.Dir, o.Archive) {
		return nil, fmt.Errorf("%s holds the run itself, which would be lost: name another archive with -o", o.Archive)
	}
	scratch, err := openScratch(filepath.Dir(o.Archive))
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch.Path("."))
	defer scratch.Close()

	// A name in the scratch folder that has a space in it cannot be the namespace at the top of the copy.
	const stagedArchive, stagedKey = "the archive", "the key"
	c := &copier{options: o, to: scratch, summary: &Summary{Archive: o.Archive, Key: o.keyFile()}}
	if o.NoRedact {
		err = c.copyRun(ctx, run)
	} else {
		err = c.redactRun(ctx, run, scratch.Path(stagedKey))
	}
	if err != nil {
		return nil, err
	}
	if err := c.addReport(ctx, run); err != nil {
		return nil, fmt.Errorf("making the report: %w", err)
	}
	if err := c.write(path.Join(c.folder, NoteFile), []byte(c.summary.note())); err != nil {
		return nil, err
	}
	c.summary.Files = len(c.written)
	if err := cmp.Or(scratch.Archive(stagedArchive, scratch, c.written), ctx.Err()); err != nil {
		return nil, err
	}
	return c.summary, c.publish(scratch.Path(stagedArchive), scratch.Path(stagedKey))
}

// leadsThrough reports whether a path is that of a file, or goes on into it as into an archive.
func leadsThrough(name, file string) bool {
	wanted, err := os.Stat(file)
	for ; err == nil && name != filepath.Dir(name); name = filepath.Dir(name) {
		if info, err := os.Stat(name); err == nil && os.SameFile(info, wanted) {
			return true
		}
	}
	return false
}

// openScratch makes a folder beside the archive, as the system's temporary directory is often in memory.
func openScratch(parent string) (*download.Dir, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	name, err := os.MkdirTemp(parent, ".nodeobs-")
	if err != nil {
		return nil, fmt.Errorf("%s takes no files: %w", parent, err)
	}
	scratch, err := download.OpenDir(name)
	if err != nil {
		os.Remove(name)
	}
	return scratch, err
}

// addReport diagnoses the copy, so that the page can hold nothing that the copy does not.
func (c *copier) addReport(ctx context.Context, original *bundle.Run) error {
	copied, err := bundle.OpenFS(os.DirFS(c.to.Path(c.folder)), path.Base(c.folder))
	if err != nil {
		return err
	}
	result, err := diagnosis.Diagnose(ctx, copied, diagnosis.Rules)
	if err != nil {
		return err
	}
	result.Dir = "" // Its links then lead from the page's own folder.
	var page bytes.Buffer
	if err := report.HTML(&page, result); err != nil {
		return err
	}
	if err := c.write(path.Join(c.folder, ReportFile), page.Bytes()); err != nil {
		return err
	}
	c.summary.Verdict = result.Verdict
	if c.options.NoRedact {
		return nil
	}
	after := outlineOf(result, func(node string) string { return node })
	if result, err = diagnosis.Diagnose(ctx, original, diagnosis.Rules); err != nil {
		return err
	}
	c.summary.CausesDiffer = !slices.Equal(after, outlineOf(result, func(node string) string { return c.standIns[node] }))
	return nil
}

// outlineOf lists each node's causes with the sort of culprit, which no stand-in should change.
func outlineOf(r *diagnosis.Report, nameOf func(node string) string) (outline []string) {
	for _, cause := range r.Causes {
		for _, node := range cause.Nodes() {
			outline = append(outline, fmt.Sprintln(nameOf(node), cause.Kind, cause.Culprit.Kind))
		}
	}
	slices.Sort(outline)
	return outline
}

// publish moves the key into place before the archive, which is of little use without it.
func (c *copier) publish(archive, key string) error {
	// A large run takes minutes, in which another bundle may have taken the names.
	if err := c.options.Check(); err != nil {
		return err
	}
	if c.summary.Key != "" {
		if _, err := os.Lstat(c.summary.Key); err == nil {
			// The archive that it belongs to may have been sent, and nothing can make its key again.
			if c.summary.EarlierKey, err = setAside(c.summary.Key); err != nil {
				return err
			}
		}
		if err := os.Rename(key, c.summary.Key); err != nil {
			return err
		}
	}
	return os.Rename(archive, c.summary.Archive)
}

// setAside gives a file the first name that is free of FILE.1, FILE.2 and so on.
func setAside(file string) (string, error) {
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s.%d", file, n)
		if _, err := os.Lstat(aside); err != nil {
			return aside, os.Rename(file, aside)
		}
	}
}
