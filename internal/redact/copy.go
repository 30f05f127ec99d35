package redact

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/redact/internal/scrub"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
)

// maxOpaqueSize is the most that a runner stores of a trace, or of a script's files.
const maxOpaqueSize = 512 << 20

// copier makes one pass over a run.
type copier struct {
	options Options
	// scrubber is nil if nothing is redacted.
	scrubber *scrub.Scrubber
	// to is nil in the pass in which the scrubber only learns.
	to      *download.Dir
	summary *Summary

	// folder is the copy's within to, and written lists its files.
	folder  string
	written []string
	// standIns has the name in the copy of each node that left files.
	standIns map[string]string
}

// redactRun reads the run twice, since the last node's files may declare a name that the first node's log has.
func (c *copier) redactRun(ctx context.Context, run *bundle.Run, keyFile string) (err error) {
	key, err := os.OpenFile(keyFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, key.Close()) }()
	c.scrubber = scrub.New(key)
	learner := &copier{options: c.options, scrubber: c.scrubber, summary: &Summary{}}
	if err := learner.copyRun(ctx, run); err != nil {
		return err
	}
	c.scrubber.Settle()
	if err := c.copyRun(ctx, run); err != nil {
		return err
	}
	c.summary.tally, err = c.scrubber.Finish()
	return err
}

func (c *copier) copyRun(ctx context.Context, run *bundle.Run) error {
	identity := run.Run
	c.rewriteFields(&identity)
	identity.Namespace = cmp.Or(identity.Namespace, "unknown")
	c.folder, c.standIns = identity.Folder(), map[string]string{}
	if err := artifact.CheckPath(c.folder); err != nil || strings.Count(c.folder, "/") != 1 {
		return fmt.Errorf("the run's name and namespace make no folder: %q", c.folder)
	}
	for _, gap := range run.Gaps {
		c.summary.addGap(gap)
	}
	if err := c.copyRecord(run); err != nil {
		return err
	}
	for _, node := range run.Nodes {
		if err := c.copyNode(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

// copyRecord leaves out the nodes that the run was not opened with.
func (c *copier) copyRecord(run *bundle.Run) error {
	record, _ := run.ReadRecord() // If there is one that cannot be read, the run has a gap for it.
	if record == nil {
		return nil
	}
	if c.to == nil {
		// The nodes that are left out are learned too, as the others' logs can name them.
		c.rewriteFields(record)
		return nil
	}
	wanted := map[string]bool{}
	for _, node := range run.Nodes {
		wanted[node.Name] = true
	}
	for _, node := range run.AbsentNodes() {
		wanted[node.Name] = true
	}
	record.Nodes = slices.DeleteFunc(record.Nodes, func(node artifact.NodeRecord) bool { return !wanted[node.Name] })
	c.rewriteFields(record)
	var encoded bytes.Buffer
	if err := record.Encode(&encoded); err != nil {
		return err
	}
	return c.write(path.Join(c.folder, artifact.RecordFile), encoded.Bytes())
}

func (c *copier) copyNode(ctx context.Context, node *bundle.Node) error {
	name := node.Name
	if c.scrubber != nil {
		c.scrubber.NextNode()
		name = c.scrubber.Name(scrub.Node, name)
	}
	if err := artifact.CheckName(name); err != nil {
		return fmt.Errorf("a manifest has a wrong name for its node: %w", err)
	}
	c.standIns[node.Name] = name
	c.summary.Nodes++
	if node.Unfinished != nil {
		if err := c.copyFolder(ctx, node.Unfinished, name); err != nil {
			return err
		}
	}
	return c.copyFolder(ctx, node, name)
}

// copyFolder takes the name that the node has in the copy.
func (c *copier) copyFolder(ctx context.Context, node *bundle.Node, name string) error {
	folder := artifact.NodeFolder(c.folder, name)
	if node.Early {
		folder = artifact.EarlyFolder(c.folder, name)
	}

	reader := node.NewReader()
	reader.CheckFolder()
	var sealed []artifact.File
	for _, file := range filesOf(node) {
		if err := ctx.Err(); err != nil {
			return err
		}
		copied, err := c.copyFile(reader, file, folder, sealed)
		if err != nil {
			return err
		}
		sealed = append(sealed, copied...)
	}
	for _, gap := range reader.Gaps {
		c.summary.addGap(gap)
	}
	if node.Manifest == nil {
		return nil // A seal would vouch for files that nothing had verified.
	}
	return c.seal(node.Manifest, folder, sealed, reader.Gaps)
}

// filesOf lists each of a node's files once, but for its manifest.
func filesOf(node *bundle.Node) (files []artifact.File) {
	if node.Manifest != nil {
		files = slices.CompactFunc(slices.Clone(node.Manifest.Files), func(a, b artifact.File) bool { return a.Path == b.Path })
	} else {
		for _, name := range node.NonEmptyFiles() {
			if artifact.CheckPath(name) == nil {
				files = append(files, artifact.File{Path: name})
			}
		}
	}
	return slices.DeleteFunc(files, func(f artifact.File) bool { return f.Path == artifact.ManifestFile })
}

// copyFile returns the copy's entry for the manifest, or none if the file is left out.
func (c *copier) copyFile(reader *bundle.Reader, file artifact.File, folder string, earlier []artifact.File) (copied []artifact.File, err error) {
	kind, key := artifact.Identify(file.Path)
	clean, vouched := c.cleanerFor(kind)
	if !vouched && !c.includesAll() {
		c.summary.LeftOut.add(kind)
		return nil, nil
	}
	limit := int64(bundle.MaxFileSize)
	if !vouched {
		limit = maxOpaqueSize
	}
	source := file.Path
	file.Path = c.pathOf(source, kind, key)
	// Two names can become one if a secret is removed from each.
	for slices.ContainsFunc(earlier, func(f artifact.File) bool { return f.Path == file.Path }) {
		file.Path += "_"
	}
	reader.Load(source, limit, func(content []byte) error {
		content, cleanErr := clean(content)
		if cleanErr != nil {
			return cleanErr
		}
		sum := sha256.Sum256(content)
		file.Size, file.SHA256 = int64(len(content)), hex.EncodeToString(sum[:])
		copied, err = []artifact.File{file}, c.write(path.Join(folder, file.Path), content)
		c.summary.noteCopy(kind, vouched, content)
		return nil
	})
	return copied, err
}

func (c *copier) includesAll() bool { return c.options.NoRedact || c.options.IncludeUnvouched }

// cleaner returns a file's content for the copy. It fails for a file that is not of its kind.
type cleaner func(content []byte) ([]byte, error)

// cleanerFor takes nil for a file that this version does not know.
func (c *copier) cleanerFor(kind *artifact.Kind) (_ cleaner, vouched bool) {
	cleaning := artifact.CannotVouch
	if kind != nil {
		cleaning = kind.Cleaning
	}
	clean, vouched := cleaners[cleaning]
	if !vouched {
		clean = cleanUnvouched
	}
	return func(content []byte) ([]byte, error) {
		if c.scrubber == nil {
			return content, nil
		}
		return clean(c.scrubber, kind, content)
	}, vouched
}

var cleaners = map[artifact.Cleaning]func(*scrub.Scrubber, *artifact.Kind, []byte) ([]byte, error){
	artifact.CleanFields:  cleanJSON,
	artifact.CleanProfile: cleanProfile,
	artifact.CleanMetrics: cleanMetrics,
	artifact.CleanDump:    cleanDump,
	artifact.CleanLog:     cleanLog,
}

// pathOf rewrites the parts of a path that its kind leaves open.
func (c *copier) pathOf(file string, kind *artifact.Kind, key artifact.Key) string {
	switch s := c.scrubber; {
	case s == nil:
		return file
	case kind == nil:
		return s.Strict(file)
	default:
		key.Daemon, key.Script, key.File = artifact.Daemon(s.Name(scrub.Program, string(key.Daemon))), scriptName(s, key.Script), s.Strict(key.File)
		return kind.Path(key)
	}
}

// seal writes a manifest that describes the copy.
func (c *copier) seal(original *artifact.Manifest, folder string, files []artifact.File, gaps []bundle.Gap) error {
	head := *original
	head.Files = nil
	encoded, err := json.Marshal(head)
	if err != nil {
		return err
	}
	// Decoding gives a copy that shares no list with the original.
	manifest, err := artifact.ReadManifest(bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	if !c.includesAll() {
		// No rule reads these, so a report of the copy should not miss them. run.json still has what was asked for.
		manifest.Request.Scripts = nil
		manifest.Request.Profiles = slices.DeleteFunc(manifest.Request.Profiles, func(profile string) bool { return profile == string(v1alpha2.ProfileTrace) })
	}
	c.rewriteFields(manifest)
	if slices.ContainsFunc(gaps, bundle.Gap.LimitsVerdict) {
		// Without this, the copy would pass for whole, and could be called healthy.
		manifest.Warnings = append(manifest.Warnings, artifact.Problem{
			Reason: bundle.FileUnreadable, Message: "Some of this node's files were missing or damaged when the bundle was made, and are left out.",
		})
	}
	manifest.Files = append([]artifact.File{}, files...)
	if encoded, err = json.MarshalIndent(manifest, "", "  "); err != nil {
		return err
	}
	return c.write(path.Join(folder, artifact.ManifestFile), append(encoded, '\n'))
}

func (c *copier) rewriteFields(value any) {
	if c.scrubber != nil {
		rewriteFields(c.scrubber, value)
	}
}

func (c *copier) write(file string, content []byte) error {
	if c.to == nil {
		return nil
	}
	if c.to.Has(file) {
		return &fs.PathError{Op: "copy", Path: file, Err: fs.ErrExist}
	}
	c.written = append(c.written, file)
	return c.to.WriteFile(file, content)
}
