package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

const (
	// copyInterval is how often a runner looks for new files to copy. It makes no request if there are none.
	copyInterval = 500 * time.Millisecond
	// copyTimeout bounds one round of copies, and copyRetry is the pause after one that failed.
	copyTimeout, copyRetry = 30 * time.Second, 5 * time.Second
	// copyBudget bounds what a sick node sends twice.
	copyBudget = 32 << 20
)

// copiesEarly reports whether a runner copies its files to the bucket while it still collects. Only the node that a
// Trigger fired for does: it is known to be sick, nobody is there to try again, and an autoscaler may be about to delete it.
func copiesEarly(a *protocol.Assignment) bool {
	return a.Storage.S3 != nil && a.Relay == nil && isSickNode(a)
}

// copier keeps a folder's copy in the bucket up to date. Its failures cost the run nothing, so they are only logged.
type copier struct {
	*uploader
	folder *hostdir.Folder
	// list is the folder's manifest, but for its files.
	list artifact.Manifest
	// store is opened once, so that a sick node makes one connection.
	store *bucket.Bucket
	// copies are the files that the bucket has, by path. unlisted says that its list lacks some of them.
	copies   map[string]artifact.File
	unlisted bool
	spent    int64
}

// copyEarly copies the folder's files as they appear, until stop is called.
func (r *runner) copyEarly(ctx context.Context, folder *hostdir.Folder, started time.Time) (stop func()) {
	if !copiesEarly(r.a) {
		return func() {}
	}
	c := &copier{uploader: newUploader(r.a, r.env, r.dir), folder: folder, copies: map[string]artifact.File{}}
	c.list = *r.manifest(protocol.Answer{}, artifact.Interval{From: started, To: started})
	c.list.Outcome = string(v1alpha2.OutcomeRunning)
	// A runner is also told to stop when its node shuts down, which is when the copies matter most.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		c.run(ctx)
	}()
	return func() {
		cancel()
		<-ended
	}
}

func (c *copier) run(ctx context.Context) {
	defer func() {
		if c.store != nil {
			c.store.Close()
		}
	}()
	for pause := copyInterval; wait.Sleep(ctx, pause) == nil; {
		pause = copyInterval
		if err := c.copyNew(ctx); err != nil && ctx.Err() == nil {
			c.log.Warn("Cannot copy files to the bucket ahead of the upload", "error", err)
			pause = copyRetry
		}
	}
}

func (c *copier) copyNew(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	contents := c.folder.Contents(&artifact.Manifest{})
	files := c.toCopy(contents.Manifest.Files)
	if len(files) == 0 && !c.unlisted {
		return nil
	}
	if c.store == nil {
		if c.store, err = c.open(ctx, *c.list.Upload); err != nil {
			return err
		}
	}
	for _, file := range files {
		// What has arrived is still listed. A file that was replaced just now fails here, and goes in the next round.
		if err = c.store.PutUnfinished(ctx, contents.Folder, file, contents.Open); err != nil {
			break
		}
		c.copies[file.Path], c.unlisted, c.spent = file, true, c.spent+file.Size
	}
	if !c.unlisted {
		return err
	}
	c.list.Finished = time.Now().UTC()
	c.list.Files = slices.SortedFunc(maps.Values(c.copies), func(a, b artifact.File) int { return cmp.Compare(a.Path, b.Path) })
	listErr := c.store.ListUnfinished(ctx, contents.Folder, c.list)
	c.unlisted = listErr != nil
	return cmp.Or(err, listErr)
}

// toCopy chooses the next round. The smallest files go first, and a large one waits for a round of its own, so
// that it does not hold up the list. A file that replaces its own copy goes last, as until the list follows,
// that copy does not match its checksum.
func (c *copier) toCopy(saved []artifact.File) (files []artifact.File) {
	const roundSize = 2 << 20
	var size int64
	for _, file := range slices.SortedStableFunc(slices.Values(saved), func(a, b artifact.File) int { return cmp.Compare(a.Size, b.Size) }) {
		fits := c.spent+size+file.Size <= copyBudget && (len(files) == 0 || size+file.Size <= roundSize)
		if fits && c.copies[file.Path].SHA256 != file.SHA256 {
			files, size = append(files, file), size+file.Size
		}
	}
	replaces := func(file artifact.File) bool { return c.copies[file.Path].Path != "" }
	added := slices.DeleteFunc(slices.Clone(files), replaces)
	return append(added, slices.DeleteFunc(files, func(file artifact.File) bool { return !replaces(file) })...)
}
