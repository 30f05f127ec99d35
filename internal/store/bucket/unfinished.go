package bucket

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// PutUnfinished copies one file of a node that is still being collected. It counts once [Bucket.ListUnfinished] has named it.
func (b *Bucket) PutUnfinished(ctx context.Context, nodeFolder string, listed artifact.File, open Opener) error {
	return b.putFile(ctx, artifact.UnfinishedFolder(nodeFolder), listed.Path, &listed, open)
}

// ListUnfinished writes which copies of a node's files the bucket has.
func (b *Bucket) ListUnfinished(ctx context.Context, nodeFolder string, list artifact.Manifest) error {
	name := unfinishedList(nodeFolder)
	if err := artifact.CheckPath(name); err != nil {
		return err
	}
	list.FormatVersion = artifact.FormatVersion
	data, err := json.MarshalIndent(list, "", "  ")
	if err != nil {
		return err
	}
	return b.putBytes(ctx, name, append(data, '\n'))
}

// Unfinished returns the copies of a node's files, which are in its [artifact.UnfinishedFolder]. With none, the error is fs.ErrNotExist.
func (b *Bucket) Unfinished(ctx context.Context, nodeFolder string) ([]artifact.File, error) {
	list, err := decoded(ctx, b, unfinishedList(nodeFolder), artifact.ReadManifest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", artifact.UnfinishedList, err)
	}
	return list.Files, nil
}

// UnfinishedNodes lists the nodes of a run that have such copies, whether or not they finished later.
func (b *Bucket) UnfinishedNodes(ctx context.Context, runFolder string) ([]string, error) {
	return collect(b.folders(ctx, artifact.UnfinishedFolders(runFolder)))
}

func unfinishedList(nodeFolder string) string {
	return artifact.UnfinishedFolder(nodeFolder) + "/" + artifact.UnfinishedList
}
