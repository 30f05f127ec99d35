package bucket

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// parallelDeletes go one object at a time, as not every store deletes in batches.
const parallelDeletes = 8

// Prune removes a cluster's runs that were created before a time, but for those that
// keep, if given, spares. It goes on past a run that the store refuses to give up, and
// returns the first such error. With nothing to remove, it costs a listing per namespace.
func (b *Bucket) Prune(ctx context.Context, clusterID string, before time.Time, keep func(folder string) bool) (removed int, err error) {
	if clusterID == "" {
		return 0, errors.New("the cluster's ID is unknown, so its runs cannot be told from others")
	}
	namespaces, err := b.Namespaces(ctx)
	if err != nil {
		return 0, err
	}
	var refused error
	for _, namespace := range namespaces {
		for run, err := range b.Runs(ctx, namespace) {
			if err != nil {
				return removed, err
			}
			if !run.Created.Before(before) {
				break
			}
			if keep != nil && keep(run.Folder()) {
				continue
			}
			owner, err := b.owner(ctx, run.Folder())
			if owner == clusterID {
				if err = b.RemoveRun(ctx, run.Folder()); err == nil {
					removed++
				}
			}
			if Transient(err) || ctx.Err() != nil {
				return removed, cmp.Or(err, ctx.Err())
			}
			refused = cmp.Or(refused, err)
		}
	}
	return removed, refused
}

// owner returns the cluster that wrote a run, or "" if nothing there proves one.
// A copy that someone made under another name belongs to no cluster.
func (b *Bucket) owner(ctx context.Context, folder string) (string, error) {
	switch record, err := b.Record(ctx, folder); {
	case err == nil && record.Run.Folder() == folder:
		return record.ClusterID, nil
	case !errors.Is(err, fs.ErrNotExist):
		return "", fromStore(err)
	}
	for _, area := range areasOf(folder) {
		for node, err := range b.folders(ctx, area.folder) {
			if err != nil {
				return "", err
			}
			switch manifest, err := decoded(ctx, b, path.Join(area.folder, node, area.list), artifact.ReadManifest); {
			case err == nil && manifest.Run.Folder() == folder:
				return manifest.ClusterID, nil
			case !errors.Is(err, fs.ErrNotExist):
				return "", fromStore(err)
			}
		}
	}
	return "", nil
}

// area is a part of a run that runners write. It has a folder for each node, with a list that names the cluster.
type area struct{ folder, list string }

func areasOf(run string) []area {
	return []area{{artifact.NodesFolder(run), artifact.ManifestFile}, {artifact.UnfinishedFolders(run), artifact.UnfinishedList}}
}

// fromStore drops an error about a file's content: such a file is someone else's.
func fromStore(err error) error {
	if _, ok := errors.AsType[*failure](err); ok {
		return err
	}
	return nil
}

// RemoveRun deletes the proofs of ownership last, so that a later call can finish
// the work. It leaves what people have put beside the nodes' folders.
func (b *Bucket) RemoveRun(ctx context.Context, folder string) error {
	var files, manifests []string
	for _, area := range areasOf(folder) {
		for name, err := range b.list(ctx, area.folder, true) {
			node, file := path.Split(name)
			switch {
			case err != nil:
				return err
			case node == "" || artifact.CheckPath(name) != nil:
			case file == area.list:
				manifests = append(manifests, area.folder+"/"+name)
			default:
				files = append(files, area.folder+"/"+name)
			}
		}
	}
	for _, names := range [][]string{files, manifests, {folder + "/" + artifact.RecordFile}} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallelDeletes)
		for _, name := range names {
			group.Go(func() error { return b.remove(ctx, name) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}
